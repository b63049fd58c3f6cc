//! What each BSS advertises, and when that is news.

use std::sync::Arc;
use std::time::Duration;

use super::Clock;
use super::link::COPY_WINDOW;
use crate::wire::{Frame, Kind};

/// New content must be heard this often, so that one garbled beacon is no change.
const SIGHTINGS: u8 = 3;
/// This many unchanged beacons in a row end the count. Two transmitters take turns more often.
const SETTLED: u8 = 10;
const MIN_REPORT_GAP: Duration = Duration::from_secs(1);
/// How long after a station's frame the AP's audibility matters.
const WATCH: Duration = Duration::from_secs(20);
/// Timers further apart than this are not one timer seen through a sensor's buffering.
const TIMER_TOLERANCE: Duration = Duration::from_secs(2);
/// Returns to an earlier timer that show two transmitters. A restarted AP never returns.
const TIMER_FLIPS: u8 = 6;

const SSID: u8 = 0;
const DS_PARAMETERS: u8 = 3;
const CHANNEL_SWITCH: u8 = 37;
const RSN: u8 = 48;
const EXTENDED_CHANNEL_SWITCH: u8 = 60;
const HT_OPERATION: u8 = 61;
const VENDOR: u8 = 221;
const WPA: [u8; 4] = [0x00, 0x50, 0xf2, 0x01];
const PRIVACY: u8 = 0x10;

/// What a beacon or probe response says, without what changes in normal life (TIM, load, protection modes).
pub(super) struct Advert<'a> {
    timer: Duration,
    ssid: &'a [u8],
    content: u32,
    switching: bool,
    pub malformed: bool,
}

impl<'a> Advert<'a> {
    pub fn read(frame: &Frame<'a>) -> Option<Self> {
        let (fixed, elements) = frame.body().split_first_chunk::<12>()?;
        let timer = Duration::from_micros(u64::from_le_bytes(*fixed.first_chunk()?));
        let mut content = crc32fast::Hasher::new_with_initial((fixed[10] & PRIVACY).into());
        let (mut ssid, mut switching, mut len) = (&[][..], false, 0);
        for (id, extension, body) in frame.elements() {
            len += 2 + usize::from(extension.is_some()) + body.len();
            match id {
                SSID if ssid.is_empty() => ssid = body,
                DS_PARAMETERS | HT_OPERATION => content.update(body.get(..1).unwrap_or_default()),
                CHANNEL_SWITCH | EXTENDED_CHANNEL_SWITCH => switching = true,
                RSN => content.update(body),
                VENDOR if body.starts_with(&WPA) => content.update(body),
                _ => {}
            }
        }
        content.update(ssid);
        content.update(&[switching.into()]);
        let malformed = len < elements.len() && !frame.framing().cut;
        Some(Self { timer, ssid, content: content.finalize(), switching, malformed })
    }
}

#[derive(Default)]
pub(super) struct Bss {
    pub ssid: Option<Arc<[u8]>>,
    pub has_beaconed: bool,
    reported: Option<(u32, Clock)>,
    candidate: (u32, u8),
    /// Unchanged beacons since the last one that differed.
    unchanged: u8,
    watched_until: Clock,
    heard_reported: Option<Clock>,
    /// The last two distinct timers, each with the clock at which it was read.
    timers: [Option<(Duration, Clock)>; 2],
    flips: u8,
    last_content: u32,
}

impl Bss {
    /// A station is talking to it.
    pub fn watch(&mut self, now: Clock) {
        self.watched_until = now + WATCH;
    }

    /// Whether to report that it is audible.
    pub fn is_awaited(&mut self, now: Clock) -> bool {
        let due = now < self.watched_until && self.heard_reported.is_none_or(|at| now.since(at) >= MIN_REPORT_GAP);
        if due {
            self.heard_reported = Some(now);
        }
        due
    }

    /// Returns `Some` for a beacon that is news, with whether it shows a second transmitter.
    pub fn advertise(&mut self, kind: Kind, advert: &Advert, now: Clock) -> Option<bool> {
        if advert.ssid.iter().any(|&byte| byte != 0) && self.ssid.as_deref() != Some(advert.ssid) {
            self.ssid = Some(advert.ssid.into());
        }
        // A probe response may rightly differ from the beacon: it names a hidden network, and answers its asker.
        if kind != Kind::Beacon || advert.malformed || self.is_copy(advert, now) {
            return None;
        }
        self.follow_timer(advert.timer, now);
        self.last_content = advert.content;
        let changed = self.reported.is_none_or(|(content, _)| content != advert.content);
        self.unchanged = if changed { 0 } else { self.unchanged.saturating_add(1) };
        if self.unchanged == SETTLED {
            self.candidate = (0, 0);
        } else if changed {
            let (content, sightings) = self.candidate;
            self.candidate = (advert.content, if content == advert.content { sightings.saturating_add(1) } else { 1 });
        }
        let twin = self.flips >= TIMER_FLIPS;
        let lasted = changed && (self.candidate.1 >= SIGHTINGS || advert.switching);
        if !(twin || lasted) || self.reported.is_some_and(|(_, at)| now.since(at) < MIN_REPORT_GAP && !advert.switching)
        {
            return None;
        }
        (self.reported, self.candidate) = (Some((advert.content, now)), (0, 0));
        if twin {
            self.flips = 0;
        }
        Some(twin)
    }

    /// Whether a second radio has heard the last beacon too. A timer of zero is not running.
    fn is_copy(&self, advert: &Advert, now: Clock) -> bool {
        let is_last = |(timer, at)| timer == advert.timer && now.since(at) < COPY_WINDOW;
        !advert.timer.is_zero() && advert.content == self.last_content && self.timers[0].is_some_and(is_last)
    }

    fn follow_timer(&mut self, timer: Duration, now: Clock) {
        let continues = |line: Option<(Duration, Clock)>| {
            line.is_some_and(|(was, at)| timer.abs_diff(was + now.since(at)) < TIMER_TOLERANCE)
        };
        if !continues(self.timers[0]) {
            self.flips = if continues(self.timers[1]) { self.flips.saturating_add(1) } else { 0 };
            self.timers[1] = self.timers[0];
        }
        self.timers[0] = Some((timer, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_with_the_same_timer_but_other_security_is_no_copy() {
        let (mut bss, mut reported) = (Bss::default(), Vec::new());
        for tenths in 1..100 {
            let timer = Duration::from_millis(100 * tenths);
            for content in 1..=1 + u32::from(tenths > 50) {
                let advert = Advert { timer, ssid: b"lab", content, switching: false, malformed: false };
                reported.extend(bss.advertise(Kind::Beacon, &advert, Clock::default() + timer).map(|_| content));
            }
        }
        assert!(reported.starts_with(&[1, 2]), "{reported:?}");
    }
}
