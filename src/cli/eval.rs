//! `airlint eval`: figures from labelled captures.

use std::io::Write;
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result};

use super::scoring::Scoring;
use super::{progress, study, teach, train};
use crate::capture::capture_files;
use crate::detect::classifier::{Classifier, Encoding};
use crate::train::eval::{Cases, Panel, check_apart};
use crate::train::teach::Columns;
use crate::train::{Plan, Preset, baseline};

/// Measure detection on labelled captures
///
/// Shows the product beside the model alone, the protocol alone, the frame-mean score and an n-gram baseline. With
/// --classifier it measures that instead: precision, recall, F1, kappa and a confusion matrix.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint eval check/labels.tsv --air office.pcap --baseline train/\n  \
                        airlint eval check/labels.tsv --classifier causes.safetensors")]
pub struct Args {
    /// Tables with the columns path, station, bssid and label, and perhaps frame and field; or the rows that a classifier reads
    #[arg(required = true, value_name = "LABELS")]
    labels: Vec<PathBuf>,
    /// Captures of ordinary air, or folders of them, where an alert on an unlabelled station is a false alarm
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "classifier")]
    air: Vec<PathBuf>,
    /// Captures to fit the n-gram baseline on: those that the model was trained on
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "classifier")]
    baseline: Vec<PathBuf>,
    /// The preset of `train` whose batches and calibration the baseline gets
    #[arg(long, value_name = "NAME", default_value = "default", requires = "baseline")]
    baseline_preset: String,
    /// The column of a table's labels [default: Attack_type, label or class]
    #[arg(long, value_name = "NAME", requires = "classifier")]
    label_column: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scoring: Scoring,
}

pub fn run(args: Args) -> Result<()> {
    if let Some(classifier) = &args.scoring.classifier {
        return assess(classifier, &args);
    }
    let cases = Cases::read(&args.labels, &capture_files(&args.air)?)?;
    let (engine, triage, detect) = args.scoring.parts()?;
    let (device, training) = (args.scoring.device.unwrap_or_default(), capture_files(&args.baseline)?);
    let counts = || {
        let plan =
            Plan { preset: Preset::named(&args.baseline_preset)?, seed: 0, device: device.resolve()?, base: None };
        check_apart(cases.captures(), &training)?;
        let corpus = train::read(&training, &triage)?;
        eprintln!("fitting the n-gram baseline to the joins of {} devices", corpus.joining_devices());
        progress::show("counting", Some(plan.steps()), |counting| baseline(corpus, &plan, || counting.advance()))
    };
    let counts = (!training.is_empty()).then(counts).transpose().context("cannot fit the baseline")?;
    let report = progress::show("judging", Some(cases.captures().len()), |judging| {
        Panel::new(engine, counts, &detect).judge(&cases, &triage, || judging.advance())
    })?;
    let text = if args.json { serde_json::to_string(&report)? + "\n" } else { report.to_string() };
    std::io::stdout().write_all(text.as_bytes())?;
    if training.is_empty() {
        eprintln!("no n-gram baseline: add --baseline with the captures that the model was trained on");
    }
    Ok(())
}

fn assess(path: &Path, args: &Args) -> Result<()> {
    let classifier = Classifier::load(path)?;
    let taught = match &classifier.syllabus().encoding {
        Encoding::Cells(cells) => Some(&cells.columns[..]),
        Encoding::Frames(_) => None,
    };
    let dataset = teach::read(&args.labels, &[], &Columns::labelled_by(args.label_column.clone()).taught(taught))?;
    let test = Vec::from_iter(args.labels.iter().map(|path| path.display().to_string())).join(", ");
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
    study::compare(&test, &dataset.all(), &mut [(name, classifier)], args.json)
}
