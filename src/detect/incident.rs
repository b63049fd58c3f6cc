//! One incident: its alert, and how that takes in further evidence.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::alert::round;
use super::diagnosis::Diagnosis;
use super::finding::{Context, Finding, Subject};
use super::{Alert, Cause, Radio, Severity, State};
use crate::triage::Clock;

/// A refusal that clients normally get past is an error once it has come this often, or lasted this long.
const PERSISTENT: (u32, Duration) = (3, Duration::from_secs(10));
const MAX_FIELDS: usize = 6;
/// The classifier is asked with so many of its first findings, which bounds what an endless failure costs.
const LABELLINGS: u8 = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Incident {
    pub alert: Alert,
    pub diagnosis: Diagnosis,
    /// When it began or last came back, and when it last changed.
    pub since: Clock,
    pub updated: Clock,
    labellings: u8,
}

impl Incident {
    /// It has no evidence until it absorbs `finding`.
    pub fn new(finding: &Finding, stations: Option<u32>, context: &Context) -> Self {
        let Finding { subject, diagnosis: Diagnosis { cause, severity, .. }, first: (file, time), .. } = *finding;
        let (sensor, Subject { station, bssid, channel }) = (&context.origin.sensor, subject);
        let identity = serde_json::json!([sensor, station, bssid, channel, cause, time.0]).to_string()
            + context.origin.site.as_deref().unwrap_or_default();
        let alert = Alert {
            id: blake3::hash(identity.as_bytes()).to_hex()[..16].into(),
            sensor: sensor.clone(),
            site: context.origin.site.clone(),
            file: context.origin.files.get(file as usize).cloned(),
            time,
            last_time: time,
            station,
            bssid,
            ssid: finding.ssid.clone(),
            cause,
            label: None,
            confidence: None,
            stage: finding.stage,
            severity,
            state: State::Open,
            detected_by: Vec::new(),
            model: context.model.into(),
            score: 0.0,
            count: 1,
            stations,
            recovered: false,
            radio: Radio::default(),
            summary: String::new(),
            advice: String::new(),
            fields: Vec::new(),
            frames: finding.frames.clone(),
        };
        Self {
            alert,
            diagnosis: finding.diagnosis.clone(),
            since: context.clock,
            updated: context.clock,
            labellings: 0,
        }
    }

    pub fn severity(&self, now: Clock) -> Severity {
        let lasts = self.alert.station.is_some() && now.since(self.since) >= PERSISTENT.1;
        let persistent = self.alert.count >= PERSISTENT.0 || lasts;
        match (self.diagnosis.severity, self.alert.cause) {
            // A station that is steered away, or has left, does not come back here, and is none the worse for it.
            (Severity::Info, Cause::Refused | Cause::StaleAssociation) if self.alert.count < PERSISTENT.0 => {
                Severity::Info
            }
            (Severity::Info, _) if persistent => Severity::Error,
            (severity, _) => severity,
        }
    }

    pub fn absorb(&mut self, finding: Finding, context: &mut Context) {
        self.updated = context.clock;
        self.alert.severity = self.severity(context.clock);
        let alert = &mut self.alert;
        alert.detected_by.extend(finding.finders);
        alert.detected_by.sort_unstable();
        alert.detected_by.dedup();
        for report in finding.fields {
            if !alert.fields.iter().any(|listed| (&listed.name, &listed.seen) == (&report.name, &report.seen)) {
                alert.fields.push(report);
            }
        }
        if let Some((_, rest)) = alert.fields.split_first_mut() {
            rest.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        alert.fields.truncate(MAX_FIELDS);
        // The frames follow the incident for as long as they still hold its first evidence.
        if finding.frames.iter().any(|frame| frame.time == alert.time) {
            alert.frames = finding.frames;
        }
        alert.score = alert.score.max(round(finding.score, 2));
        alert.last_time = alert.last_time.max(context.time);
        alert.ssid = finding.ssid.or(alert.ssid.take());
        alert.summary = self.diagnosis.summary(alert.count, &finding.radio);
        alert.advice = self.diagnosis.advice(&finding.radio).into();
        if let Some(station) = alert.station.filter(|_| self.labellings < LABELLINGS)
            && let Some(found) = (context.label)(station, finding.radio.channel)
        {
            (alert.label, alert.confidence) = (Some(found.label), Some(found.confidence));
            self.labellings += 1;
        }
        alert.radio = finding.radio;
        context.observer.alert(alert);
    }
}
