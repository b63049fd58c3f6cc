//! Episodes drawn from a model's own odds, many side by side.

use anyhow::{Context, Result};
use pulp::{Simd, WithSimd};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, Work, instruction_sets};
use crate::model::passage::{open_window, overlap};
use crate::model::{Architecture, Shape, TokenId, Weights};

const STREAMS: usize = 64;
/// What is this many nats less likely than the likeliest is never drawn: it is what the model would call a fault.
const FAULTY: f32 = 9.0;

/// What the model does not know about its episodes.
pub trait Grammar {
    /// Every field must have a class that may be drawn.
    fn allows(&self, token: TokenId) -> bool;

    /// Whether an episode, which is not empty, stops here.
    fn ends(&self, episode: &[TokenId], rng: &mut impl Rng) -> bool;
}

/// Whole episodes, of at least `tokens` in all.
pub fn sample(
    architecture: &Architecture,
    shape: &Shape,
    weights: &Weights,
    grammar: &impl Grammar,
    tokens: usize,
    rng: &mut impl Rng,
) -> Result<Vec<Vec<TokenId>>> {
    weights.check(architecture, shape)?;
    let model = Model::frozen(architecture, shape, weights);
    let (instruction_set, mut buffers) = (instruction_sets(architecture)[0], Buffers::default());
    let context = architecture.context().unwrap_or(usize::MAX);
    buffers.memories.resize_with(STREAMS, Matrix::default);
    let mut open: Vec<_> = (0..STREAMS).map(|stream| (stream, Vec::new())).collect();
    let (mut episodes, mut drawn) = (Vec::new(), 0);
    while !open.is_empty() {
        let mut next = vec![TokenId::default(); open.len()];
        instruction_set.dispatch(Pass {
            model: &model,
            context,
            buffers: &mut buffers,
            advance: &open,
            targets: &next,
        });
        for (row, token) in next.iter_mut().enumerate() {
            token.field = draw(&buffers.logits.fields.row(row)[..shape.fields()], |_| true, rng)?;
        }
        instruction_set.dispatch(Pass { model: &model, context, buffers: &mut buffers, advance: &[], targets: &next });
        for (row, ((_, episode), TokenId { field, .. })) in open.iter_mut().zip(next).enumerate() {
            let logits = &buffers.logits.values.row(row)[..shape.span(field).len()];
            episode
                .push(TokenId { field, value: draw(logits, |value| grammar.allows(TokenId { field, value }), rng)? });
            drawn += 1;
            if grammar.ends(episode, rng) {
                episodes.push(std::mem::take(episode));
            }
        }
        // Those under way are finished, or long episodes would be too rare.
        open.retain(|(_, episode)| drawn < tokens || !episode.is_empty());
    }
    Ok(episodes)
}

fn draw(logits: &[f32], allows: impl Fn(u16) -> bool, rng: &mut impl Rng) -> Result<u16> {
    let mut choices: Vec<_> = (0..=u16::MAX).zip(logits.iter().copied()).filter(|&(class, _)| allows(class)).collect();
    let highest = choices.iter().map(|&(_, logit)| logit).fold(f32::NEG_INFINITY, f32::max);
    choices.retain(|(_, logit)| highest - logit < FAULTY);
    let chosen = choices.choose_weighted(rng, |(_, logit)| (logit - highest).exp());
    Ok(chosen.context("the model's odds are not finite numbers")?.0)
}

#[derive(Default)]
struct Buffers {
    memories: Vec<Matrix>,
    work: Work,
    /// The last row of each open stream.
    hidden: Matrix,
    logits: Logits,
}

/// Takes the streams in `advance`, if any, past their last token, and then runs the head.
struct Pass<'a> {
    model: &'a Model,
    context: usize,
    buffers: &'a mut Buffers,
    advance: &'a [(usize, Vec<TokenId>)],
    targets: &'a [TokenId],
}

impl WithSimd for Pass<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Self { model, context, buffers: Buffers { memories, work, hidden, logits }, advance, targets } = self;
        if !advance.is_empty() {
            let (mut inputs, mut segments) = (Vec::new(), Vec::new());
            for &(stream, ref episode) in advance {
                let window = open_window(episode, context);
                let begins = episode.len() >= context && window.len() == overlap(context);
                let (position, start) = (if begins { 0 } else { window.len() }, inputs.len());
                inputs.extend((position..=window.len()).map(|place| window[..place].last().copied()));
                model.prepare(&mut memories[stream], position, inputs.len() - start);
                segments.push(Segment { rows: start..inputs.len(), stream, position });
            }
            model.advance(simd, &inputs, &segments, memories, work);
            hidden.gather(&work.x, &Vec::from_iter(segments.iter().map(|segment| segment.rows.end - 1)));
        }
        model.predict(simd, hidden, targets, logits);
    }
}
