//! A model that was taught labels: it reads a window of frames or table rows, and names the last of them.

mod bpe;
mod cells;
mod frames;
mod live;
mod window;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::cells::{Cells, Word};
pub use self::frames::Frames;
pub use self::live::Labeller;
pub use self::window::{Layout, Line, Owner, Scope, Track};
use super::alert::round;
use crate::model::{Checkpoint, Objective, Reader, Shape, TokenId};

/// The label that a search for trouble passes over.
pub const HEALTHY: &str = "healthy";

/// How input becomes tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Frames(Frames),
    Cells(Cells),
}

/// What a classifier's checkpoint holds beside its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Syllabus {
    pub labels: Vec<String>,
    pub encoding: Encoding,
    pub scope: Scope,
    /// The most tokens in a window.
    pub window: usize,
    /// How it was made.
    pub provenance: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Classification {
    pub label: String,
    /// The label's share of the softmax.
    pub confidence: f32,
}

/// It runs on the CPU.
pub struct Classifier {
    checkpoint: Arc<Checkpoint<Syllabus>>,
    layout: Layout,
    reader: Reader,
}

impl Syllabus {
    fn input_classes(&self) -> Vec<u16> {
        match &self.encoding {
            Encoding::Frames(frames) => frames.classes(),
            Encoding::Cells(cells) => cells.classes(),
        }
    }

    /// The input's fields, then the window's own marks, then the labels.
    pub fn shape(&self) -> Shape {
        let labels = u16::try_from(self.labels.len()).unwrap_or(0);
        Shape::new([self.input_classes(), vec![Layout::MARKS, labels]].concat())
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.input_classes().len() as u16, self.window)
    }
}

impl Classifier {
    pub fn load(path: &Path) -> Result<Classifier> {
        let checkpoint = Checkpoint::load_for(Objective::Classification, path)?;
        Self::new(checkpoint).with_context(|| format!("cannot load the classifier {path:?}"))
    }

    pub fn new(checkpoint: Checkpoint<Syllabus>) -> Result<Classifier> {
        let Checkpoint { architecture, shape, weights, meta } = &checkpoint;
        ensure!(meta.shape() == *shape, "its vocabulary does not fit its weights");
        Layout::check(meta.window, architecture)?;
        let is_plain = |label: &String| label.chars().all(|c| c.is_alphanumeric() || c == '_');
        ensure!(meta.labels.iter().all(is_plain), "a label holds more than letters, digits and _");
        let (layout, reader) = (meta.layout(), Reader::new(architecture, shape, weights)?);
        Ok(Classifier { checkpoint: Arc::new(checkpoint), layout, reader })
    }

    pub fn checkpoint(&self) -> &Arc<Checkpoint<Syllabus>> {
        &self.checkpoint
    }

    pub fn syllabus(&self) -> &Syllabus {
        &self.checkpoint.meta
    }

    /// The label of a window's last line.
    pub fn answer(&mut self, window: &[TokenId]) -> Result<Classification> {
        let (class, probability) = self.reader.answer(window, self.layout.label(0).field)?;
        let label = self.syllabus().labels[usize::from(class)].clone();
        Ok(Classification { label, confidence: round(probability, 4) })
    }

    /// One label for `lines`, which are one owner's and in order: that of the latest window that is not healthy.
    /// Windows step back from the last line by half their length. `timed` wraps the reading of each.
    pub fn search(
        &mut self,
        track: &Track,
        mut lines: &[usize],
        mut timed: impl FnMut(&mut dyn FnMut() -> Result<Classification>) -> Result<Classification>,
    ) -> Result<Classification> {
        let mut least_sure: Option<Classification> = None;
        while let Some(&last) = lines.last() {
            let (window, first) = track.window(&self.layout, last);
            let found = timed(&mut || self.answer(&window))?;
            if found.label != HEALTHY {
                return Ok(found);
            }
            least_sure = least_sure.filter(|healthy| healthy.confidence < found.confidence).or(Some(found));
            let covered = lines.partition_point(|&line| line < first);
            lines = &lines[..if covered == 0 { 0 } else { covered.midpoint(lines.len()) }];
        }
        least_sure.context("there is nothing to classify")
    }
}
