//! The daemon's settings. `config/airlint.yaml` explains each.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{api, metrics, output, source, store};
use crate::model::DeviceChoice;
use crate::{detect, triage};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub sources: Vec<source::Settings>,
    pub deaf_after_seconds: NonZeroU32,
    pub queue_events: NonZeroU32,
    pub model: Option<PathBuf>,
    pub device: DeviceChoice,
    pub data_dir: Option<PathBuf>,
    pub pseudonyms: bool,
    pub shutdown_seconds: NonZeroU32,
    pub store: store::Settings,
    pub grpc: api::Settings,
    pub metrics: metrics::Settings,
    pub outputs: output::Settings,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            sources: Vec::new(),
            deaf_after_seconds: NonZeroU32::new(30).unwrap(),
            queue_events: NonZeroU32::new(16_384).unwrap(),
            model: None,
            device: DeviceChoice::default(),
            data_dir: None,
            pseudonyms: false,
            shutdown_seconds: NonZeroU32::new(5).unwrap(),
            store: store::Settings::default(),
            grpc: api::Settings::default(),
            metrics: metrics::Settings::default(),
            outputs: output::Settings::default(),
        }
    }
}

/// All that the daemon is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub daemon: Settings,
    pub triage: triage::Settings,
    pub detect: detect::Settings,
}

impl Plan {
    /// What the type of no single key shows.
    pub(super) fn validate(&self) -> Result<()> {
        let sources = &self.daemon.sources;
        ensure!(!sources.is_empty(), "there is no source: pass -i INTERFACE or -r FILE, or list daemon.sources");
        for (at, source) in sources.iter().enumerate() {
            for other in &sources[..at] {
                ensure!(other.name != source.name, "two sources are named {}: drop one, or set its `name`", other.name);
                ensure!(
                    !(other.input.is_stdin() && source.input.is_stdin()),
                    "only one source can read standard input"
                );
            }
        }
        self.detect.validate()
    }
}

impl Settings {
    /// The keys that differ in `new` and are read only at the start.
    pub(super) fn fixed_changes(&self, new: &Settings) -> Vec<&'static str> {
        let keys = [
            ("device", self.device != new.device),
            ("data_dir", self.data_dir != new.data_dir),
            ("pseudonyms", self.pseudonyms != new.pseudonyms),
            ("grpc.listen", self.grpc.listen != new.grpc.listen),
            ("metrics", self.metrics != new.metrics),
            ("outputs", self.outputs != new.outputs),
        ];
        keys.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect()
    }
}
