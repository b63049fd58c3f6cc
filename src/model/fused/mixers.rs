//! Rotary positions and the MLGRU, forward and backward.

use std::ops::Range;

use pulp::Simd;

use super::Segment;
use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use crate::model::GptConfig;
use crate::model::transformer::frequencies;

/// For each position met so far, the cosines of a head's angles and then their sines.
#[derive(Default)]
pub(super) struct Rotary(Vec<f32>);

impl Rotary {
    /// Turns the segment's queries and keys by their positions. A `direction` of -1 turns their gradient back.
    pub fn turn<S: Simd>(&mut self, simd: S, config: &GptConfig, segment: &Segment, qkv: &mut Matrix, direction: f32) {
        let (head, half, width) = (config.head(), config.head() / 2, config.width);
        for position in self.0.len() / head..segment.position + segment.rows.len() {
            let angles = frequencies(head).into_iter().map(|frequency| frequency * position as f64);
            self.0.extend(angles.clone().map(f64::cos).chain(angles.map(f64::sin)).map(|value| value as f32));
        }
        vectorised!(simd, {
            for (row, turns) in segment.rows.clone().zip(self.0[segment.position * head..].chunks(head)) {
                for at in simd.steps(0..half) {
                    let (cos, sin) = (simd.load(turns, at), simd.load(turns, half + at) * simd.splat(direction));
                    for x in qkv.row_mut(row)[..2 * width].chunks_exact_mut(head) {
                        let (first, second) = (simd.load(x, at), simd.load(x, half + at));
                        (first * cos - second * sin).store(x, at);
                        (first * sin + second * cos).store(x, half + at);
                    }
                }
            }
        });
    }
}

/// `gates` has each row's forget gate, candidate and output gate, before their activations.
#[derive(Clone, Copy)]
pub(super) struct Mlgru<'a, S> {
    pub simd: S,
    pub gates: &'a Matrix,
    pub forget_bias: &'a Matrix,
}

impl<S: Simd> Mlgru<'_, S> {
    /// Advances `state`, and writes the rows of `out`, and of `states` for the way back.
    pub fn forward(self, rows: Range<usize>, state: &mut [f32], states: &mut Matrix, out: &mut Matrix) {
        let (simd, width, bias) = (self.simd, out.columns(), self.forget_bias.row(0));
        vectorised!(simd, {
            for row in rows {
                let (gates, states, out) = (self.gates.row(row), states.row_mut(row), out.row_mut(row));
                for at in simd.steps(0..width) {
                    let forget = (simd.load(gates, at) + simd.load(bias, at)).sigmoid();
                    let candidate = simd.load(gates, width + at).silu();
                    let next = forget.mul_add(simd.load(state, at) - candidate, candidate);
                    next.store(state, at);
                    next.store(states, at);
                    (simd.load(gates, 2 * width + at).sigmoid() * next).store(out, at);
                }
            }
        });
    }

    /// For one whole window. Writes `d_gates`, and adds to `d_bias`.
    pub fn backward(self, states: &Matrix, d_out: &Matrix, d_gates: &mut Matrix, d_bias: &mut Matrix) {
        let (simd, width, d_bias) = (self.simd, d_out.columns(), d_bias.row_mut(0));
        vectorised!(simd, {
            let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
            for at in simd.steps(0..width) {
                let (bias, mut carried) = (simd.load(self.forget_bias.row(0), at), zero);
                for row in (0..d_out.rows()).rev() {
                    let (gates, d_gates) = (self.gates.row(row), d_gates.row_mut(row));
                    let forget = (simd.load(gates, at) + bias).sigmoid();
                    let (candidate, slope) = simd.load(gates, width + at).silu_with_slope();
                    let gate = simd.load(gates, 2 * width + at).sigmoid();
                    let before = if row > 0 { simd.load(states.row(row - 1), at) } else { zero };

                    let through = simd.load(d_out.row(row), at) * gate;
                    (through * (one - gate) * simd.load(states.row(row), at)).store(d_gates, 2 * width + at);
                    let d_state = through + carried;
                    let d_forget = d_state * (before - candidate) * forget * (one - forget);
                    d_forget.store(d_gates, at);
                    d_forget.add_to(d_bias, at);
                    (d_state * (one - forget) * slope).store(d_gates, width + at);
                    carried = d_state * forget;
                }
            }
        });
    }
}
