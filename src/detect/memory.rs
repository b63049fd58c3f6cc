//! How a source is taken up by another detector: its joins by a replay, and its incidents from a memory.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::incidents::Kept;
use super::{Detector, Observer, SourceId};
use crate::capture::Timestamp;
use crate::stream::{Content, Moment, StreamKey};
use crate::triage::{Clock, Link};

/// What a station did longer than this before an episode has no bearing on it. Loops are counted over a minute.
const LEAD_UP: Duration = Duration::from_secs(120);

/// What outlasts any replay. Its alerts have no frames.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    now: (Timestamp, Clock),
    swept: Clock,
    incidents: Kept,
}

impl Memory {
    /// The length of its longest list.
    pub fn size(&self) -> usize {
        self.incidents.size()
    }

    /// Keeps the latest `size` of each.
    pub fn shrink(&mut self, size: usize) {
        self.incidents.shrink(size);
    }
}

/// How far back a replay must go.
#[derive(Default)]
pub(super) struct Replay {
    /// For each station that is remembered: when it was first heard, and when its last episode opened.
    stations: HashMap<Link, (Clock, Clock)>,
    /// One is under way, so all that is found is already known.
    pub is_running: bool,
}

impl Replay {
    pub fn note(&mut self, moment: &Moment) {
        match moment.key {
            StreamKey::Station(link) if moment.content == Content::Gone => drop(self.stations.remove(&link)),
            StreamKey::Station(link) if moment.opens => {
                self.stations.entry(link).or_insert((moment.clock, moment.clock)).1 = moment.clock;
            }
            _ => {}
        }
    }
}

impl Observer for Replay {}

impl Detector {
    /// Also gives how far back, by the source's clock, the events go that its stations need. Flush first.
    pub fn remember(&self, id: SourceId) -> Option<(Memory, Option<Duration>)> {
        let source = self.sources.get(&id)?;
        let (now @ (_, clock), findings) = (source.now, &source.findings);
        let reach =
            |&(first, opened): &(Clock, Clock)| clock.since(first).min(clock.since(opened).saturating_add(LEAD_UP));
        let memory = Memory { now, swept: findings.swept, incidents: findings.incidents.keep(clock) };
        Some((memory, source.replay.stations.values().map(reach).max()))
    }

    /// The source's events are a replay, which nobody hears of, until [`Detector::resume`].
    pub fn rehearse(&mut self, id: SourceId) {
        self.sources.entry(id).and_modify(|source| source.replay.is_running = true);
    }

    /// Ends a replay that has reached the point of `memory`, and reports each open incident again. Flush first.
    pub fn resume(&mut self, id: SourceId, memory: Memory, observer: &mut impl Observer) {
        if let Some(source) = self.sources.get_mut(&id) {
            (source.now, source.findings.swept, source.replay.is_running) = (memory.now, memory.swept, false);
            source.findings.incidents = memory.incidents.restore(observer);
        }
    }
}
