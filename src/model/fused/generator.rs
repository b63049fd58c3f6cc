//! Continues one episode with the likeliest token, a token at a time.

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, Work, instruction_sets};
use crate::model::passage::open_window;
use crate::model::{Architecture, Shape, TokenId, Weights};

pub struct Generator {
    instruction_set: Arch,
    model: Model,
    context: usize,
    episode: Vec<TokenId>,
    /// How many inputs of the open window the memory holds.
    read: usize,
    memory: [Matrix; 1],
    work: Work,
    /// The backbone's output before the next token.
    hidden: Matrix,
    logits: Logits,
}

impl Generator {
    /// Reads `prompt`, which is the beginning of an episode.
    pub fn new(architecture: &Architecture, shape: &Shape, weights: &Weights, prompt: &[TokenId]) -> Result<Self> {
        weights.check(architecture, shape)?;
        shape.check(prompt)?;
        let (memory, work, hidden, logits) = Default::default();
        let mut generator = Self {
            instruction_set: instruction_sets(architecture)[0],
            model: Model::frozen(architecture, shape, weights),
            context: architecture.context().unwrap_or(usize::MAX),
            episode: prompt.into(),
            read: 0,
            memory,
            work,
            hidden,
            logits,
        };
        generator.instruction_set.dispatch(Advance(&mut generator));
        Ok(generator)
    }

    /// The likeliest field, with its likeliest value.
    pub fn next_token(&mut self) -> TokenId {
        let token = self.instruction_set.dispatch(Choose(self));
        self.episode.push(token);
        self.instruction_set.dispatch(Advance(self));
        token
    }
}

struct Advance<'a>(&'a mut Generator);

impl WithSimd for Advance<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Generator { model, context, episode, read, memory, work, hidden, .. } = self.0;
        let window = open_window(episode, *context);
        // Only a new window is shorter than what has been read.
        let position = if *read > window.len() { 0 } else { *read };
        let inputs = Vec::from_iter((position..=window.len()).map(|place| window[..place].last().copied()));
        model.prepare(&mut memory[0], position, inputs.len());
        model.advance(simd, &inputs, &[Segment { rows: 0..inputs.len(), stream: 0, position }], memory, work);
        *read = window.len() + 1;
        hidden.gather(&work.x, &[inputs.len() - 1]);
    }
}

struct Choose<'a>(&'a mut Generator);

impl WithSimd for Choose<'_> {
    type Output = TokenId;

    fn with_simd<S: Simd>(self, simd: S) -> TokenId {
        let Generator { model, hidden, logits, .. } = self.0;
        let mut expect = |field| {
            let target = TokenId { field, value: 0 };
            model.predict(simd, hidden, &[target], logits);
            model.expectation(logits, 0, target, 0)
        };
        // The head gives the values of one field only, so that field must be known first.
        let first = expect(0);
        let field = first.fields[0].0;
        TokenId { field, value: if field == 0 { first } else { expect(field) }.values[0].0 }
    }
}
