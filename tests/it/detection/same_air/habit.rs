//! What drivers, tools and other makes of device do to a capture without changing what happened in it.

use std::ops::Range;
use std::time::Duration;

use airlint::capture::Timestamp;
use airlint::wire::build::{self, Draft, Pair};
use airlint::wire::{Field, Frame, Framing, Kind, Value};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::detection::secrets::Fields;

pub const SET_BACK: Duration = Duration::from_secs(3600);
/// Less than a certificate's frame, and more than DHCP needs.
const SNAPSHOT: usize = 600;
const ORDER: u8 = 0x80;
const SSID: u8 = 0;
const RSN: u8 = 48;

/// A frame on its way to a file.
#[derive(Clone, PartialEq)]
pub struct Heard {
    /// The number in the recording of the frame that it is, or follows.
    pub original: u64,
    pub time: Timestamp,
    pub frame: Draft,
    pub checksum: Checksum,
    /// How many of its last bytes the snapshot length cuts off.
    pub cut: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Checksum {
    Right,
    Wrong,
    /// Wrong, and the driver says so.
    Flagged,
}

impl Heard {
    pub fn new(original: u64, time: Timestamp, frame: Draft) -> Heard {
        Heard { original, time, frame, checksum: Checksum::Right, cut: 0 }
    }

    pub fn parsed(&self) -> Frame<'_> {
        Frame::parse(&self.frame.0, Framing::default()).unwrap()
    }

    fn ack(&self) -> Heard {
        let sender = self.parsed().transmitter().unwrap_or_default();
        Heard::new(self.original, self.time, Pair { station: sender, ap: sender }.down().frame(Kind::Ack))
    }

    /// Where the body of the first element with this id is.
    fn element(&self, id: u8) -> Option<Range<usize>> {
        let is_it =
            |(field, value, _): &(Field, Value, _)| (*field, *value) == (Field::TagNumber, Value::Uint(id.into()));
        let at = Fields::of(&self.parsed()).0.into_iter().find(is_it)?.2.end;
        Some(at + 1..at + 1 + usize::from(self.frame.0[at]))
    }

    fn rsn(&self) -> Option<&[u8]> {
        Some(&self.frame.0[self.element(RSN)?])
    }

    /// The lengths around an element in an EAPOL frame follow it.
    fn edit_element(&mut self, id: u8, edit: impl FnOnce(&[u8]) -> Vec<u8>) {
        let Some(at) = self.element(id) else { return };
        let (body, fields) = (edit(&self.frame.0[at.clone()]), Fields::of(&self.parsed()).0);
        let lengths = fields.iter().filter(|(field, ..)| matches!(field, Field::EapolLength | Field::KeyDataLength));
        for (length, place) in Vec::from_iter(lengths.map(|(_, value, place)| (value.uint().unwrap(), place.clone()))) {
            self.frame.0[place].copy_from_slice(&((length as usize + body.len() - at.len()) as u16).to_be_bytes());
        }
        self.frame.0.splice(at.start - 2..at.end, build::element(id, body));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    EmptySsid,
    NulSsid,
    Latin1Ssid,
    ShortRsn,
    ShortBeaconRsn,
    HtControl,
    /// Each frame is heard again, at once or 30 ms later.
    SecondRadio,
    /// Nearly every checksum is wrong.
    Anonymised,
    UnflaggedNoise,
    FlaggedNoise,
    /// Some of them with a timestamp from before the frame that they answer.
    Acks,
    ClockSetBack,
    Snapped,
}

use Habit::*;

impl Habit {
    /// In the order in which they apply.
    pub const ALL: [Habit; 13] = [
        EmptySsid,
        NulSsid,
        Latin1Ssid,
        ShortRsn,
        ShortBeaconRsn,
        HtControl,
        SecondRadio,
        Anonymised,
        UnflaggedNoise,
        FlaggedNoise,
        Acks,
        ClockSetBack,
        Snapped,
    ];

    /// Where no checksum is right, nothing tells a corrupt frame.
    pub fn goes_with(self, earlier: Habit) -> bool {
        (earlier, self) != (Anonymised, UnflaggedNoise)
    }

    /// With the others, scores may differ but not verdicts. A late copy of a data frame passes for a new one.
    pub fn keeps_tokens(self) -> bool {
        !matches!(self, EmptySsid | NulSsid | Latin1Ssid | SecondRadio | Snapped)
    }

