//! Labelled cases, which are stations in captures or rows in tables, and their tokens.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::captures::Captures;
use super::split::{Split, split};
use super::{Columns, Tables};
use crate::detect::classifier::{Encoding, Syllabus, Track};
use crate::train::eval::{self, Text};

/// Edge-IIoTset's largest table has 1.2 GB.
pub(super) const MAX_BYTES: u64 = 4 << 30;

/// One thing with a label.
pub(super) struct Case {
    pub label: Arc<str>,
    pub recording: usize,
    /// Its place among the stations or rows of that recording.
    pub index: usize,
    /// What a split keeps together.
    pub group: usize,
}

enum Source {
    Captures(Captures),
    Tables(Box<Tables>),
}

pub struct Dataset {
    source: Source,
    /// Those of a recording lie together, in order.
    cases: Vec<Case>,
    /// The captures or the tables.
    files: Vec<PathBuf>,
}

/// Some of a dataset's cases.
pub struct Selection<'a> {
    dataset: &'a Dataset,
    cases: Vec<&'a Case>,
}

/// A case in tokens.
#[derive(Hash)]
pub struct Example {
    pub label: Arc<str>,
    pub track: usize,
    /// Where its windows may end, in order. There is at least one.
    pub lines: Vec<usize>,
}

/// Cases to be judged. Their lines owe nothing to their labels.
#[derive(Default)]
pub struct Questions {
    pub tracks: Vec<Track>,
    pub cases: Vec<Example>,
}

/// Cases to be learnt: each as it was recorded, and then any distorted copies.
#[derive(Default, Hash)]
pub(super) struct Examples {
    pub tracks: Vec<Track>,
    pub cases: Vec<Vec<Example>>,
}

impl Dataset {
    /// `paths` are all labels files of captures, or all tables. `healthy` are further captures without any fault.
    pub fn read(paths: &[PathBuf], healthy: &[PathBuf], columns: &Columns, progress: impl Fn()) -> Result<Dataset> {
        let (mut tables, mut of_captures) = (Tables::new(columns), Vec::new());
        for path in paths {
            let text = Text::read(path, MAX_BYTES)?;
            match text.sheet(eval::names_captures) {
                Some(_) => of_captures.push(path.clone()),
                None => tables.add(path, &text, true, &progress)?,
            }
        }
        if of_captures.len() == paths.len() {
            let (captures, cases) = Captures::read(paths, healthy, progress)?;
            return Ok(Dataset { files: captures.files(), source: Source::Captures(captures), cases });
        }
        ensure!(of_captures.is_empty() && healthy.is_empty(), "one classifier reads captures or tables, not both");
        Ok(Dataset { cases: tables.cases(), source: Source::Tables(tables.into()), files: paths.into() })
    }

    /// What was read, and what was left out.
    pub fn notes(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.cases.iter().for_each(|case| *counts.entry(&case.label).or_default() += 1);
        let each = Vec::from_iter(counts.iter().take(20).map(|(label, count)| format!("{count} {label}"))).join(", ");
        let (what, mut notes) = match &self.source {
            Source::Captures(captures) => ("stations", captures.notes()),
            Source::Tables(tables) => ("rows", tables.notes()),
        };
        let recordings = self.cases.chunk_by(|a, b| a.recording == b.recording).count();
        notes.insert(0, format!("{} labelled {what} in {recordings} recordings: {each}", self.cases.len()));
        notes
    }

    /// The columns that a classifier taught on it reads, if it is a table.
    pub fn columns(&self) -> Option<&[String]> {
        match &self.source {
            Source::Captures(_) => None,
            Source::Tables(tables) => Some(tables.columns()),
        }
    }

    pub fn check_apart_from(&self, training: &Dataset) -> Result<()> {
        ensure!(
            self.columns().is_some() == training.columns().is_some(),
            "test on captures or on tables, as is taught"
        );
        eval::check_apart(self.files.iter().map(PathBuf::as_path), &training.files)
    }

    pub fn all(&self) -> Selection<'_> {
        Selection { dataset: self, cases: self.cases.iter().collect() }
    }

    /// The cases to learn from and those to test on, and the labels whose recordings had to be cut for that.
    pub fn split(&self, seed: u64) -> ([Selection<'_>; 2], Vec<&str>) {
        let Split { training, test, cut } = split(&self.cases, seed);
        ([training, test].map(|cases| Selection { dataset: self, cases }), cut)
    }
}

impl Selection<'_> {
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.cases.iter().map(|case| &*case.label)
    }

    /// The cases of each recording.
    fn recordings(&self) -> impl Iterator<Item = &[&Case]> {
        self.cases.chunk_by(|a, b| a.recording == b.recording)
    }

    pub(super) fn encoding(&self, every_field: bool) -> Encoding {
        match &self.dataset.source {
            Source::Captures(captures) => Encoding::Frames(captures.learn(self.recordings(), every_field)),
            Source::Tables(tables) => Encoding::Cells(tables.learn(self.recordings(), every_field)),
        }
    }

    pub fn questions(&self, syllabus: &Syllabus) -> Result<Questions> {
        match (&self.dataset.source, &syllabus.encoding) {
            (Source::Captures(captures), Encoding::Frames(frames)) => {
                Ok(captures.questions(self.recordings(), frames, syllabus.scope))
            }
            (Source::Tables(tables), Encoding::Cells(cells)) => {
                Ok(tables.questions(self.recordings(), cells, syllabus.scope))
            }
            (Source::Captures(_), _) => bail!("the classifier was taught on tables, and these are captures"),
            (Source::Tables(_), _) => bail!("the classifier was taught on captures, and this is a table of rows"),
        }
    }

    pub(super) fn examples(&self, syllabus: &Syllabus, seed: u64) -> Result<Examples> {
        if let (Source::Captures(captures), Encoding::Frames(frames)) = (&self.dataset.source, &syllabus.encoding) {
            return Ok(captures.examples(self.recordings(), frames, syllabus, seed));
        }
        let Questions { tracks, cases } = self.questions(syllabus)?;
        Ok(Examples { tracks, cases: cases.into_iter().map(|case| vec![case]).collect() })
    }
}
