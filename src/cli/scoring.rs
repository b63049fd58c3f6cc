//! The options of every command that scores captures.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::detect::{self, Detector, Engine, Model, ScoreBy};
use crate::model::DeviceChoice;
use crate::triage;
use crate::wire::Mac;

#[derive(clap::Args)]
#[command(next_help_heading = "Scoring")]
pub struct Scoring {
    /// A checkpoint made by `airlint train` [default: the built-in model]
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// A classifier made by `airlint teach`, whose label is added to each station's alerts
    #[arg(long, value_name = "FILE")]
    pub classifier: Option<PathBuf>,
    /// Where the model runs [default: auto]
    #[arg(long, value_enum, ignore_case = true)]
    pub device: Option<DeviceChoice>,
    /// The share of healthy links on which the model may raise an alert [default: 0.005]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    false_alarm_rate: Option<f32>,
    /// What decides a frame's score [default: worst-field]
    #[arg(long, value_enum, ignore_case = true)]
    score: Option<ScoreBy>,
    /// Alert only for this network (repeatable)
    #[arg(long)]
    ssid: Vec<String>,
    /// Alert only for this BSS (repeatable)
    #[arg(long, value_name = "MAC")]
    bssid: Vec<Mac>,
    /// Never alert for this station (repeatable)
    #[arg(long, value_name = "MAC")]
    mute_station: Vec<Mac>,
    /// Let this field's surprise count for nothing (repeatable)
    #[arg(long, value_name = "NAME")]
    mute_field: Vec<String>,
    /// Score every frame, not only those that carry news
    #[arg(long)]
    all_frames: bool,
}

fn share(text: &str) -> Result<f32, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    number.trim().parse().map(|number: f32| number / whole).map_err(|_| "write a share, such as 0.005 or 0.5%")
}

impl Scoring {
    pub fn adjust(&self, triage: &mut triage::Settings, detect: &mut detect::Settings) {
        triage.all_frames |= self.all_frames;
        detect.false_alarm_rate = self.false_alarm_rate.unwrap_or(detect.false_alarm_rate);
        detect.classifier = self.classifier.clone().or(detect.classifier.take());
        detect.score = self.score.unwrap_or(detect.score);
        detect.ssids.extend_from_slice(&self.ssid);
        detect.bssids.extend_from_slice(&self.bssid);
        detect.mute_stations.extend_from_slice(&self.mute_station);
        detect.mute_fields.extend_from_slice(&self.mute_field);
    }

    pub fn detector(self) -> Result<(Detector, triage::Settings, detect::Settings)> {
        let (engine, triage, detect) = self.parts()?;
        let labeller = detect.labeller()?;
        Ok((Detector::new(engine, detect.clone()).labelling(labeller), triage, detect))
    }

    pub fn parts(&self) -> Result<(Engine, triage::Settings, detect::Settings)> {
        let (mut triage, mut detect) = Default::default();
        self.adjust(&mut triage, &mut detect);
        detect.validate()?;
        let engine = Engine::new(Arc::new(Model::named(self.model.as_deref())?), self.device.unwrap_or_default())?;
        Ok((engine, triage, detect))
    }
}
