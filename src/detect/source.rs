//! The watches and incidents of one source.

use std::collections::BTreeMap;
use std::time::Duration;

use super::finding::{Context, Finding};
use super::incidents::Incidents;
use super::watch::{Verdict, Watch};
use super::{Cause, Scored, Settings, air};
use crate::stream::{Content, Moment, StreamKey};
use crate::triage::{Clock, Link};
use crate::wire::Mac;

const SWEEP: Duration = Duration::from_secs(1);
const MAX_LISTED: usize = 8192;

#[derive(Default)]
pub(super) struct Findings {
    pub watches: BTreeMap<Link, Watch>,
    pub incidents: Incidents,
    /// The BSSs that advertise an SSID which the settings list.
    listed: BTreeMap<Mac, String>,
    pub swept: Clock,
}

impl Findings {
    pub fn observe(&mut self, scored: &Scored, verdict: &Verdict, context: &mut Context) {
        if let StreamKey::Station(link) = scored.moment.key {
            self.watches.entry(link).or_default().observe(link, scored, verdict, &mut self.incidents, context);
            if scored.moment.content == Content::Gone {
                self.watches.remove(&link);
            }
            return;
        }
        let earlier_name = self.rename(scored.moment, context.settings);
        match air::finding(scored, verdict) {
            Some(finding) if finding.diagnosis.cause == Cause::Flood => {
                let is_unproven = |link| self.watches.get(&link).is_some_and(Watch::is_unproven);
                self.incidents.flood(finding, is_unproven, context);
            }
            Some(finding) => self.incidents.raise(Finding { ssid: earlier_name.or(finding.ssid), ..finding }, context),
            None => {}
        }
    }

    /// Gives the name that a BSS had before this beacon, if the settings list it: a change from it concerns its owner.
    fn rename(&mut self, moment: &Moment, settings: &Settings) -> Option<String> {
        let (StreamKey::Bss(bssid), false) = (moment.key, settings.ssids.is_empty()) else { return None };
        match air::ssid(moment.frame()?).filter(|ssid| settings.lists(ssid)) {
            Some(ssid) if self.listed.len() < MAX_LISTED => self.listed.insert(bssid, ssid),
            _ => self.listed.remove(&bssid),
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
