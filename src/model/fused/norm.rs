//! RMS and layer normalisation of rows, biases, and their gradients.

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

/// Layer normalisation is RMS normalisation of centred rows, and a bias. The way back needs `centred`.
pub(super) fn layer_forward<S: Simd>(
    simd: S,
    x: &Matrix,
    [weight, bias]: [&Matrix; 2],
    centred: &mut Matrix,
    out: &mut Matrix,
) {
    centred.copy_from(x);
    centre(simd, centred);
    forward(simd, centred, weight, out);
    add_bias(simd, bias, out);
}

/// Like [`backward`].
pub(super) fn layer_backward<S: Simd>(
    simd: S,
    centred: &Matrix,
    weight: &Matrix,
    d: &mut Matrix,
    [d_weight, d_bias]: [&mut Matrix; 2],
) {
    sum_rows(simd, d, d_bias);
    backward(simd, centred, weight, d, d_weight);
    centre(simd, d);
}

fn centre<S: Simd>(simd: S, x: &mut Matrix) {
    let width = x.columns();
    vectorised!(simd, {
        for row in 0..x.rows() {
            let (x, mut sum) = (x.row_mut(row), simd.splat(0.0));
            for at in simd.steps(0..width) {
                sum = sum + simd.load(x, at);
            }
            let shift = simd.splat(-sum.sum() / width as f32);
            for at in simd.steps(0..width) {
                shift.add_to(x, at);
            }
        }
    });
}

pub(super) fn add_bias<S: Simd>(simd: S, bias: &Matrix, x: &mut Matrix) {
    let (width, bias) = (x.columns(), bias.row(0));
    vectorised!(simd, {
        for row in 0..x.rows() {
            simd.add_scaled(x.row_mut(row), 1.0, bias, width);
        }
    });
}

/// Adds the gradient of a bias, from that of the rows that it was added to.
pub(super) fn sum_rows<S: Simd>(simd: S, d: &Matrix, d_bias: &mut Matrix) {
    let (width, d_bias) = (d.columns(), d_bias.row_mut(0));
    vectorised!(simd, {
        for row in 0..d.rows() {
            simd.add_scaled(d_bias, 1.0, d.row(row), width);
        }
    });
}
