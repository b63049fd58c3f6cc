//! How much memory a model takes beside its weights.

use super::architecture::Family;
use super::backprop::Pieces;
use super::{Architecture, Shape, gpt, mamba2};

/// The longest episode that is allowed for, where a model has no context to cut it.
const LONG_EPISODE: usize = 5000;
/// Bytes for each logit of the tensor form's head: its copies, gradients, indices and masks.
const LOGIT: usize = 40;

impl Architecture {
    /// The bytes that a scorer keeps of a stream after this many tokens.
    pub(super) fn memory_bytes(&self, tokens: usize) -> usize {
        let layer = match self.family() {
            Family::Mamba2(config) => config.memory().iter().sum(),
            Family::Gpt(config) => 2 * config.width * gpt::capacity(tokens),
            Family::Gated(design) => design.memory(tokens),
        };
        self.layers() * layer * size_of::<f32>()
    }

    /// About the most bytes that one thread of a [`FusedGradient`](super::FusedGradient) takes for its activations.
    pub fn fused_bytes(&self, shape: &Shape) -> usize {
        let layer = match self.family() {
            Family::Mamba2(config) => 10 * config.inner(),
            Family::Gpt(config) => 24 * config.width,
            Family::Gated(design) => 14 * design.width + 5 * design.hidden,
        };
        let token = (self.layers() + 1) * layer + shape.fields() + shape.widest();
        self.context().unwrap_or(LONG_EPISODE) * token * size_of::<f32>()
    }

    /// About the most bytes that [`Network::gradient`](super::Network::gradient) takes beside the gradient itself.
    pub fn backprop_bytes(&self, shape: &Shape) -> usize {
        let Pieces { tokens, predictions, recompute } = Pieces::new(self, shape);
        let tokens = tokens.max(self.context().unwrap_or(LONG_EPISODE));
        // Numbers for each token: what autograd keeps of a layer, and the gradients that flow through it.
        let layer = match self.family() {
            Family::Mamba2(config) => {
                let chunk = mamba2::CHUNK as usize;
                config.inner() * (24 + 4 * config.state / chunk) + 6 * config.heads() * chunk
            }
            Family::Gpt(config) => 40 * config.width,
            // An MLGRU keeps four rows for each doubling of its scan.
            Family::Gated(design) => 90 * design.width + 14 * design.hidden,
        };
        let layers = (self.layers() + 6) * self.width() + layer * if recompute { 1 } else { self.layers() };
        // The head's matrix is the largest, and passing gradients of it exist beside the sum.
        let head = 3 * shape.total_classes() * self.width();
        let logits = predictions.min(tokens) * (shape.fields() + shape.total_classes());
        (tokens * layers + head) * size_of::<f32>() + logits * LOGIT
    }
}
