//! The forward pass of a Mamba-2 block, over rows from any number of streams.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use super::scan::Scan;
use super::{Memories, Segment, norm, product};
use crate::model::Mamba2Config;
use crate::model::mamba2::{Block, MAX_TAPS};

/// With a fixed number of taps, their loop is unrolled.
const USUAL_TAPS: usize = 4;

/// What a block computes on the way, a row for each token. Training keeps it for the backward pass.
#[derive(Default)]
pub(super) struct Activations {
    pub normed: Matrix,
    /// z, then x, B and C, then dt.
    pub projected: Matrix,
    /// x, B and C before SiLU.
    pub convolved: Matrix,
    pub xbc: Matrix,
    pub dt: Matrix,
    pub decay: Matrix,
    /// x times dt.
    pub stepped: Matrix,
    /// The scan's output, without the D term.
    pub scanned: Matrix,
    pub gated: Matrix,
    pub gated_normed: Matrix,
}

impl Mamba2Config {
    /// Makes `memory` that of a stream that has yet to begin. It has a row for each layer.
    pub(super) fn forget(&self, memory: &mut Matrix) {
        memory.resize_zeroed(self.layers, self.memory().iter().sum());
    }

    /// The columns of one head in x.
    #[inline(always)]
    pub(super) fn channels(&self, head: usize) -> Range<usize> {
        head * self.head..(head + 1) * self.head
    }

    /// The columns of B and of C, after x.
    pub(super) fn b_and_c(&self) -> [Range<usize>; 2] {
        let middle = self.inner() + self.state;
        [self.inner()..middle, middle..self.convolved()]
    }
}

/// One layer of a model, on one instruction set.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a, S> {
    pub simd: S,
    pub config: Mamba2Config,
    pub index: usize,
    pub block: &'a Block<Matrix>,
}

