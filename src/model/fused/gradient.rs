//! The gradient of a training step through the fused kernels, a window of an episode at a time.

use std::thread;

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, backward, block, gated, gpt, instruction_sets};
use crate::model::architecture::Backbone;
use crate::model::bitlinear::Signs;
use crate::model::passage::Passage;
use crate::model::weights::Parameter;
use crate::model::{Architecture, Array, Lesson, Shape, Weights};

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
    logits: Logits,
    d_x: Matrix,
    /// The rows of `x` that predict, and their gradient.
    predicting: [Matrix; 2],
    /// What each layer of the backbone left, and the gradients on the way back.
    mamba2: (Vec<backward::Tape>, backward::Flow),
    gpt: (Vec<gpt::Activations>, gpt::Flow),
    gated: (Vec<gated::Tape>, gated::Flow),
}

/// What the threads of a step share.
struct Step {
    architecture: Architecture,
    model: Model,
    /// The projections, transposed, and nothing else.
    back: Backbone<Matrix>,
    /// Transposed.
    field_head: Matrix,
    /// The weight of one token's loss.
    scale: f32,
}

impl FusedGradient {
    pub fn new(architecture: &Architecture, shape: &Shape, threads: usize) -> Self {
        Self {
            architecture: architecture.clone(),
            shape: shape.clone(),
            instruction_set: instruction_sets(architecture)[0],
            buffers: (0..threads.max(1)).map(|_| Buffers::default()).collect(),
        }
    }

