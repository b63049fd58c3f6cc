//! The watches and incidents of one source.

use std::collections::BTreeMap;
use std::time::Duration;

use super::incidents::{Context, Incidents};
use super::watch::{Verdict, Watch};
use super::{Alert, Cause, Scored, air};
use crate::stream::{Content, StreamKey};
use crate::triage::{Clock, Link};

const SWEEP: Duration = Duration::from_secs(1);
/// A flood is recognised within this time of its first frames.
const FLOOD_ONSET: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Findings {
    pub watches: BTreeMap<Link, Watch>,
    incidents: Incidents,
    swept: Clock,
}

impl Findings {
    pub fn observe(&mut self, scored: &Scored, verdict: &Verdict, context: &mut Context) {
        if let StreamKey::Station(link) = scored.moment.key {
            self.watches.entry(link).or_default().observe(link, scored, verdict, &mut self.incidents, context);
            if scored.moment.content == Content::Gone {
                self.watches.remove(&link);
            }
        } else if let Some(finding) = air::finding(scored, verdict) {
            if finding.diagnosis.cause == Cause::Flood {
                let (channel, watches) = (finding.radio.channel, &self.watches);
                let is_made_up = |alert: &Alert| {
                    let watch = alert
                        .station
                        .zip(alert.bssid)
                        .and_then(|(station, bssid)| watches.get(&Link { station, bssid }));
                    let flooded = finding
                        .subject
                        .bssid
                        .map_or(alert.radio.channel == channel, |bssid| alert.bssid == Some(bssid));
                    flooded && watch.is_some_and(|watch| watch.spoke < 2)
                };
                self.incidents.withdraw(FLOOD_ONSET, is_made_up, context);
            }
            self.incidents.raise(finding, context);
        }
    }

    /// Incidents rise and close with time alone.
    pub fn tick(&mut self, context: &mut Context) {
        if context.clock.since(self.swept) >= SWEEP {
            self.swept = context.clock;
            self.incidents.sweep(context);
        }
    }

    pub fn close(mut self, context: &mut Context) {
        for (link, mut watch) in self.watches {
            watch.release(link, &mut self.incidents, context);
        }
        self.incidents.close_all(context);
    }
}
