//! Teaching a classifier in two stages: to fill in masked tokens, and then to label the last line of a window.

mod captures;
mod columns;
mod dataset;
mod drill;
mod heard;
mod split;
mod tables;

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anstream::eprintln;
use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::Serialize;
use serde_json::json;
use tch::Device;

pub use self::columns::Columns;
pub use self::dataset::{Dataset, Questions, Selection};
use self::drill::{Drill, Stage};
pub use self::heard::Heard;
pub use self::tables::Tables;
use super::fit::Recipe;
use super::{Preset, State};
use crate::detect::classifier::{Classifier, Layout, Scope, Syllabus};
use crate::model::{Checkpoint, Lesson, Network, Objective, Weights};

const MAX_LABELS: usize = 256;
const MAX_BATCH: usize = 4096;
/// In each stage the learning rate makes this many waves, while their crests fall by this many nats.
const WAVES: f64 = 4.0;
const DECAY: f64 = 2.5;
/// A wave's trough, as a share of its crest.
const TROUGH: f64 = 0.1;

#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(next_help_heading = "Teaching")]
pub struct Course {
    /// What a window follows
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub scope: Scope,
    /// The most tokens in a window
    #[arg(long, value_name = "N", default_value_t = 256)]
    pub window: usize,
    /// Keep the fields and cells that hold their usual value, so that a window holds fewer frames or rows
    #[arg(long)]
    pub every_field: bool,
    /// Steps of masked pre-training
    #[arg(long, value_name = "N", default_value_t = 300)]
    pub pretrain_steps: usize,
    /// Steps of learning the labels
    #[arg(long, value_name = "N", default_value_t = 900)]
    pub steps: usize,
    /// Windows in a step
    #[arg(long, value_name = "N", default_value_t = 16)]
    pub batch: usize,
    /// Decides the first weights, any split, and the order of training
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// CPU threads for each model. Their number changes the rounding
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub threads: usize,
}

impl Course {
    /// Refuses what could not be taught, whatever the data.
    pub fn check(&self, preset: &Preset) -> Result<()> {
        ensure!((1..=MAX_BATCH).contains(&self.batch), "--batch is {}; it must be from 1 to {MAX_BATCH}", self.batch);
        preset.architecture.validate(&crate::model::Shape::flat(1))?;
        Layout::check(self.window, &preset.architecture)?;
        self.recipe(preset, self.steps).validate()
    }

    pub fn all_steps(&self) -> usize {
        self.pretrain_steps.saturating_add(self.steps)
    }

    fn recipe(&self, preset: &Preset, steps: usize) -> Recipe {
        Recipe { steps, threads: self.threads, ..preset.recipe }
    }
}

/// A sine under an exponential decay, from trough to trough. `progress` runs from 0 to 1.
fn rate_share(progress: f64) -> f64 {
    (-DECAY * progress).exp() * (TROUGH + (1.0 - TROUGH) * (1.0 - (TAU * WAVES * progress).cos()) / 2.0)
}

/// Labelled data, ready to be taught to any number of backbones.
pub struct Teacher {
    course: Course,
    syllabus: Syllabus,
    drill: Drill,
    /// A hash of the examples.
    digest: u64,
}

impl Teacher {
    pub fn new(training: &Selection, course: &Course) -> Result<Teacher> {
        let labels = Vec::from_iter(BTreeSet::from_iter(training.labels()).into_iter().map(String::from));
        let count = labels.len();
        ensure!(count >= 2, "teaching needs two labels, such as a fault and `healthy`, and there is {count}");
        ensure!(count <= MAX_LABELS, "there are {count} labels; the limit is {MAX_LABELS}. Is it the right column?");
        let (encoding, provenance) = (training.encoding(course.every_field), json!({}));
        let syllabus = Syllabus { labels, encoding, scope: course.scope, window: course.window, provenance };
        let examples = training.examples(&syllabus, course.seed)?;
        let mut hasher = DefaultHasher::new();
        examples.hash(&mut hasher);
        Ok(Teacher {
            course: course.clone(),
            drill: Drill::new(examples, &syllabus),
            syllabus,
            digest: hasher.finish(),
        })
    }

    /// Writes the classifier to `out`, going on from whatever the same teaching has left there or beside it.
    /// `progress` gets how many steps are done, and the last one's loss.
    pub fn teach(
        &self,
        preset: &Preset,
        device: Device,
        out: &Path,
        progress: impl Fn(usize, f32),
    ) -> Result<Classifier> {
        let Self { course, syllabus, drill, digest } = self;
        let (architecture, shape) = (preset.architecture.clone(), syllabus.shape());
        let Recipe { learning_rate, weight_decay, .. } = preset.recipe;
        let provenance = json!({
            "airlint": env!("CARGO_PKG_VERSION"),
            "course": course,
            "learning_rate": learning_rate,
            "weight_decay": weight_decay,
            "gpu": device.is_cuda(),
            "cases": drill.cases(),
            "examples": format!("{digest:016x}"),
        });
        let meta = Syllabus { provenance, ..syllabus.clone() };
        let mut state = State::beside(out, Objective::Classification)?;
        let is_it = |done: &Classifier| *done.syllabus() == meta && done.checkpoint().architecture == architecture;
        if let Some(done) = Classifier::load(out).ok().filter(is_it) {
            return Ok(done);
        }
        let key = blake3::hash(&serde_json::to_vec(&(&architecture, &meta))?).to_string();
        state.restore_under(key, 2).iter().for_each(|refusal| eprintln!("airlint: {refusal}"));

        let (mut weights, mut before) = (Weights::random(&architecture, &shape, course.seed)?, 0);
        let stages = [(Stage::Masks, course.pretrain_steps), (Stage::Labels, course.steps)];
        for (index, (stage, steps)) in stages.into_iter().enumerate().filter(|&(_, (_, steps))| steps > 0) {
            let network = Network::from_weights(&architecture, &shape, &weights, device)?;
            let mut trainer = state.trainer(index, network, course.recipe(preset, steps))?;
            state.persevere(index, &mut trainer, steps, |trainer| {
                let step = trainer.steps_done();
                // Each step has its own seed, so a resumed training needs no replay.
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(course.seed.rotate_left(32) ^ (before + step) as u64);
                let batch = Vec::from_iter((0..course.batch).map(|_| drill.exercise(stage, &mut rng)));
                let rate = learning_rate * rate_share(step as f64 / steps as f64);
                trainer.learn(Lesson::Exercises(&batch), rate).map(|loss| progress(before + step + 1, loss))
            })?;
            (weights, before) = (trainer.network().weights(), before + steps);
        }
        let checkpoint = Checkpoint { architecture, shape, weights: weights.settled(), meta };
        checkpoint.save_for(Objective::Classification, out)?;
        state.discard()?;
        Classifier::new(checkpoint)
    }
}

#[test]
fn the_rate_makes_waves_that_die_down() {
    let shares: Vec<_> = (0..=400).map(|step| rate_share(f64::from(step) / 400.0)).collect();
    let crests: Vec<_> = shares.array_windows().filter(|[a, b, c]| a < b && b > c).map(|[_, b, _]| b).collect();
    assert_eq!((crests.len(), shares[0]), (4, TROUGH));
    assert!(crests.array_windows().all(|&[a, b]| (b / a - (-DECAY / WAVES).exp()).abs() < 1e-9), "{crests:?}");
}
