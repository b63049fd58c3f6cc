//! Rows of numbers, each starting on a cache line.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use crate::model::Array;

/// Numbers in a cache line, and in the widest vector.
pub(super) const LINE: usize = 16;
/// Columns in a panel.
pub(super) const PANEL: usize = 3 * LINE;

pub(super) struct Matrix {
    storage: Vec<f32>,
    /// Where the first cache line of `storage` begins.
    origin: usize,
    rows: usize,
    columns: usize,
    stride: usize,
    /// Whether all rows of the first [`PANEL`] columns come first, then all rows of the next, and so on.
    in_panels: bool,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        // With an odd number of lines a row, a column spreads over all sets of the cache.
        let stride = (columns.div_ceil(LINE) | 1) * LINE;
        Self::aligned(rows * stride, rows, columns, stride)
    }

    fn aligned(len: usize, rows: usize, columns: usize, stride: usize) -> Self {
        let storage = vec![0.0; len + LINE];
        ask_for_huge_pages(&storage);
        let origin = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        Self { storage, origin, rows, columns, stride, in_panels: false }
    }

    /// The same numbers in the order in which a product reads its right factor. They are then good for nothing else.
    pub fn panels(&self) -> Self {
        let Self { rows, columns, .. } = *self;
        let mut out = Self::aligned(rows * columns.next_multiple_of(PANEL), rows, columns, PANEL);
        for row in 0..rows {
            for (panel, values) in self.row(row)[..columns].chunks(PANEL).enumerate() {
                out.storage[out.origin + (panel * rows + row) * PANEL..][..values.len()].copy_from_slice(values);
            }
        }
        Self { in_panels: true, ..out }
    }

    /// One panel after another, if it is in panels.
    pub fn as_panels(&self) -> Option<&[f32]> {
        self.in_panels.then(|| &self.storage[self.origin..])
    }

    /// A vector becomes one row.
    pub fn shaped(dims: &[usize]) -> Self {
        let (&columns, rest) = dims.split_last().expect("no parameter is a scalar");
        Self::zeros(rest.iter().product(), columns)
    }

    pub fn from_array(array: &Array) -> Self {
        let mut matrix = Self::shaped(&array.dims);
        for (row, values) in array.values.chunks(matrix.columns).enumerate() {
            matrix.row_mut(row)[..values.len()].copy_from_slice(values);
        }
        matrix
    }

    /// Adds this matrix to unpadded rows.
    pub fn add_to(&self, values: &mut [f32]) {
        for (row, values) in values.chunks_mut(self.columns).enumerate() {
            values.iter_mut().zip(self.row(row)).for_each(|(sum, value)| *sum += value);
        }
    }

    /// Adds a matrix of as many columns to the first rows.
    pub fn add<S: Simd>(&mut self, simd: S, other: &Self) {
        vectorised!(simd, { simd.add_scaled(self.values_mut(), 1.0, other.values(), other.values().len()) });
    }

    pub fn transposed(&self) -> Self {
        let mut transposed = Self::zeros(self.columns, self.rows);
        // A few rows at a time, which stay in the cache while their columns are read.
        for (first, rows) in (0..).step_by(4 * LINE).zip(self.values().chunks(4 * LINE * self.stride)) {
            for column in 0..self.columns {
                let values = rows[column..].iter().step_by(self.stride);
                transposed.row_mut(column)[first..].iter_mut().zip(values).for_each(|(to, from)| *to = *from);
            }
        }
        transposed
    }

    /// Sets the size of a buffer, whose content is then arbitrary. Its memory is reused where it suffices.
    pub fn resize(&mut self, rows: usize, columns: usize) {
        if columns != self.columns || self.origin + rows * self.stride > self.storage.len() {
            *self = Self::zeros(rows, columns);
        }
        self.rows = rows;
    }

    pub fn resize_zeroed(&mut self, rows: usize, columns: usize) {
        self.resize(rows, columns);
        self.values_mut().fill(0.0);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.resize(other.rows, other.columns);
        self.values_mut().copy_from_slice(other.values());
    }

    /// Becomes these rows of `other`.
    pub fn gather(&mut self, other: &Self, rows: &[usize]) {
        self.resize(rows.len(), other.columns);
        rows.iter().enumerate().for_each(|(to, &from)| self.row_mut(to).copy_from_slice(other.row(from)));
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All rows, with their padding.
    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        &self.storage[self.origin..][..self.rows * self.stride]
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.origin..][..self.rows * self.stride]
    }

    /// With padding to a whole number of vectors.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.storage[self.origin + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.storage[self.origin + row * self.stride..][..self.stride]
    }

    /// All that lies below and to the right of one number, with that number.
    #[inline(always)]
    pub fn corner(&self, row: usize, column: usize) -> Rows<&[f32]> {
        Rows { values: &self.values()[row * self.stride + column..], stride: self.stride }
    }

    #[inline(always)]
    pub fn corner_mut(&mut self, row: usize, column: usize) -> Rows<&mut [f32]> {
        let stride = self.stride;
        Rows { values: &mut self.values_mut()[row * stride + column..], stride }
    }

    #[inline(always)]
    pub fn band(&self, columns: Range<usize>) -> Band<'_> {
        Band { values: &self.values()[columns.start..], stride: self.stride, width: columns.len() }
    }
}

/// A column of a large matrix touches a small page with every row, and each costs a fault and then misses of the TLB.
#[expect(unsafe_code)]
fn ask_for_huge_pages(values: &[f32]) {
    const HUGE: usize = 2 << 20;
    let skip = values.as_ptr().addr().wrapping_neg() % HUGE;
    let len = size_of_val(values).saturating_sub(skip) / HUGE * HUGE;
    if len > 0 {
        // SAFETY: the range lies within `values`, and this advice changes no content. A refusal is harmless.
        unsafe { libc::madvise(values.as_ptr().wrapping_byte_add(skip).cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

impl Default for Matrix {
    fn default() -> Self {
        Self::zeros(0, 0)
    }
}

/// Rows that begin `stride` numbers apart.
#[derive(Clone, Copy)]
pub(super) struct Rows<Values> {
    pub values: Values,
    pub stride: usize,
}

/// Adjacent columns of a matrix.
#[derive(Clone, Copy)]
pub(super) struct Band<'a> {
    values: &'a [f32],
    stride: usize,
    pub width: usize,
}

impl<'a> Band<'a> {
    /// `len` numbers of a row, from the band's column `start`.
    #[inline(always)]
    pub fn part(self, row: usize, start: usize, len: usize) -> &'a [f32] {
        &self.values[row * self.stride + start..][..len]
    }
}
