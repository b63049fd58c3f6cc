//! Matrix products for small models: no packing and no set-up, so a few rows run as fast as many.

use pulp::{Arch, Simd, WithSimd};

use super::lanes::{Vectors, vectorised};
use super::matrix::{Matrix, Rows};

/// The longest stretch of a sum done at once, so that its panel of `b` stays in the first cache.
const DEPTH: usize = 128;

/// `c = a b`
pub(super) fn multiply<S: Simd>(simd: S, a: &Matrix, b: &Matrix, c: &mut Matrix) {
    c.resize(a.rows(), b.columns());
    product(simd, a, false, b, c, false);
}

/// `c += a b`
pub(super) fn multiply_add<S: Simd>(simd: S, a: &Matrix, b: &Matrix, c: &mut Matrix) {
    product(simd, a, false, b, c, true);
}

/// `c += aᵀ b`
pub(super) fn multiply_add_transposed<S: Simd>(simd: S, a: &Matrix, b: &Matrix, c: &mut Matrix) {
    product(simd, a, true, b, c, true);
}

/// One product of two `size` by `size` matrices a call, for a benchmark to find this machine's limit with.
pub fn square_product(size: usize) -> impl FnMut() {
    struct Square<'a>(&'a mut [Matrix; 3]);
    impl WithSimd for Square<'_> {
        type Output = ();
        fn with_simd<S: Simd>(self, simd: S) {
            let [a, b, c] = std::hint::black_box(self.0);
            multiply(simd, a, b, c);
        }
    }

    let mut matrices = [(); 3].map(|()| Matrix::zeros(size, size));
    matrices.iter_mut().for_each(|matrix| matrix.values_mut().fill(0.1));
    move || Arch::new().dispatch(Square(&mut matrices))
}

/// A stretch of the sum, for some adjacent columns of `c`.
struct Panel<'a> {
    a: &'a [f32],
    /// From one row of the left factor to the next, and from one column to the next.
    a_steps: [usize; 2],
    b: &'a [f32],
    b_stride: usize,
    c: &'a mut [f32],
    c_stride: usize,
    rows: usize,
    depth: usize,
    add: bool,
}

fn product<S: Simd>(simd: S, a: &Matrix, transpose: bool, b: &Matrix, c: &mut Matrix, add: bool) {
    let (size, left) = match transpose {
        false => ([a.rows(), a.columns()], a.corner(0, 0).into()),
        true => ([a.columns(), a.rows()], a.corner(0, 0).transposed()),
    };
    assert_eq!((size, c.columns()), ([c.rows(), b.rows()], b.columns()));
    strided(simd, [size[0], size[1], c.columns()], left, b.corner(0, 0), c.corner_mut(0, 0), add);
}

/// The left factor of a product, which may be read down its columns.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    values: &'a [f32],
    /// From one row to the next, and from one column to the next.
    steps: [usize; 2],
}

impl<'a> From<Rows<&'a [f32]>> for Left<'a> {
    fn from(rows: Rows<&'a [f32]>) -> Self {
        Self { values: rows.values, steps: [rows.stride, 1] }
    }
}

impl<'a> Rows<&'a [f32]> {
    pub fn transposed(self) -> Left<'a> {
        Left { values: self.values, steps: [1, self.stride] }
    }
}

/// `c = a b`, or `c += a b`, on parts of matrices: `a` is `rows` by `depth`, and `b` is `depth` by `columns`. Whole
/// vectors are read and written, also past `columns`.
pub(super) fn strided<S: Simd>(
    simd: S,
    [rows, depth, columns]: [usize; 3],
    a: Left,
    b: Rows<&[f32]>,
    c: Rows<&mut [f32]>,
    add: bool,
) {
    let vectors = columns.div_ceil(S::F32_LANES);
    let stretch = depth.div_ceil(depth.div_ceil(DEPTH));
    for start in (0..depth).step_by(stretch) {
        let mut done = 0;
        while done < vectors {
            let column = done * S::F32_LANES;
            let panel = Panel {
                a: &a.values[start * a.steps[1]..],
                a_steps: a.steps,
                b: &b.values[start * b.stride + column..],
                b_stride: b.stride,
                c_stride: c.stride,
                c: &mut c.values[column..],
                rows,
                depth: stretch.min(depth - start),
                add: add || start > 0,
            };
            done += match vectors - done {
                1 => panel.run::<S, 1>(simd),
                2 | 4 => panel.run::<S, 2>(simd),
                _ => panel.run::<S, 3>(simd),
            };
        }
    }
}

impl Panel<'_> {
    /// Computes `VECTORS` of each row, and returns that number.
    fn run<S: Simd, const VECTORS: usize>(mut self, simd: S) -> usize {
        vectorised!(simd, {
            let mut row = 0;
            while row < self.rows {
                row += match self.rows - row {
                    8.. if S::REGISTER_COUNT >= 32 => self.tile::<S, 8, VECTORS>(simd, row),
                    4.. => self.tile::<S, 4, VECTORS>(simd, row),
                    2.. => self.tile::<S, 2, VECTORS>(simd, row),
                    _ => self.tile::<S, 1, VECTORS>(simd, row),
                };
            }
        });
        VECTORS
    }

    /// Computes `ROWS` rows in registers, and returns that number.
    #[inline(always)]
    #[expect(unsafe_code, clippy::needless_range_loop)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, first: usize) -> usize {
        let ([down, along], lanes, last) = (self.a_steps, S::F32_LANES, self.depth - 1);
        let a = &self.a[first * down..][..=(ROWS - 1) * down + last * along];
        let b = &self.b[..last * self.b_stride + VECTORS * lanes];
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        if self.add {
            for row in 0..ROWS {
                let c = &self.c[(first + row) * self.c_stride..][..VECTORS * lanes];
                for vector in 0..VECTORS {
                    sums[row][vector] = simd.load(c, vector * lanes);
                }
            }
        }
        for k in 0..self.depth {
            // SAFETY: `k` is at most `last`, and `b` was cut above to end with the vectors of that row.
            let b = unsafe { b.get_unchecked(k * self.b_stride..k * self.b_stride + VECTORS * lanes) };
            for row in 0..ROWS {
                // SAFETY: `a` was cut above to end with the highest `row` and `k`.
                let a = simd.splat(unsafe { *a.get_unchecked(row * down + k * along) });
                for vector in 0..VECTORS {
                    sums[row][vector] = a.mul_add(simd.load(b, vector * lanes), sums[row][vector]);
                }
            }
        }
        for row in 0..ROWS {
            let c = &mut self.c[(first + row) * self.c_stride..][..VECTORS * lanes];
            for vector in 0..VECTORS {
                sums[row][vector].store(c, vector * lanes);
            }
        }
        ROWS
    }
}
