//! The recurrence of one head: `state = decay state + key ⊗ value`, then `out += query · state`.
//!
//! The model's scan has B as key, C as query and x as value. Its three gradients are the same recurrence with the
//! roles exchanged, so training stores no state.

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use super::matrix::{Band, Matrix};

pub(super) struct Scan<'a, Steps> {
    /// Each row to visit, with the decay that precedes it.
    pub steps: Steps,
    pub key: Band<'a>,
    pub query: Band<'a>,
    pub value: Band<'a>,
}

impl<Steps: Iterator<Item = (usize, f32)> + Clone> Scan<'_, Steps> {
    /// Advances `state`, `[vector of values, key, lane]`, and adds the results to `out` from `column` on.
    pub fn run<S: Simd>(self, simd: S, state: &mut [f32], out: &mut Matrix, column: usize) {
        vectorised!(simd, {
            for at in simd.steps(0..self.value.width) {
                let mut key = 0;
                while key < self.key.width {
                    key += match self.key.width - key {
                        16.. if S::REGISTER_COUNT >= 32 => self.strip::<S, 16>(simd, key, at, state, out, column),
                        8.. => self.strip::<S, 8>(simd, key, at, state, out, column),
                        _ => self.strip::<S, 1>(simd, key, at, state, out, column),
                    };
                }
            }
        });
    }

    /// Takes one vector of values and `KEYS` keys through all steps, their state in registers. Returns `KEYS`.
    #[inline(always)]
    fn strip<S: Simd, const KEYS: usize>(
        &self,
        simd: S,
        first_key: usize,
        at: usize,
        state: &mut [f32],
        out: &mut Matrix,
        column: usize,
    ) -> usize {
        let (keys, queries, values) = (self.key, self.query, self.value);
        let (stride, out) = (out.stride(), &mut out.values_mut()[column + at..]);
        let state = &mut state[at * keys.width + first_key * S::F32_LANES..][..KEYS * S::F32_LANES];
        let mut held = [simd.splat(0.0); KEYS];
        for (key, held) in held.iter_mut().enumerate() {
            *held = simd.load(state, key * S::F32_LANES);
        }
        for (row, decay) in self.steps.clone() {
            let (key, query) = (keys.part(row, first_key, KEYS), queries.part(row, first_key, KEYS));
            let value = simd.load(values.part(row, at, S::F32_LANES), 0);
            // Several sums, so that an addition need not wait for the one before.
            let mut sums = [simd.splat(0.0); 4];
            for k in 0..KEYS {
                held[k] = held[k].mul_add(simd.splat(decay), value * simd.splat(key[k]));
                sums[k % 4] = held[k].mul_add(simd.splat(query[k]), sums[k % 4]);
            }
            ((sums[0] + sums[1]) + (sums[2] + sums[3])).add_to(out, row * stride);
        }
        for (key, held) in held.iter().enumerate() {
            held.store(state, key * S::F32_LANES);
        }
        KEYS
    }
}
