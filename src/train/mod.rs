//! Corpus, optimisation and evaluation. Each tool here also writes its own figures.

mod blur;
mod calibrate;
pub mod compare;
mod corpus;
pub mod curate;
mod distort;
pub mod eval;
pub mod fit;
mod forecast;
mod lessons;
mod memory;
mod optimiser;
mod pool;
mod preset;
mod rehearsal;
mod resume;
mod runs;
pub mod teach;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;
use tch::Device;

pub use self::corpus::Corpus;
use self::fit::Trainer;
pub use self::forecast::Forecast;
pub use self::memory::Estimate;
pub use self::preset::Preset;
pub use self::resume::State;
use self::runs::{Run, Runs};
use crate::detect::{Engine, Meta, Model};
use crate::model::{Architecture, Checkpoint, Counts, Network, Weights, scorer};
use crate::token::Layout;

pub struct Plan {
    pub preset: Preset,
    pub seed: u64,
    pub device: Device,
    /// The model to fit to a site. Its architecture replaces the preset's.
    pub base: Option<Model>,
}

impl Plan {
    /// Refuses what could not be trained, whatever the captures.
    pub fn check(&self) -> Result<()> {
        self.room()?;
        ensure!(
            self.base.as_ref().is_none_or(|base| base.encoder().layout() == Layout::Fields),
            "only a model with `tokenizer: fields` can be fitted to a site. Train this one again without --from, on \
             its captures and the site's"
        );
        Ok(())
    }

    /// Of all its runs together.
    pub fn steps(&self) -> usize {
        self.preset.recipe.steps.saturating_mul(self.preset.runs())
    }

    fn layout(&self) -> Layout {
        self.base.as_ref().map_or(self.preset.tokenizer, |base| base.encoder().layout())
    }

    fn architecture(&self) -> &Architecture {
        self.base.as_ref().map_or(&self.preset.architecture, |base| &base.checkpoint().architecture)
    }
}

/// Trains and calibrates a model, going on from `state` and keeping it up to date. `progress` gets each step's loss.
pub fn train(corpus: Corpus, plan: &Plan, state: &State, progress: impl Fn(f32) + Sync) -> Result<Model> {
    let Plan { preset: Preset { recipe, tokens_per_step, .. }, seed, device, base } = plan;
    let architecture = plan.architecture();
    let (devices, frames, failed) = (corpus.joining_devices(), corpus.frames, corpus.failed);
    let fit = |run: &mut Run| {
        let weights = match base {
            Some(base) => rehearsal::grow(base, run.vocabulary(), *seed)?,
            None => Weights::random(architecture, &run.shape(), *seed)?,
        };
        let network = Network::from_weights(architecture, &run.shape(), &weights, *device)?;
        drop(weights);
        let weights = optimise(network, run, plan, state, &progress)?.network().weights().settled();
        Ok((scorer(architecture, &run.shape(), &weights, *device, 1)?, weights))
    };
    let runs = Runs::new(corpus, plan)?.perform(fit)?;
    let mut provenance = json!({
        "airlint": env!("CARGO_PKG_VERSION"),
        "recipe": recipe,
        "tokens_per_step": tokens_per_step,
        "seed": seed,
        "frames": frames,
        "density": runs.density,
        "devices": devices,
        "held_out_devices": runs.held_out_devices,
        "held_out_loss": runs.held_out_loss,
        "failed_stations_left_out": failed,
    });
    if let Some(base) = base {
        provenance["base"] = base.id().into();
    }
    let meta = Meta { vocabulary: runs.vocabulary, lexicon: runs.lexicon, calibration: runs.calibration, provenance };
    Model::new(Checkpoint { architecture: architecture.clone(), shape: runs.shape, weights: runs.learned, meta })
}

fn optimise(network: Network, run: &mut Run, plan: &Plan, state: &State, progress: impl Fn(f32)) -> Result<Trainer> {
    let recipe = plan.preset.recipe;
    let mut trainer = state.trainer(run.index, network, recipe)?;
    if trainer.steps_done() < recipe.steps {
        // The batches follow from the seed, so making them again finds the place.
        (0..trainer.steps_done()).try_for_each(|_| run.next_batch().map(drop))?;
    }
    state.persevere(run.index, &mut trainer, recipe.steps, |trainer| {
        let batch = run.next_batch()?;
        trainer.step(&batch.iter().map(Vec::as_slice).collect::<Vec<_>>()).map(&progress)
    })?;
    Ok(trainer)
}

/// An n-gram model, from the very batches and by the very calibration that `plan` would give a network.
/// `progress` is called for each batch.
pub fn baseline(corpus: Corpus, plan: &Plan, progress: impl Fn() + Sync) -> Result<Engine> {
    let runs = Runs::new(corpus, plan)?.perform(|run| {
        let shape = run.shape();
        let batches = (0..plan.preset.recipe.steps).map_while(|_| run.next_batch().ok()).inspect(|_| progress());
        Ok((Box::new(Counts::fit(shape, batches.flatten())?), ()))
    })?;
    let meta = Meta {
        vocabulary: runs.vocabulary,
        lexicon: runs.lexicon,
        calibration: runs.calibration,
        provenance: json!({}),
    };
    let (architecture, weights) = Default::default();
    let model = Model::new(Checkpoint { architecture, shape: runs.shape, weights, meta })?;
    Engine::with_scorer(Arc::new(model), runs.scorer)
}
