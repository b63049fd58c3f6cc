//! `airlint teach`: a classifier from labelled captures or tables.

use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::Result;

use super::progress::{self, Progress};
use crate::capture::capture_files;
use crate::detect::classifier::Classifier;
use crate::model::{DeviceChoice, Objective};
use crate::train::teach::{Columns, Course, Dataset, Teacher};
use crate::train::{Preset, State};
use crate::wire::plain;

/// Teach a classifier your own labels, from captures or from tables
///
/// It learns to fill in masked tokens first, and then the labels. After an interruption, the same command goes on
/// where it stopped.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  airlint teach faults/labels.tsv --healthy quiet-day/ --out causes.safetensors\n  \
                        airlint teach export.csv --preset bitnet --out rows.safetensors"
)]
pub struct Args {
    /// Where to write the classifier
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The backbone: default (Mamba-2), transformer-pp, bitnet, matmul-free, another preset of `train`, or a YAML file
    #[arg(long, value_name = "NAME", default_value = "default")]
    preset: String,
    #[command(flatten)]
    teaching: Teaching,
}

/// The options of every command that teaches.
#[derive(clap::Args)]
pub struct Teaching {
    /// Labels files of captures, as `eval` takes them; or tables with a row for each packet and a column of labels
    #[arg(required = true, value_name = "LABELS")]
    pub labels: Vec<PathBuf>,
    /// Captures, or folders of them, whose unlabelled stations are healthy, unless the protocol shows a failure
    #[arg(long, value_name = "FILE", num_args = 1..)]
    healthy: Vec<PathBuf>,
    /// Where to train
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub device: DeviceChoice,
    #[command(flatten)]
    pub course: Course,
    #[command(flatten)]
    pub columns: Columns,
}

pub fn run(Args { out, preset, teaching }: Args) -> Result<()> {
    let recipe = teaching.preset(&preset)?;
    drop(State::beside(&out, Objective::Classification)?);
    let teacher = Teacher::new(&teaching.read()?.all(), &teaching.course)?;
    let training = Progress::new("training", Some(teaching.course.all_steps()));
    let classifier = teaching.teach(&teacher, (&preset, &recipe), &out, training)?;
    eprintln!("wrote a classifier of {} labels to {out:?}", classifier.syllabus().labels.len());
    Ok(())
}

impl Teaching {
    pub fn preset(&self, name: &str) -> Result<Preset> {
        let preset = Preset::named(name)?;
        self.course.check(&preset)?;
        self.device.resolve()?;
        Ok(preset)
    }

    pub fn read(&self) -> Result<Dataset> {
        read(&self.labels, &capture_files(&self.healthy)?, &self.columns)
    }

    pub fn teach(
        &self,
        teacher: &Teacher,
        (name, preset): (&str, &Preset),
        out: &Path,
        training: Progress,
    ) -> Result<Classifier> {
        let name = plain(name);
        teacher
            .teach(preset, self.device.resolve()?, out, |step, loss| training.trained(Some(&name), step as u64, loss))
    }
}

/// Also says what it found.
pub fn read(labels: &[PathBuf], healthy: &[PathBuf], columns: &Columns) -> Result<Dataset> {
    let dataset =
        progress::show("reading", None, |reading| Dataset::read(labels, healthy, columns, || reading.advance()));
    dataset.inspect(|dataset| dataset.notes().iter().for_each(|note| eprintln!("{note}")))
}
