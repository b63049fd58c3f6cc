//! RMS normalisation of rows, and its gradient.

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use crate::model::ends::NORM_EPSILON;

#[inline(always)]
fn inverse_rms<S: Simd>(simd: S, row: &[f32], width: usize) -> f32 {
    (simd.dot(row, row, width) / width as f32 + NORM_EPSILON).sqrt().recip()
}

pub(super) fn forward<S: Simd>(simd: S, x: &Matrix, weight: &Matrix, out: &mut Matrix) {
    let (width, weight) = (x.columns(), weight.row(0));
    out.resize(x.rows(), width);
    vectorised!(simd, {
        for row in 0..x.rows() {
            let (x, out) = (x.row(row), out.row_mut(row));
            let scale = simd.splat(inverse_rms(simd, x, width));
            for at in simd.steps(0..width) {
                (simd.load(x, at) * simd.load(weight, at) * scale).store(out, at);
            }
        }
    });
}

/// Turns `d` from the gradient of the output into that of `x`, and adds to the gradient of the weight.
pub(super) fn backward<S: Simd>(simd: S, x: &Matrix, weight: &Matrix, d: &mut Matrix, d_weight: &mut Matrix) {
    let (width, weight, d_weight) = (x.columns(), weight.row(0), d_weight.row_mut(0));
    vectorised!(simd, {
        for row in 0..x.rows() {
            let (x, d) = (x.row(row), d.row_mut(row));
            let scale = inverse_rms(simd, x, width);
            let mut along = simd.splat(0.0);
            for at in simd.steps(0..width) {
                let product = simd.load(d, at) * simd.load(x, at);
                (product * simd.splat(scale)).add_to(d_weight, at);
                along = product.mul_add(simd.load(weight, at), along);
            }
            let along = simd.splat(along.sum() * scale * scale / width as f32);
            for at in simd.steps(0..width) {
                ((simd.load(d, at) * simd.load(weight, at) - simd.load(x, at) * along) * simd.splat(scale))
                    .store(d, at);
            }
        }
    });
}
