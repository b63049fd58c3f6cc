//! `airlint completions`: a script that completes commands and options.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint completions bash > ~/.local/share/bash-completion/completions/airlint")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> Result<()> {
    // The generator panics if a write fails, as one to `head` does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "airlint", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
