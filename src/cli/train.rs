//! `airlint train`: a model from captures.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anstream::eprintln;
use anyhow::{Result, ensure};

use super::progress;
use crate::capture::capture_files;
use crate::detect::Model;
use crate::model::{DeviceChoice, Objective};
use crate::train::{Corpus, Plan, Preset, State, train};
use crate::triage;

/// Train a model on captures of mostly healthy traffic
///
/// Joins that the protocol shows to have failed are left out. Calibration comes from further runs, each of
/// which holds out a fifth of the devices. After an interruption, the same command goes on where it stopped.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint train --from default site/ --out site.safetensors\n  \
                        airlint train captures/ --out own.safetensors")]
pub struct Args {
    /// pcap or pcapng files (gzipped or not), or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the checkpoint
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Fit this model to the captures, keeping its size and what it knows; `default` is the built-in one
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// The model's size and recipe: default, site, tiny, gpt, another of config/presets/, or a YAML file [default: default, or site with --from]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// Optimiser steps of each run, of which most presets make six [default: the preset's]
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
    let name = args.preset.as_deref().unwrap_or(if args.from.is_some() { "site" } else { "default" });
    ensure!(
        args.from.is_some() || !name.eq_ignore_ascii_case("site"),
        "the preset `site` only adjusts a trained model: add --from default"
    );
    let mut preset = Preset::named(name)?;
    if let Some(steps) = args.steps {
        preset.recipe.warmup = preset.recipe.warmup.min(steps / 10);
        preset.recipe.steps = steps;
    }
    preset.recipe.validate()?;
    let base = args.from.map(|from| Model::named(Some(&from))).transpose()?;
    let plan = Plan { preset, seed: args.seed, device: args.device.resolve()?, base };
    plan.check()?;
    let mut state = State::beside(&args.out, Objective::NextToken)?;
    let corpus = read(&capture_files(&args.files)?, &triage::Settings { all_frames: args.all_frames })?;
    let (frames, devices, failed) = (corpus.frames, corpus.joining_devices(), corpus.failed);
    eprintln!("frames: {frames}, devices with healthy joins: {devices}, stations left out for a failure: {failed}");

    state.restore(&corpus, &plan)?.iter().for_each(|refusal| eprintln!("airlint: {refusal}"));
    let (done, steps) = (state.steps_done(), plan.steps());
    if done > 0 {
        eprintln!("resuming after step {done} of {steps}");
    }
    let model = progress::show("training", Some(steps), |training| {
        training.bar.set_position(done as u64);
        training.bar.reset_eta();
        let mean = Mutex::new(None);
        train(corpus, &plan, &state, |loss| {
            let mut mean = mean.lock().unwrap_or_else(PoisonError::into_inner);
            let smooth = mean.map_or(loss, |mean| mean + (loss - mean) / 50.0);
            training.trained(None, training.bar.position() + 1, *mean.insert(smooth));
        })
    })?;
    model.checkpoint().save(&args.out)?;
    state.discard()?;
    let loss = model.checkpoint().meta.provenance["held_out_loss"].as_f64().unwrap_or_default();
    eprintln!("wrote model {} to {:?}; loss on held-out devices {loss:.4}", model.id(), args.out);
    eprintln!("next: try it with `airlint scan --model`, or give it to a daemon with `airlint model load`");
    Ok(())
}

pub(super) fn read(files: &[PathBuf], settings: &triage::Settings) -> Result<Corpus> {
    progress::show("reading", Some(files.len()), |reading| Corpus::read(files, settings, || reading.advance()))
}
