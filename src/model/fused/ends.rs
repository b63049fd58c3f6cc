//! The embedding and the head, forward and backward.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{Vectors, vectorised};
use super::matrix::Matrix;
use super::{Model, norm, product};
use crate::model::ends::Ends;
use crate::model::{Expectation, Loss, TokenId};

/// From this many classes, a field's logits come faster from a product than one by one.
const WIDE: usize = 128;

/// What the head computes, a row for each token.
#[derive(Default)]
pub(super) struct Logits {
    centred: Matrix,
    normed: Matrix,
    pub fields: Matrix,
    /// Only for the classes of the token's own field.
    pub values: Matrix,
    pub losses: Vec<Loss>,
    /// The rows of `normed` and of `values` that have one wide field.
    gathered: [Matrix; 2],
}

impl Model {
    /// `None` stands for the start of an episode.
    pub fn embed<S: Simd>(&self, simd: S, inputs: &[Option<TokenId>], x: &mut Matrix) {
        let (ends, width) = (&self.ends, self.width);
        x.resize(inputs.len(), width);
        vectorised!(simd, {
            for (row, input) in inputs.iter().enumerate() {
                let x = x.row_mut(row);
                let Some(token) = *input else {
                    x.copy_from_slice(ends.start.row(0));
                    continue;
                };
                let field = ends.field_embedding.row(token.field.into());
                let value = ends.value_embedding.row(self.shape.class(token));
                for at in simd.steps(0..width) {
                    (simd.load(field, at) + simd.load(value, at)).store(x, at);
                }
            }
        });
    }

    pub fn unembed<S: Simd>(&self, simd: S, inputs: &[Option<TokenId>], d_x: &Matrix, d_ends: &mut Ends<Matrix>) {
        let width = self.width;
        vectorised!(simd, {
            for (row, input) in inputs.iter().enumerate() {
                if let Some(token) = *input {
                    simd.add_scaled(d_ends.field_embedding.row_mut(token.field.into()), 1.0, d_x.row(row), width);
                    simd.add_scaled(d_ends.value_embedding.row_mut(self.shape.class(token)), 1.0, d_x.row(row), width);
                } else {
                    simd.add_scaled(d_ends.start.row_mut(0), 1.0, d_x.row(row), width);
                }
            }
        });
    }

    /// `x` is the backbone's output before each target.
    pub fn predict<S: Simd>(&self, simd: S, x: &Matrix, targets: &[TokenId], logits: &mut Logits) {
        let (Self { ends, shape, width, .. }, value_head) = (self, self.ends.value_head());
        match &ends.norm_bias {
            Some(bias) => norm::layer_forward(simd, x, [&ends.norm, bias], &mut logits.centred, &mut logits.normed),
            None => norm::forward(simd, x, &ends.norm, &mut logits.normed),
        }
        product::multiply(simd, &logits.normed, &ends.field_head, &mut logits.fields);
        logits.values.resize(targets.len(), shape.widest());
        logits.losses.resize(targets.len(), Loss::default());
        self.predict_wide(simd, targets, logits);
        vectorised!(simd, {
            // All logits are written before any is read back as a vector, which would wait for the writes.
            for (row, target) in targets.iter().enumerate() {
                let (normed, fields) = (logits.normed.row(row), logits.fields.row_mut(row));
                simd.add_scaled(fields, 1.0, ends.field_bias.row(0), shape.fields());
                pad::<S>(fields, shape.fields());
                let (classes, values) = (shape.span(target.field), logits.values.row_mut(row));
                pad::<S>(values, classes.len());
                if self.wide_head(target.field).is_some() {
                    continue;
                }
                for (logit, class) in values.iter_mut().zip(classes) {
                    *logit = simd.dot(normed, value_head.row(class), *width) + ends.value_bias.row(0)[class];
                }
            }
            for (row, target) in targets.iter().enumerate() {
                let field = surprise(simd, logits.fields.row(row), shape.fields(), target.field);
                let value = surprise(simd, logits.values.row(row), shape.span(target.field).len(), target.value);
                logits.losses[row] = Loss { field, value };
            }
        });
    }

    pub fn wide_heads(&self) -> Vec<Option<Matrix>> {
        let head = |classes: Range<usize>| {
            let mut rows = Matrix::zeros(classes.len(), self.width);
            let len = rows.values().len();
            rows.values_mut().copy_from_slice(&self.ends.value_head().corner(classes.start, 0).values[..len]);
            rows.transposed().panels()
        };
        let spans = (0..self.shape.fields()).map(|field| self.shape.span(field as u16));
        spans.map(|classes| (classes.len() >= WIDE).then(|| head(classes))).collect()
    }

    #[inline(always)]
    fn wide_head(&self, field: u16) -> Option<&Matrix> {
        self.wide_heads.get(usize::from(field))?.as_ref()
    }

