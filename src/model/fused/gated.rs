//! A block of Transformer++, BitNet or the MatMul-free model: forward over rows from any number of streams, and
//! backward over one whole window.

use pulp::Simd;

use super::attention::{Attention, Scratch};
use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use super::mixers::{Mlgru, Rotary};
use super::ternary::{Packed, Quantised};
use super::{Memories, Segment, norm, product};
use crate::model::gated::{Block, Design, Linear, Mixer};

/// What a block computes on the way, a row for each token.
#[derive(Default)]
pub(super) struct Activations {
    /// Of the four projections, in order.
    inputs: [Input; 4],
    rotary: Rotary,
    /// Queries, keys and values, or the MLGRU's gates.
    projected: Matrix,
    /// Attention's weights for the last few queries, or the MLGRU's states.
    inner: Matrix,
    mixed: Matrix,
    up: Matrix,
    gated: Matrix,
}

#[derive(Default)]
struct Input {
    normed: Matrix,
    quantised: Quantised,
}

/// What training keeps of a block: also the residual stream before each of its halves.
#[derive(Default)]
pub(super) struct Tape {
    before: [Matrix; 2],
    kept: Activations,
}

/// The gradients of the [`Activations`] of the same names, and buffers.
#[derive(Default)]
pub(super) struct Flow {
    x: Matrix,
    projected: Matrix,
    mixed: Matrix,
    up: Matrix,
    gated: Matrix,
    scratch: Scratch,
}

/// One layer of a model, on one instruction set.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a, S> {
    pub simd: S,
    pub design: Design,
    pub index: usize,
    pub block: &'a Block<Matrix>,
    /// The projections of a ternary model, whose matrices in `block` are then empty.
    pub packed: Option<&'a Block<Packed>>,
}

/// A projection, and its packed form if it is ternary.
#[derive(Clone, Copy)]
struct Projection<'a, S>(S, &'a Linear<Matrix>, Option<&'a Packed>);

impl<'a, S: Simd> Layer<'a, S> {
    /// Adds the block's output to `x`, and advances the memory of each segment's stream.
    pub fn forward(
        self,
        x: &mut Matrix,
        segments: &[Segment],
        memories: &mut (impl Memories + ?Sized),
        kept: &mut Activations,
    ) {
        self.mix(x, segments, memories, kept);
        self.feed(x, kept);
    }

    /// Like [`Self::forward`], keeping what the way back needs.
    pub fn record(
        self,
        x: &mut Matrix,
        segments: &[Segment],
        memories: &mut (impl Memories + ?Sized),
        tape: &mut Tape,
    ) {
        tape.before[0].copy_from(x);
        self.mix(x, segments, memories, &mut tape.kept);
        tape.before[1].copy_from(x);
        self.feed(x, &mut tape.kept);
    }

    fn mix(
        self,
        x: &mut Matrix,
        segments: &[Segment],
        memories: &mut (impl Memories + ?Sized),
        kept: &mut Activations,
    ) {
        let (Self { simd, index: layer, .. }, [mix, out, ..]) = (self, self.projections());
        mix.forward(x, &mut kept.inputs[0], &mut kept.projected, false);
        kept.mixed.resize(x.rows(), x.columns());
        for segment in segments {
            if let Mixer::Attention(config) = self.design.mixer {
                kept.rotary.turn(simd, &config, segment, &mut kept.projected, 1.0);
                let attention = Attention { simd, config, layer, segment, qkv: &kept.projected };
                memories.with(segment, |cache| attention.forward(cache, &mut kept.inner, &mut kept.mixed));
            } else {
                kept.inner.resize(x.rows(), x.columns());
                let mlgru = self.mlgru(&kept.projected);
                memories.with(segment, |memory| {
                    mlgru.forward(segment.rows.clone(), memory.row_mut(layer), &mut kept.inner, &mut kept.mixed);
                });
            }
        }
        out.forward(&kept.mixed, &mut kept.inputs[1], x, true);
    }

    fn feed(self, x: &mut Matrix, kept: &mut Activations) {
        let (simd, hidden, [.., up, down]) = (self.simd, self.design.hidden, self.projections());
        up.forward(x, &mut kept.inputs[2], &mut kept.up, false);
        let (both, gated) = (&kept.up, &mut kept.gated);
        gated.resize(x.rows(), hidden);
        vectorised!(simd, {
            for row in 0..both.rows() {
                let (both, gated) = (both.row(row), gated.row_mut(row));
                for at in simd.steps(0..hidden) {
                    (simd.load(both, at).silu() * simd.load(both, hidden + at)).store(gated, at);
                }
            }
        });
        down.forward(&kept.gated, &mut kept.inputs[3], x, true);
    }

