//! The gradient through the tensor form, in pieces that bound its memory.

use std::collections::BTreeMap;

use anyhow::Result;
use tch::{Kind, Tensor};

use super::graph::{Graph, Pass};
use super::passage::passes;
use super::{Architecture, Lesson, Network, Shape, TokenId};

/// How much of a step is in memory at once. The gradient does not depend on it, but for rounding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pieces {
    /// Padded tokens in a pass, unless one window has more. The gradients of a step's passes are accumulated.
    pub tokens: usize,
    /// Tokens whose logits are held together.
    pub predictions: usize,
    /// Whether only each layer's input is kept, and the layer is computed again on the way back.
    pub recompute: bool,
}

impl Pieces {
    pub fn new(architecture: &Architecture, shape: &Shape) -> Self {
        let predictions = (1 << 24) / (shape.fields() + shape.total_classes());
        Self { tokens: 4096, predictions, recompute: architecture.is_large(shape) }
    }
}

impl Network {
    /// The mean loss of a token in these whole episodes, and its gradient for each of [`Self::tensors`].
    pub fn gradient(&self, episodes: &[&[TokenId]]) -> Result<(f32, Vec<Tensor>)> {
        self.gradient_of(Lesson::Episodes(episodes))
    }

    /// The same for any lesson.
    pub fn gradient_of(&self, lesson: Lesson) -> Result<(f32, Vec<Tensor>)> {
        self.gradient_in(Pieces::new(self.architecture(), self.shape()), lesson)
    }

    pub(super) fn gradient_in(&self, pieces: Pieces, lesson: Lesson) -> Result<(f32, Vec<Tensor>)> {
        let (windows, targets) = lesson.passages(self.shape(), self.architecture().context())?;
        let scale = 1.0 / targets as f64;
        let leaves: BTreeMap<_, _> = self.tensors().map(|(name, tensor)| (name, leaf(tensor))).collect();
        let graph = self.graph_of(|name| leaves[name].shallow_clone());
        let backprop = Backprop { graph, layers: self.architecture().layers(), pieces, scale };
        let mut loss = Tensor::zeros([], (Kind::Float, self.device()));
        for passages in passes(&windows, pieces.tokens, |window| window.tokens.len()) {
            loss += backprop.pass(&backprop.graph.pass(passages, std::iter::repeat(0)))?;
        }
        Ok((loss.f_double_value(&[])? as f32, leaves.values().map(Tensor::grad).collect()))
    }
}

struct Backprop {
    graph: Graph,
    layers: usize,
    pieces: Pieces,
    /// The weight of one token's loss.
    scale: f64,
}

impl Backprop {
    /// Adds to the gradient of every parameter, and returns this pass's share of the loss.
    fn pass(&self, pass: &Pass) -> Result<Tensor> {
        let (mut x, mut inputs) = (pass.embedded.shallow_clone(), Vec::new());
        for layer in 0..self.layers {
            let _no_grad = self.pieces.recompute.then(tch::no_grad_guard);
            inputs.push(x);
            x = self.graph.layer(layer, &inputs[layer], pass);
        }
        let output = leaf(&x);
        let hidden = pass.hidden(&output);
        let (loss, d_hidden) = self.head(&hidden, &pass.targets)?;
        backward(&hidden, &d_hidden)?;

        let mut d_x = output.grad();
        if self.pieces.recompute {
            while let Some(input) = inputs.pop().as_ref().map(leaf) {
                backward(&self.graph.layer(inputs.len(), &input, pass), &d_x)?;
                d_x = input.grad();
            }
            x = pass.embedded.shallow_clone();
        }
        backward(&x, &d_x)?;
        Ok(loss)
    }

    /// The loss and the gradient of `hidden`. Each piece's logits are gone before the next are made.
    fn head(&self, hidden: &Tensor, targets: &[TokenId]) -> Result<(Tensor, Tensor)> {
        let (Graph { shape, ends, .. }, rows) = (&self.graph, self.pieces.predictions);
        let (mut losses, mut d_hidden) = (Vec::new(), Vec::new());
        for (hidden, targets) in hidden.split(rows as i64, 0).iter().map(leaf).zip(targets.chunks(rows)) {
            let loss = ends.predict(shape, &hidden, targets).losses.sum(None) * self.scale;
            loss.f_backward()?;
            losses.push(loss.detach());
            d_hidden.push(hidden.grad());
        }
        Ok((Tensor::stack(&losses, 0).sum(None), Tensor::cat(&d_hidden, 0)))
    }
}

/// The same numbers, with a gradient of their own at which a backward pass ends.
fn leaf(tensor: &Tensor) -> Tensor {
    tensor.detach().set_requires_grad(true)
}

/// Carries the gradient `d` of `output` back to the leaves.
fn backward(output: &Tensor, d: &Tensor) -> Result<()> {
    Ok((output * d).sum(None).f_backward()?)
}
