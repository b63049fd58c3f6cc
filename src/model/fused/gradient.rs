//! The gradient of a training step through the fused kernels, an episode at a time.

use std::cmp::Reverse;
use std::thread;

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::backward::{Flow, Tape, Transposed};
use super::block::{Layer, Segment};
use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, instruction_sets, norm};
use crate::model::network::Passage;
use crate::model::{Architecture, Array, Shape, TokenId, Weights};

/// What [`Network::gradient`](crate::model::Network::gradient) computes, several times as fast on a CPU.
pub struct FusedGradient {
    architecture: Architecture,
    shape: Shape,
    pub(in crate::model) instruction_set: Arch,
    /// One for each thread, kept from step to step.
    buffers: Vec<Buffers>,
}

#[derive(Default)]
struct Buffers {
    memory: [Matrix; 1],
    x: Matrix,
    tapes: Vec<Tape>,
    logits: Logits,
    d_x: Matrix,
    flow: Flow,
}

/// What the threads of a step share.
struct Step {
    model: Model,
    blocks: Vec<Transposed>,
    /// Transposed.
    field_head: Matrix,
    /// The weight of one token's loss.
    scale: f32,
}

impl FusedGradient {
    pub fn new(architecture: &Architecture, shape: &Shape, threads: usize) -> Self {
        let Architecture::Mamba2(config) = architecture;
        Self {
            architecture: architecture.clone(),
            shape: shape.clone(),
            instruction_set: instruction_sets(config)[0],
            buffers: (0..threads.max(1)).map(|_| Buffers::default()).collect(),
        }
    }

    /// The mean loss of a token in these whole episodes, and its gradient.
    pub fn compute(&mut self, weights: &Weights, episodes: &[&[TokenId]]) -> Result<(f32, Weights)> {
        weights.check(&self.architecture, &self.shape)?;
        let tokens = self.shape.check_episodes(episodes)?;
        let Architecture::Mamba2(config) = &self.architecture;
        let model = Model::new(config, &self.shape, |parameter| Matrix::from_array(weights.of(&parameter)));
        let blocks = (model.blocks.iter())
            .map(|block| Transposed { in_proj: block.in_proj.transposed(), out_proj: block.out_proj.transposed() })
            .collect();
        let step = &Step { blocks, field_head: model.ends.field_head.transposed(), model, scale: 1.0 / tokens as f32 };

        let instruction_set = self.instruction_set;
        let dealt = deal(episodes, self.buffers.len());
        let results: Vec<_> = thread::scope(|scope| {
            let mut shares =
                self.buffers.iter_mut().zip(dealt).map(|(buffers, episodes)| Share { step, buffers, episodes });
            let own = shares.next();
            let threads: Vec<_> = shares.map(|share| scope.spawn(move || instruction_set.dispatch(share))).collect();
            let own = own.map(|share| instruction_set.dispatch(share));
            own.into_iter().chain(threads.into_iter().map(|thread| thread.join().expect("a kernel panicked"))).collect()
        });

        let layout = self.architecture.layout(&self.shape)?;
        let mut sums: Vec<_> = layout.iter().map(|parameter| vec![0.0; parameter.len()]).collect();
        for (_, gradient) in &results {
            gradient.matrices().zip(&mut sums).for_each(|(matrix, sum)| matrix.add_to(sum));
        }
        let gradient = layout.into_iter().zip(sums).map(|(of, values)| (of.name, Array { dims: of.dims, values }));
        let loss: f64 = results.iter().map(|(loss, _)| loss).sum();
        Ok(((loss / tokens as f64) as f32, gradient.collect()))
    }
}

/// Shares of about equal numbers of tokens. They do not depend on timing, so that a training repeats exactly.
fn deal<'a>(episodes: &[&'a [TokenId]], threads: usize) -> Vec<Vec<&'a [TokenId]>> {
    let mut episodes: Vec<_> = episodes.iter().copied().filter(|episode| !episode.is_empty()).collect();
    episodes.sort_by_key(|episode| Reverse(episode.len()));
    let mut shares = vec![(0, Vec::new()); threads.min(episodes.len())];
    for episode in episodes {
        let (tokens, share) = shares.iter_mut().min_by_key(|(tokens, _)| *tokens).expect("there is a thread");
        *tokens += episode.len();
        share.push(episode);
    }
    shares.into_iter().map(|(_, share)| share).collect()
}

/// One thread's part of a step.
struct Share<'a> {
    step: &'a Step,
    buffers: &'a mut Buffers,
    episodes: Vec<&'a [TokenId]>,
}

impl WithSimd for Share<'_> {
    /// The sum of the losses, and the gradient.
    type Output = (f64, Model);

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Step { model, blocks, field_head, scale } = self.step;
        let Buffers { memory, x, tapes, logits, d_x, flow } = self.buffers;
        let layer = |index| Layer { simd, config: model.config, index, block: &model.blocks[index] };
        tapes.resize_with(model.config.layers, Tape::default);
        let mut gradient = Model::new(&model.config, &model.shape, |parameter| Matrix::shaped(&parameter.dims));
        let mut loss = 0.0;
        for tokens in self.episodes {
            let inputs: Vec<_> = Passage { previous: None, tokens }.inputs().collect();
            model.config.forget(&mut memory[0]);
            model.embed(simd, &inputs, x);
            for (index, tape) in tapes.iter_mut().enumerate() {
                tape.input.copy_from(x);
                layer(index).forward(x, &[Segment { rows: 0..tokens.len(), stream: 0 }], memory, &mut tape.kept);
            }
            model.predict(simd, x, tokens, logits);
            loss += logits.losses.iter().map(|loss| f64::from(loss.total())).sum::<f64>();

            model.differentiate(simd, tokens, logits, *scale);
            model.unpredict(simd, field_head, tokens, logits, d_x, &mut gradient.ends);
            norm::backward(simd, x, &model.ends.norm, d_x, &mut gradient.ends.norm);
            for (index, tape) in tapes.iter().enumerate().rev() {
                layer(index).backward(&blocks[index], tape, d_x, flow, &mut gradient.blocks[index]);
            }
            model.unembed(simd, &inputs, d_x, &mut gradient.ends);
        }
        (loss, gradient)
    }
}
