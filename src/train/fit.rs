//! The optimisation step: gradient, clipping, schedule and update.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use super::optimiser::{AdamW, Moments, Update};
use crate::model::{Architecture, FusedGradient, Lesson, Network, Shape, TokenId, Weights};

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

/// Whether the gradient comes from the CPU kernels. Their copies of the weights are too many for a large model, whose
/// time goes to matrix products anyway.
pub(super) fn is_fused(architecture: &Architecture, shape: &Shape, device: Device) -> bool {
    device == Device::Cpu && !architecture.is_large(shape)
}

pub struct Trainer {
    network: Network,
    recipe: Recipe,
    optimiser: AdamW,
    /// Without it the gradient comes from the tensor form.
    fused: Option<FusedGradient>,
    steps_done: usize,
}

impl Trainer {
    pub fn new(network: Network, recipe: Recipe) -> Result<Self> {
        recipe.validate()?;
        let (architecture, shape) = (network.architecture(), network.shape());
        let fused = is_fused(architecture, shape, network.device());
        // With the kernels libtorch is left only the update, and its idle threads would spin on their cores.
        tch::set_num_threads(if fused { 1 } else { recipe.threads as i32 });
        let fused = fused.then(|| FusedGradient::new(architecture, shape, recipe.threads));
        Ok(Self { optimiser: AdamW::new(&network), fused, network, recipe, steps_done: 0 })
    }

    /// Continues from `snapshot`, with the architecture, shape and device of `like`.
    pub fn resume(like: &Network, recipe: Recipe, snapshot: &Snapshot) -> Result<Self> {
        let network = Network::from_weights(like.architecture(), like.shape(), &snapshot.weights, like.device())?;
        let optimiser = AdamW::restore(&network, &snapshot.moments)?;
        Ok(Self { optimiser, steps_done: snapshot.steps_done, ..Self::new(network, recipe)? })
    }

    /// Learns from whole episodes, and returns the mean loss of their tokens. After an error nothing has changed.
    pub fn step(&mut self, episodes: &[&[TokenId]]) -> Result<f32> {
        self.learn(Lesson::Episodes(episodes), self.recipe.learning_rate_at(self.steps_done + 1))
    }

    /// A step with any lesson, at a rate of the caller's.
    pub fn learn(&mut self, lesson: Lesson, learning_rate: f64) -> Result<f32> {
        let step = self.steps_done + 1;
        let (loss, mut gradient) = self.gradient(lesson)?;
        let norms: Vec<_> = gradient.iter().map(Tensor::norm).collect();
        let norm = Tensor::stack(&norms, 0).norm().f_double_value(&[])?;
        ensure!(loss.is_finite() && norm.is_finite(), "training diverged at step {step}; lower the learning rate");
        if norm > CLIP {
            gradient.iter_mut().for_each(|part| *part *= CLIP / norm);
        }
        let weight_decay = self.recipe.weight_decay;
        self.optimiser.update(&self.network, &gradient, &Update { step, learning_rate, weight_decay });
        self.steps_done = step;
        Ok(loss)
    }

    fn gradient(&mut self, lesson: Lesson) -> Result<(f32, Vec<Tensor>)> {
        let Some(fused) = &mut self.fused else { return self.network.gradient_of(lesson) };
        let (loss, gradient) = fused.gradient_of(&self.network.weights(), lesson)?;
        Ok((loss, gradient.iter().map(|(_, array)| array.to_tensor(Device::Cpu)).collect()))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Array, Mamba2Config};

    const RECIPE: Recipe = Recipe { steps: 300, learning_rate: 1e-2, warmup: 10, weight_decay: 0.1, threads: 2 };

    fn network() -> Network {
        let config =
            Mamba2Config { layers: 2, width: 16, expand: 2, state: 16, head: 16, conv: 2, ..Default::default() };
        Network::new(&Architecture::Mamba2(config), &Shape::new(vec![4, 1, 4]), Device::Cpu, 1).unwrap()
    }

    /// Four episodes whose last token repeats the first, further back than the convolutions reach.
    fn step(trainer: &mut Trainer) -> Result<f32> {
        let echo =
            |value| [0, 1, 1, 1, 1, 1, 1, 2].map(|field| TokenId { field, value: value * u16::from(field != 1) });
        trainer.step(&[&echo(0), &echo(1), &echo(2), &echo(3)])
    }

    #[test]
    fn training_learns_all_that_can_be_learned() {
        let mut trainer = Trainer::new(network(), RECIPE).unwrap();
        let losses: Vec<_> = (0..RECIPE.steps).map(|_| step(&mut trainer).unwrap()).collect();
        // Only the first value, one of four, cannot be known.
        let floor = 4f32.ln() / 8.0;
        assert!(losses[0] > 1.0 && (floor..floor + 0.02).contains(losses.last().unwrap()), "{losses:?}");
    }

    #[test]
    fn a_resumed_training_ends_exactly_like_an_unbroken_one() {
        let mut unbroken = Trainer::new(network(), RECIPE).unwrap();
        (0..8).try_for_each(|_| step(&mut unbroken).map(drop)).unwrap();
        let mut resumed = Trainer::resume(&network(), RECIPE, &unbroken.snapshot()).unwrap();
        for _ in 0..8 {
            assert_eq!(step(&mut resumed).unwrap(), step(&mut unbroken).unwrap());
        }
        assert_eq!((resumed.steps_done(), resumed.snapshot()), (16, unbroken.snapshot()));
    }

    #[test]
    fn the_rate_rises_to_its_peak_and_falls_to_a_tenth() {
        for (step, rate) in [(1, 1e-3), (10, 1e-2), (155, 5.5e-3), (300, 1e-3), (400, 1e-3)] {
            assert!((RECIPE.learning_rate_at(step) - rate).abs() < 1e-12, "step {step}");
        }
    }

    #[test]
    fn a_step_that_overflows_is_an_error_and_changes_nothing() {
        let network = network();
        let enlarge = |(name, tensor): (&str, &Tensor)| (name.into(), Array::from_tensor(&(tensor * 1e37)));
        let weights = network.tensors().map(enlarge).collect();
        let snapshot = Snapshot { weights, ..Trainer::new(self::network(), RECIPE).unwrap().snapshot() };
        let mut trainer = Trainer::resume(&network, RECIPE, &snapshot).unwrap();
        assert!(step(&mut trainer).unwrap_err().to_string().contains("diverged at step 1"));
        assert!(trainer.step(&[&[]]).unwrap_err().to_string().contains("at least one token"));
        assert_eq!(trainer.snapshot(), snapshot);
    }
}
