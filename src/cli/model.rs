//! `airlint model`: looks at checkpoints, and changes a running daemon's.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::detect::Model;
use crate::detect::classifier::{Classifier, Encoding, Syllabus};
use crate::serve::client::{Client, Options};
use crate::serve::proto::RollbackModelRequest;
use crate::train::Preset;
use crate::wire::plain;

/// Describe a model, or change the one that a running daemon uses
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint model show site.safetensors
  airlint model load site.safetensors
  airlint model rollback")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Describe a checkpoint or a preset
    ///
    /// It asks no daemon. `airlint status` names the model that one uses.
    #[command(after_help = "Examples:
  airlint model show site.safetensors
  airlint model show --preset tiny --json")]
    Show {
        /// A checkpoint or a classifier [default: the built-in model]
        file: Option<PathBuf>,
        /// A preset of `airlint train`, counted with its tokenizer's usual vocabulary
        #[arg(long, value_name = "NAME", conflicts_with = "file")]
        preset: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Upload a checkpoint to the daemon, and swap it in without losing a frame
    #[command(after_help = "Examples:
  airlint model load site.safetensors
  sudo airlint model load site.safetensors --data-dir /var/lib/airlint    # the package's service")]
    Load {
        /// A checkpoint made by `airlint train`; `default` is the built-in model
        file: PathBuf,
        #[command(flatten)]
        daemon: Options,
    },
    /// Return the daemon to the model before this one
    #[command(after_help = "Example:\n  airlint model rollback")]
    Rollback {
        #[command(flatten)]
        daemon: Options,
    },
}

pub fn run(args: Args) -> Result<()> {
    let serving = match args.command {
        Command::Show { file, preset, json } => return show(file, preset, json),
        Command::Load { file, daemon } if file == Path::new("default") => {
            let folder = tempfile::tempdir()?;
            let copy = folder.path().join(file);
            Model::builtin()?.checkpoint().save(&copy)?;
            Client::new(&daemon)?.load_model(&copy)?
        }
        Command::Load { file, daemon } => Client::new(&daemon)?.load_model(&file)?,
        Command::Rollback { daemon } => {
            Client::new(&daemon)?.call(async |stub| stub.rollback_model(RollbackModelRequest {}).await)?
        }
    };
    Ok(writeln!(std::io::stdout(), "model {} is serving", plain(&serving.id))?)
}

fn show(file: Option<PathBuf>, preset: Option<String>, json: bool) -> Result<()> {
    let is_preset = |file: &Path| file != "default" && !file.exists() && Preset::named(&file.to_string_lossy()).is_ok();
    ensure!(!file.as_deref().is_some_and(is_preset), "that is a preset and no file: put --preset before it");
    let description = match preset {
        None => match (Model::named(file.as_deref()), file) {
            (Err(error), Some(file)) => describe(&Classifier::load(&file).map_err(|_| error)?)?,
            (model, _) => model?.describe(),
        },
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

fn describe(classifier: &Classifier) -> Result<serde_json::Value> {
    let (checkpoint, Syllabus { labels, encoding, provenance, .. }) = (classifier.checkpoint(), classifier.syllabus());
    Ok(json!({
        "architecture": checkpoint.architecture,
        "parameters": checkpoint.architecture.parameters(&checkpoint.shape)?,
        "reads": if let Encoding::Frames(_) = encoding { "captures" } else { "tables" },
        "labels": labels,
        "provenance": provenance,
    }))
}
