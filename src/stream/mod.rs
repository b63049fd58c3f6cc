//! Who an event belongs to: each station's join stage, episodes and timers.

mod admission;
mod attempt;
mod dhcp;
mod digest;
mod eap;
mod failure;
mod handshake;
mod join;
mod moment;
mod step;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hashlink::{LinkedHashMap, LruCache};

pub use self::digest::{Digest, Part, is_zero};
use self::failure::Recent;
pub use self::failure::{Failure, Symptom};
use self::join::{Heard, Join};
pub use self::moment::{Content, Moment, Outcome, Progress, StreamKey};
pub use self::step::{MIN_SECURITY_ELEMENT, Stage, Step};
use crate::triage::{Body, Clock, Event, FrameEvent, Hearing, Link, Side};
use crate::wire::{Field, Mac};

/// Longer than any retry timer of the key exchange.
pub const SILENCE: Duration = Duration::from_secs(5);
/// A join that is quiet for this long after its silence is given up. EAP retries come up to 30 s apart.
const GIVE_UP: Duration = Duration::from_secs(35);
/// A stream at rest is forgotten after this long.
const FORGET: Duration = Duration::from_secs(120);
/// The seconds of a silence in which the AP must have been heard, or the sensor may just have been deaf.
const LISTENED: u32 = 3;
/// A source that has delivered no data frame for this long captures only management frames, and so no M1.
const DATA_DUE: Duration = Duration::from_secs(60);
const EPISODE_FRAMES: u8 = 40;
/// What a link awaits when no join is under way.
pub const NOTHING: (&str, u8) = ("nothing", 0);
const MAX_STATIONS: usize = 16_384;
/// Returns to a BSS within a minute that make flapping.
const FLAPPING: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Timer {
    Silence,
    GiveUp,
    Forget,
}

struct Station {
    join: Join,
    /// Frames in the open episode; 0 at rest.
    frames: u8,
    last: (Arc<FrameEvent>, Clock),
    /// The counts of [`Body::Heard`] for its AP and of [`Body::Loss`], as of its last frame.
    marks: (u32, u64),
    timer: (Clock, Timer),
}

/// The streams of one source.
pub struct Streams {
    /// The one heard longest ago is first.
    stations: LinkedHashMap<Link, Station>,
    timers: BTreeSet<(Clock, Link)>,
    heard: LruCache<Mac, u32>,
    losses: u64,
    has_data: bool,
    roams: LruCache<Mac, Recent<Mac>>,
}

impl Default for Streams {
    fn default() -> Self {
        let (heard, roams) = (LruCache::new(MAX_STATIONS), LruCache::new(MAX_STATIONS));
        Self { stations: LinkedHashMap::new(), timers: BTreeSet::new(), heard, losses: 0, has_data: false, roams }
    }
}

impl Streams {
    pub fn accept(&mut self, event: &Event, out: &mut Vec<Moment>) {
        while let Some(&(due, link)) = self.timers.first().filter(|&&(due, _)| due <= event.clock) {
            self.timers.pop_first();
            self.ring(link, due, event, out);
        }
        let (key, content) = match &event.body {
            Body::Station { link, from, hearing, frame } => {
                return self.frame(event, *link, *from, hearing, frame, out);
            }
            Body::Beacon { bssid, twin, frame } => {
                (StreamKey::Bss(*bssid), Content::Beacon { frame: frame.clone(), twin: *twin })
            }
            Body::Routine(frame) => (StreamKey::Routine(frame.channel), Content::Routine(frame.clone())),
            Body::Summary(summary) => (StreamKey::Channel(summary.channel), Content::Summary(summary.clone())),
            Body::Heard(bssid) => {
                let count = self.heard(*bssid).wrapping_add(1);
                self.heard.insert(*bssid, count);
                return;
            }
            Body::Loss(_) => return self.losses += 1,
            Body::Tick => return,
            Body::End => {
                let failures =
                    self.stations.iter_mut().filter_map(|(&link, station)| Some((link, station.join.end()?)));
                return out.extend(failures.map(|(link, failure)| Moment {
                    outcome: Outcome { failure: Some(failure), ..Outcome::default() },
                    ..Moment::new(StreamKey::Station(link), event.time, event.clock, Content::Rest)
                }));
            }
        };
        out.push(Moment::new(key, event.time, event.clock, content));
    }

    fn heard(&self, bssid: Mac) -> u32 {
        self.heard.peek(&bssid).copied().unwrap_or_default()
    }

