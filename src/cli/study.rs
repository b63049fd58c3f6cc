//! `airlint study`: several backbones taught alike, and compared.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;

use super::progress::{self, Progress};
use super::teach::{Teaching, read};
use crate::detect::classifier::Classifier;
use crate::train::eval::Comparison;
use crate::train::teach::{Selection, Teacher};

/// Teach several backbones the same labels, and compare them
///
/// Prints precision, recall, F1, Cohen's kappa, latency and size. Without --test, a fifth of each label is held out.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint study faults/labels.tsv --test check/labels.tsv --out study/\n  \
                        airlint study DNN-EdgeIIoT-dataset.csv --scope channel")]
pub struct Args {
    /// A labels file or table to test on (repeatable)
    #[arg(long, value_name = "LABELS")]
    test: Vec<PathBuf>,
    /// A backbone: a preset of `train`, of which `default` is Mamba-2, or a YAML file (repeatable)
    #[arg(long, value_name = "NAME", default_values = ["transformer-pp", "bitnet", "default", "matmul-free"])]
    preset: Vec<String>,
    /// A folder to keep the classifiers in. The same command then goes on after an interruption
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print a line of JSON for each test, with every confusion matrix
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    teaching: Teaching,
}

pub fn run(Args { test, preset, out, json, teaching }: Args) -> Result<()> {
    let mut presets = Vec::new();
    for given in &preset {
        let stem = Path::new(given).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = if stem == "default" { "mamba-2".into() } else { stem };
        ensure!(presets.iter().all(|(other, _)| *other != name), "two presets are called {name:?}; rename one");
        presets.push((name, teaching.preset(given)?));
    }
    let scratch = tempfile::tempdir()?;
    let folder = out.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {folder:?}"))?;

    let dataset = teaching.read()?;
    let apart = |path| {
        let set = read(std::slice::from_ref(path), &[], &teaching.columns.taught(dataset.columns()))?;
        set.check_apart_from(&dataset).map(|()| set)
    };
    let sets = test.iter().map(apart).collect::<Result<Vec<_>>>()?;
    let (training, tests) = if sets.is_empty() {
        let ([training, test], cut) = dataset.split(teaching.course.seed);
        ensure!(test.labels().len() > 0, "there are too few cases to hold any out; add more, or give --test");
        if !cut.is_empty() {
            eprintln!(
                "tested on the end of the recordings that they are learnt from, for want of others: {}",
                cut.join(", ")
            );
        }
        (training, vec![("held out".into(), test)])
    } else {
        (dataset.all(), test.iter().zip(&sets).map(|(path, set)| (path.display().to_string(), set.all())).collect())
    };

    let (teacher, bars) = (Teacher::new(&training, &teaching.course)?, MultiProgress::new());
    let teach = |(name, preset): &(String, _)| {
        let training = Progress::new("training", Some(teaching.course.all_steps()));
        bars.add(training.bar.clone());
        let out = folder.join(format!("{name}.safetensors"));
        anyhow::Ok((name.clone(), teaching.teach(&teacher, (name, preset), &out, training)?))
    };
    let mut classifiers = thread::scope(|scope| {
        let threads = Vec::from_iter(presets.iter().map(|preset| scope.spawn(|| teach(preset))));
        threads.into_iter().map(|thread| thread.join().expect("a training panicked")).collect::<Result<Vec<_>>>()
    })?;
    tests.iter().try_for_each(|(name, test)| compare(name, test, &mut classifiers, json))
}

pub fn compare(name: &str, test: &Selection, classifiers: &mut [(String, Classifier)], json: bool) -> Result<()> {
    let comparison = progress::show("judging", Some(test.labels().len() * classifiers.len()), |judging| {
        Comparison::new(name, test, classifiers, || judging.advance())
    })?;
    let text = if json { serde_json::to_string(&comparison)? } else { comparison.to_string() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
