//! `airlint train`: a model from captures.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use crate::capture::capture_files;
use crate::model::DeviceChoice;
use crate::train::{Corpus, Plan, Preset, train};
use crate::triage;

/// Train a model on captures of mostly healthy traffic
///
/// Joins that the protocol shows to have failed are left out. Calibration comes from further runs, each of
/// which holds out a fifth of the devices.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint train captures/ --out site.safetensors")]
pub struct Args {
    /// pcap or pcapng files (gzipped or not), or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the checkpoint
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// The model's size and recipe: default, tiny, or a YAML file
    #[arg(long, value_name = "NAME", default_value = "default")]
    preset: String,
    /// Optimiser steps of each run [default: the preset's]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Decides the first weights, the held-out devices and the order of training
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to train
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    device: DeviceChoice,
    /// Learn every frame, for use with the same option of `scan` and `run`
    #[arg(long)]
    all_frames: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut preset = Preset::named(&args.preset)?;
    if let Some(steps) = args.steps {
        preset.recipe.warmup = preset.recipe.warmup.min(steps / 10);
        preset.recipe.steps = steps;
    }
    preset.recipe.validate()?;
    let files = capture_files(&args.files)?;
    let reading = bar("reading", files.len())?;
    let corpus = Corpus::read(&files, &triage::Settings { all_frames: args.all_frames }, || reading.inc(1))?;
    reading.finish_and_clear();
    let (frames, devices, failed) = (corpus.frames, corpus.joining_devices(), corpus.failed);
    eprintln!("frames: {frames}, devices with healthy joins: {devices}, stations left out for a failure: {failed}");

    let steps = preset.recipe.steps as u64 * (preset.calibration_runs as u64 + 1);
    let (training, mut mean) = (bar("training", steps as usize)?, None);
    let model = train(corpus, &Plan { preset, seed: args.seed, device: args.device }, |loss| {
        let mean = *mean.insert(mean.map_or(loss, |mean| mean + (loss - mean) / 50.0));
        training.set_message(format!("loss {mean:.4}"));
        training.inc(1);
        if training.is_hidden() && training.position().is_multiple_of(steps.div_ceil(10)) {
            eprintln!("step {} of {steps}, loss {mean:.4}", training.position());
        }
    })?;
    training.finish_and_clear();
    model.checkpoint().save(&args.out)?;
    let loss = model.checkpoint().meta.provenance["held_out_loss"].as_f64().unwrap_or_default();
    eprintln!("wrote model {} to {:?}; loss on held-out devices {loss:.4}", model.id(), args.out);
    Ok(())
}

fn bar(what: &'static str, len: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {msg} ({eta} left)")?;
    Ok(ProgressBar::new(len as u64).with_style(style).with_prefix(what))
}
