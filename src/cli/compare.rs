//! `airlint compare`: small models side by side.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Context, Result};

use super::progress;
use crate::capture::capture_files;
use crate::train::compare::{Comparison, Study, plot, tables};
use crate::train::eval::Cases;

/// Train several small models alike, and compare them on labelled captures
///
/// Prints tables in Markdown, and leaves them in the output folder with a plot, the figures as JSON and each model.
/// After an interruption, the same command goes on where it stopped.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint compare tokenizers corpus/ --labels check/labels.tsv --out comparison/")]
pub struct Args {
    /// tokenizers, depth, or a YAML file like those in config/comparisons/
    study: String,
    /// Captures to train on, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Tables of labelled links, as for `eval`
    #[arg(long, required = true, value_name = "FILE", num_args = 1..)]
    labels: Vec<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How often each model is trained
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
}

pub fn run(Args { study, files, labels, out, seeds }: Args) -> Result<()> {
    let (study, training, cases) = (Study::named(&study)?, capture_files(&files)?, Cases::read(&labels, &[])?);
    fs::create_dir_all(&out).with_context(|| format!("cannot make the folder {out:?}"))?;
    let comparison = Comparison { study: &study, seeds, training: &training, cases: &cases, folder: &out };
    let rows = progress::show("comparing", Some(study.presets().len() * seeds as usize), |trials| {
        comparison.run(|name| {
            trials.bar.inc(1);
            trials.bar.suspend(|| eprintln!("{name} is trained and judged"));
        })
    })?;
    let tables = tables(&rows);
    for (name, text) in
        [("tables.md", &tables), ("plot.svg", &plot(&rows)?), ("all.json", &serde_json::to_string(&rows)?)]
    {
        fs::write(out.join(name), text).with_context(|| format!("cannot write {name} in {out:?}"))?;
    }
    Ok(std::io::stdout().write_all(tables.as_bytes())?)
}
