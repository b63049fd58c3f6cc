//! Corpus, optimisation and evaluation.

mod blur;
mod calibrate;
mod corpus;
mod distort;
pub mod fit;
mod lessons;
pub mod optimiser;
mod preset;

use anyhow::{Result, ensure};
use serde_json::json;

pub use self::corpus::Corpus;
use self::fit::Trainer;
use self::lessons::Lessons;
pub use self::preset::Preset;
use crate::detect::{Calibration, Meta, Model, mean_loss};
use crate::model::{Checkpoint, DeviceChoice, Network, Shape};
use crate::token::Vocabulary;

/// With fewer, too few are held out to say what a healthy stranger looks like.
const MIN_DEVICES: usize = 20;

pub struct Plan {
    pub preset: Preset,
    pub seed: u64,
    pub device: DeviceChoice,
}

/// Trains and calibrates a model. `progress` gets each step's loss.
pub fn train(mut corpus: Corpus, plan: &Plan, mut progress: impl FnMut(f32)) -> Result<Model> {
    let Plan { preset: Preset { architecture, recipe, tokens_per_step, calibration_runs }, seed, device } = plan;
    let (devices, frames, failed) = (corpus.joining_devices(), corpus.frames, corpus.failed);
    ensure!(
        devices >= MIN_DEVICES,
        "too little to learn from: the captures hold healthy joins of {devices} devices, and training needs \
         {MIN_DEVICES}. Capture for longer, on a channel where clients connect"
    );
    corpus.shuffle(*seed);
    let mut fit = |samples| -> Result<_> {
        let mut lessons = Lessons::new(samples, Vocabulary::default(), *tokens_per_step, *seed);
        let shape = Shape::new(lessons.vocabulary().class_counts());
        let mut trainer = Trainer::new(Network::new(architecture, &shape, device.resolve()?, *seed)?, *recipe)?;
        while trainer.steps_done() < recipe.steps {
            let batch = lessons.next_batch();
            progress(trainer.step(&batch.iter().map(Vec::as_slice).collect::<Vec<_>>())?);
        }
        Ok((trainer, lessons.vocabulary().clone()))
    };
    let mut held_out = Vec::new();
    for fold in 0..*calibration_runs {
        let (samples, unseen) = corpus.split(Some(fold));
        let (trainer, vocabulary) = fit(samples)?;
        held_out.extend(calibrate::measure(trainer.network(), &vocabulary, &unseen, *seed)?);
    }
    let (trainer, vocabulary) = fit(corpus.split(None).0)?;
    let (network, shape) = (trainer.network(), trainer.network().shape().clone());
    let calibration = Calibration::fit(&vocabulary, &held_out);
    let held_out_loss = mean_loss(held_out.iter().flatten().flatten().flatten().map(|&(_, loss)| loss));
    let provenance = json!({
        "airlint": env!("CARGO_PKG_VERSION"),
        "recipe": recipe,
        "tokens_per_step": tokens_per_step,
        "seed": seed,
        "frames": frames,
        "devices": devices,
        "held_out_devices": held_out.len(),
        "held_out_loss": held_out_loss,
        "failed_stations_left_out": failed,
    });
    let meta = Meta { vocabulary, calibration, provenance };
    Model::new(Checkpoint { architecture: architecture.clone(), shape, weights: network.weights(), meta })
}