    pub fn apply(self, air: &mut Vec<Heard>, rng: &mut StdRng) {
        let is_beacon = |heard: &&mut Heard| heard.parsed().kind() == Kind::Beacon;
        match self {
            EmptySsid => air.iter_mut().filter(is_beacon).for_each(|heard| heard.edit_element(SSID, |_| vec![])),
            NulSsid => {
                air.iter_mut().filter(is_beacon).for_each(|heard| heard.edit_element(SSID, |name| vec![0; name.len()]))
            }
            Latin1Ssid => {
                let accented = |name: &[u8]| name.iter().map(|&byte| if byte == 0 { 0 } else { byte | 0x80 }).collect();
                air.iter_mut().for_each(|heard| heard.edit_element(SSID, accented));
            }
            ShortRsn => shorten_stations_rsn(air, rng),
            ShortBeaconRsn => shorten_beacons_rsn(air, rng),
            HtControl => {
                for heard in air {
                    let (kind, at) = (heard.parsed().kind(), heard.parsed().header_len());
                    if (kind.is_qos() || kind.is_management()) && !heard.parsed().receiver().is_group() {
                        heard.frame.0[1] |= ORDER;
                        heard.frame.0.splice(at..at, [0x03, 0x04, 0x30, 0x00]);
                    }
                }
            }
            SecondRadio => {
                let lag = Duration::from_millis(30 * rng.random_range(0..2));
                air.extend(air.clone().into_iter().map(|heard| Heard { time: heard.time + lag, ..heard }));
                air.sort_by_key(|heard| heard.time);
            }
            // A right checksum among the first few is just what a noisy radio gives.
            Anonymised => air.iter_mut().zip(1..).filter(|&(_, n)| n < 50 || n % 25 != 0).for_each(|(heard, _)| {
                heard.checksum = Checksum::Wrong;
            }),
            UnflaggedNoise | FlaggedNoise => follow(air, |heard| {
                // A control frame has no sequence number, and no checksum of a cut frame is captured.
                let mut frame = (24..=SNAPSHOT).contains(&heard.frame.0.len()).then(|| heard.frame.clone())?;
                // From the sequence number to the first fields, where a status or a reason is.
                let at = rng.random_range(22..frame.0.len().min(40));
                frame.0[at] ^= rng.random_range(1..=255u8);
                let checksum = if self == FlaggedNoise { Checksum::Flagged } else { Checksum::Wrong };
                rng.random_bool(0.3).then_some(Heard { frame, checksum, ..*heard })
            }),
            Acks => follow(air, |heard| {
                let time = Timestamp(heard.time.0 - 1000 * rng.random_range(0..200));
                (!heard.parsed().receiver().is_group()).then(|| Heard { time, ..heard.ack() })
            }),
            ClockSetBack => {
                // An ACK marks the instant, or the time between the two frames around the step would be lost.
                let at = rng.random_range(1..air.len());
                let now = air[..at].iter().map(|heard| heard.time).max().unwrap();
                air.insert(at, Heard { time: now, ..air[at - 1].ack() });
                air[at..].iter_mut().for_each(|heard| heard.time.0 -= SET_BACK.as_nanos() as i64);
            }
            Snapped => air.iter_mut().for_each(|heard| heard.cut = heard.frame.0.len().saturating_sub(SNAPSHOT)),
        }
    }
}

fn follow(air: &mut Vec<Heard>, mut with: impl FnMut(&Heard) -> Option<Heard>) {
    *air = air.iter().flat_map(|heard| [Some(heard.clone()), with(heard)]).flatten().collect();
}

/// A station's element ends after any part from which on it would hold only the standard's defaults.
fn shorten_stations_rsn(air: &mut [Heard], rng: &mut StdRng) {
    const DEFAULTS: [u8; 20] = [1, 0, 0, 0x0f, 0xac, 4, 1, 0, 0, 0x0f, 0xac, 4, 1, 0, 0, 0x0f, 0xac, 1, 0, 0];
    for heard in air.iter_mut().filter(|heard| heard.parsed().transmitter() != heard.parsed().bssid()) {
        heard.edit_element(RSN, |body| {
            let may_end = |&end: &usize| body.get(end..) == Some(&DEFAULTS[end..]) && [body[6], body[12]] == [1, 1];
            let ends = Vec::from_iter([2, 6, 12, 18].into_iter().filter(may_end));
            body[..ends.get(rng.random_range(0..ends.len().max(1))).map_or(body.len(), |&end| end)].into()
        });
    }
}

/// It ends after any of its parts, unless that could hide a change in it.
fn shorten_beacons_rsn(air: &mut [Heard], rng: &mut StdRng) {
    let beacons = Vec::from_iter(air.iter_mut().filter(|heard| heard.parsed().kind() == Kind::Beacon));
    if beacons.iter().all(|heard| heard.rsn() == beacons[0].rsn()) {
        let parts = rng.random_range(0..4);
        let end = |body: &[u8]| {
            let list = |at: usize| at + 2 + 4 * usize::from(body[at]);
            [2, 6, list(6), list(list(6))][parts]
        };
        beacons.into_iter().for_each(|heard| heard.edit_element(RSN, |body| body[..end(body)].into()));
    }
}
