//! What the operator wants to hear about.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use serde::{Deserialize, Serialize};

use super::Alert;
use super::classifier::Labeller;
use crate::token::Name;
use crate::wire::{Mac, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The share of healthy links on which the model may raise an alert. Failures that the protocol shows always do.
    pub false_alarm_rate: f32,
    pub score: ScoreBy,
    /// With either list filled, only these networks raise alerts.
    pub ssids: Vec<String>,
    pub bssids: Vec<Mac>,
    pub mute_stations: Vec<Mac>,
    /// Fields whose surprise counts for nothing.
    pub mute_fields: Vec<String>,
    /// Its label is added to each station's alerts.
    pub classifier: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ScoreBy {
    /// The field that passes its calibrated loss by most.
    #[default]
    WorstField,
    /// The mean loss of a frame's fields.
    FrameMean,
}

impl Default for Settings {
    fn default() -> Self {
        let (ssids, bssids, mute_stations, mute_fields, classifier) = Default::default();
        Self {
            false_alarm_rate: 0.005,
            score: ScoreBy::default(),
            ssids,
            bssids,
            mute_stations,
            mute_fields,
            classifier,
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        let rate = self.false_alarm_rate;
        ensure!(rate > 0.0 && rate <= 0.05, "the false-alarm rate is {rate}; give a share above 0 and up to 0.05");
        for field in &self.mute_fields {
            ensure!(parse(field).is_some(), "cannot mute {field:?}: no field has that name; copy it from an alert");
        }
        Ok(())
    }

    pub fn labeller(&self) -> Result<Option<Labeller>> {
        self.classifier.as_deref().map(Labeller::load).transpose()
    }

    pub fn muted_fields(&self) -> Vec<Name> {
        self.mute_fields.iter().filter_map(|field| parse(field)).collect()
    }

    /// `ssid` is escaped, as in an alert. Nobody can see whether an accent is stored apart from its letter.
    pub(super) fn lists(&self, ssid: &str) -> bool {
        let (joined, apart) = (ComposingNormalizerBorrowed::new_nfc(), DecomposingNormalizerBorrowed::new_nfd());
        let mut names = self.ssids.iter().flat_map(|name| [name.into(), joined.normalize(name), apart.normalize(name)]);
        names.any(|name| Value::Text(name.as_bytes()).to_string() == ssid)
    }

    /// An alert for a whole channel concerns every network on it.
    pub(super) fn wants(&self, alert: &Alert) -> bool {
        let unlimited = self.ssids.is_empty() && self.bssids.is_empty();
        let ours = alert.bssid.is_none_or(|bssid| self.bssids.contains(&bssid))
            || alert.ssid.as_ref().is_some_and(|ssid| self.lists(ssid));
        (unlimited || ours) && alert.station.is_none_or(|station| !self.mute_stations.contains(&station))
    }
}

fn parse(field: &str) -> Option<Name> {
    Name::parse(&field.trim().to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_name_matches_however_its_accents_are_stored() {
        let lists = |listed: &str, sent: &[u8]| {
            Settings { ssids: vec![listed.into()], ..Settings::default() }.lists(&Value::Text(sent).to_string())
        };
        assert!(lists("café", "cafe\u{301}".as_bytes()) && lists("cafe\u{301}", "café".as_bytes()));
        assert!(lists(r"caf\xe9", b"caf\xe9"));
        assert!(!lists("café", b"cafe") && !lists("café", "Café".as_bytes()));
    }
}
