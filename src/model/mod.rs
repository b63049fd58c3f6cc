//! Token ids in, losses out: backbones, heads, kernels and checkpoints.
//!
//! [`Network`] is the readable tensor form. It runs on any device, and is the oracle for the fused CPU kernels.

mod architecture;
mod batch;
mod checkpoint;
mod counts;
mod device;
mod ends;
mod fused;
mod mamba2;
mod network;
mod shape;
mod tensor_scorer;
#[cfg(test)]
mod tests;
mod weights;

use anyhow::Result;
use tch::Device;

pub use architecture::Architecture;
pub use batch::{Batch, Expectation, Loss, Scores, Slot};
pub use checkpoint::{Checkpoint, write_atomically};
pub use counts::Counts;
pub use device::DeviceChoice;
pub use fused::{FusedGradient, Grammar, sample, square_product};
pub use mamba2::Mamba2Config;
pub use network::Network;
pub use shape::{Shape, TokenId};
pub use tensor_scorer::TensorScorer;
pub use weights::{Array, Weights};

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
    if device == Device::Cpu {
        let Architecture::Mamba2(config) = architecture;
        let widest = fused::instruction_sets(config)[0];
        return Ok(Box::new(fused::FusedScorer::new(architecture, shape, weights, slots, widest)?));
    }
    Ok(Box::new(TensorScorer::new(Network::from_weights(architecture, shape, weights, device)?, slots)))
}
