//! Several small models, trained alike with several seeds and judged on the same captures.

mod figures;
mod study;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tch::Device;

pub use self::figures::{plot, tables};
pub use self::study::Study;
use super::eval::{Cases, Figures, Method, Panel, check_apart, fingerprint};
use super::forecast::generator;
use super::pool::Pool;
use super::{Corpus, Plan, State, train};
use crate::detect::{self, Engine, Model};
use crate::model::{DeviceChoice, Objective, write_atomically};
use crate::triage;

/// Enough to pass through several windows of a small model's context.
const GENERATED: usize = 2000;

/// One model of a study, with a trial for each seed.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    /// A hash of all that decides the rest.
    key: String,
    pub parameters: f64,
    /// These two are of the training captures.
    pub tokens_per_frame: f64,
    pub entropy: f64,
    /// On the healthy links.
    pub prediction: Figures,
    /// Of all faults against the healthy links.
    pub auroc: Option<f64>,
    pub auroc_by_frame_mean: Option<f64>,
    /// Generating for one stream, on one core.
    pub tokens_per_second: f64,
}

pub struct Comparison<'a> {
    pub study: &'a Study,
    pub seeds: u64,
    pub training: &'a [PathBuf],
    pub cases: &'a Cases,
    /// It keeps each model and its figures, so that an interrupted comparison goes on.
    pub folder: &'a Path,
}

impl Comparison<'_> {
    /// The trials go side by side. `progress` is called with the name of each that is done.
    pub fn run(&self, progress: impl Fn(&str) + Sync) -> Result<Vec<Row>> {
        let mut plans = Vec::new();
        for (name, preset) in self.study.presets() {
            let plan = |seed| Plan { preset: preset.clone(), seed, device: Device::Cpu, base: None };
            plan(0).check().with_context(|| format!("cannot train {name}"))?;
            plans.extend((0..self.seeds).map(|seed| (format!("{name}-{seed}"), plan(seed))));
        }
        check_apart(self.cases.captures(), self.training)?;
        let mut inputs = blake3::Hasher::new();
        inputs.update(format!("{} {:?}", env!("CARGO_PKG_VERSION"), self.cases).as_bytes());
        for capture in self.training.iter().map(PathBuf::as_path).chain(self.cases.captures()) {
            inputs.update(&fingerprint(capture)?);
        }
        let corpus = Corpus::read(self.training, &triage::Settings::default(), || ())?;

        let room = plans.iter().try_fold(usize::MAX, |least, (_, plan)| plan.room().map(|room| room.min(least)))?;
        let trials = Pool::default().run(plans.len(), 1, room, |index| {
            let (name, plan) = &plans[index];
            let key = inputs.clone().update(&serde_json::to_vec(&(&plan.preset, plan.seed))?).finalize();
            let trial = self.trial(name, plan, &corpus, key.to_string()).with_context(|| format!("in {name}"));
            trial.inspect(|_| progress(name))
        })?;

        // Speed is measured last, when nothing else is running.
        let timed = |(index, trial): (usize, Trial)| {
            let model = Model::load(&self.path(&plans[index].0, "safetensors"))?;
            let (mut generator, start) = (generator(&model, &[])?, Instant::now());
            (0..GENERATED).for_each(|_| _ = generator.next_token());
            Ok(Trial { tokens_per_second: GENERATED as f64 / start.elapsed().as_secs_f64(), ..trial })
        };
        let trials = trials.into_iter().enumerate().map(timed).collect::<Result<Vec<_>>>()?;
        let rows = self.study.presets().zip(trials.chunks(self.seeds as usize));
        Ok(rows.map(|((name, _), trials)| Row { name: name.into(), trials: trials.into() }).collect())
    }

    fn trial(&self, name: &str, plan: &Plan, corpus: &Corpus, key: String) -> Result<Trial> {
        let [out, record] = ["safetensors", "json"].map(|extension| self.path(name, extension));
        let earlier = fs::read(&record).ok().and_then(|bytes| serde_json::from_slice::<Trial>(&bytes).ok());
        if let Some(trial) = earlier.filter(|trial| trial.key == key && out.exists()) {
            return Ok(trial);
        }
        let mut state = State::beside(&out, Objective::NextToken)?;
        state.restore(corpus, plan)?;
        let model = train(corpus.clone(), plan, &state, |_| ())?;
        let (description, checkpoint) = (model.describe(), model.checkpoint().clone());
        let panel = Panel::new(Engine::new(Arc::new(model), DeviceChoice::Cpu)?, None, &detect::Settings::default());
        let report = panel.judge(self.cases, &triage::Settings::default(), || ())?;
        let described = |path| description.pointer(path).and_then(|number| number.as_f64()).context(path);
        let trial = Trial {
            key,
            parameters: described("/parameters")?,
            tokens_per_frame: described("/provenance/density/tokens_per_frame")?,
            entropy: described("/provenance/density/entropy")?,
            prediction: report.healthy.figures[&Method::Model].clone(),
            auroc: report.all_faults.figures[&Method::Model].auroc,
            auroc_by_frame_mean: report.all_faults.figures[&Method::FrameMean].auroc,
            tokens_per_second: 0.0,
        };
        checkpoint.save(&out)?;
        write_atomically(&record, &serde_json::to_vec(&trial)?)?;
        state.discard()?;
        Ok(trial)
    }

    fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(name).with_added_extension(extension)
    }
}
