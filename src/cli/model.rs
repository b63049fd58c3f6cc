//! `airlint model`: looks at checkpoints, and changes a running daemon's.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::detect::Model;
use crate::report::text::plain;
use crate::serve::client::{Client, Options};
use crate::serve::proto::RollbackModelRequest;
use crate::train::Preset;

/// Describe a model, or change the one that a running daemon uses
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Describe a checkpoint or a preset
    Show {
        /// A checkpoint [default: the built-in model]
        file: Option<PathBuf>,
        /// A preset of `airlint train`, counted with its tokenizer's usual vocabulary
        #[arg(long, value_name = "NAME", conflicts_with = "file")]
        preset: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Upload a checkpoint to the daemon, and swap it in without losing a frame
    Load {
        /// A checkpoint made by `airlint train`
        file: PathBuf,
        #[command(flatten)]
        daemon: Options,
    },
    /// Return the daemon to the model before this one
    Rollback {
        #[command(flatten)]
        daemon: Options,
    },
}

pub fn run(args: Args) -> Result<()> {
    let serving = match args.command {
        Command::Show { file, preset, json } => return show(file, preset, json),
        Command::Load { file, daemon } => Client::new(&daemon)?.load_model(&file)?,
        Command::Rollback { daemon } => {
            Client::new(&daemon)?.call(async |stub| stub.rollback_model(RollbackModelRequest {}).await)?
        }
    };
    Ok(writeln!(std::io::stdout(), "model {} is serving", plain(&serving.id))?)
}

fn show(file: Option<PathBuf>, preset: Option<String>, json: bool) -> Result<()> {
    let description = match preset {
        None => Model::named(file.as_deref())?.describe(),
        Some(name) => {
            let preset = Preset::named(&name)?;
            let mut description: serde_json::Value = serde_json::from_str(&serde_json::to_string(&preset)?)?;
            description["parameters"] = json!(preset.architecture.parameters(&preset.usual_shape()?)?);
            description
        }
    };
    let text = if json { description.to_string() } else { serde_yaml::to_string(&description)? };
    let mut out = std::io::stdout().lock();
    Ok(text.lines().try_for_each(|line| writeln!(out, "{}", plain(line)))?)
}
