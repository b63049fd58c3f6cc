//! `airlint classify`: a classifier's labels for new captures or tables.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Result, ensure};
use serde::Serialize;

use super::progress::Progress;
use crate::capture::capture_files;
use crate::detect::classifier::{Cells, Classification, Classifier, Encoding, Frames};
use crate::train::teach::{Heard, Tables};
use crate::wire::{Mac, plain};

/// Label each station of a capture, or each row of a table
///
/// Exits 1 if a file could not be read, after labelling the others.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint classify lobby.pcap --classifier causes.safetensors\n  \
                        airlint classify export.csv --classifier rows.safetensors --json")]
pub struct Args {
    /// Captures or folders of them; or tables, if the classifier was taught on tables
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A classifier made by `airlint teach` or `airlint study`
    #[arg(long, value_name = "FILE")]
    classifier: PathBuf,
    /// Print a line of JSON for each station or row
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Station(Mac),
    /// In the table's file.
    Line(u64),
}

#[derive(Serialize)]
struct Labelled<'a> {
    file: &'a str,
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    classification: Classification,
}

pub fn run(args: Args) -> Result<()> {
    let mut classifier = Classifier::load(&args.classifier)?;
    let (checkpoint, mut unread) = (classifier.checkpoint().clone(), 0);
    let encoding = &checkpoint.meta.encoding;
    let files = if matches!(encoding, Encoding::Frames(_)) { capture_files(&args.files)? } else { args.files };
    let mut out = BufWriter::new(io::stdout().lock());
    for path in &files {
        let found = match encoding {
            Encoding::Frames(frames) => stations(path, frames, &mut classifier),
            Encoding::Cells(cells) => rows(path, cells, &mut classifier),
        };
        let file = &path.display().to_string();
        match found {
            Ok(found) => {
                for (subject, classification) in found {
                    print(&mut out, &Labelled { file, subject, classification }, args.json)?;
                }
            }
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => {
                unread += 1;
                eprintln!("airlint: {error:#}");
            }
        }
        out.flush()?;
    }
    ensure!(unread == 0, "{unread} of {} files could not be read", files.len());
    Ok(())
}

fn stations(path: &Path, frames: &Frames, classifier: &mut Classifier) -> Result<Vec<(Subject, Classification)>> {
    let Heard { track, stations } = Heard::read(path, frames, classifier.syllabus().scope)?;
    let mut label = |lines| classifier.search(&track, lines, |read| read());
    stations.iter().map(|(&station, trail)| Ok((Subject::Station(station), label(&trail.lines)?))).collect()
}

fn rows(path: &Path, cells: &Cells, classifier: &mut Classifier) -> Result<Vec<(Subject, Classification)>> {
    let (tables, mut found) = (Tables::unlabelled(path, cells)?, Vec::new());
    tables.notes().iter().for_each(|note| eprintln!("airlint: {note}"));
    let tracks = Vec::from_iter(tables.tracks(cells, classifier.syllabus().scope));
    let labelling = Progress::new("labelling", Some(tracks.iter().map(|(_, lines)| lines.len()).sum()));
    for (track, lines) in &tracks {
        for (row, &line) in lines.iter().enumerate() {
            found.push((line, classifier.search(track, &[row], |read| read())?));
            labelling.advance();
        }
    }
    found.sort_by_key(|&(line, _)| line);
    Ok(found.into_iter().map(|(line, classification)| (Subject::Line(line), classification)).collect())
}

fn print(out: &mut impl Write, labelled: &Labelled, json: bool) -> io::Result<()> {
    if json {
        serde_json::to_writer(&mut *out, labelled)?;
        return writeln!(out);
    }
    let (file, Classification { label, confidence }) = (plain(labelled.file), &labelled.classification);
    match labelled.subject {
        Subject::Station(station) => writeln!(out, "{confidence:.4}  {label:22} {station}  {file}"),
        Subject::Line(line) => writeln!(out, "{confidence:.4}  {label:22} {file}:{line}"),
    }
}