    fn frame(
        &mut self,
        event: &Event,
        link: Link,
        from: Side,
        hearing: &Hearing,
        frame: &Arc<FrameEvent>,
        out: &mut Vec<Moment>,
    ) {
        let Some(kind) = frame.frame().map(|frame| frame.kind()) else { return };
        let (now, digest, marks) = (event.clock, Digest::of(frame), (self.heard(link.bssid), self.losses));
        let (last, timer) = ((frame.clone(), now), (now + SILENCE, Timer::Silence));
        let mut station = match self.stations.remove(&link) {
            Some(station) => station,
            None => Station { join: Join::default(), frames: 0, last: last.clone(), marks, timer },
        };
        self.timers.remove(&(station.timer.0, link));
        // The model cannot be told what was lost, so it starts afresh.
        let lossy = station.marks.1 != self.losses;
        self.has_data |= kind.is_data();
        let misses_keys =
            !self.has_data && station.join.stage() == Stage::KeyExchange && now.since(Clock::default()) >= DATA_DUE;
        if lossy || misses_keys {
            station.join.note_loss();
        }
        station.join.note_blindness(!self.has_data);
        let stage_before = station.join.stage();
        let step = match Step::of(kind, from, &digest, stage_before) {
            Step::EapResult if station.join.is_wps() => Step::WpsResult,
            step => step,
        };
        let (mut progress, mut outcome) =
            station.join.hear(&Heard { step, from, hearing, digest: &digest, frame, now });
        if step == Step::Assoc && from == Side::Ap {
            let accepted = digest.uint(Field::StatusCode) == Some(0);
            let returns = *progress.returns.insert(if accepted { self.roam(link, now) } else { 0 });
            let flapping = || Symptom::Flapping { returns }.at(Stage::Connected, frame, None);
            outcome.failure = outcome.failure.or_else(|| (returns >= FLAPPING).then(flapping));
        }
        progress.partial = frame.snapped && step.needs_end(from, &digest);
        let opens = progress.begins || lossy || matches!(station.frames, 0 | EPISODE_FRAMES);
        progress.gap = (!opens).then(|| now.since(station.last.1));
        let stage = match step {
            Step::Auth => Stage::Authentication,
            Step::Assoc => Stage::Association,
            Step::M4 => Stage::KeyExchange,
            Step::EapResult | Step::WpsResult => Stage::Eap,
            Step::Dhcp => Stage::Addressing,
            Step::Disconnect => stage_before,
            _ => station.join.stage(),
        };
        let content = Content::Frame { frame: frame.clone(), from, step, hearing: hearing.clone(), progress };
        let moment = Moment::new(StreamKey::Station(link), event.time, now, content);
        out.push(Moment { opens, stage, pending: station.join.is_pending(), outcome, ..moment });

        let frames = match (progress.partial, opens) {
            (true, _) => 0,
            (false, true) => 1,
            (false, false) => station.frames + 1,
        };
        self.stations.insert(link, Station { frames, last, marks, timer, ..station });
        self.timers.insert((timer.0, link));
        if self.stations.len() > MAX_STATIONS
            && let Some((oldest, station)) = self.stations.pop_front()
        {
            self.timers.remove(&(station.timer.0, oldest));
            out.push(Moment::new(StreamKey::Station(oldest), event.time, now, Content::Gone));
        }
    }

    fn ring(&mut self, link: Link, due: Clock, event: &Event, out: &mut Vec<Moment>) {
        let heard = self.heard(link.bssid);
        let Some(station) = self.stations.get_mut(&link) else { return };
        let (last, last_clock) = &station.last;
        let moment =
            Moment::new(StreamKey::Station(link), last.time + due.since(*last_clock), event.clock, Content::Rest);
        let moment = Moment { stage: station.join.stage(), ..moment };
        station.timer = match station.timer.1 {
            Timer::Silence if station.join.is_pending() => {
                let awaited = station.join.awaited();
                let lossless = station.marks.1 == self.losses;
                let failure = lossless.then(|| station.join.fall_silent()).flatten();
                let listened = lossless && heard.wrapping_sub(station.marks.0) >= LISTENED;
                if failure.is_some() || listened && station.frames > 0 {
                    let (content, pending) = (Content::Silence { last: last.clone(), awaited }, failure.is_none());
                    out.push(Moment { content, pending, outcome: Outcome { failure, ..Outcome::default() }, ..moment });
                } else {
                    station.frames = 0;
                }
                (due + GIVE_UP, Timer::GiveUp)
            }
            Timer::Silence | Timer::GiveUp => {
                if station.timer.1 == Timer::GiveUp {
                    station.join.forget_attempt();
                }
                station.frames = 0;
                out.push(moment);
                (due + FORGET, Timer::Forget)
            }
            Timer::Forget => {
                self.stations.remove(&link);
                return out.push(Moment { content: Content::Gone, ..moment });
            }
        };
        self.timers.insert((station.timer.0, link));
    }

    /// Notes an association, and counts the station's recent returns to a BSS that it had left.
    fn roam(&mut self, link: Link, now: Clock) -> u8 {
        while self.roams.iter().next().is_some_and(|(_, recent)| recent.is_over(now)) {
            self.roams.remove_lru();
        }
        let mut recent = self.roams.remove(&link.station).unwrap_or_default();
        recent.push(now, link.bssid);
        let mut path: Vec<_> = recent.iter().map(|&(_, bssid)| bssid).collect();
        self.roams.insert(link.station, recent);
        let moved = path.len() > 1 && path[path.len() - 2] != link.bssid;
        path.dedup();
        (1..path.len()).filter(|&at| moved && path[..at].contains(&path[at])).count() as u8
    }
}
