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

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "torch")]
    Scan(scan::Args),
    #[cfg(feature = "torch")]
    Explain(explain::Args),
    #[cfg(feature = "torch")]
    Run(run::Args),
    Sensor(sensor::Args),
    #[cfg(feature = "torch")]
    Check(check::Args),
    #[cfg(feature = "torch")]
    Alerts(alerts::Args),
    #[cfg(feature = "torch")]
    Status(status::Args),
    #[cfg(feature = "torch")]
    Model(model::Args),
    #[cfg(feature = "torch")]
    Train(train::Args),
    #[cfg(feature = "torch")]
    Eval(eval::Args),
    #[cfg(feature = "torch")]
    Teach(teach::Args),
    #[cfg(feature = "torch")]
    Classify(classify::Args),
    #[cfg(feature = "torch")]
    Study(study::Args),
    #[cfg(feature = "torch")]
    Curate(curate::Args),
    #[cfg(feature = "torch")]
    Generate(generate::Args),
    #[cfg(feature = "torch")]
    Compare(compare::Args),
    #[cfg(feature = "torch")]
    Bench(bench::Args),
    Dissect(dissect::Args),
    Completions(completions::Args),
    Manual(manual::Args),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<()> {
        match self.command {
            #[cfg(feature = "torch")]
            Command::Scan(args) => scan::run(args),
            #[cfg(feature = "torch")]
            Command::Explain(args) => explain::run(args),
            #[cfg(feature = "torch")]
            Command::Run(args) => run::run(args),
            Command::Sensor(args) => sensor::run(args),
            #[cfg(feature = "torch")]
            Command::Check(args) => check::run(args),
            #[cfg(feature = "torch")]
            Command::Alerts(args) => alerts::run(args),
            #[cfg(feature = "torch")]
            Command::Status(args) => status::run(args),
            #[cfg(feature = "torch")]
            Command::Model(args) => model::run(args),
            #[cfg(feature = "torch")]
            Command::Train(args) => train::run(args),
            #[cfg(feature = "torch")]
            Command::Eval(args) => eval::run(args),
            #[cfg(feature = "torch")]
            Command::Teach(args) => teach::run(args),
            #[cfg(feature = "torch")]
            Command::Classify(args) => classify::run(args),
            #[cfg(feature = "torch")]
            Command::Study(args) => study::run(args),
            #[cfg(feature = "torch")]
            Command::Curate(args) => curate::run(args),
            #[cfg(feature = "torch")]
            Command::Generate(args) => generate::run(args),
            #[cfg(feature = "torch")]
            Command::Compare(args) => compare::run(args),
            #[cfg(feature = "torch")]
            Command::Bench(args) => bench::run(args),
            Command::Dissect(args) => dissect::run(args),
            Command::Completions(args) => completions::run(args),
            Command::Manual(args) => manual::run(args),
        }
    }
}
