//! What a scan leaves: each incident in its final state, and each link's highest score.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::detect::{Alert, Observer, Scored, State};
use crate::stream::StreamKey;
use crate::triage::Link;
use crate::wire::Mac;

#[derive(Default)]
pub struct Findings {
    alerts: HashMap<String, Alert>,
    /// The highest score, and the file in which it was reached.
    links: BTreeMap<Link, (f32, u32)>,
    pub frames_scored: u64,
    pub joins: u64,
}

#[derive(Debug, Serialize)]
pub struct LinkScore<'a> {
    pub file: &'a str,
    pub station: Mac,
    pub bssid: Mac,
    pub score: f32,
}

impl Findings {
    /// In order of their first evidence.
    pub fn alerts(&self) -> Vec<&Alert> {
        let mut alerts: Vec<_> = self.alerts.values().collect();
        alerts.sort_by_key(|alert| (alert.time, alert.station.is_none(), &alert.id));
        alerts
    }

    /// `files` are those of the source.
    pub fn links<'a>(&self, files: &'a [String]) -> impl Iterator<Item = LinkScore<'a>> {
        self.links.iter().map(|(&Link { station, bssid }, &(score, file))| LinkScore {
            file: &files[file as usize],
            station,
            bssid,
            score,
        })
    }
}

impl Observer for Findings {
    /// Every incident of a scan ends closed or withdrawn.
    fn alert(&mut self, alert: &Alert) {
        if alert.state == State::Closed {
            self.alerts.insert(alert.id.clone(), alert.clone());
        }
    }

    fn scored(&mut self, scored: &Scored) {
        self.frames_scored += u64::from(scored.moment.is_frame() && !scored.tokens.is_empty());
        self.joins += u64::from(scored.moment.outcome.joined.is_some());
        if let (StreamKey::Station(link), Some(frame)) = (scored.moment.key, scored.moment.frame()) {
            let highest = self.links.entry(link).or_insert((0.0, frame.file));
            if scored.score > highest.0 {
                *highest = (scored.score, frame.file);
            }
        }
    }
}