    /// The logits of the values of wide fields, by one product for each such field.
    fn predict_wide<S: Simd>(&self, simd: S, targets: &[TokenId], logits: &mut Logits) {
        let mut rows = Vec::from_iter((0..targets.len()).filter(|&row| self.wide_head(targets[row].field).is_some()));
        rows.sort_by_key(|&row| targets[row].field);
        let Logits { normed, values, gathered: [inputs, outputs], .. } = logits;
        for rows in rows.chunk_by(|&a, &b| targets[a].field == targets[b].field) {
            let field = targets[rows[0]].field;
            let (head, bias) = (self.wide_head(field), &self.ends.value_bias.row(0)[self.shape.span(field)]);
            let multiply = |inputs: &Matrix, outputs: &mut Matrix| {
                (0..rows.len()).for_each(|row| outputs.row_mut(row)[..bias.len()].copy_from_slice(bias));
                let (left, head) = (inputs.corner(0, 0).into(), head.expect("the field is wide"));
                product::panelled(simd, rows.len(), left, head, outputs.corner_mut(0, 0), true);
            };
            if rows.len() == targets.len() {
                return multiply(normed, values);
            }
            inputs.gather(normed, rows);
            outputs.resize(rows.len(), values.columns());
            multiply(inputs, outputs);
            rows.iter().enumerate().for_each(|(from, &row)| values.row_mut(row).copy_from_slice(outputs.row(from)));
        }
    }

    /// For the target in `row`, which is number `token` of its batch.
    pub fn expectation(&self, logits: &Logits, row: usize, target: TokenId, token: usize) -> Expectation {
        let values = &logits.values.row(row)[..self.shape.span(target.field).len()];
        Expectation::new(token, &logits.fields.row(row)[..self.shape.fields()], values)
    }

    /// Turns `logits` into their gradient for `scale` times the sum of the losses.
    pub fn differentiate<S: Simd>(&self, simd: S, targets: &[TokenId], logits: &mut Logits, scale: f32) {
        vectorised!(simd, {
            for (row, target) in targets.iter().enumerate() {
                let (loss, classes) = (logits.losses[row], self.shape.span(target.field).len());
                unsurprise(simd, logits.fields.row_mut(row), self.shape.fields(), target.field, loss.field, scale);
                unsurprise(simd, logits.values.row_mut(row), classes, target.value, loss.value, scale);
            }
        });
    }

    /// From differentiated logits to the gradient of the head's normalised input, `d_x`. `field_head` is transposed.
    pub fn unpredict<S: Simd>(
        &self,
        simd: S,
        field_head: &Matrix,
        targets: &[TokenId],
        d: &Logits,
        d_x: &mut Matrix,
        d_ends: &mut Ends<Matrix>,
    ) {
        let (Self { shape, width, .. }, value_head) = (self, self.ends.value_head());
        product::multiply_add_transposed(simd, &d.normed, &d.fields, &mut d_ends.field_head);
        product::multiply(simd, &d.fields, field_head, d_x);
        vectorised!(simd, {
            for (row, target) in targets.iter().enumerate() {
                simd.add_scaled(d_ends.field_bias.row_mut(0), 1.0, d.fields.row(row), shape.fields());
                let (normed, d_x) = (d.normed.row(row), d_x.row_mut(row));
                for (&d_logit, class) in d.values.row(row).iter().zip(shape.span(target.field)) {
                    d_ends.value_bias.row_mut(0)[class] += d_logit;
                    simd.add_scaled(d_ends.value_head_mut().row_mut(class), d_logit, normed, *width);
                    simd.add_scaled(d_x, d_logit, value_head.row(class), *width);
                }
            }
        });
    }

    /// From the gradient of the head's normalised input to that of the backbone's output `x`.
    pub fn unnormalise<S: Simd>(
        &self,
        simd: S,
        x: &Matrix,
        logits: &Logits,
        d_x: &mut Matrix,
        d_ends: &mut Ends<Matrix>,
    ) {
        let (weight, d_weight) = (&self.ends.norm, &mut d_ends.norm);
        match &mut d_ends.norm_bias {
            Some(d_bias) => norm::layer_backward(simd, &logits.centred, weight, d_x, [d_weight, d_bias]),
            None => norm::backward(simd, x, weight, d_x, d_weight),
        }
    }
}

/// Makes the rest of the last vector impossible.
#[inline(always)]
fn pad<S: Simd>(logits: &mut [f32], classes: usize) {
    logits[classes..classes.next_multiple_of(S::F32_LANES)].fill(f32::NEG_INFINITY);
}

/// `-ln softmax(logits)[target]`
#[inline(always)]
fn surprise<S: Simd>(simd: S, logits: &[f32], classes: usize, target: u16) -> f32 {
    let mut highest = simd.splat(f32::NEG_INFINITY);
    for at in simd.steps(0..classes) {
        highest = highest.max(simd.load(logits, at));
    }
    let (highest, mut sum) = (highest.highest(), simd.splat(0.0));
    for at in simd.steps(0..classes) {
        sum = sum + (simd.load(logits, at) - simd.splat(highest)).exp();
    }
    highest - logits[usize::from(target)] + sum.sum().ln()
}

/// Replaces logits with the gradient of `scale` times their `loss`.
#[inline(always)]
fn unsurprise<S: Simd>(simd: S, logits: &mut [f32], classes: usize, target: u16, loss: f32, scale: f32) {
    let log_sum = simd.splat(loss + logits[usize::from(target)]);
    for at in simd.steps(0..classes) {
        ((simd.load(logits, at) - log_sum).exp() * simd.splat(scale)).store(logits, at);
    }
    logits[usize::from(target)] -= scale;
}
