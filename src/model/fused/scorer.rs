//! Stateful scoring of ragged batches, a tile of rows through all layers at a time.

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::Model;
use super::block::{Activations, Layer, Segment};
use super::ends::Logits;
use super::matrix::Matrix;
use crate::model::{Architecture, Batch, Scorer, Scores, Shape, TokenId, Weights};

/// Rows in a tile: enough to repay fetching the weights, and few enough for the activations to stay in the cache.
const TILE: usize = 64;

pub struct FusedScorer {
    instruction_set: Arch,
    model: Model,
    slots: usize,
    /// For each slot up to the highest in use; without rows until it is used itself.
    memories: Vec<Matrix>,
    /// Each slot's last token, which its memory does not include yet. Without one, its memory counts as empty.
    previous: Vec<Option<TokenId>>,
    inputs: Vec<Option<TokenId>>,
    segments: Vec<Segment>,
    x: Matrix,
    activations: Activations,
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
        let Architecture::Mamba2(config) = architecture;
        Ok(Self {
            instruction_set,
            model: Model::new(config, shape, |parameter| Matrix::from_array(weights.of(&parameter))),
            slots,
            memories: Vec::new(),
            previous: Vec::new(),
            inputs: Vec::new(),
            segments: Vec::new(),
            x: Matrix::default(),
            activations: Activations::default(),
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
        let needed = batch.check(&self.model.shape, self.slots)?.max(self.previous.len());
        self.memories.resize_with(needed, Matrix::default);
        self.previous.resize(needed, None);
        out.reset(0);
        for run in batch.runs() {
            let stream = run.slot.index();
            let mut previous = self.previous[stream].filter(|_| !run.fresh);
            if previous.is_none() {
                self.model.config.forget(&mut self.memories[stream]);
            }
            let mut tokens = &batch.tokens()[run.start..][..run.len];
            while !tokens.is_empty() {
                let start = self.inputs.len();
                let (now, later) = tokens.split_at(tokens.len().min(TILE - start));
                self.inputs.extend(now.iter().map(|&token| previous.replace(token)));
                self.segments.push(Segment { rows: start..self.inputs.len(), stream });
                if self.inputs.len() == TILE {
                    self.flush(batch, explain_above, out);
                }
                tokens = later;
            }
            self.previous[stream] = previous;
        }
        if !self.inputs.is_empty() {
            self.flush(batch, explain_above, out);
        }
        Ok(())
    }
}

struct Tile<'a> {
    scorer: &'a mut FusedScorer,
    targets: &'a [TokenId],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let FusedScorer { model, memories, inputs, segments, x, activations, logits, .. } = self.scorer;
        model.embed(simd, inputs, x);
        for (index, block) in model.blocks.iter().enumerate() {
            Layer { simd, config: model.config, index, block }.forward(x, segments, memories, activations);
        }
        model.predict(simd, x, self.targets, logits);
    }
}
