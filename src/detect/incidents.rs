//! One alert for each stream and cause: opened at once, then updated, recovered and closed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;

use super::alert::round;
use super::diagnosis::Diagnosis;
use super::{Alert, Cause, FieldReport, Finder, Observer, Origin, Radio, Settings, Severity, State};
use crate::capture::Timestamp;
use crate::stream::{Moment, Stage};
use crate::triage::{Clock, FrameEvent, Link};
use crate::wire::Mac;

/// A refusal that clients normally get past is an error once it has come this often, or lasted this long.
const PERSISTENT: (u32, Duration) = (3, Duration::from_secs(10));
const CLOSE_RECOVERED: Duration = Duration::from_secs(60);
const CLOSE_IDLE: Duration = Duration::from_secs(300);
/// This many stations that fail alike within this time add an alert for their BSS.
const CROWD: (usize, Duration) = (5, Duration::from_secs(60));
const MAX_OPEN: usize = 8192;
const MAX_FIELDS: usize = 6;

/// A station comes first, so that all its incidents lie together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Subject {
    pub station: Option<Mac>,
    pub bssid: Option<Mac>,
    /// Only for an alert without a BSS.
    pub channel: Option<u8>,
}

impl From<Link> for Subject {
    fn from(link: Link) -> Self {
        Self { station: Some(link.station), bssid: Some(link.bssid), channel: None }
    }
}

/// One occurrence.
#[derive(Clone)]
pub(super) struct Finding {
    pub subject: Subject,
    pub ssid: Option<String>,
    pub diagnosis: Diagnosis,
    pub stage: Stage,
    /// File and time of the first evidence.
    pub first: (u32, Timestamp),
    pub finders: Vec<Finder>,
    pub score: f32,
    pub radio: Radio,
    /// The first stays first.
    pub fields: Vec<FieldReport>,
    pub frames: Vec<Arc<FrameEvent>>,
}

/// What an update needs to know, and where it goes.
pub(super) struct Context<'a> {
    pub origin: &'a Origin,
    pub settings: &'a Settings,
    pub model: &'a str,
    pub time: Timestamp,
    pub clock: Clock,
    pub observer: &'a mut dyn Observer,
}

struct Incident {
    alert: Alert,
    diagnosis: Diagnosis,
    /// When it began or last came back, and when it last changed.
    since: Clock,
    updated: Clock,
}

pub(super) struct Incidents {
    open: BTreeMap<(Subject, Cause), Incident>,
    /// When the latest stations of a BSS began to fail, by cause.
    crowds: LruCache<(Subject, Cause), Vec<Clock>>,
}

impl Default for Incidents {
    fn default() -> Self {
        Self { open: BTreeMap::new(), crowds: LruCache::new(MAX_OPEN) }
    }
}

impl Incidents {
    pub fn raise(&mut self, finding: Finding, context: &mut Context) {
        let cause = finding.diagnosis.cause;
        // Flapping involves several BSSs, and belongs to the first.
        let shared = finding.subject.station.filter(|_| cause == Cause::RoamFlapping);
        let shared =
            shared.and_then(|station| self.of_station(station).find(|(key, _)| key.1 == cause).map(|(key, _)| *key));
        let key = shared.unwrap_or((finding.subject, cause));
        if let Some(incident) = self.open.get_mut(&key) {
            if std::mem::take(&mut incident.alert.recovered) {
                incident.since = context.clock;
            }
            (incident.alert.count, incident.diagnosis) =
                (incident.alert.count.saturating_add(1), finding.diagnosis.clone());
            return incident.absorb(finding, context);
        }
        if self.open(finding.clone(), None, context) && finding.subject.station.is_some() {
            self.roll_up(finding, context);
        }
    }

    /// Adds to an incident that is still going on what the model finds in its wake. Says whether there is one.
    pub fn support(&mut self, cause: Cause, finding: &Finding, context: &mut Context) -> bool {
        let incident = self.open.get_mut(&(finding.subject, cause)).filter(|incident| !incident.alert.recovered);
        incident.map(|incident| incident.absorb(finding.clone(), context)).is_some()
    }

    /// The station has joined this network, through whichever AP, or has got its address.
    pub fn recover(&mut self, link: Link, ssid: Option<&str>, moment: &Moment, context: &mut Context) {
        for (&(subject, cause), incident) in self.of_station(link.station) {
            let same_network =
                subject.bssid == Some(link.bssid) || ssid.is_some() && incident.alert.ssid.as_deref() == ssid;
            let mended = match cause {
                Cause::DhcpFailed => moment.outcome.addressed,
                Cause::DeauthLoop | Cause::RoamFlapping => false,
                _ => moment.outcome.joined.is_some(),
            };
            if same_network && mended && !std::mem::replace(&mut incident.alert.recovered, true) {
                (incident.updated, incident.alert.last_time) = (context.clock, context.time);
                incident.alert.severity =
                    if incident.alert.severity == Severity::Error { Severity::Warning } else { Severity::Info };
                context.observer.alert(&incident.alert);
            }
        }
    }

