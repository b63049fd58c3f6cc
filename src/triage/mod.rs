//! Packets to events: what is worth scoring, with secrets removed.

mod bss;
mod channels;
mod clock;
mod event;
mod files;
mod health;
mod link;
mod links;
mod news;
mod redact;

use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;
use serde::{Deserialize, Serialize};

use self::bss::{Advert, Bss};
use self::channels::{Channels, Counted};
pub use self::clock::Clock;
use self::clock::Timekeeper;
pub use self::event::{Body, Event, FrameEvent, Hearing, Link, Side, Summary};
pub use self::files::{Reading, read_files};
use self::health::Health;
use self::link::Verdict;
pub use self::links::MAX_STRANGERS;
use self::links::{Links, Origin};
use self::news::News;
use crate::capture::Packet;
use crate::wire::{self, Fcs, Kind, Mac, Mpdu, Problem};

const MAX_BSSIDS: usize = 8192;
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Score every frame, not only those that carry news.
    pub all_frames: bool,
}

/// Totals since the source was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// 802.11 frames, sound or not.
    pub frames: u64,
    /// Packets that hold no 802.11 frame.
    pub foreign: u64,
    /// Frames that failed their checksum.
    pub corrupt: u64,
    pub malformed: u64,
    /// Retransmissions of a frame already seen.
    pub folded: u64,
    /// Links forgotten because the table was full.
    pub evicted: u64,
    /// News not passed on, because it came in a flood.
    pub withheld: u64,
}

/// The state of one source.
pub struct Triage {
    settings: Settings,
    keeper: Timekeeper,
    next_tick: Clock,
    /// Which of several merged files is being read.
    file: u32,
    health: Health,
    links: Links,
    bssids: LruCache<Mac, Bss>,
    channels: Channels,
    counts: Counts,
}

/// One packet on its way through.
struct Arrival<'a> {
    packet: &'a Packet<'a>,
    mpdu: Mpdu<'a>,
    fcs: Fcs,
    origin: Origin,
    now: Clock,
}

