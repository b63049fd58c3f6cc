//! The models that are timed, and the tokens that they score.

use std::path::Path;

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tch::Device;

use super::figure::Number;
use crate::detect::Model;
use crate::model::{Architecture, Array, Batch, Checkpoint, Network, Scorer, Scores, Shape, Slot, TokenId, Weights};
use crate::train::Preset;

pub(super) struct Subject {
    pub name: String,
    pub model: Checkpoint<()>,
}

impl Subject {
    pub fn builtin() -> Result<Self> {
        let Checkpoint { architecture, shape, weights, .. } = Model::builtin()?.checkpoint().clone();
        Ok(Self { name: "Built-in model".into(), model: Checkpoint { architecture, shape, weights, meta: () } })
    }

    /// With as many classes as the preset's vocabulary has, if one field can hold them.
    pub fn preset(name: &str) -> Result<Self> {
        let preset = Preset::named(name)?;
        let classes = preset.usual_shape()?.total_classes().min(u16::MAX.into());
        Self::flat(name, preset.architecture, classes)
    }

    /// An untrained model that peers can hold: one field, no bias in the head, and token 0 in place of the start.
    pub fn flat(name: &str, architecture: Architecture, classes: usize) -> Result<Self> {
        let shape = Shape::flat(classes);
        let mut weights = Weights::random(&architecture, &shape, 1)?;
        let tensor = |wanted| {
            let (_, array) = weights.iter().find(|&(name, _)| name == wanted).expect("every model has an embedding");
            array.to_tensor(Device::Cpu)
        };
        let (field, start) = (tensor("embedding.field").zeros_like(), tensor("embedding.value").get(0));
        let shared = [("embedding.field", field), ("embedding.start", start)];
        weights.extend(shared.map(|(name, tensor)| (name.into(), Array::from_tensor(&tensor))));
        let name = format!("{name} ({} classes)", Number(classes as f64));
        Ok(Self { name, model: Checkpoint { architecture, shape, weights, meta: () } })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(std::fs::write(path, self.model.to_bytes()?)?)
    }

    pub fn network(&self, device: Device) -> Result<Network> {
        let Checkpoint { architecture, shape, weights, .. } = &self.model;
        Network::from_weights(architecture, shape, weights, device)
    }

    pub fn fused(&self, slots: usize, threads: usize) -> Result<Box<dyn Scorer>> {
        let Checkpoint { architecture, shape, weights, .. } = &self.model;
        crate::model::fused_scorer(architecture, shape, weights, slots, threads)
    }

    /// Floating-point operations in a token's products with weights. The scan and attention count for nothing.
    pub fn operations(&self) -> usize {
        let Checkpoint { architecture, shape, weights, .. } = &self.model;
        let projections = weights.iter().filter(|(name, _)| name.ends_with("_proj"));
        let head = architecture.width() * (shape.fields() + shape.total_classes() / shape.fields());
        2 * (projections.map(|(_, array)| array.values().len()).sum::<usize>() + head)
    }

    /// Random streams of `pieces` times `piece` tokens.
    pub fn job(&self, streams: usize, pieces: usize, piece: usize) -> Job {
        let (classes, mut rng) = (self.model.shape.classes(), Xoshiro256PlusPlus::seed_from_u64(1));
        let mut token = || {
            let field = rng.random_range(0..classes.len());
            TokenId { field: field as u16, value: rng.random_range(0..classes[field]) }
        };
        let plural = if streams == 1 { "" } else { "s" };
        let times = if pieces == 1 { String::new() } else { format!("{pieces} times ") };
        let case = format!("{}, {streams} stream{plural} of {times}{piece} tokens", self.name);
        Job { case, streams: (0..streams).map(|_| (0..pieces * piece).map(|_| token()).collect()).collect(), piece }
    }
}

/// Streams that start afresh, and arrive in batches of `piece` tokens of each.
pub(super) struct Job {
    pub case: String,
    pub streams: Vec<Vec<TokenId>>,
    pub piece: usize,
}

impl Job {
    pub fn tokens(&self) -> usize {
        self.streams.iter().map(Vec::len).sum()
    }

    pub fn episodes(&self) -> Vec<&[TokenId]> {
        self.streams.iter().map(Vec::as_slice).collect()
    }

    /// The losses, stream after stream.
    pub fn score(&self, scorer: &mut dyn Scorer) -> Result<Vec<f32>> {
        let (mut batch, mut scores, mut losses) =
            (Batch::default(), Scores::default(), vec![Vec::new(); self.streams.len()]);
        for done in (0..self.streams.iter().map(Vec::len).max().unwrap_or(0)).step_by(self.piece) {
            let len = |stream: &[TokenId]| stream.len().saturating_sub(done).min(self.piece);
            batch.clear();
            for (slot, stream) in (0..).zip(&self.streams) {
                batch.push(Slot(slot), done == 0, &stream[done.min(stream.len())..][..len(stream)]);
            }
            scorer.score(&batch, f32::INFINITY, &mut scores)?;
            let mut scored = scores.losses.iter().map(|loss| loss.total());
            for (losses, stream) in losses.iter_mut().zip(&self.streams) {
                losses.extend(scored.by_ref().take(len(stream)));
            }
        }
        Ok(losses.concat())
    }
}
