//! What an interrupted training leaves beside its output, so that the same command goes on from there.

use std::fs::{self, File, TryLockError};
use std::hash::{Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::corpus::{FOLDS, recordings};
use super::distort::listened_to;
use super::fit::{Recipe, Snapshot, Trainer};
use super::optimiser::Moments;
use super::{Corpus, Plan};
use crate::detect::Model;
use crate::model::{Checkpoint, Network, Objective, Weights, write_atomically};

const SAVE_EVERY: Duration = Duration::from_secs(3);
/// A large model is saved less often, so that training takes this many times as long as saving.
const WORK_PER_SAVE: u32 = 20;
const VERSION: u32 = 1;

/// A folder with a file for each run that has begun. One training at a time has it.
pub struct State {
    folder: PathBuf,
    _lock: File,
    key: String,
    snapshots: Vec<Option<Snapshot>>,
}

/// A run's file is a hash of the rest, and then three checkpoints of one length: the weights and their two moments.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    key: String,
    steps_done: usize,
}

impl State {
    /// Fails unless a model can be written to `out`.
    pub fn beside(out: &Path, objective: Objective) -> Result<State> {
        let claim = || {
            let is_folder = out.is_dir() || out.file_name().is_none() || out.to_string_lossy().ends_with('/');
            ensure!(!is_folder, "it is a folder; give a file's name");
            ensure!(out.is_file() || !out.exists(), "it is not an ordinary file");
            objective.may_replace(out)?;
            let folder = out.with_added_extension("resume");
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => bail!("its folder does not exist; make it first"),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => drop(tempfile::tempfile_in(&folder).with_context(|| format!("cannot write in {folder:?}"))?),
            }
            let lock = File::open(&folder)?;
            // A file system without locks is no reason not to train.
            ensure!(!matches!(lock.try_lock(), Err(TryLockError::WouldBlock)), "another training is writing it");
            Ok(State { folder, _lock: lock, key: String::new(), snapshots: Vec::new() })
        };
        claim().with_context(|| format!("cannot write the model {out:?}"))
    }

    /// Takes up what belongs to this very training, and gives the reasons for which it leaves the rest.
    pub fn restore(&mut self, corpus: &Corpus, plan: &Plan) -> Result<Vec<String>> {
        Ok(self.restore_under(key(corpus, plan)?, plan.preset.runs()))
    }

    /// `key` stands for all that decides the model.
    pub(super) fn restore_under(&mut self, key: String, runs: usize) -> Vec<String> {
        self.key = key;
        let mut refusals = Vec::new();
        for run in 0..runs {
            let (path, read) = (self.path(run), |path| self.decode(&fs::read(path)?));
            let snapshot = path.exists().then(|| read(&path)).transpose().unwrap_or_else(|error| {
                refusals.push(format!("not resuming from {:?}: {error}", self.folder));
                None
            });
            self.snapshots.push(snapshot);
        }
        refusals.dedup();
        refusals
    }

    /// Of all runs together.
    pub fn steps_done(&self) -> usize {
        self.snapshots.iter().flatten().map(|snapshot| snapshot.steps_done).sum()
    }

    /// For when the model is written.
    pub fn discard(self) -> Result<()> {
        let runs: Vec<_> = (0..=FOLDS).map(|run| self.path(run)).collect();
        for entry in fs::read_dir(&self.folder)? {
            // A kill in the middle of a save leaves a temporary file.
            let entry = entry?;
            if runs.contains(&entry.path()) || entry.file_name().to_string_lossy().starts_with(".tmp") {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Where the run stopped, or else at the start of `network`.
    pub(super) fn trainer(&self, run: usize, network: Network, recipe: Recipe) -> Result<Trainer> {
        match self.snapshots.get(run).and_then(Option::as_ref) {
            Some(snapshot) => Trainer::resume(&network, recipe, snapshot),
            None => Trainer::new(network, recipe),
        }
    }

    /// Calls `step` until the run has done `steps`, and saves it every few seconds and at the end.
    pub(super) fn persevere(
        &self,
        run: usize,
        trainer: &mut Trainer,
        steps: usize,
        mut step: impl FnMut(&mut Trainer) -> Result<()>,
    ) -> Result<()> {
        let mut due = Instant::now() + SAVE_EVERY;
        while trainer.steps_done() < steps {
            step(trainer)?;
            let now = Instant::now();
            if now >= due || trainer.steps_done() == steps {
                self.save(run, trainer.network(), trainer.snapshot())?;
                due = Instant::now() + SAVE_EVERY.max(now.elapsed() * WORK_PER_SAVE);
            }
        }
        Ok(())
    }

    fn save(&self, run: usize, network: &Network, snapshot: Snapshot) -> Result<()> {
        let Snapshot { steps_done, weights, moments: Moments { first, second } } = snapshot;
        let (note, mut bytes) = (Note { key: self.key.clone(), steps_done }, vec![0; blake3::OUT_LEN]);
        for weights in [weights, first, second] {
            let (architecture, shape) = (network.architecture().clone(), network.shape().clone());
            bytes.extend(Checkpoint { architecture, shape, weights, meta: note.clone() }.to_bytes()?);
        }
        let (hash, body) = bytes.split_at_mut(blake3::OUT_LEN);
        hash.copy_from_slice(blake3::hash(body).as_bytes());
        write_atomically(&self.path(run), &bytes).with_context(|| format!("cannot save progress in {:?}", self.folder))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Snapshot> {
        let whole = bytes.split_first_chunk().filter(|&(hash, body)| blake3::hash(body).as_bytes() == hash);
        let (_, body) = whole.context("a file there is damaged, so its run starts afresh")?;
        let part = |index: usize| -> Result<(Weights, usize)> {
            let part = Checkpoint::<Note>::from_bytes(&body[index * body.len() / 3..][..body.len() / 3]).ok();
            let part = part.filter(|part| part.meta.key == self.key).context(
                "it is of other captures, settings, base model or version of airlint, so training starts afresh",
            )?;
            Ok((part.weights, part.meta.steps_done))
        };
        let (weights, steps_done) = part(0)?;
        Ok(Snapshot { steps_done, weights, moments: Moments { first: part(1)?.0, second: part(2)?.0 } })
    }

    fn path(&self, run: usize) -> PathBuf {
        self.folder.join(format!("run-{run}"))
    }
}

impl Drop for State {
    /// The folder goes only if it is empty.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// A hash of all that decides the model. It takes the tokens, because the events hold secrets under a random key.
fn key(corpus: &Corpus, plan: &Plan) -> Result<String> {
    let Plan { preset, seed, device, base } = plan;
    let settings = (VERSION, env!("CARGO_PKG_VERSION"), preset, seed, device.is_cuda(), base.as_ref().map(Model::id));
    let mut hasher = std::hash::DefaultHasher::new();
    serde_json::to_string(&settings)?.hash(&mut hasher);
    for (device, samples) in corpus.devices.iter().enumerate() {
        for sample in samples {
            (device, sample.is_join).hash(&mut hasher);
            sample.events.iter().for_each(|event| event.clock.hash(&mut hasher));
            for episode in recordings(&listened_to(&sample.events)).unwrap_or_default() {
                episode.tokens.iter().flatten().for_each(|token| (token.name, token.class).hash(&mut hasher));
                // The other tokenizers read more of a frame than these tokens hold.
                let frames = episode.moments.iter().filter_map(|moment| moment.frame());
                frames.for_each(|frame| (frame.time.0, frame.bytes.len()).hash(&mut hasher));
            }
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}
