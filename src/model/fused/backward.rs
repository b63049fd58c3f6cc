//! The backward pass of a Mamba-2 block, over one whole episode. `d_x` is the gradient of the loss by `x`.

use pulp::Simd;

use super::block::{Activations, Layer};
use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use super::scan::Scan;
use super::{norm, product};
use crate::model::mamba2::Block;

/// The gradients of the [`Activations`] of the same names.
#[derive(Default)]
pub(super) struct Flow {
    normed: Matrix,
    projected: Matrix,
    xbc: Matrix,
    stepped: Matrix,
    /// Of the gated rows after normalisation, then before it, then of the scan's output.
    inner: Matrix,
    /// Of the logarithm of each head's decay, and of dt through the stepped x.
    log_decay: Vec<f32>,
    dt: Vec<f32>,
    state: Vec<f32>,
}

/// What the forward pass of one layer left.
#[derive(Default)]
pub(super) struct Tape {
    pub input: Matrix,
    pub kept: Activations,
}

impl<S: Simd> Layer<'_, S> {
    /// Turns `d_x` from the gradient of the block's output into that of its input, and adds to `d_block`. `back`
    /// holds the block's projections, transposed.
    pub fn backward(
        self,
        back: &Block<Matrix>,
        tape: &Tape,
        d_x: &mut Matrix,
        d: &mut Flow,
        d_block: &mut Block<Matrix>,
    ) {
        let (Self { simd, config, block, .. }, kept) = (self, &tape.kept);
        product::multiply_add_transposed(simd, &kept.gated_normed, d_x, &mut d_block.out_proj);
        product::multiply(simd, d_x, &back.out_proj, &mut d.inner);
        norm::backward(simd, &kept.gated, &block.gate_norm, &mut d.inner, &mut d_block.gate_norm);

        d.projected.resize(d_x.rows(), config.projected());
        d.xbc.resize_zeroed(d_x.rows(), config.convolved());
        d.stepped.resize_zeroed(d_x.rows(), config.inner());
        self.ungate(kept, d);
        self.unscan(kept, d);
        self.unstep(kept, d, d_block);
        self.unconvolve(kept, d, d_block);

        product::multiply_add_transposed(simd, &kept.normed, &d.projected, &mut d_block.in_proj);
        product::multiply(simd, &d.projected, &back.in_proj, &mut d.normed);
        norm::backward(simd, &tape.input, &block.norm, &mut d.normed, &mut d_block.norm);
        d_x.add(simd, &d.normed);
    }

    fn ungate(self, kept: &Activations, d: &mut Flow) {
        let Self { simd, config, block, .. } = self;
        let skips = &block.d.row(0)[..config.heads()];
        vectorised!(simd, {
            for row in 0..d.inner.rows() {
                let (x, z, scanned) = (kept.xbc.row(row), kept.projected.row(row), kept.scanned.row(row));
                let (d_inner, d_z) = (d.inner.row_mut(row), d.projected.row_mut(row));
                for (head, &skip) in skips.iter().enumerate() {
                    for at in simd.steps(config.channels(head)) {
                        let y = simd.load(x, at).mul_add(simd.splat(skip), simd.load(scanned, at));
                        let ((gate, slope), d_gated) = (simd.load(z, at).silu_with_slope(), simd.load(d_inner, at));
                        (d_gated * y * slope).store(d_z, at);
                        (d_gated * gate).store(d_inner, at);
                    }
                }
            }
        });
    }

    fn unscan(self, kept: &Activations, d: &mut Flow) {
        let (Self { simd, config, .. }, rows) = (self, d.inner.rows());
        let [b_columns, c_columns] = config.b_and_c();
        let (b, c) = (kept.xbc.band(b_columns.clone()), kept.xbc.band(c_columns.clone()));
        d.state.resize(config.head * config.state, 0.0);
        for head in 0..config.heads() {
            let (channels, decay) = (config.channels(head), kept.decay.band(head..head + 1));
            let (x, d_y) = (kept.stepped.band(channels.clone()), d.inner.band(channels.clone()));
            let forward = (0..rows).map(move |row| (row, decay.part(row, 0, 1)[0]));
            // The last row meets an empty state, so any decay serves it.
            let reverse = (0..rows).rev().map(move |row| (row, decay.part((row + 1).min(rows - 1), 0, 1)[0]));

            d.state.fill(0.0);
            Scan { steps: forward, key: x, query: d_y, value: b }.run(simd, &mut d.state, &mut d.xbc, c_columns.start);
            d.state.fill(0.0);
            let steps = reverse.clone();
            Scan { steps, key: d_y, query: x, value: c }.run(simd, &mut d.state, &mut d.xbc, b_columns.start);
            d.state.fill(0.0);
            let steps = reverse;
            Scan { steps, key: c, query: b, value: d_y }.run(simd, &mut d.state, &mut d.stepped, channels.start);
        }
    }

    /// The gradients of x and dt, and of the parameters of each head.
    ///
    /// A row's decay scales what earlier rows give to it and to later ones. That is all that the rows from it on
    /// receive, less what they give: a running sum from the end.
    fn unstep(self, kept: &Activations, d: &mut Flow, d_block: &mut Block<Matrix>) {
        let Self { simd, config, block, .. } = self;
        let (heads, skips, padded) = (config.heads(), block.d.row(0), block.d.stride());
        for buffer in [&mut d.log_decay, &mut d.dt] {
            buffer.clear();
            buffer.resize(padded, 0.0);
        }
        vectorised!(simd, {
            for row in (0..d.inner.rows()).rev() {
                let (x, dt, scanned) = (kept.xbc.row(row), kept.dt.row(row), kept.scanned.row(row));
                let (d_y, d_stepped, d_x) = (d.inner.row(row), d.stepped.row(row), d.xbc.row_mut(row));
                for head in 0..heads {
                    let (dt, skip) = (simd.splat(dt[head]), simd.splat(skips[head]));
                    let [mut received, mut d_dt, mut d_skip] = [simd.splat(0.0); 3];
                    for at in simd.steps(config.channels(head)) {
                        let (x, d_y, d_stepped) = (simd.load(x, at), simd.load(d_y, at), simd.load(d_stepped, at));
                        received = d_y.mul_add(simd.load(scanned, at), received);
                        d_dt = d_stepped.mul_add(x, d_dt);
                        d_skip = d_y.mul_add(x, d_skip);
                        d_stepped.mul_add(dt, d_y * skip).store(d_x, at);
                    }
                    d.log_decay[head] += (received - d_dt * dt).sum();
                    d.dt[head] = d_dt.sum();
                    d_block.d.row_mut(0)[head] += d_skip.sum();
                }
                for at in simd.steps(0..heads) {
                    let column = config.projected() - heads + at;
                    let through_decay = simd.load(&d.log_decay, at) * simd.load(block.a_log.row(0), at).exp().negated();
                    (through_decay * simd.load(dt, at)).add_to(d_block.a_log.row_mut(0), at);
                    let raw = simd.load(kept.projected.row(row), column) + simd.load(block.dt_bias.row(0), at);
                    let d_raw = (through_decay + simd.load(&d.dt, at)) * raw.sigmoid();
                    d_raw.store(d.projected.row_mut(row), column);
                    d_raw.add_to(d_block.dt_bias.row_mut(0), at);
                }
            }
        });
    }

    fn unconvolve(self, kept: &Activations, d: &mut Flow, d_block: &mut Block<Matrix>) {
        let Self { simd, config, block, .. } = self;
        let (rows, inner, channels) = (d.xbc.rows(), config.inner(), config.convolved());
        vectorised!(simd, {
            // From the end, so that the later rows, which an input reaches, have passed SiLU already.
            for row in (0..rows).rev() {
                let (convolved, d_out, d_bias) =
                    (kept.convolved.row(row), d.xbc.row_mut(row), d_block.conv_bias.row_mut(0));
                let input = &kept.projected.row(row)[inner..][..channels];
                let d_input = &mut d.projected.row_mut(row)[inner..][..channels];
                for at in simd.steps(0..channels) {
                    let d_convolved = simd.load(d_out, at) * simd.load(convolved, at).silu_with_slope().1;
                    d_convolved.store(d_out, at);
                    d_convolved.add_to(d_bias, at);
                    simd.splat(0.0).store(d_input, at);
                }
                for (tap, reached) in (0..config.conv).rev().zip(row..rows) {
                    let (weight, d_out) = (&block.conv.row(tap)[..channels], &d.xbc.row(reached)[..channels]);
                    let d_weight = &mut d_block.conv.row_mut(tap)[..channels];
                    for at in simd.steps(0..channels) {
                        (simd.load(d_out, at) * simd.load(weight, at)).add_to(d_input, at);
                        (simd.load(d_out, at) * simd.load(input, at)).add_to(d_weight, at);
                    }
                }
            }
        });
    }
}
