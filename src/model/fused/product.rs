//! Matrix products with no set-up, so that a few rows run as fast as many. Weights may be in panels beforehand.

use pulp::{Arch, Simd, WithSimd};

use super::lanes::{Vectors, prefetch, vectorised};
use super::matrix::{Matrix, PANEL, Rows};

/// The longest stretch of a sum done at once, so that its panel of `b` stays in the first cache.
const DEPTH: usize = 128;
/// The same for a `b` in panels, which streams from the second cache. There it is the part of `a` that must stay.
const PANEL_DEPTH: usize = 384;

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
    matrices[1] = matrices[1].panels();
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
    /// What the next panel will read of `b`, to be fetched bit by bit meanwhile.
    ahead: &'a [f32],
}

fn product<S: Simd>(simd: S, a: &Matrix, transpose: bool, b: &Matrix, c: &mut Matrix, add: bool) {
    let (size, left) = match transpose {
        false => ([a.rows(), a.columns()], a.corner(0, 0).into()),
        true => ([a.columns(), a.rows()], a.corner(0, 0).transposed()),
    };
    assert_eq!((size, c.columns()), ([c.rows(), b.rows()], b.columns()));
    match b.as_panels() {
        Some(_) => panelled(simd, size[0], left, b, c.corner_mut(0, 0), add),
        None => strided(simd, [size[0], size[1], c.columns()], left, b.corner(0, 0), c.corner_mut(0, 0), add),
    }
}

/// Like [`strided`], for a whole `b` in panels.
pub(super) fn panelled<S: Simd>(simd: S, rows: usize, a: Left, b: &Matrix, c: Rows<&mut [f32]>, add: bool) {
    let (depth, columns, b) = (b.rows(), b.columns(), b.as_panels().expect("the weights are in panels"));
    let stretch = depth.div_ceil(depth.div_ceil(PANEL_DEPTH));
    let part = |start: usize, column: usize| &b[column * depth + start * PANEL..][..stretch.min(depth - start) * PANEL];
    let parts = (0..depth).step_by(stretch).flat_map(|start| (0..columns).step_by(PANEL).map(move |at| (start, at)));
    let mut parts = parts.peekable();
    while let Some((start, column)) = parts.next() {
        let b = part(start, column);
        let panel = Panel {
            a: &a.values[start * a.steps[1]..],
            a_steps: a.steps,
            b,
            b_stride: PANEL,
            c_stride: c.stride,
            c: &mut c.values[column..],
            rows,
            depth: b.len() / PANEL,
            add: add || start > 0,
            ahead: parts.peek().map_or(&[], |&(start, column)| part(start, column)),
        };
        panel.sweep(simd, PANEL.min(columns - column));
    }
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
    let stretch = depth.div_ceil(depth.div_ceil(DEPTH));
    for start in (0..depth).step_by(stretch) {
        let panel = Panel {
            a: &a.values[start * a.steps[1]..],
            a_steps: a.steps,
            b: &b.values[start * b.stride..],
            b_stride: b.stride,
            c_stride: c.stride,
            c: &mut *c.values,
            rows,
            depth: stretch.min(depth - start),
            add: add || start > 0,
            ahead: &[],
        };
        panel.sweep(simd, columns);
    }
}

impl Panel<'_> {
    /// Computes this many columns.
    fn sweep<S: Simd>(mut self, simd: S, columns: usize) {
        let mut vectors = columns.div_ceil(S::F32_LANES);
        while vectors > 0 {
            let done = match vectors {
                1 => self.run::<S, 1>(simd),
                2 | 4 => self.run::<S, 2>(simd),
                _ => self.run::<S, 3>(simd),
            };
            let skip = done * S::F32_LANES;
            self = Self { b: &self.b[skip..], c: &mut self.c[skip..], ahead: &[], ..self };
            vectors -= done;
        }
    }

    /// Computes `VECTORS` of each row, and returns that number.
    fn run<S: Simd, const VECTORS: usize>(&mut self, simd: S) -> usize {
        vectorised!(simd, {
            let (mut this, mut row) = (Panel { c: &mut *self.c, ..*self }, 0);
            // In each step of a sum, a row fetches its part of what lies ahead.
            let pace = if this.ahead.is_empty() { 0 } else { size_of::<[f32; PANEL]>().div_ceil(this.rows.max(1)) };
            while row < this.rows {
                row += match this.rows - row {
                    8.. if S::REGISTER_COUNT >= 32 => this.tile::<S, 8, VECTORS>(simd, row, pace),
                    4.. => this.tile::<S, 4, VECTORS>(simd, row, pace),
                    2.. => this.tile::<S, 2, VECTORS>(simd, row, pace),
                    _ => this.tile::<S, 1, VECTORS>(simd, row, pace),
                };
            }
        });
        VECTORS
    }

    /// Computes `ROWS` rows in registers, and returns that number.
    #[inline(always)]
    #[expect(unsafe_code, clippy::needless_range_loop)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, first: usize, pace: usize) -> usize {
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
        let mut ahead = b.as_ptr();
        if pace > 0 {
            ahead = self.ahead.as_ptr().wrapping_byte_add(first * self.depth * pace);
            for row in first + ROWS..first + 2 * ROWS {
                for vector in 0..VECTORS {
                    prefetch(self.c.as_ptr().wrapping_add(row * self.c_stride + vector * lanes));
                }
            }
        }
        for k in 0..self.depth {
            prefetch(ahead);
            ahead = ahead.wrapping_byte_add(ROWS * pace);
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
