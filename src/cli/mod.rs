//! The command line: one file a command.

mod dissect;
#[cfg(feature = "torch")]
mod explain;
#[cfg(feature = "torch")]
mod scan;
#[cfg(feature = "torch")]
mod scoring;
#[cfg(feature = "torch")]
mod train;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "torch")]
    Scan(scan::Args),
    #[cfg(feature = "torch")]
    Explain(explain::Args),
    #[cfg(feature = "torch")]
    Train(train::Args),
    Dissect(dissect::Args),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<()> {
        match self.command {
            #[cfg(feature = "torch")]
            Command::Scan(args) => scan::run(args),
            #[cfg(feature = "torch")]
            Command::Explain(args) => explain::run(args),
            #[cfg(feature = "torch")]
            Command::Train(args) => train::run(args),
            Command::Dissect(args) => dissect::run(args),
        }
    }
}
