//! A GPT-2 block: forward over rows from any number of streams, and backward over one whole window.

use pulp::Simd;

use super::attention::{Attention, Scratch};
use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use super::{Memories, Segment, norm, product};
use crate::model::GptConfig;
use crate::model::gpt::{Affine, Block};

/// What a block computes on the way, a row for each token. Training keeps it for the backward pass.
#[derive(Default)]
pub(super) struct Activations {
    before_attention: Normed,
    qkv: Matrix,
    /// Of the last few queries only.
    weights: Matrix,
    attended: Matrix,
    before_perceptron: Normed,
    /// The perceptron's inner rows after GELU, and GELU's derivative there.
    activated: Matrix,
    slopes: Matrix,
}

#[derive(Default)]
struct Normed {
    centred: Matrix,
    rows: Matrix,
}

/// The gradients of the [`Activations`] of the same names.
#[derive(Default)]
pub(super) struct Flow {
    normed: Matrix,
    qkv: Matrix,
    attended: Matrix,
    activated: Matrix,
    scratch: Scratch,
}

pub(super) fn add_positions<S: Simd>(simd: S, positions: &Matrix, segments: &[Segment], x: &mut Matrix) {
    let width = x.columns();
    vectorised!(simd, {
        for segment in segments {
            for (row, position) in segment.rows.clone().zip(segment.position..) {
                simd.add_scaled(x.row_mut(row), 1.0, positions.row(position), width);
            }
        }
    });
}

/// One layer of a model, on one instruction set.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a, S> {
    pub simd: S,
    pub config: GptConfig,
    pub index: usize,
    pub block: &'a Block<Matrix>,
}

impl<S: Simd> Layer<'_, S> {
    /// Adds the block's output to `x`, and the new keys and values to the cache of each segment's stream.
    pub fn forward(
        self,
        x: &mut Matrix,
        segments: &[Segment],
        caches: &mut (impl Memories + ?Sized),
        kept: &mut Activations,
    ) {
        let Self { simd, config, index: layer, block } = self;
        block.attention_norm.normalise(simd, x, &mut kept.before_attention);
        block.qkv.project(simd, &kept.before_attention.rows, &mut kept.qkv);
        kept.attended.resize(x.rows(), config.width);
        for segment in segments {
            let attention = Attention { simd, config, layer, segment, qkv: &kept.qkv };
            caches.with(segment, |cache| attention.forward(cache, &mut kept.weights, &mut kept.attended));
        }
        block.out.project_onto(simd, &kept.attended, x);

        block.perceptron_norm.normalise(simd, x, &mut kept.before_perceptron);
        product::multiply(simd, &kept.before_perceptron.rows, &block.up.weight, &mut kept.activated);
        self.activate(&mut kept.activated, &mut kept.slopes);
        block.down.project_onto(simd, &kept.activated, x);
    }

    /// Turns `d_x` from the gradient of the block's output into that of its input, and adds to `d_block`. `back`
    /// holds the block's projections, transposed.
    pub fn backward(
        self,
        back: &Block<Matrix>,
        kept: &Activations,
        cache: &Matrix,
        d_x: &mut Matrix,
        d: &mut Flow,
        d_block: &mut Block<Matrix>,
    ) {
        let Self { simd, config, index: layer, block } = self;
        d_block.down.unproject(simd, &back.down, &kept.activated, d_x, &mut d.activated);
        self.unactivate(&kept.slopes, &mut d.activated);
        d_block.up.unproject(simd, &back.up, &kept.before_perceptron.rows, &d.activated, &mut d.normed);
        d_block.perceptron_norm.unnormalise(simd, &block.perceptron_norm, &kept.before_perceptron, &mut d.normed);
        d_x.add(simd, &d.normed);

        d_block.out.unproject(simd, &back.out, &kept.attended, d_x, &mut d.attended);
        d.qkv.resize_zeroed(d_x.rows(), 3 * config.width);
        let segment = &Segment { rows: 0..d_x.rows(), stream: 0, position: 0 };
        let attention = Attention { simd, config, layer, segment, qkv: &kept.qkv };
        attention.backward(cache, &d.attended, &mut d.qkv, &mut d.scratch);
        d_block.qkv.unproject(simd, &back.qkv, &kept.before_attention.rows, &d.qkv, &mut d.normed);
        d_block.attention_norm.unnormalise(simd, &block.attention_norm, &kept.before_attention, &mut d.normed);
        d_x.add(simd, &d.normed);
    }

    /// Adds the bias, and applies GELU.
    fn activate(self, x: &mut Matrix, slopes: &mut Matrix) {
        let (simd, bias, inner) = (self.simd, self.block.up.bias.row(0), x.columns());
        slopes.resize(x.rows(), inner);
        vectorised!(simd, {
            for row in 0..x.rows() {
                let (x, slopes) = (x.row_mut(row), slopes.row_mut(row));
                for at in simd.steps(0..inner) {
                    let (gelu, slope) = (simd.load(x, at) + simd.load(bias, at)).gelu_with_slope();
                    gelu.store(x, at);
                    slope.store(slopes, at);
                }
            }
        });
    }

    fn unactivate(self, slopes: &Matrix, d: &mut Matrix) {
        let (simd, slopes, d) = (self.simd, slopes.values(), d.values_mut());
        vectorised!(simd, {
            for at in simd.steps(0..d.len()) {
                (simd.load(d, at) * simd.load(slopes, at)).store(d, at);
            }
        });
    }
}

impl Affine<Matrix> {
    fn normalise<S: Simd>(&self, simd: S, x: &Matrix, out: &mut Normed) {
        norm::layer_forward(simd, x, [&self.weight, &self.bias], &mut out.centred, &mut out.rows);
    }

    fn project<S: Simd>(&self, simd: S, x: &Matrix, out: &mut Matrix) {
        product::multiply(simd, x, &self.weight, out);
        norm::add_bias(simd, &self.bias, out);
    }

    fn project_onto<S: Simd>(&self, simd: S, x: &Matrix, sum: &mut Matrix) {
        product::multiply_add(simd, x, &self.weight, sum);
        norm::add_bias(simd, &self.bias, sum);
    }

    /// Adds to this gradient of `norm`, and turns `d` from the gradient of its output into that of its input.
    fn unnormalise<S: Simd>(&mut self, simd: S, norm: &Self, kept: &Normed, d: &mut Matrix) {
        norm::layer_backward(simd, &kept.centred, &norm.weight, d, [&mut self.weight, &mut self.bias]);
    }

    /// Adds to this gradient of a projection of `x`, whose transpose is `back`, and writes the gradient of `x`.
    fn unproject<S: Simd>(&mut self, simd: S, back: &Self, x: &Matrix, d_out: &Matrix, d_x: &mut Matrix) {
        product::multiply_add_transposed(simd, x, d_out, &mut self.weight);
        norm::sum_rows(simd, d_out, &mut self.bias);
        product::multiply(simd, d_out, &back.weight, d_x);
    }
}
