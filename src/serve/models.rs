//! Which model serves. A new one is checked, warmed and saved aside before it takes over between two batches.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};

use super::data_dir::write_private;
use super::detection::Detection;
use super::proto;
use crate::capture::Timestamp;
use crate::detect::{Engine, Model};
use crate::model::DeviceChoice;

/// How many rollbacks are possible in a row.
const ROLLBACKS: usize = 5;
const HISTORY: &str = "history.json";
const BUILTIN: &str = "built-in";

/// Why a model did not take over.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the checkpoint was refused: {0:#}")]
    Checkpoint(anyhow::Error),
    #[error("there is no earlier model to return to")]
    NoEarlier,
    #[error("the model could not be saved or started: {0:#}")]
    Failed(#[from] anyhow::Error),
}

/// What survives a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct History {
    /// The id of the model that the settings named, when they last did. They prevail only if that changes.
    configured: Option<String>,
    /// `None` is the built-in model, whichever that is after an upgrade.
    current: Option<String>,
    /// Newest first.
    previous: Vec<Option<String>>,
}

impl History {
    fn then(&self, id: Option<&str>) -> History {
        let mut next = History { current: id.map(str::to_owned), ..self.clone() };
        if next.current != self.current {
            next.previous.insert(0, self.current.clone());
            next.previous.truncate(ROLLBACKS);
        }
        next
    }

    fn back(&self) -> Option<History> {
        let (current, previous) = self.previous.split_first()?;
        Some(History { current: current.clone(), previous: previous.to_vec(), ..self.clone() })
    }
}

pub struct Models {
    folder: PathBuf,
    device: DeviceChoice,
    history: History,
    serving: Arc<ArcSwap<proto::Model>>,
}

/// A model that is ready to take over, and the history once it has.
pub struct Prepared {
    engine: Engine,
    info: proto::Model,
    history: History,
}

impl Models {
    /// The model that served last, unless the settings name another than they did then.
    pub fn open(folder: PathBuf, device: DeviceChoice, configured: Option<&Path>) -> Result<(Models, Engine)> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
        let saved = fs::read(folder.join(HISTORY)).ok().map(|json| serde_json::from_slice(&json));
        let saved = saved.and_then(|saved| saved.inspect_err(|error| tracing::error!("{HISTORY}: {error}")).ok());
        let mut models = Models { folder, device, history: saved.unwrap_or_default(), serving: Arc::default() };
        let prepared = match models.prepare_configured(configured)? {
            Some(prepared) => prepared,
            None => loop {
                match models.prepare_saved(models.history.clone()) {
                    Err(Refusal::Checkpoint(error)) if models.history.current.is_some() => {
                        tracing::error!("returning to the model before: {error:#}");
                        let builtin = History { current: None, ..models.history.clone() };
                        models.history = models.history.back().unwrap_or(builtin);
                    }
                    prepared => break prepared?,
                }
            },
        };
        if prepared.history.configured.is_some() && prepared.history.configured != prepared.history.current {
            tracing::warn!("the settings name the same model as before, so the one that replaced it serves on");
        }
        if prepared.history != models.history {
            models.save(&prepared.history)?;
        }
        models.publish(prepared.info, prepared.history);
        Ok((models, prepared.engine))
    }

    /// The model in use, for any thread to read without a lock.
    pub fn serving(&self) -> Arc<ArcSwap<proto::Model>> {
        self.serving.clone()
    }

    /// `None` if the settings name what they named before.
    pub fn prepare_configured(&self, path: Option<&Path>) -> Result<Option<Prepared>, Refusal> {
        let model = path.map(|path| Model::named(Some(path))).transpose().map_err(Refusal::Checkpoint)?;
        let configured = model.as_ref().map(|model| model.id().to_owned());
        let prepared = match model {
            _ if configured == self.history.configured => return Ok(None),
            Some(model) => self.prepare_new(model)?,
            None => self.prepare_saved(self.history.then(None))?,
        };
        Ok(Some(Prepared { history: History { configured, ..prepared.history }, ..prepared }))
    }

    pub fn prepare_upload(&self, checkpoint: &[u8]) -> Result<Prepared, Refusal> {
        self.prepare_new(Model::from_bytes(checkpoint).map_err(Refusal::Checkpoint)?)
    }

    pub fn prepare_rollback(&self) -> Result<Prepared, Refusal> {
        self.prepare_saved(self.history.back().ok_or(Refusal::NoEarlier)?)
    }

    pub fn swap(&mut self, Prepared { engine, info, history }: Prepared, detection: &Detection) -> Result<(), Refusal> {
        self.save(&history)?;
        detection.call(|detector| detector.swap(engine)).blocking_recv().context("the detector has stopped")?;
        self.publish(info, history);
        Ok(())
    }

    fn prepare_new(&self, model: Model) -> Result<Prepared, Refusal> {
        let (path, history) = (self.path(model.id()), self.history.then(Some(model.id())));
        let prepared = self.prepare(model, history)?;
        prepared.engine.model().checkpoint().save(path)?;
        Ok(prepared)
    }

    fn prepare_saved(&self, history: History) -> Result<Prepared, Refusal> {
        let model = history.current.as_ref().map_or_else(Model::builtin, |id| Model::load(&self.path(id)));
        self.prepare(model.map_err(Refusal::Checkpoint)?, history)
    }

    fn prepare(&self, model: Model, history: History) -> Result<Prepared, Refusal> {
        self.device.resolve()?;
        let info = proto::Model { id: model.id().into(), description: model.describe().to_string(), ..<_>::default() };
        Ok(Prepared { engine: Engine::new(Arc::new(model), self.device).map_err(Refusal::Checkpoint)?, info, history })
    }

    fn publish(&mut self, info: proto::Model, history: History) {
        tracing::info!("model {} is serving", info.id);
        let previous = history.previous.iter().map(|id| id.as_deref().unwrap_or(BUILTIN).to_owned()).collect();
        self.serving.store(Arc::new(proto::Model { since: Timestamp::now().to_string(), previous, ..info }));
        self.history = history;
    }

    /// Also deletes the checkpoints that no rollback can reach, and what a crash left half-written.
    fn save(&self, history: &History) -> Result<()> {
        write_private(&self.folder.join(HISTORY), &serde_json::to_vec(history)?)?;
        let kept = history.previous.iter().chain([&history.current]).flatten().map(|id| self.path(id));
        let kept: Vec<_> = kept.chain([self.folder.join(HISTORY)]).collect();
        for path in fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()).filter(|path| !kept.contains(path))
        {
            fs::remove_file(&path).unwrap_or_else(|error| tracing::warn!("cannot delete {path:?}: {error}"));
        }
        Ok(())
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.safetensors"))
    }
}
