//! Lets the binary find libtorch with no environment variable set.

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let (Some(_), Some(libtorch)) = (std::env::var_os("CARGO_FEATURE_TORCH"), std::env::var_os("LIBTORCH")) {
        let lib = std::path::Path::new(&libtorch).join("lib");
        let lib = lib.canonicalize().expect("libtorch is missing: run `make build`, or set LIBTORCH");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }
}
