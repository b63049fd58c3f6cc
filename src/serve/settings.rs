//! The daemon's settings. `config/airlint.yaml` explains each.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{api, metrics, nats, output, scorer, source, store};
use crate::model::DeviceChoice;
use crate::{capture, detect, triage};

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
    pub fleet: scorer::Settings,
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
            fleet: scorer::Settings::default(),
        }
    }
}

/// All that the daemon is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub daemon: Settings,
    pub nats: nats::Settings,
    pub triage: triage::Settings,
    pub detect: detect::Settings,
}

impl Plan {
    /// What the type of no single key shows.
    pub(super) fn validate(&self) -> Result<()> {
        ensure!(
            !self.daemon.sources.is_empty() || self.is_scorer(),
            "there is no source: pass -i INTERFACE or -r FILE, list daemon.sources, or name a broker with --nats URL"
        );
        source::validate(&self.daemon.sources)?;
        self.detect.validate()
    }

    pub(super) fn is_scorer(&self) -> bool {
        !self.nats.servers.is_empty()
    }

    pub(super) fn sources(&self) -> (&[source::Settings], source::Shared) {
        let Settings { sources, queue_events, deaf_after_seconds, .. } = &self.daemon;
        let shared = source::Shared {
            triage: self.triage.clone(),
            capacity: queue_events.get() as usize,
            deaf_after: Duration::from_secs(deaf_after_seconds.get().into()),
            kernel_buffer: capture::KERNEL_BUFFER,
            max_strangers: triage::MAX_STRANGERS,
        };
        (sources, shared)
    }

    /// The keys that differ in `plan` and are read only at the start.
    pub(super) fn fixed_changes(&self, plan: &Plan) -> Vec<&'static str> {
        let (old, new) = (&self.daemon, &plan.daemon);
        let keys = [
            ("daemon.device", old.device != new.device),
            ("daemon.data_dir", old.data_dir != new.data_dir),
            ("daemon.pseudonyms", old.pseudonyms != new.pseudonyms),
            ("daemon.grpc.listen", old.grpc.listen != new.grpc.listen),
            ("daemon.metrics", old.metrics != new.metrics),
            ("daemon.outputs", old.outputs != new.outputs),
            ("daemon.fleet", old.fleet != new.fleet),
            ("nats", self.nats != plan.nats),
        ];
        keys.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect()
    }
}