    /// The mean loss of a token in the lesson, and its gradient.
    pub fn gradient_of(&mut self, weights: &Weights, lesson: Lesson) -> Result<(f32, Weights)> {
        weights.check(&self.architecture, &self.shape)?;
        let (windows, tokens) = lesson.passages(&self.shape, self.architecture.context())?;
        let model = Model::load(&self.architecture, &self.shape, weights);
        let back = Backbone::new(&self.architecture, |parameter: Parameter| match weights.of(&parameter) {
            array if parameter.is_projection() => Matrix::from_array(array).transposed(),
            array if parameter.is_ternary() => {
                let rounded = Signs::of(array);
                Matrix::from_array(&rounded.times(rounded.scale, &array.dims)).transposed()
            }
            _ => Matrix::default(),
        });
        let (architecture, field_head) = (self.architecture.clone(), model.ends.field_head.transposed());
        let step = &Step { architecture, model, back, field_head, scale: 1.0 / tokens as f32 };

        let instruction_set = self.instruction_set;
        let dealt = deal(windows, self.buffers.len());
        let results: Vec<_> = thread::scope(|scope| {
            let mut shares =
                self.buffers.iter_mut().zip(dealt).map(|(buffers, windows)| Share { step, buffers, windows });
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
fn deal(longest_first: Vec<Passage>, threads: usize) -> Vec<Vec<Passage>> {
    let mut shares = vec![(0, Vec::new()); threads.min(longest_first.len())];
    for window in longest_first {
        let (tokens, share) = shares.iter_mut().min_by_key(|(tokens, _)| *tokens).expect("there is a thread");
        *tokens += window.tokens.len();
        share.push(window);
    }
    shares.into_iter().map(|(_, share)| share).collect()
}

/// One thread's part of a step.
struct Share<'a> {
    step: &'a Step,
    buffers: &'a mut Buffers,
    windows: Vec<Passage<'a>>,
}

impl WithSimd for Share<'_> {
    /// The sum of the losses, and the gradient.
    type Output = (f64, Model);

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Step { architecture, model, .. } = self.step;
        let mut gradient = Model::new(architecture, &model.shape, |parameter| Matrix::shaped(&parameter.dims));
        let losses = self.windows.into_iter().map(|window| self.step.learn(simd, window, self.buffers, &mut gradient));
        (losses.sum(), gradient)
    }
}

impl Step {
    /// Adds to `gradient`, and returns the sum of the window's losses.
    fn learn<S: Simd>(&self, simd: S, window: Passage, buffers: &mut Buffers, gradient: &mut Model) -> f64 {
        let (Self { model, .. }, Model { ends: d_ends, backbone: d_backbone, .. }) = (self, gradient);
        let Buffers { memory, x, logits, d_x, predicting: [hidden, d_hidden], mamba2, gpt, gated } = buffers;
        let (inputs, tokens) = (Vec::from_iter(window.inputs()), window.tokens);
        let segments = &[Segment { rows: 0..tokens.len(), stream: 0, position: 0 }];
        let (rows, targets) = window.targets();
        let mut head = |x: &Matrix, d_x: &mut Matrix| {
            hidden.gather(x, &rows);
            model.predict(simd, hidden, &targets, logits);
            model.differentiate(simd, &targets, logits, self.scale);
            model.unpredict(simd, &self.field_head, &targets, logits, d_hidden, d_ends);
            model.unnormalise(simd, hidden, logits, d_hidden, d_ends);
            d_x.resize_zeroed(x.rows(), x.columns());
            rows.iter().enumerate().for_each(|(from, &to)| d_x.row_mut(to).copy_from_slice(d_hidden.row(from)));
        };

        model.prepare(&mut memory[0], 0, tokens.len());
        model.embed(simd, &inputs, x);
        match (&model.backbone, &self.back, d_backbone) {
            (
                &Backbone::Mamba2 { config, ref blocks },
                Backbone::Mamba2 { blocks: back, .. },
                Backbone::Mamba2 { blocks: d_blocks, .. },
            ) => {
                let (layer, (tapes, flow)) =
                    (|index| block::Layer { simd, config, index, block: &blocks[index] }, mamba2);
                tapes.resize_with(config.layers, Default::default);
                for (index, tape) in tapes.iter_mut().enumerate() {
                    tape.input.copy_from(x);
                    layer(index).forward(x, segments, memory, &mut tape.kept);
                }
                head(x, d_x);
                for (index, tape) in tapes.iter().enumerate().rev() {
                    layer(index).backward(&back[index], tape, d_x, flow, &mut d_blocks[index]);
                }
            }
            (
                &Backbone::Gpt { config, ref positions, ref blocks },
                Backbone::Gpt { blocks: back, .. },
                Backbone::Gpt { positions: d_positions, blocks: d_blocks, .. },
            ) => {
                let (layer, (tapes, flow)) = (|index| gpt::Layer { simd, config, index, block: &blocks[index] }, gpt);
                tapes.resize_with(config.layers, Default::default);
                gpt::add_positions(simd, positions, segments, x);
                for (index, kept) in tapes.iter_mut().enumerate() {
                    layer(index).forward(x, segments, memory, kept);
                }
                head(x, d_x);
                for (index, kept) in tapes.iter().enumerate().rev() {
                    layer(index).backward(&back[index], kept, &memory[0], d_x, flow, &mut d_blocks[index]);
                }
                d_positions.add(simd, d_x);
            }
            (
                &Backbone::Gated { design, ref blocks },
                Backbone::Gated { blocks: back, .. },
                Backbone::Gated { blocks: d_blocks, .. },
            ) => {
                let (tapes, flow) = gated;
                let layer = |index| gated::Layer {
                    simd,
                    design,
                    index,
                    block: &blocks[index],
                    packed: model.packed.get(index),
                };
                tapes.resize_with(design.layers, Default::default);
                for (index, tape) in tapes.iter_mut().enumerate() {
                    layer(index).record(x, segments, memory, tape);
                }
                head(x, d_x);
                for (index, tape) in tapes.iter_mut().enumerate().rev() {
                    layer(index).backward(&back[index], tape, &memory[0], d_x, flow, &mut d_blocks[index]);
                }
            }
            _ => unreachable!("all three come from one architecture"),
        }
        model.unembed(simd, &inputs, d_x, d_ends);
        logits.losses.iter().map(|loss| f64::from(loss.total())).sum()
    }
}
