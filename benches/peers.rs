//! `airlint bench`: the models beside llama.cpp, transformers and the matrix-product limit, and `scan` beside tshark.
//!
//! `cargo bench --bench peers [-- ROW... --peers none]`. The rows that read air find it in `$AIRLINT_CAPTURES/air`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

fn main() -> Result<()> {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_airlint"));
    bench.arg("bench").args(std::env::args_os().skip(1).filter(|argument| argument != "--bench"));
    if let Some(captures) = std::env::var_os("AIRLINT_CAPTURES") {
        bench.arg("--air").arg(Path::new(&captures).join("air"));
    }
    ensure!(bench.status()?.success(), "the benchmark failed");
    Ok(())
}