    /// Takes back the incidents, opened within `span`, of the stations that `is_made_up` names.
    pub fn withdraw(&mut self, span: Duration, is_made_up: impl Fn(&Alert) -> bool, context: &mut Context) {
        let now = context.clock;
        self.end(
            State::Withdrawn,
            |incident| now.since(incident.since) <= span && is_made_up(&incident.alert),
            context,
        );
    }

    pub fn sweep(&mut self, context: &mut Context) {
        let now = context.clock;
        for incident in self.open.values_mut().filter(|incident| !incident.alert.recovered) {
            if incident.alert.severity != incident.severity(now) {
                incident.alert.severity = incident.severity(now);
                context.observer.alert(&incident.alert);
            }
        }
        let patience = |incident: &Incident| if incident.alert.recovered { CLOSE_RECOVERED } else { CLOSE_IDLE };
        self.end(State::Closed, |incident| now.since(incident.updated) >= patience(incident), context);
    }

    pub fn close_all(&mut self, context: &mut Context) {
        self.end(State::Closed, |_| true, context);
    }

    fn end(&mut self, state: State, mut is_over: impl FnMut(&Incident) -> bool, context: &mut Context) {
        for (_, incident) in self.open.extract_if(.., |_, incident| is_over(incident)) {
            context.observer.alert(&Alert { state, ..incident.alert });
        }
    }

    fn of_station(&mut self, station: Mac) -> impl Iterator<Item = (&(Subject, Cause), &mut Incident)> {
        let first = (Subject { station: Some(station), ..Subject::default() }, Cause::ALL[0]);
        self.open.range_mut(first..).take_while(move |(key, _)| key.0.station == Some(station))
    }

    /// Says whether the settings want it.
    fn open(&mut self, finding: Finding, stations: Option<u32>, context: &mut Context) -> bool {
        let Finding { subject, diagnosis: Diagnosis { cause, severity, .. }, first: (file, time), .. } = finding;
        let (sensor, Subject { station, bssid, channel }) = (&context.origin.sensor, subject);
        let identity = serde_json::json!([sensor, station, bssid, channel, cause, time.0]).to_string();
        let alert = Alert {
            id: blake3::hash(identity.as_bytes()).to_hex()[..16].into(),
            sensor: sensor.clone(),
            file: context.origin.files.get(file as usize).cloned(),
            time,
            last_time: time,
            station,
            bssid,
            ssid: finding.ssid.clone(),
            cause,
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
        if !context.settings.wants(&alert) {
            return false;
        }
        if self.open.len() >= MAX_OPEN {
            let mut ages: Vec<_> = self.open.values().map(|incident| incident.updated).collect();
            let (_, &mut oldest, _) = ages.select_nth_unstable(MAX_OPEN / 8);
            self.end(State::Closed, |incident| incident.updated <= oldest, context);
        }
        let (diagnosis, now) = (finding.diagnosis.clone(), context.clock);
        let mut incident = Incident { alert, diagnosis, since: now, updated: now };
        incident.absorb(finding, context);
        self.open.insert((subject, cause), incident);
        true
    }

    fn roll_up(&mut self, member: Finding, context: &mut Context) {
        let key = (Subject { station: None, ..member.subject }, member.diagnosis.cause);
        let radio = Radio { channel: member.radio.channel, ..Radio::default() };
        let finding = Finding { subject: key.0, radio, ..member };
        if let Some(incident) = self.open.get_mut(&key) {
            let stations =
                *incident.alert.stations.insert(incident.alert.stations.unwrap_or_default().saturating_add(1));
            incident.diagnosis = finding.diagnosis.for_many(stations);
            return incident.absorb(finding, context);
        }
        let mut crowd = self.crowds.remove(&key).unwrap_or_default();
        crowd.retain(|&began| context.clock.since(began) <= CROWD.1);
        crowd.push(context.clock);
        if crowd.len() < CROWD.0 {
            self.crowds.insert(key, crowd);
        } else {
            let stations = crowd.len() as u32;
            self.open(Finding { diagnosis: finding.diagnosis.for_many(stations), ..finding }, Some(stations), context);
        }
    }
}

impl Incident {
    fn severity(&self, now: Clock) -> Severity {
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

    fn absorb(&mut self, finding: Finding, context: &mut Context) {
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
        alert.radio = finding.radio;
        context.observer.alert(alert);
    }
}
