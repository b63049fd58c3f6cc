//! `airlint check`: whether `run` would work.

use anyhow::Result;

use super::inputs;
use super::run::Options;
use crate::serve;

/// Try the settings, the model, the broker and each source, without starting the daemon
///
/// Takes the options of `run`, and exits 1 if anything is wrong.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint check -c /etc/airlint/airlint.yaml")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<()> {
    inputs::report(&serve::check(&args.options.plan()?))
}
