//! The command line: one file a command.

#[cfg(feature = "torch")]
mod alerts;
#[cfg(feature = "torch")]
mod bench;
#[cfg(feature = "torch")]
mod check;
#[cfg(feature = "torch")]
mod classify;
#[cfg(feature = "torch")]
mod compare;
mod completions;
#[cfg(feature = "torch")]
mod curate;
mod dissect;
#[cfg(feature = "torch")]
mod eval;
#[cfg(feature = "torch")]
mod explain;
#[cfg(feature = "torch")]
mod generate;
mod inputs;
mod manual;
#[cfg(feature = "torch")]
mod model;
#[cfg(feature = "torch")]
mod progress;
#[cfg(feature = "torch")]
mod run;
#[cfg(feature = "torch")]
mod scan;
#[cfg(feature = "torch")]
mod scoring;
mod sensor;
#[cfg(feature = "torch")]
mod status;
#[cfg(feature = "torch")]
mod study;
#[cfg(feature = "torch")]
mod teach;
#[cfg(feature = "torch")]
mod train;

use anstream::eprintln;
use clap::error::ErrorKind::{InvalidSubcommand, MissingRequiredArgument, UnknownArgument};
use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = if cfg!(feature = "torch") {
    "Examples:
  airlint scan lobby.pcap    # the faults in a capture
  airlint run -i mon0        # watch a monitor interface
  airlint alerts             # what that daemon has found
  airlint help scan          # a command's options and examples"
} else {
    "Example:
  airlint sensor -c /etc/airlint/airlint.yaml -i mon0"
};

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

impl Cli {
    /// Exits on a mistake in the arguments. One in their form is answered with the command's examples.
    pub fn from_arguments() -> Self {
        Self::try_parse().unwrap_or_else(|error| {
            error.print().ok();
            let program = Self::command();
            let words = std::env::args_os().skip(1);
            let command = words.fold(&program, |command, word| command.find_subcommand(word).unwrap_or(command));
            if let InvalidSubcommand | MissingRequiredArgument | UnknownArgument = error.kind()
                && let Some(examples) = command.get_after_help()
            {
                eprintln!("\n{examples}");
            }
            std::process::exit(error.exit_code())
        })
    }
}

/// Each command has a module with its `Args` and a `run` that takes them. `--help` lists them in this order.
macro_rules! commands {
    ($($(#[$gate:meta])? $name:ident $module:ident,)+) => {
        #[derive(Subcommand)]
        enum Command {
            $($(#[$gate])? $name($module::Args),)+
        }

        impl Cli {
            pub fn run(self) -> anyhow::Result<()> {
                match self.command {
                    $($(#[$gate])? Command::$name(args) => $module::run(args),)+
                }
            }
        }
    };
}

commands! {
    #[cfg(feature = "torch")] Scan scan,
    #[cfg(feature = "torch")] Explain explain,
    Dissect dissect,
    #[cfg(feature = "torch")] Run run,
    #[cfg(feature = "torch")] Check check,
    #[cfg(feature = "torch")] Status status,
    #[cfg(feature = "torch")] Alerts alerts,
    #[cfg(feature = "torch")] Model model,
    Sensor sensor,
    #[cfg(feature = "torch")] Train train,
    #[cfg(feature = "torch")] Eval eval,
    #[cfg(feature = "torch")] Curate curate,
    #[cfg(feature = "torch")] Teach teach,
    #[cfg(feature = "torch")] Classify classify,
    #[cfg(feature = "torch")] Study study,
    #[cfg(feature = "torch")] Generate generate,
    #[cfg(feature = "torch")] Compare compare,
    #[cfg(feature = "torch")] Bench bench,
    Completions completions,
    Manual manual,
}
