//! `airlint check`: whether `run` would work.

use std::io::Write;

use anyhow::{Result, ensure};

use super::run::Options;
use crate::serve;

/// Try the settings, the model and each source, without starting the daemon
///
/// Takes the options of `run`, and exits 1 if anything is wrong.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint check -c /etc/airlint/airlint.yaml")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<()> {
    let (findings, mut out) = (serve::check(&args.options.plan()?), std::io::stdout().lock());
    for (what, found) in &findings {
        match found {
            Ok(found) => writeln!(out, "ok      {what}: {found}")?,
            Err(error) => writeln!(out, "FAILED  {what}: {error:#}")?,
        }
    }
    let failed = findings.iter().filter(|(_, found)| found.is_err()).count();
    ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
    Ok(())
}
