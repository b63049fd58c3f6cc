//! One alert for each stream and cause: opened at once, then updated, recovered and closed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hashlink::LruCache;
use serde::{Deserialize, Serialize};

use super::finding::{Context, Finding, Subject};
use super::flood::{self, Floods, Trouble};
use super::incident::Incident;
use super::{Alert, Cause, Observer, Radio, Severity, State};
use crate::stream::{Moment, Stage};
use crate::triage::{Clock, Link};
use crate::wire::Mac;

const CLOSE_RECOVERED: Duration = Duration::from_secs(60);
const CLOSE_IDLE: Duration = Duration::from_secs(300);
/// This many stations that fail alike within this time add an alert for their BSS.
const CROWD: (usize, Duration) = (5, Duration::from_secs(60));
const MAX_OPEN: usize = 8192;

pub(super) struct Incidents {
    open: BTreeMap<(Subject, Cause), Incident>,
    /// When the latest stations of a BSS began to fail, by cause.
    crowds: LruCache<(Subject, Cause), Vec<Clock>>,
    floods: Floods,
}

impl Default for Incidents {
    fn default() -> Self {
        Self { open: BTreeMap::new(), crowds: LruCache::new(MAX_OPEN), floods: Floods::default() }
    }
}

/// [`Incidents`] as lists, each with its stalest first.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    open: Vec<((Subject, Cause), Incident)>,
    crowds: Vec<((Subject, Cause), Vec<Clock>)>,
    floods: Vec<((Subject, Stage), Clock)>,
}

impl Kept {
    pub fn size(&self) -> usize {
        self.open.len().max(self.crowds.len()).max(self.floods.len())
    }

    pub fn shrink(&mut self, size: usize) {
        self.open.drain(..self.open.len().saturating_sub(size));
        self.crowds.drain(..self.crowds.len().saturating_sub(size));
        self.floods.drain(..self.floods.len().saturating_sub(size));
    }

    pub fn restore(self, observer: &mut dyn Observer) -> Incidents {
        self.open.iter().for_each(|(_, incident)| observer.alert(&incident.alert));
        let mut incidents = Incidents { open: self.open.into_iter().collect(), ..Incidents::default() };
        incidents.crowds.extend(self.crowds);
        incidents.floods.0.extend(self.floods);
        incidents
    }
}

impl Incidents {
    /// Without what can no longer matter at `now`.
    pub fn keep(&self, now: Clock) -> Kept {
        let mut open: Vec<_> = self.open.iter().map(|(&key, incident)| (key, incident.clone())).collect();
        open.sort_by_key(|(_, incident)| incident.updated);
        let is_recent = |&at: &Clock| now.since(at) <= 2 * CROWD.1;
        let crowds = self.crowds.iter().filter(|(_, crowd)| crowd.iter().any(is_recent));
        let floods = self.floods.0.iter().filter(|(_, at)| is_recent(at)).map(|(&key, &at)| (key, at));
        Kept { open, crowds: crowds.map(|(&key, crowd)| (key, crowd.clone())).collect(), floods: floods.collect() }
    }

    pub fn raise(&mut self, finding: Finding, context: &mut Context) {
        let cause = finding.diagnosis.cause;
        let Finding { subject: Subject { station, bssid, .. }, stage, unproven, .. } = finding;
        let trouble = Trouble { bssid, channel: finding.radio.channel, cause, stage, unproven };
        if station.is_some() && self.floods.explain(trouble, context.clock) {
            return;
        }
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

    /// Raises a flood, and takes back the incidents that were its first signs.
    pub fn flood(&mut self, finding: Finding, is_unproven: impl Fn(Link) -> bool, context: &mut Context) {
        let (now, mut thinned) = (context.clock, BTreeSet::new());
        self.floods.note(finding.subject, finding.stage, now);
        let is_explained = |&(subject, cause): &(Subject, Cause), incident: &mut Incident| {
            let Some((station, bssid)) = subject.station.zip(subject.bssid) else { return false };
            let (unproven, Alert { stage, radio, .. }) = (is_unproven(Link { station, bssid }), &incident.alert);
            let trouble = Trouble { bssid: subject.bssid, channel: radio.channel, cause, stage: *stage, unproven };
            now.since(incident.since) <= flood::MARGIN && self.floods.explain(trouble, now)
        };
        let mut withdrawn = Vec::new();
        for ((subject, cause), incident) in self.open.extract_if(.., is_explained) {
            thinned.insert((Subject { station: None, ..subject }, cause));
            withdrawn.push(incident);
        }
        for key @ (bss, cause) in thinned {
            self.crowds.remove(&key);
            let members =
                self.open.keys().filter(|(at, c)| at.station.is_some() && (at.bssid, *c) == (bss.bssid, cause));
            if members.count() < CROWD.0 {
                withdrawn.extend(self.open.remove(&key));
            }
        }
        for incident in withdrawn {
            context.observer.alert(&Alert { state: State::Withdrawn, ..incident.alert });
        }
        self.raise(finding, context);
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
        self.close(|incident| now.since(incident.updated) >= patience(incident), context);
    }

    pub fn close_all(&mut self, context: &mut Context) {
        self.close(|_| true, context);
    }

    fn close(&mut self, mut is_over: impl FnMut(&Incident) -> bool, context: &mut Context) {
        for (_, incident) in self.open.extract_if(.., |_, incident| is_over(incident)) {
            context.observer.alert(&Alert { state: State::Closed, ..incident.alert });
        }
    }

    fn of_station(&mut self, station: Mac) -> impl Iterator<Item = (&(Subject, Cause), &mut Incident)> {
        let first = (Subject { station: Some(station), ..Subject::default() }, Cause::ALL[0]);
        self.open.range_mut(first..).take_while(move |(key, _)| key.0.station == Some(station))
    }

    /// Says whether the settings want it.
    fn open(&mut self, finding: Finding, stations: Option<u32>, context: &mut Context) -> bool {
        let mut incident = Incident::new(&finding, stations, context);
        if !context.settings.wants(&incident.alert) {
            return false;
        }
        if self.open.len() >= MAX_OPEN {
            let mut ages: Vec<_> = self.open.values().map(|incident| incident.updated).collect();
            let (_, &mut oldest, _) = ages.select_nth_unstable(MAX_OPEN / 8);
            self.close(|incident| incident.updated <= oldest, context);
        }
        let key = (finding.subject, finding.diagnosis.cause);
        incident.absorb(finding, context);
        self.open.insert(key, incident);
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