impl<S: Simd> Layer<'_, S> {
    /// Adds the block's output to `x`, and advances the memory of each segment's stream.
    pub fn forward(
        self,
        x: &mut Matrix,
        segments: &[Segment],
        memories: &mut (impl Memories + ?Sized),
        kept: &mut Activations,
    ) {
        let Self { simd, config, block, .. } = self;
        norm::forward(simd, x, &block.norm, &mut kept.normed);
        product::multiply(simd, &kept.normed, &block.in_proj, &mut kept.projected);
        self.discretise(kept);

        let [history_len, _] = config.memory();
        kept.convolved.resize(x.rows(), config.convolved());
        kept.xbc.resize(x.rows(), config.convolved());
        kept.stepped.resize(x.rows(), config.inner());
        kept.scanned.resize(x.rows(), config.inner());
        kept.gated.resize(x.rows(), config.inner());
        for segment @ Segment { rows, .. } in segments {
            memories.with(segment, |memory| {
                let (history, state) = memory.row_mut(self.index).split_at_mut(history_len);
                match config.conv {
                    ..=USUAL_TAPS => self.convolve::<USUAL_TAPS>(rows.clone(), history, kept),
                    _ => self.convolve::<MAX_TAPS>(rows.clone(), history, kept),
                }
                self.scan(rows.clone(), state, kept);
            });
            self.gate(rows.clone(), kept);
        }
        norm::forward(simd, &kept.gated, &block.gate_norm, &mut kept.gated_normed);
        product::multiply_add(simd, &kept.gated_normed, &block.out_proj, x);
    }

    fn discretise(self, kept: &mut Activations) {
        let Self { simd, config, block, .. } = self;
        let (rows, heads) = (kept.projected.rows(), config.heads());
        kept.dt.resize(rows, heads);
        kept.decay.resize(rows, heads);
        vectorised!(simd, {
            for at in simd.steps(0..heads) {
                let bias = simd.load(block.dt_bias.row(0), at);
                let a = simd.load(block.a_log.row(0), at).exp().negated();
                for row in 0..rows {
                    let dt = (simd.load(kept.projected.row(row), config.projected() - heads + at) + bias).softplus();
                    dt.store(kept.dt.row_mut(row), at);
                    (dt * a).exp().store(kept.decay.row_mut(row), at);
                }
            }
        });
    }

    /// `history` holds the inputs of the rows before these, oldest first.
    fn convolve<const TAPS: usize>(self, rows: Range<usize>, history: &mut [f32], kept: &mut Activations) {
        let Self { simd, config, block, .. } = self;
        let (channels, earlier) = (config.convolved(), config.conv - 1);
        let inputs = kept.projected.band(config.inner()..config.inner() + channels);
        let (convolved, xbc) = (&mut kept.convolved, &mut kept.xbc);
        vectorised!(simd, {
            let bias = &block.conv_bias.row(0)[..channels];
            for (step, row) in rows.clone().enumerate() {
                let mut taps = [(bias, bias); TAPS];
                for (tap, (input, weight)) in taps.iter_mut().enumerate() {
                    let tap = tap.min(earlier);
                    *weight = &block.conv.row(tap)[..channels];
                    *input = match step + tap < earlier {
                        true => &history[(step + tap) * channels..][..channels],
                        false => inputs.part(row + tap - earlier, 0, channels),
                    };
                }
                let (convolved, xbc) = (&mut convolved.row_mut(row)[..channels], &mut xbc.row_mut(row)[..channels]);
                for at in simd.steps(0..channels) {
                    let mut sum = simd.load(bias, at);
                    for (tap, (input, weight)) in taps.iter().enumerate() {
                        if tap <= earlier {
                            sum = simd.load(input, at).mul_add(simd.load(weight, at), sum);
                        }
                    }
                    sum.store(convolved, at);
                    sum.silu().store(xbc, at);
                }
            }
            let new = rows.len().min(earlier);
            history.copy_within(new * channels.., 0);
            for (to, row) in history.rchunks_mut(channels).zip(rows.rev()) {
                to.copy_from_slice(inputs.part(row, 0, channels));
            }
        });
    }

    fn scan(self, rows: Range<usize>, state: &mut [f32], kept: &mut Activations) {
        let Self { simd, config, .. } = self;
        let Activations { xbc, dt, decay, stepped, scanned, .. } = kept;
        vectorised!(simd, {
            for row in rows.clone() {
                let (x, dt, stepped, scanned) = (xbc.row(row), dt.row(row), stepped.row_mut(row), scanned.row_mut(row));
                for (head, &dt) in dt[..config.heads()].iter().enumerate() {
                    for at in simd.steps(config.channels(head)) {
                        (simd.load(x, at) * simd.splat(dt)).store(stepped, at);
                        simd.splat(0.0).store(scanned, at);
                    }
                }
            }
            let [key, query] = config.b_and_c().map(|columns| xbc.band(columns));
            for (head, state) in state.chunks_exact_mut(config.head * config.state).take(config.heads()).enumerate() {
                let decay = decay.band(head..head + 1);
                let steps = rows.clone().map(move |row| (row, decay.part(row, 0, 1)[0]));
                let channels = config.channels(head);
                Scan { steps, key, query, value: stepped.band(channels.clone()) }.run(
                    simd,
                    state,
                    scanned,
                    channels.start,
                );
            }
        });
    }

    /// `(scanned + D x) silu(z)`
    fn gate(self, rows: Range<usize>, kept: &mut Activations) {
        let Self { simd, config, block, .. } = self;
        let skips = &block.d.row(0)[..config.heads()];
        vectorised!(simd, {
            for row in rows {
                let (x, z, scanned) = (kept.xbc.row(row), kept.projected.row(row), kept.scanned.row(row));
                let gated = kept.gated.row_mut(row);
                for (head, &skip) in skips.iter().enumerate() {
                    for at in simd.steps(config.channels(head)) {
                        let y = simd.load(x, at).mul_add(simd.splat(skip), simd.load(scanned, at));
                        (y * simd.load(z, at).silu()).store(gated, at);
                    }
                }
            }
        });
    }
}
