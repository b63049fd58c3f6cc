//! Whole windows, of which only what follows the last token matters.

use anyhow::{Result, ensure};
use pulp::{Arch, Simd, WithSimd};

use super::crew::TILE;
use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, Work, instruction_sets};
use crate::model::{Architecture, Shape, TokenId, Weights};

pub struct Reader {
    instruction_set: Arch,
    model: Model,
    context: usize,
    memory: [Matrix; 1],
    work: Work,
    last: Matrix,
    logits: Logits,
}

impl Reader {
    pub fn new(architecture: &Architecture, shape: &Shape, weights: &Weights) -> Result<Self> {
        weights.check(architecture, shape)?;
        let (instruction_set, model) = (instruction_sets(architecture)[0], Model::frozen(architecture, shape, weights));
        let (context, (memory, work, last, logits)) =
            (architecture.context().unwrap_or(usize::MAX), Default::default());
        Ok(Self { instruction_set, model, context, memory, work, last, logits })
    }

    /// The likeliest class of `field` after `window`, and its probability.
    pub fn answer(&mut self, window: &[TokenId], field: u16) -> Result<(u16, f32)> {
        let target = TokenId { field, value: 0 };
        [window, &[target]].into_iter().try_for_each(|tokens| self.model.shape.check(tokens))?;
        ensure!(window.len() < self.context, "a window is longer than the context");
        self.instruction_set.dispatch(Read { reader: self, window, target });
        let (class, probability) = self.model.expectation(&self.logits, 0, target, 0).values[0];
        ensure!(probability.is_finite(), "the model's odds are not finite numbers");
        Ok((class, probability))
    }
}

struct Read<'a> {
    reader: &'a mut Reader,
    window: &'a [TokenId],
    target: TokenId,
}

impl WithSimd for Read<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Reader { model, memory, work, last, logits, .. } = self.reader;
        let inputs: Vec<_> = [None].into_iter().chain(self.window.iter().copied().map(Some)).collect();
        model.prepare(&mut memory[0], 0, inputs.len());
        for (inputs, position) in inputs.chunks(TILE).zip((0..).step_by(TILE)) {
            model.advance(simd, inputs, &[Segment { rows: 0..inputs.len(), stream: 0, position }], memory, work);
        }
        last.gather(&work.x, &[work.x.rows() - 1]);
        model.predict(simd, last, &[self.target], logits);
    }
}