    /// Turns `d_x` from the gradient of the block's output into that of its input, and adds to `d_block`. `back`
    /// holds the block's projections, transposed.
    pub fn backward(
        self,
        back: &Block<Matrix>,
        tape: &mut Tape,
        memory: &Matrix,
        d_x: &mut Matrix,
        d: &mut Flow,
        d_block: &mut Block<Matrix>,
    ) {
        let (Self { simd, index: layer, .. }, Tape { before, kept }) = (self, tape);
        let [mix, out, up, down] = self.projections();
        down.backward(&back.down, &kept.gated, &mut kept.inputs[3], d_x, &mut d.gated, &mut d_block.down);
        self.ungate(&kept.up, &d.gated, &mut d.up);
        up.backward(&back.up, &before[1], &mut kept.inputs[2], &d.up, &mut d.x, &mut d_block.up);
        d_x.add(simd, &d.x);

        out.backward(&back.out, &kept.mixed, &mut kept.inputs[1], d_x, &mut d.mixed, &mut d_block.out);
        d.projected.resize_zeroed(d_x.rows(), kept.projected.columns());
        if let Mixer::Attention(config) = self.design.mixer {
            let segment = &Segment { rows: 0..d_x.rows(), stream: 0, position: 0 };
            let attention = Attention { simd, config, layer, segment, qkv: &kept.projected };
            attention.backward(memory, &d.mixed, &mut d.projected, &mut d.scratch);
            kept.rotary.turn(simd, &config, segment, &mut d.projected, -1.0);
        } else if let Some(d_bias) = &mut d_block.forget_bias {
            self.mlgru(&kept.projected).backward(&kept.inner, &d.mixed, &mut d.projected, d_bias);
        }
        mix.backward(&back.mix, &before[0], &mut kept.inputs[0], &d.projected, &mut d.x, &mut d_block.mix);
        d_x.add(simd, &d.x);
    }

    fn ungate(self, both: &Matrix, d_gated: &Matrix, d_both: &mut Matrix) {
        let (simd, hidden) = (self.simd, self.design.hidden);
        d_both.resize(both.rows(), 2 * hidden);
        vectorised!(simd, {
            for row in 0..both.rows() {
                let (both, d_gated, d_both) = (both.row(row), d_gated.row(row), d_both.row_mut(row));
                for at in simd.steps(0..hidden) {
                    let ((gate, slope), d) = (simd.load(both, at).silu_with_slope(), simd.load(d_gated, at));
                    (d * simd.load(both, hidden + at) * slope).store(d_both, at);
                    (d * gate).store(d_both, hidden + at);
                }
            }
        });
    }

    fn mlgru(self, gates: &'a Matrix) -> Mlgru<'a, S> {
        Mlgru { simd: self.simd, gates, forget_bias: self.block.forget_bias.as_ref().expect("an MLGRU has one") }
    }

    fn projections(self) -> [Projection<'a, S>; 4] {
        let packed = |index: usize| self.packed.map(|block| &block.linears()[index].weight);
        std::array::from_fn(|index| Projection(self.simd, self.block.linears()[index], packed(index)))
    }
}

impl<S: Simd> Projection<'_, S> {
    /// Writes the projection of `x` to `out`, or adds it.
    fn forward(self, x: &Matrix, kept: &mut Input, out: &mut Matrix, add: bool) {
        let Self(simd, linear, packed) = self;
        linear.norm.iter().for_each(|weight| norm::forward(simd, x, weight, &mut kept.normed));
        let x = if linear.norm.is_some() { &kept.normed } else { x };
        match packed {
            Some(packed) => {
                kept.quantised.fill(simd, x);
                out.resize(x.rows(), packed.outputs());
                packed.multiply::<S>(&kept.quantised, out, add);
            }
            None if add => product::multiply_add(simd, x, &linear.weight, out),
            None => product::multiply(simd, x, &linear.weight, out),
        }
    }

    /// Writes the gradient of `x`, and adds to `d_linear`. It passes straight through any rounding.
    fn backward(
        self,
        back: &Linear<Matrix>,
        x: &Matrix,
        kept: &mut Input,
        d_out: &Matrix,
        d_x: &mut Matrix,
        d_linear: &mut Linear<Matrix>,
    ) {
        let Self(simd, linear, packed) = self;
        if packed.is_some() {
            kept.quantised.restore(simd, &mut kept.normed);
        }
        let input = if linear.norm.is_some() { &kept.normed } else { x };
        product::multiply_add_transposed(simd, input, d_out, &mut d_linear.weight);
        product::multiply(simd, d_out, &back.weight, d_x);
        if let Some((weight, d_weight)) = linear.norm.as_ref().zip(d_linear.norm.as_mut()) {
            norm::backward(simd, x, weight, d_x, d_weight);
        }
    }
}
