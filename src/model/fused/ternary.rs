//! BitLinear in integers: weights packed in two bits, inputs in eight, and sums in 32.
//!
//! A weight is stored plus one, because the instructions multiply unsigned bytes by signed ones. Taking the sum of a
//! row's inputs from its results undoes that.

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use crate::model::Array;
use crate::model::bitlinear::{LEAST_SCALE, LEVELS, Signs};

/// The inputs, and the outputs, that one [`Square`] joins.
pub(super) const SIDE: usize = 16;
/// The most rows, and the most groups of [`SIDE`] outputs, that a kernel computes at once.
const TILE: [usize; 2] = [8, 2];

/// Each output has four bytes. Their lowest two bits weigh the first four inputs, the next two the next four, and so
/// on: one shift and one mask then give what a dot-product instruction takes.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Square(pub [u8; 4 * SIDE]);

#[derive(Default)]
pub(super) struct Packed {
    /// For each group of outputs, its squares along the inputs.
    squares: Vec<Square>,
    outputs: usize,
    scale: f32,
}

/// Rows of inputs in 8 bits.
#[derive(Default)]
pub(super) struct Quantised {
    /// Padded with zeros to whole squares, and with any rows to whole tiles.
    levels: Vec<[i8; SIDE]>,
    width: usize,
    /// For each row: what one level is worth, and the sum of its levels.
    rows: Vec<(f32, i32)>,
}

impl Packed {
    pub fn new(array: &Array) -> Self {
        let (Signs { signs, scale }, outputs) = (Signs::of(array), array.dims[1]);
        let depth = array.dims[0].div_ceil(SIDE);
        let mut squares = vec![Square([0; 4 * SIDE]); depth * outputs.div_ceil(SIDE).next_multiple_of(TILE[1])];
        for (input, signs) in signs.chunks(outputs).enumerate() {
            for (group, signs) in signs.chunks(SIDE).enumerate() {
                let bytes = squares[group * depth + input / SIDE].0.as_chunks_mut::<4>().0;
                for (bytes, sign) in bytes.iter_mut().zip(signs) {
                    bytes[input % 4] |= ((sign + 1) as u8) << (input % SIDE / 4 * 2);
                }
            }
        }
        Self { squares, outputs, scale }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// `out = x w`, or `out += x w`, by the widest kernel that is no wider than `S`.
    pub fn multiply<S: Simd>(&self, x: &Quantised, out: &mut Matrix, add: bool) {
        assert_eq!((out.rows(), out.columns()), (x.rows.len(), self.outputs));
        let mut product = Product { weights: self, x, out, add };
        #[cfg(target_arch = "x86_64")]
        if super::ternary_x86::multiply(S::F32_LANES, &mut product) {
            return;
        }
        product.by_tiles(|[x], [squares]| {
            let mut sums = [0; SIDE];
            for (x, Square(bytes)) in x.iter().zip(squares) {
                for (x, shift) in x.as_chunks::<4>().0.iter().zip([0, 2, 4, 6]) {
                    for (sum, bytes) in sums.iter_mut().zip(bytes.as_chunks::<4>().0) {
                        *sum += (0..4).map(|k| i32::from(bytes[k] >> shift & 3) * i32::from(x[k])).sum::<i32>();
                    }
                }
            }
            [[sums]]
        });
    }
}

pub(super) struct Product<'a> {
    weights: &'a Packed,
    x: &'a Quantised,
    out: &'a mut Matrix,
    add: bool,
}

impl Product<'_> {
    /// `sums` multiplies some rows by some groups of outputs.
    #[inline(always)]
    pub fn by_tiles<const ROWS: usize, const GROUPS: usize>(
        &mut self,
        sums: impl Fn([&[[i8; SIDE]]; ROWS], [&[Square]; GROUPS]) -> [[[i32; SIDE]; GROUPS]; ROWS],
    ) {
        let Self { weights, x, ref mut out, add } = *self;
        let (depth, groups) = (x.width.div_ceil(SIDE), weights.outputs.div_ceil(SIDE));
        for group in (0..groups).step_by(GROUPS) {
            let squares = std::array::from_fn(|next| &weights.squares[(group + next) * depth..][..depth]);
            for first in (0..x.rows.len()).step_by(ROWS) {
                let tile = sums(std::array::from_fn(|next| &x.levels[(first + next) * depth..][..depth]), squares);
                for ((row, sums), &(step, excess)) in (first..).zip(&tile).zip(&x.rows[first..]) {
                    let (out, factor) = (out.row_mut(row).as_chunks_mut::<SIDE>().0, step * weights.scale);
                    for (out, sums) in out[group..groups].iter_mut().zip(sums) {
                        let before = if add { *out } else { [0.0; SIDE] };
                        *out = std::array::from_fn(|at| before[at] + (sums[at] - excess) as f32 * factor);
                    }
                }
            }
        }
    }
}