impl Triage {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            keeper: Timekeeper::default(),
            next_tick: Clock::default() + TICK,
            file: 0,
            health: Health::default(),
            links: Links::default(),
            bssids: LruCache::new(MAX_BSSIDS),
            channels: Channels::default(),
            counts: Counts::default(),
        }
    }

    /// Fewer than [`MAX_STRANGERS`] take less memory in a flood, and each has less time to show itself real.
    pub fn with_max_strangers(mut self, max_strangers: usize) -> Self {
        self.links.max_strangers = max_strangers;
        self
    }

    pub fn packet(&mut self, packet: &Packet, out: &mut Vec<Event>) {
        self.keeper.stamp(packet.time);
        self.advance(out);
        let Some(arrival) = self.unwrap(packet) else { return };
        let frame = arrival.mpdu.frame;
        let passed = match frame.kind() {
            Kind::Beacon | Kind::ProbeResponse => self.advert(&arrival, out),
            kind if kind.is_control() => false,
            _ => self.station_frame(&arrival, out),
        };
        if self.settings.all_frames && !passed {
            out.push(arrival.event(Body::Routine(Arc::new(arrival.redacted()))));
        }
    }

    /// A live source has delivered nothing for `elapsed`.
    pub fn idle(&mut self, elapsed: Duration, out: &mut Vec<Event>) {
        self.keeper.wait(elapsed);
        self.advance(out);
    }

    /// Frames were dropped on this machine, so what seems missing next may only be lost.
    pub fn lost(&mut self, frames: u64, out: &mut Vec<Event>) {
        out.push(self.event(Body::Loss(frames)));
    }

    /// The source has ended. What was held back comes out, but no time passes.
    pub fn finish(&mut self, out: &mut Vec<Event>) {
        self.expire(None, out);
        self.summarise(None, out);
        out.push(self.event(Body::End));
    }

    pub fn counts(&self) -> Counts {
        Counts { evicted: self.links.evicted, withheld: self.counts.withheld + self.links.withheld, ..self.counts }
    }

    /// Whether the sensor garbles frames as a rule.
    pub fn damaged(&self) -> bool {
        self.health.is_damaged()
    }

    fn advance(&mut self, out: &mut Vec<Event>) {
        let now = self.keeper.clock();
        self.expire(Some(now), out);
        if now >= self.next_tick {
            self.next_tick = now + TICK;
            self.links.forget_silent(now);
            self.summarise(Some(now), out);
            out.push(self.event(Body::Tick));
        }
    }

    fn expire(&mut self, until: Option<Clock>, out: &mut Vec<Event>) {
        let now = self.keeper.clock();
        self.links.expire(until, out, |link, origin| self.channels.count(Counted::Request(link.bssid), origin, now));
    }

    fn summarise(&mut self, until: Option<Clock>, out: &mut Vec<Event>) {
        let tick = self.event(Body::Tick);
        for summary in self.channels.close(until) {
            let ssid = summary.bssid.and_then(|bssid| self.bssids.peek(&bssid)?.ssid.clone());
            out.push(Event { body: Body::Summary(Summary { ssid, ..summary }), ..tick });
        }
    }

    fn event(&self, body: Body) -> Event {
        Event { time: self.keeper.time(), clock: self.keeper.clock(), body }
    }

    fn unwrap<'a>(&mut self, packet: &'a Packet) -> Option<Arrival<'a>> {
        let link = wire::Link::from_dlt(packet.link_type);
        let unwrapped = link.map(|link| wire::unwrap(link, packet.data, packet.wire_len));
        let Some(unwrapped) = unwrapped.filter(|u| !u.as_ref().is_err_and(|fault| fault.problem == Problem::NoFrame))
        else {
            self.counts.foreign += 1;
            return None;
        };
        self.counts.frames += 1;
        let mpdu = unwrapped.inspect_err(|_| self.counts.malformed += 1).ok()?;
        // Control frames are most of the air, and an anonymiser may leave their checksums right.
        let fcs = if mpdu.frame.kind().is_control() { Fcs::Absent } else { mpdu.fcs() };
        if self.health.is_corrupt(fcs) {
            self.counts.corrupt += 1;
            return None;
        }
        let origin = Origin { channel: mpdu.radio.channel(), file: self.file, number: packet.number };
        Some(Arrival { packet, mpdu, fcs, origin, now: self.keeper.clock() })
    }

    fn advert(&mut self, arrival: &Arrival, out: &mut Vec<Event>) -> bool {
        let (frame, now) = (arrival.mpdu.frame, arrival.now);
        let Some((bssid, advert)) = frame.bssid().zip(Advert::read(&frame)) else { return false };
        self.counts.malformed += u64::from(advert.malformed);
        self.health.blames_sender(advert.malformed, arrival.fcs);
        self.channels.hear(arrival.origin.channel, now);
        let bss = bss_entry(&mut self.bssids, bssid);
        if frame.kind() == Kind::Beacon && !std::mem::replace(&mut bss.has_beaconed, true) {
            self.channels.count(Counted::NewBssid, arrival.origin, now);
        }
        if bss.is_awaited(now) {
            out.push(arrival.event(Body::Heard(bssid)));
        }
        let Some(twin) = bss.advertise(frame.kind(), &advert, now).filter(|_| !self.health.is_damaged()) else {
            return false;
        };
        out.push(arrival.event(Body::Beacon { bssid, twin, frame: Arc::new(arrival.redacted()) }));
        true
    }

    fn station_frame(&mut self, arrival: &Arrival, out: &mut Vec<Event>) -> bool {
        let Arrival { mpdu: Mpdu { frame, radio, .. }, origin, now, .. } = *arrival;
        let Some((link, from, news)) = news::classify(&frame) else {
            if let (Kind::Deauth | Kind::Disassoc, Some(bssid)) = (frame.kind(), frame.bssid()) {
                self.channels.count(Counted::Disconnect(bssid), origin, now);
            }
            return false;
        };
        let mut passed = false;
        self.links.hear(link, (news, origin, now), out, |state| {
            let verdict = state.hear(&frame, from, news, radio.dbm, now);
            self.counts.folded += u64::from(verdict == Verdict::Folded);
            self.counts.withheld += u64::from(verdict == Verdict::Withheld);
            match (news, verdict) {
                (_, Verdict::Folded) => {}
                (News::Request, Verdict::Withheld) => self.channels.count(Counted::Request(link.bssid), origin, now),
                (News::Disconnect, _) if state.is_hounded() || !state.has_spoken() => {
                    self.channels.count(Counted::Disconnect(link.bssid), origin, now);
                }
                _ => {}
            }
            passed = verdict == Verdict::Pass;
            passed.then(|| {
                let mut redacted = arrival.redacted();
                self.counts.malformed += u64::from(redacted.fault.is_some());
                let judged = matches!(news, News::Request | News::Join | News::Disconnect);
                if !judged || !self.health.blames_sender(redacted.fault.is_some(), arrival.fcs) {
                    redacted.fault = None;
                }
                let bss = bss_entry(&mut self.bssids, link.bssid);
                bss.watch(now);
                let hearing = Hearing { ssid: bss.ssid.clone(), ..state.hearing() };
                arrival.event(Body::Station { link, from, hearing, frame: Arc::new(redacted) })
            })
        });
        passed
    }
}

fn bss_entry(bssids: &mut LruCache<Mac, Bss>, bssid: Mac) -> &mut Bss {
    if !bssids.contains_key(&bssid) {
        bssids.insert(bssid, Bss::default());
    }
    bssids.get_mut(&bssid).expect("it was just inserted")
}

impl Arrival<'_> {
    fn event(&self, body: Body) -> Event {
        Event { time: self.packet.time, clock: self.now, body }
    }

    fn redacted(&self) -> FrameEvent {
        let redact::Redacted { bytes, framing, fault } = redact::redact(&self.mpdu.frame);
        let (Origin { channel, file, number }, radio) = (self.origin, self.mpdu.radio);
        FrameEvent {
            file,
            number,
            time: self.packet.time,
            mhz: radio.mhz,
            channel,
            dbm: radio.dbm,
            bytes,
            framing,
            snapped: self.mpdu.frame.framing().cut,
            fault,
        }
    }
}
