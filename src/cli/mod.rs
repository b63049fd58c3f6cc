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

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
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
