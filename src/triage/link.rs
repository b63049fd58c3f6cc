//! One link as the radio hears it: retransmissions, signal, and how much of it is worth passing on.

use std::time::Duration;

use super::news::News;
use super::{Clock, Hearing, Side};
use crate::wire::Frame;

/// A retransmission follows its original within this time.
const RETRY_WINDOW: Duration = Duration::from_millis(500);
/// A copy without the retry flag, from a second radio or a driver that clears it, follows within this time.
pub(super) const COPY_WINDOW: Duration = Duration::from_millis(80);
/// A quick EAP exchange sends this many frames each way before the first one's copy comes.
const REMEMBERED: usize = 32;
/// A frame that answers another follows it within this time.
const REPLY_WINDOW: Duration = Duration::from_millis(50);
const MAX_EVENTS_A_SECOND: u16 = 256;
/// ARP and DNS frames passed on after each join.
const LOOKUPS: u8 = 4;
/// A deauthentication and a disassociation may both belong to one goodbye.
const GOODBYE: u16 = 2;
/// Retry share is taken over about this many frames.
const RETRY_MEMORY: u16 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Pass,
    /// It repeats a frame already passed on.
    Folded,
    /// It is news, but the link has had its share.
    Withheld,
    Routine,
}

#[derive(Default)]
pub(super) struct LinkState {
    sides: [Sender; 2],
    frames: u16,
    retry_share: f32,
    sequence_step: Option<u16>,
    lookups: u8,
    disconnects: u16,
    last_disconnect: Clock,
    second: Clock,
    events_this_second: u16,
}

#[derive(Default)]
struct Sender {
    heard: Option<Clock>,
    dbm: Option<i8>,
    /// Frames that take part in a connection, without retransmissions.
    spoke: u8,
    /// Its traffic has been reported since the last step of a join.
    traffic_reported: bool,
    /// The last sequence number for each QoS priority, then for all other frames.
    sequences: [Option<u16>; 9],
    /// Digests of its latest frames of news.
    recent: Vec<(u32, Clock)>,
}

impl LinkState {
    pub fn hear(&mut self, frame: &Frame, from: Side, news: News, dbm: Option<i8>, now: Clock) -> Verdict {
        self.frames = (self.frames + 1).min(RETRY_MEMORY);
        self.retry_share += (f32::from(frame.retry()) - self.retry_share) / f32::from(self.frames);
        let sender = &mut self.sides[from as usize];
        sender.heard = Some(now);
        sender.dbm = dbm.or(sender.dbm);
        if news == News::None {
            return Verdict::Routine;
        }
        let counter = frame.tid().map_or(8, |tid| usize::from(tid & 7));
        let last = sender.sequences[counter];
        self.sequence_step = frame.sequence().zip(last).map(|(this, last)| this.wrapping_sub(last) & 0x0fff);
        let repeated = match news {
            News::Traffic => frame.retry() && self.sequence_step == Some(0),
            _ => sender.repeats(frame, now),
        };
        if repeated {
            return Verdict::Folded;
        }
        sender.sequences[counter] = frame.sequence();
        sender.spoke = sender.spoke.saturating_add(u8::from(news != News::Disconnect));
        match self.wants(news, from, now) {
            Verdict::Pass => self.spend(now),
            other => other,
        }
    }

    fn wants(&mut self, news: News, from: Side, now: Clock) -> Verdict {
        match news {
            News::Lookup if self.lookups < LOOKUPS => self.lookups += 1,
            News::Lookup | News::Traffic | News::None => {
                if std::mem::replace(&mut self.sides[from as usize].traffic_reported, true) {
                    return Verdict::Routine;
                }
            }
            News::Dhcp => self.lookups = 0,
            News::Request | News::Join => {
                (self.lookups, self.disconnects) = (0, 0);
                self.sides.iter_mut().for_each(|side| side.traffic_reported = false);
            }
            News::Disconnect => {
                self.disconnects = self.disconnects.saturating_add(1);
                if self.is_hounded() && now.since(self.last_disconnect) < RETRY_WINDOW {
                    return Verdict::Withheld;
                }
                self.last_disconnect = now;
            }
        }
        Verdict::Pass
    }

    fn spend(&mut self, now: Clock) -> Verdict {
        if now.since(self.second) >= Duration::from_secs(1) {
            (self.second, self.events_this_second) = (now, 0);
        }
        self.events_this_second = self.events_this_second.saturating_add(1);
        if self.events_this_second > MAX_EVENTS_A_SECOND { Verdict::Withheld } else { Verdict::Pass }
    }

    /// Whether a station stands behind the address: it spoke twice, or its AP keeps a conversation going with it.
    pub fn is_real(&self) -> bool {
        self.sides[Side::Station as usize].spoke >= 2 || self.sides[Side::Ap as usize].spoke >= 3
    }

    pub fn last_heard(&self) -> Clock {
        self.sides.iter().filter_map(|side| side.heard).max().unwrap_or_default()
    }

    /// Whether either side has sent anything but disconnects.
    pub fn has_spoken(&self) -> bool {
        self.sides.iter().any(|side| side.spoke > 0)
    }

    /// Whether it has been disconnected more often than one goodbye takes.
    pub fn is_hounded(&self) -> bool {
        self.disconnects > GOODBYE
    }

    pub fn hearing(&self) -> Hearing {
        let [station, ap] = &self.sides;
        Hearing {
            ssid: None,
            station_heard: station.heard.is_some(),
            ap_heard: ap.heard.is_some(),
            was_served: ap.traffic_reported && self.disconnects <= 1,
            is_reply: station.heard.zip(ap.heard).is_some_and(|(a, b)| a.max(b).since(a.min(b)) <= REPLY_WINDOW),
            station_dbm: station.dbm,
            ap_dbm: ap.dbm,
            retry_share: self.retry_share,
            sequence_step: self.sequence_step,
        }
    }
}

impl Sender {
    /// The body counts too, because some drivers give every EAPOL frame the same sequence number.
    fn repeats(&mut self, frame: &Frame, now: Clock) -> bool {
        let mut digest = crc32fast::Hasher::new_with_initial(frame.sequence().unwrap_or_default().into());
        digest.update(&[frame.kind().code()]);
        digest.update(frame.body());
        let digest = digest.finalize();
        let window = if frame.retry() { RETRY_WINDOW } else { COPY_WINDOW };
        if let Some((_, at)) = self.recent.iter_mut().find(|(d, at)| *d == digest && now.since(*at) < window) {
            *at = now;
            return true;
        }
        self.recent.retain(|&(_, at)| now.since(at) < RETRY_WINDOW);
        if self.recent.len() == REMEMBERED {
            self.recent.remove(0);
        }
        self.recent.push((digest, now));
        false
    }
}
