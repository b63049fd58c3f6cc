//! The sensor's settings. `config/airlint.yaml` explains each.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::serve::nats::subject::{Name, Sender};
use crate::serve::nats::{self, MAX_RADIOS};
use crate::serve::source::{self, Shared};
use crate::triage;

/// About 1,000 packets. It is mapped into the process, so it counts as its memory.
const KERNEL_BUFFER: i32 = 4 << 20;
/// About 5 MB in a flood of made-up addresses.
const MAX_STRANGERS: usize = 8192;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub site: Option<Name>,
    pub name: Option<Name>,
    pub sources: Vec<source::Settings>,
    pub buffer_megabytes: NonZeroU16,
    pub deaf_after_seconds: NonZeroU32,
    pub shutdown_seconds: NonZeroU32,
    pub metrics: Option<SocketAddr>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            site: None,
            name: None,
            sources: Vec::new(),
            buffer_megabytes: NonZeroU16::new(8).unwrap(),
            deaf_after_seconds: NonZeroU32::new(30).unwrap(),
            shutdown_seconds: NonZeroU32::new(5).unwrap(),
            metrics: None,
        }
    }
}

/// All that the sensor is told.
pub struct Plan {
    pub sensor: Settings,
    pub nats: nats::Settings,
    pub triage: triage::Settings,
}

impl Plan {
    pub(super) fn validate(&self) -> Result<Sender> {
        let sources = &self.sensor.sources;
        ensure!(!sources.is_empty(), "there is no source: pass -i INTERFACE or -r FILE, or list sensor.sources");
        ensure!(sources.len() <= MAX_RADIOS, "a sensor has at most {MAX_RADIOS} sources: run another for the rest");
        source::validate(sources)?;
        self.sender()
    }

    pub(super) fn sender(&self) -> Result<Sender> {
        let Settings { site, name, .. } = &self.sensor;
        Ok(Sender {
            site: site.clone().context("the sensor has no site: pass --site, or set sensor.site")?,
            sensor: name.clone().context("the sensor has no name: pass --name, or set sensor.name")?,
        })
    }

    pub(super) fn sources(&self) -> (&[source::Settings], Shared) {
        let Settings { sources, buffer_megabytes, deaf_after_seconds, .. } = &self.sensor;
        let shared = Shared {
            triage: self.triage.clone(),
            capacity: usize::from(buffer_megabytes.get()).saturating_mul(1 << 20) / sources.len(),
            deaf_after: Duration::from_secs(deaf_after_seconds.get().into()),
            kernel_buffer: KERNEL_BUFFER,
            max_strangers: MAX_STRANGERS,
        };
        (sources, shared)
    }
}
