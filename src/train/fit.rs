//! The optimisation step: gradient, clipping, schedule and update.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::optimiser::{AdamW, Moments, Update};
use crate::model::{Network, TokenId, Weights};

/// The gradient is scaled down to this norm.
const CLIP: f64 = 1.0;
/// The share of the learning rate at which the cosine decay ends.
const FINAL_SHARE: f64 = 0.1;
const MAX_THREADS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub steps: usize,
    /// The peak, reached after `warmup` steps.
    pub learning_rate: f64,
    pub warmup: usize,
    pub weight_decay: f64,
    /// CPU threads that share a step's episodes. Their number changes the rounding, so it is part of the recipe.
    pub threads: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { steps: 4000, learning_rate: 3e-3, warmup: 100, weight_decay: 0.1, threads: 1 }
    }
}

impl Recipe {
    pub fn validate(&self) -> Result<()> {
        let Self { steps, learning_rate: rate, weight_decay: decay, threads, .. } = *self;
        ensure!(steps > 0, "`steps` must be at least 1");
        ensure!(rate > 0.0 && rate <= 1.0, "`learning_rate` is {rate}; it must be above 0 and at most 1");
        ensure!((0.0..=1.0).contains(&decay), "`weight_decay` is {decay}; it must be from 0 to 1");
        ensure!((1..=MAX_THREADS).contains(&threads), "`threads` is {threads}; it must be from 1 to {MAX_THREADS}");
        Ok(())
    }

    /// A linear warm-up, then a cosine decay. Steps count from 1.
    fn learning_rate_at(&self, step: usize) -> f64 {
        if step <= self.warmup {
            return self.learning_rate * step as f64 / self.warmup as f64;
        }
        let progress = ((step - self.warmup) as f64 / self.steps.saturating_sub(self.warmup) as f64).min(1.0);
        self.learning_rate * (FINAL_SHARE + (1.0 - FINAL_SHARE) * (1.0 + (PI * progress).cos()) / 2.0)
    }
}

/// All that a trainer needs to go on exactly where it stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub steps_done: usize,
    pub weights: Weights,
    pub moments: Moments,
}

pub struct Trainer {
    network: Network,
    recipe: Recipe,
    optimiser: AdamW,
    steps_done: usize,
}

impl Trainer {
    pub fn new(network: Network, recipe: Recipe) -> Result<Self> {
        recipe.validate()?;
        Ok(Self { optimiser: AdamW::new(&network), network, recipe, steps_done: 0 })
    }

    /// Continues from `snapshot`, with the architecture, shape and device of `like`.
    pub fn resume(like: &Network, recipe: Recipe, snapshot: &Snapshot) -> Result<Self> {
        let network = Network::from_weights(like.architecture(), like.shape(), &snapshot.weights, like.device())?;
        let optimiser = AdamW::restore(&network, &snapshot.moments)?;
        Ok(Self { optimiser, steps_done: snapshot.steps_done, ..Self::new(network, recipe)? })
    }

    /// Learns from whole episodes, and returns the mean loss of their tokens. After an error nothing has changed.
    pub fn step(&mut self, episodes: &[&[TokenId]]) -> Result<f32> {
        let step = self.steps_done + 1;
        let (loss, mut gradient) = self.network.gradient(episodes)?;
        let norms: Vec<_> = gradient.iter().map(Tensor::norm).collect();
        let norm = Tensor::stack(&norms, 0).norm().f_double_value(&[])?;
        ensure!(loss.is_finite() && norm.is_finite(), "training diverged at step {step}; lower the learning rate");
        if norm > CLIP {
            gradient.iter_mut().for_each(|part| *part *= CLIP / norm);
        }
        let (learning_rate, weight_decay) = (self.recipe.learning_rate_at(step), self.recipe.weight_decay);
        self.optimiser.update(&self.network, &gradient, &Update { step, learning_rate, weight_decay });
        self.steps_done = step;
        Ok(loss)
    }

    pub fn steps_done(&self) -> usize {
        self.steps_done
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn snapshot(&self) -> Snapshot {
        let moments = self.optimiser.moments(&self.network);
        Snapshot { steps_done: self.steps_done, weights: self.network.weights(), moments }
    }
}
