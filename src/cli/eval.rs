//! `airlint eval`: figures from labelled captures.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::scoring::Scoring;
use super::train::{bar, read};
use crate::capture::capture_files;
use crate::train::eval::{Cases, Panel};
use crate::train::{Plan, Preset, baseline};

/// Measure detection on labelled captures
///
/// Shows the product beside the model alone, the protocol alone, the frame-mean score and an n-gram baseline.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint eval check/labels.tsv --air office.pcap --baseline train/")]
pub struct Args {
    /// Tables with the columns path, station, bssid and label, and perhaps frame and field
    #[arg(required = true, value_name = "LABELS")]
    labels: Vec<PathBuf>,
    /// Captures of ordinary air, or folders of them, where an alert on an unlabelled station is a false alarm
    #[arg(long, value_name = "FILE", num_args = 1..)]
    air: Vec<PathBuf>,
    /// Captures to fit the n-gram baseline on: those that the model was trained on
    #[arg(long, value_name = "FILE", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// The preset of `train` whose batches and calibration the baseline gets
    #[arg(long, value_name = "NAME", default_value = "default", requires = "baseline")]
    baseline_preset: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scoring: Scoring,
}

pub fn run(args: Args) -> Result<()> {
    let cases = Cases::read(&args.labels, &capture_files(&args.air)?)?;
    let (engine, triage, detect) = args.scoring.parts()?;
    let (device, training) = (args.scoring.device.unwrap_or_default(), capture_files(&args.baseline)?);
    let counts = || {
        let plan =
            Plan { preset: Preset::named(&args.baseline_preset)?, seed: 0, device: device.resolve()?, base: None };
        cases.check_apart_from(&training)?;
        let corpus = read(&training, &triage)?;
        eprintln!("fitting the n-gram baseline to the joins of {} devices", corpus.joining_devices());
        baseline(corpus, &plan)
    };
    let counts = (!training.is_empty()).then(counts).transpose().context("cannot fit the baseline")?;
    let judging = bar("judging", cases.captures().len())?;
    let report = Panel::new(engine, device, counts, &detect)?.judge(&cases, &triage, || judging.inc(1));
    judging.finish_and_clear();
    let text = if args.json { serde_json::to_string(&report?)? + "\n" } else { report?.to_string() };
    std::io::stdout().write_all(text.as_bytes())?;
    if training.is_empty() {
        eprintln!("no n-gram baseline: add --baseline with the captures that the model was trained on");
    }
    Ok(())
}
