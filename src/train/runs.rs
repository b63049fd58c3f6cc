//! A training's runs: one for each fold that is held out, and one on all devices. They share nothing that changes, so
//! they go side by side, and the number of cores makes no difference to the result.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::lessons::Lessons;
use super::pool::Pool;
use super::rehearsal::Rehearsal;
use super::{Corpus, Plan, calibrate};
use crate::detect::{Calibration, LinkLosses, Model, mean_loss};
use crate::model::{Scorer, Shape, TokenId};
use crate::token::{Density, Encoder, Lexicon, Vocabulary};

/// With fewer, too few are held out to say what a healthy stranger looks like.
const MIN_DEVICES: usize = 20;
/// A site starts from its base's calibration, and needs only a device for each fold.
const MIN_SITE_DEVICES: usize = super::corpus::FOLDS;

pub(super) struct Runs<'a> {
    corpus: Corpus,
    plan: &'a Plan,
    rehearsal: Option<Rehearsal>,
    pool: Pool,
}

pub(super) struct Run<'a> {
    pub index: usize,
    runs: &'a Runs<'a>,
    lessons: Lessons<'a>,
    rng: Xoshiro256PlusPlus,
}

/// What the last run made, and what the held-out devices say about it.
pub(super) struct Outcome<T> {
    pub scorer: Box<dyn Scorer>,
    pub learned: T,
    pub vocabulary: Vocabulary,
    pub lexicon: Option<Lexicon>,
    pub density: Density,
    pub shape: Shape,
    pub calibration: Calibration,
    pub held_out_devices: usize,
    pub held_out_loss: f32,
}

struct Finished<T> {
    /// Only of the last run, so that the others' memory is free again.
    made: Option<Made<T>>,
    held_out: Vec<Vec<LinkLosses>>,
}

type Made<T> = (Box<dyn Scorer>, T, Vocabulary, Option<Lexicon>, Density);

impl<'a> Runs<'a> {
    pub fn new(mut corpus: Corpus, plan: &'a Plan) -> Result<Self> {
        let devices = corpus.joining_devices();
        let (needed, what, or) = match plan.base {
            Some(_) => (MIN_SITE_DEVICES, "fitting a model to a site", String::new()),
            None if devices < MIN_SITE_DEVICES => (MIN_DEVICES, "training", String::new()),
            None => (MIN_DEVICES, "training", format!(". `train --from default` needs only {MIN_SITE_DEVICES}")),
        };
        ensure!(
            devices >= needed,
            "too little to learn from: the captures hold healthy joins of {devices} devices, and {what} needs \
             {needed}. Capture for longer, on a channel where clients connect{or}"
        );
        corpus.shuffle(plan.seed);
        let rehearsal = plan.base.as_ref().map(|base| Rehearsal::new(base, &plan.preset, plan.seed)).transpose()?;
        Ok(Self { corpus, plan, rehearsal, pool: Pool::default() })
    }

    /// `fit` learns from a run's batches.
    pub fn perform<T: Send>(
        &self,
        fit: impl Fn(&mut Run) -> Result<(Box<dyn Scorer>, T)> + Sync,
    ) -> Result<Outcome<T>> {
        let preset = &self.plan.preset;
        let mut folds =
            self.pool.run(preset.runs(), preset.recipe.threads, self.plan.room()?, |index| self.run(index, &fit))?;
        let last = folds.last_mut().and_then(|last| last.made.take());
        let (scorer, learned, vocabulary, lexicon, density) = last.expect("the last run makes the model");
        let held_out: Vec<_> = folds.into_iter().flat_map(|fold| fold.held_out).collect();
        Ok(Outcome {
            scorer,
            learned,
            shape: Shape::new(Encoder { vocabulary: &vocabulary, lexicon: lexicon.as_ref() }.class_counts()),
            calibration: Calibration::fit(self.plan.base.as_ref().map(Model::calibration), &vocabulary, &held_out),
            vocabulary,
            lexicon,
            density,
            held_out_devices: held_out.len(),
            held_out_loss: mean_loss(held_out.iter().flatten().flatten().flatten().map(|&(_, loss)| loss)),
        })
    }

    fn run<T>(&self, index: usize, fit: impl Fn(&mut Run) -> Result<(Box<dyn Scorer>, T)>) -> Result<Finished<T>> {
        let Plan { preset, seed, base, .. } = self.plan;
        let (samples, unseen) = self.corpus.split((index < preset.calibration_runs).then_some(index));
        let known = base.as_ref().map(|base| base.vocabulary().clone()).unwrap_or_default();
        let tokens = preset.tokens_per_step - self.rehearsal.as_ref().map_or(0, Rehearsal::tokens_per_step);
        let mut lessons = Lessons::new(samples, known, tokens, self.plan);
        if let Some(rehearsal) = &self.rehearsal {
            rehearsal.widen(&mut lessons.blur);
        }
        let mut run = Run { index, runs: self, lessons, rng: Xoshiro256PlusPlus::seed_from_u64(*seed) };
        let (mut scorer, learned) = fit(&mut run)?;
        let (encoder, density) = (run.lessons.encoder(), run.lessons.density);
        let held_out = calibrate::measure(&mut *scorer, encoder, &unseen, *seed)?;
        let made = || (scorer, learned, encoder.vocabulary.clone(), encoder.lexicon.cloned(), density);
        Ok(Finished { made: (index + 1 == preset.runs()).then(made), held_out })
    }
}

impl Run<'_> {
    pub fn vocabulary(&self) -> &Vocabulary {
        self.lessons.encoder().vocabulary
    }

    pub fn shape(&self) -> Shape {
        Shape::new(self.lessons.encoder().class_counts())
    }

    /// An error when another run has failed, so that going on is of no use.
    pub fn next_batch(&mut self) -> Result<Vec<Vec<TokenId>>> {
        ensure!(!self.runs.pool.has_failed(), "another run failed");
        let mut batch = self.lessons.next_batch();
        if let Some(rehearsal) = &self.runs.rehearsal {
            rehearsal.add_to(&mut batch, &mut self.rng);
        }
        Ok(batch)
    }
}
