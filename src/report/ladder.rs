//! The frames around each incident, with every field's loss: what a ladder diagram is drawn from.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use hashlink::{LinkedHashMap, LruCache};
use serde::Serialize;

use super::caption::Caption;
use crate::capture::Timestamp;
use crate::detect::{Alert, Cause, FieldReport, Judged, Model, Observer, Scored, State};
use crate::stream::{Content, Moment, StreamKey};
use crate::triage::Side;
use crate::wire::Mac;

/// How many moments a ladder shows up to its incident's opening, and in all.
const BEFORE: usize = 40;
const MAX_RUNGS: usize = 80;
/// Later incidents have none, which keeps a page small enough to send.
pub(super) const MAX_LADDERS: usize = 2000;
/// Beyond this many fields, the past of the station heard longest ago is forgotten.
const MAX_REMEMBERED: usize = 1 << 20;

/// A station is followed from AP to AP, so that a roam and a recovery elsewhere show.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Party {
    Station(Mac),
    Bss(Mac),
}

struct Past {
    moment: Moment,
    bssid: Mac,
    tokens: Vec<Judged>,
    cause: Option<Cause>,
}

#[derive(Serialize)]
pub(super) struct Ladder {
    /// For an alert that sums up a BSS, one of its stations.
    station: Option<Mac>,
    rungs: Vec<Rung>,
    /// How many more moments came before the incident closed.
    omitted: u64,
}

#[derive(Serialize)]
struct Rung {
    /// For a silence, the last frame heard.
    frame: u64,
    time: Timestamp,
    bssid: Mac,
    /// `None` for a silence.
    from: Option<Side>,
    title: &'static str,
    notes: Vec<String>,
    /// Places in [`Cells`].
    fields: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    joined_ms: Option<u128>,
}

/// Each distinct `[name, seen, loss, score, expected]` once, as JSON. Most fields of most joins are alike.
#[derive(Default)]
pub(super) struct Cells(LinkedHashMap<String, usize>);

pub(super) struct Ladders {
    model: Arc<Model>,
    pub cells: Cells,
    pasts: LruCache<Party, VecDeque<Past>>,
    remembered: usize,
    /// By the alert's id.
    ladders: HashMap<String, Ladder>,
    /// The ids of each party's open incidents.
    growing: HashMap<Party, Vec<String>>,
    /// An alert that sums up a BSS comes right after that of its latest station.
    last_station: Option<Mac>,
    taken: usize,
}

impl Ladders {
    pub fn new(model: Arc<Model>) -> Self {
        let (cells, ladders, growing, pasts) =
            (Cells::default(), HashMap::new(), HashMap::new(), LruCache::new_unbounded());
        Self { model, cells, pasts, remembered: 0, ladders, growing, last_station: None, taken: 0 }
    }

    pub fn take(&mut self, alert: &Alert) -> Option<Ladder> {
        self.ladders.remove(&alert.id).inspect(|_| self.taken += 1)
    }

    /// The next capture shares no past with this one.
    pub fn end_source(&mut self) {
        (self.pasts, self.remembered) = (LruCache::new_unbounded(), 0);
        (self.ladders, self.growing) = Default::default();
    }

    fn begin(&mut self, alert: &Alert) {
        let station = alert.station.or(alert.stations.and(self.last_station));
        let Some(party) = station.map(Party::Station).or(alert.bssid.map(Party::Bss)) else { return };
        let Some(pasts) = self.pasts.peek(&party) else { return };
        let rungs = pasts.iter().filter_map(|past| self.cells.rung(past, &self.model)).collect();
        self.ladders.insert(alert.id.clone(), Ladder { station, rungs, omitted: 0 });
        self.growing.entry(party).or_default().push(alert.id.clone());
    }

    fn finish(&mut self, alert: &Alert) {
        let Some(ladder) = self.ladders.get(&alert.id) else { return };
        let party = ladder.station.map(Party::Station).or(alert.bssid.map(Party::Bss));
        if let Some(ids) = party.and_then(|party| self.growing.get_mut(&party)) {
            ids.retain(|id| *id != alert.id);
        }
        if alert.state == State::Withdrawn {
            self.ladders.remove(&alert.id);
        }
    }

    fn remember(&mut self, party: Party, past: Past) {
        let weight = |past: &Past| past.tokens.len() + 1;
        let mut pasts = self.pasts.remove(&party).unwrap_or_default();
        self.remembered += weight(&past);
        pasts.push_back(past);
        if pasts.len() > BEFORE {
            self.remembered -= pasts.pop_front().as_ref().map_or(0, weight);
        }
        self.pasts.insert(party, pasts);
        while self.remembered > MAX_REMEMBERED
            && let Some((_, forgotten)) = self.pasts.remove_lru()
        {
            self.remembered -= forgotten.iter().map(weight).sum::<usize>();
        }
    }
}

impl Observer for Ladders {
    fn alert(&mut self, alert: &Alert) {
        self.last_station = alert.station.or(self.last_station);
        let has_room = self.taken + self.ladders.len() < MAX_LADDERS;
        if alert.state != State::Open {
            self.finish(alert);
        } else if has_room && !alert.frames.is_empty() && !self.ladders.contains_key(&alert.id) {
            self.begin(alert);
        }
    }

    fn scored(&mut self, &Scored { moment, tokens, cause, .. }: &Scored) {
        let (party, bssid) = match moment.key {
            StreamKey::Station(link) => (Party::Station(link.station), link.bssid),
            StreamKey::Bss(bssid) => (Party::Bss(bssid), bssid),
            _ => return,
        };
        let past = Past { moment: moment.clone(), bssid, tokens: tokens.to_vec(), cause };
        for id in self.growing.get(&party).into_iter().flatten() {
            match self.ladders.get_mut(id) {
                Some(ladder) if ladder.rungs.len() < MAX_RUNGS => {
                    ladder.rungs.extend(self.cells.rung(&past, &self.model))
                }
                Some(ladder) => ladder.omitted += 1,
                None => {}
            }
        }
        self.remember(party, past);
    }
}

impl Cells {
    pub fn json(&self) -> String {
        format!("[{}]", self.0.keys().map(String::as_str).collect::<Vec<_>>().join(","))
    }

    fn place(&mut self, judged: &Judged, model: &Model) -> usize {
        let FieldReport { name, seen, loss, score, mut expected, .. } = judged.report(None, model);
        // Without alternatives, a report only repeats what was seen.
        expected.retain(|_| judged.expectation.is_some());
        let (cell, next) = (serde_json::to_string(&(name, seen, loss, score, expected)), self.0.len());
        let cell = cell.expect("strings and numbers always serialise");
        self.0.get(&cell).copied().unwrap_or_else(|| self.0.insert(cell, next).unwrap_or(next))
    }

    fn rung(&mut self, Past { moment, bssid, tokens, cause }: &Past, model: &Model) -> Option<Rung> {
        let frame = moment.frame()?;
        let (from, Caption { title, notes }) = match moment.content {
            Content::Frame { from, step, .. } => (Some(from), Caption::of(frame, Some((step, from)))),
            Content::Silence { .. } => (None, Caption { title: "Silence", notes: Vec::new() }),
            _ => (Some(Side::Ap), Caption::of(frame, None)),
        };
        Some(Rung {
            frame: frame.number,
            time: moment.time,
            bssid: *bssid,
            from,
            title,
            notes,
            fields: tokens.iter().map(|judged| self.place(judged, model)).collect(),
            failed: *cause,
            joined_ms: moment.outcome.joined.map(|took| took.as_millis()),
        })
    }
}
