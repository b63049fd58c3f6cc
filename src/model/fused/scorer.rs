//! Stateful scoring of ragged batches, a tile of rows through all layers at a time.

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, Work};
use crate::model::passage::Progress;
use crate::model::{Architecture, Batch, Release, Scorer, Scores, Shape, Slot, TokenId, Weights};

/// Rows in a tile: enough to repay fetching the weights, and few enough for the activations to stay in the cache.
pub(super) const TILE: usize = 64;

pub struct FusedScorer {
    instruction_set: Arch,
    model: Model,
    slots: usize,
    /// For each slot up to the highest in use; without rows until it is used itself.
    memories: Vec<Matrix>,
    progress: Vec<Progress>,
    inputs: Vec<Option<TokenId>>,
    segments: Vec<Segment>,
    work: Work,
    logits: Logits,
}

impl FusedScorer {
    pub fn new(
        architecture: &Architecture,
        shape: &Shape,
        weights: &Weights,
        slots: usize,
        instruction_set: Arch,
    ) -> Result<Self> {
        weights.check(architecture, shape)?;
        Ok(Self {
            instruction_set,
            model: Model::load(architecture, shape, weights),
            slots,
            memories: Vec::new(),
            progress: Vec::new(),
            inputs: Vec::new(),
            segments: Vec::new(),
            work: Work::default(),
            logits: Logits::default(),
        })
    }

    /// Scores the gathered rows, which are the next of `batch`.
    fn flush(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) {
        let first = out.losses.len();
        let targets = &batch.tokens()[first..][..self.inputs.len()];
        self.instruction_set.dispatch(Tile { scorer: self, targets });
        out.losses.extend_from_slice(&self.logits.losses);
        for (row, (loss, &target)) in self.logits.losses.iter().zip(targets).enumerate() {
            if loss.total() >= explain_above {
                out.expectations.push(self.model.expectation(&self.logits, row, target, first + row));
            }
        }
        self.inputs.clear();
        self.segments.clear();
    }
}

impl Scorer for FusedScorer {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        let needed = batch.check(&self.model.shape, self.slots)?.max(self.progress.len());
        self.memories.resize_with(needed, Matrix::default);
        self.progress.resize(needed, Progress::default());
        out.reset(0);
        for run in batch.runs() {
            let stream = run.slot.index();
            let Progress { mut previous, mut read } =
                if run.fresh { Progress::default() } else { self.progress[stream] };
            self.model.prepare(&mut self.memories[stream], read, run.len);
            let mut tokens = &batch.tokens()[run.start..][..run.len];
            while !tokens.is_empty() {
                let start = self.inputs.len();
                let (now, later) = tokens.split_at(tokens.len().min(TILE - start));
                self.inputs.extend(now.iter().map(|&token| previous.replace(token)));
                self.segments.push(Segment { rows: start..self.inputs.len(), stream, position: read });
                read += now.len();
                if self.inputs.len() == TILE {
                    self.flush(batch, explain_above, out);
                }
                tokens = later;
            }
            self.progress[stream] = Progress { previous, read };
        }
        if !self.inputs.is_empty() {
            self.flush(batch, explain_above, out);
        }
        Ok(())
    }
}

impl Release for FusedScorer {
    fn release(&mut self, slot: Slot) {
        self.memories[slot.index()] = Matrix::default();
    }
}

struct Tile<'a> {
    scorer: &'a mut FusedScorer,
    targets: &'a [TokenId],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let FusedScorer { model, memories, inputs, segments, work, logits, .. } = self.scorer;
        model.advance(simd, inputs, segments, memories, work);
        model.predict(simd, &work.x, self.targets, logits);
    }
}