impl Quantised {
    pub fn fill<S: Simd>(&mut self, simd: S, x: &Matrix) {
        // Adding this rounds to the nearest whole number, and leaves it in the lowest bits.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        let (width, depth) = (x.columns(), x.columns().div_ceil(SIDE));
        if std::mem::replace(&mut self.width, width) != width {
            self.levels.clear();
        }
        self.levels.resize(x.rows().next_multiple_of(TILE[0]) * depth, [0; SIDE]);
        self.rows.resize(x.rows(), (0.0, 0));
        vectorised!(simd, {
            for (row, (levels, totals)) in self.levels.chunks_mut(depth).zip(&mut self.rows).enumerate() {
                let (x, mut largest) = (&x.row(row)[..width], simd.splat(LEAST_SCALE));
                for at in simd.steps(0..width) {
                    largest = largest.max(simd.load(x, at).max(simd.load(x, at).negated()));
                }
                let (step, mut sum) = (largest.highest() / LEVELS, 0);
                for (level, x) in levels.as_flattened_mut().iter_mut().zip(x) {
                    *level = (x / step + ROUNDER).to_bits() as i8;
                    sum += i32::from(*level);
                }
                *totals = (step, sum);
            }
        });
    }

    /// The inputs as the product saw them.
    pub fn restore<S: Simd>(&self, simd: S, out: &mut Matrix) {
        out.resize(self.rows.len(), self.width);
        vectorised!(simd, {
            for (row, (levels, (step, _))) in self.levels.chunks(self.width.div_ceil(SIDE)).zip(&self.rows).enumerate()
            {
                for (out, &level) in out.row_mut(row).iter_mut().zip(levels.as_flattened()) {
                    *out = f32::from(level) * step;
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};
    use tch::Device;

    use super::*;
    use crate::model::fused::instruction_sets;
    use crate::model::{Architecture, MatmulFreeConfig, bitlinear};

    struct Multiply<'a>(&'a Array, &'a Array);

    impl WithSimd for Multiply<'_> {
        type Output = Vec<f32>;

        fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
            let (Self(x, weights), mut levels) = (self, Quantised::default());
            levels.fill(simd, &Matrix::from_array(x));
            let mut out = Matrix::zeros(x.dims[0], weights.dims[1]);
            Packed::new(weights).multiply::<S>(&levels, &mut out, false);
            (0..out.rows()).flat_map(|row| out.row(row)[..out.columns()].to_vec()).collect()
        }
    }

    #[test]
    fn every_kernel_equals_the_training_form_bit_for_bit() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        // The last has the largest sums there are, which would overflow 16 bits.
        let sizes = [[1, 16, 1], [9, 48, 40], [5, 7, 3], [3, 24, 33], [17, 688, 96], [2, 1040, 16]];
        for (index, [rows, inputs, outputs]) in sizes.into_iter().enumerate() {
            let mut value = |_| if index == sizes.len() - 1 { 1.0 } else { rng.random_range(-2.0..2.0) };
            let [x, weights] = [[rows, inputs], [inputs, outputs]]
                .map(|dims| Array { dims: dims.into(), values: (0..dims[0] * dims[1]).map(&mut value).collect() });
            let expected = bitlinear::project(&x.to_tensor(Device::Cpu), &weights.to_tensor(Device::Cpu));
            let fitting = Architecture::MatmulFree(MatmulFreeConfig { layers: 1, width: inputs, hidden: inputs });
            for set in instruction_sets(&fitting) {
                assert_eq!(set.dispatch(Multiply(&x, &weights)), Array::from_tensor(&expected).values, "{set:?}");
            }
        }
    }
}
