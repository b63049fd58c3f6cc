//! Token ids in, losses out: backbones, heads, kernels and checkpoints.
//!
//! [`Network`] is the readable tensor form. It runs on any device, and is the oracle for the fused CPU kernels.

mod architecture;
mod atomic;
mod backprop;
mod batch;
mod bitlinear;
mod checkpoint;
mod counts;
mod device;
mod ends;
mod footprint;
mod fused;
mod gated;
mod gpt;
mod graph;
mod lesson;
mod mamba2;
mod mlgru;
mod network;
mod passage;
mod shape;
mod tensor_scorer;
#[cfg(test)]
mod tests;
mod transformer;
mod weights;
mod windowed;

use anyhow::Result;
use tch::Device;

pub use architecture::Architecture;
pub use atomic::{write_atomically, write_with_mode};
pub use batch::{Batch, Expectation, Loss, Scores, Slot};
pub use checkpoint::{Checkpoint, Objective};
pub use counts::Counts;
pub use device::DeviceChoice;
pub use fused::{FusedGradient, Generator, Grammar, Reader, sample, square_product};
pub use gpt::GptConfig;
pub use lesson::{Exercise, Lesson};
pub use mamba2::Mamba2Config;
pub use mlgru::MatmulFreeConfig;
pub use network::Network;
pub use shape::{Shape, TokenId};
use tensor_scorer::TensorScorer;
pub use transformer::TransformerConfig;
pub use weights::{Array, Weights};
use windowed::{Release, Windowed};

/// Bytes for the caches of a model with a context. One whose weights take more gets as much as they take.
const CACHE_BUDGET: usize = 256 << 20;

/// Scores streams piece by piece, keeping the state of each in its slot.
pub trait Scorer: Send {
    /// Replaces `out` with a loss for each token of `batch`, and an expectation for each whose total loss is at least
    /// `explain_above`. A batch that is refused changes no slot.
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()>;
}

/// The fastest scorer for `device`. Its `slots` take memory only once they are used.
pub fn scorer(
    architecture: &Architecture,
    shape: &Shape,
    weights: &Weights,
    device: Device,
    slots: usize,
) -> Result<Box<dyn Scorer>> {
    match device {
        Device::Cpu => fused_scorer(architecture, shape, weights, slots, std::thread::available_parallelism()?.get()),
        _ => scorer_of(&Network::from_weights(architecture, shape, weights, device)?, slots),
    }
}

/// The CPU's kernels. A batch that is large enough is shared among up to `threads`, which changes no result.
pub fn fused_scorer(
    architecture: &Architecture,
    shape: &Shape,
    weights: &Weights,
    slots: usize,
    threads: usize,
) -> Result<Box<dyn Scorer>> {
    let widest = fused::instruction_sets(architecture)[0];
    let mut inner = fused::FusedScorer::new(architecture, shape, weights, slots, widest)?;
    inner.crew.threads = threads.max(1);
    Ok(bounded(inner, architecture, shape, slots, budget(architecture, shape)?))
}

/// What [`scorer`] gives on a GPU, wherever `network` is.
pub fn scorer_of(network: &Network, slots: usize) -> Result<Box<dyn Scorer>> {
    let (architecture, shape) = (network.architecture(), network.shape());
    Ok(bounded(TensorScorer::new(network, slots), architecture, shape, slots, budget(architecture, shape)?))
}

fn budget(architecture: &Architecture, shape: &Shape) -> Result<usize> {
    Ok(CACHE_BUDGET.max(architecture.parameters(shape)? * size_of::<f32>()))
}

/// The scorer that runs the tensor form wherever `network` is, with no budget for its caches.
pub fn tensor_scorer(network: &Network, slots: usize) -> Box<dyn Scorer> {
    bounded(TensorScorer::new(network, slots), network.architecture(), network.shape(), slots, usize::MAX)
}

fn bounded(
    inner: impl Release + 'static,
    architecture: &Architecture,
    shape: &Shape,
    slots: usize,
    budget: usize,
) -> Box<dyn Scorer> {
    match architecture.context() {
        Some(context) => Box::new(Windowed::new(inner, architecture, shape, context, slots, budget)),
        None => Box::new(inner),
    }
}
