//! Lets the binary find libtorch with no environment variable set, and compiles the gRPC interface.

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    if let (Some(_), Some(libtorch)) = (std::env::var_os("CARGO_FEATURE_TORCH"), std::env::var_os("LIBTORCH")) {
        let lib = std::path::Path::new(&libtorch).join("lib");
        let lib = lib.canonicalize().expect("libtorch is missing: run `make build`, or set LIBTORCH");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
    }
    if std::env::var_os("CARGO_FEATURE_TORCH").is_some() {
        compile_proto().expect("proto/ does not compile");
    }
}

fn compile_proto() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_file("airlint/v1/airlint.proto")?;
    let descriptor = std::path::Path::new(&std::env::var("OUT_DIR")?).join("airlint.descriptor");
    std::fs::write(descriptor, compiler.encode_file_descriptor_set())?;

    // Unknown keys are refused, so a key that `scan --json` gains cannot go missing from the API unnoticed.
    let serde = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default, deny_unknown_fields)]";
    let messages = ["Alert", "Radio", "Field", "Expected", "Status", "Source", "Store", "Model", "Station"];
    let builder = messages.iter().fold(tonic_prost_build::configure().btree_map("."), |builder, message| {
        builder.message_attribute(format!(".airlint.v1.{message}"), serde)
    });
    let builder = ["site", "label", "confidence"].iter().fold(builder, |builder, field| {
        let absent = r#"#[serde(skip_serializing_if = "Option::is_none")]"#;
        builder.field_attribute(format!(".airlint.v1.Alert.{field}"), absent)
    });
    Ok(builder.compile_fds(compiler.file_descriptor_set())?)
}
