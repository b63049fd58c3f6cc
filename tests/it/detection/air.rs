//! Composed air: APs that beacon as time passes, and a sensor that hears all or some of it.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use airlint::capture::{self, Record, Timestamp};
use airlint::triage::{Event, Settings, Triage};
use airlint::wire::build::{self, Draft, Pair, RADIOTAP, Rsn};
use airlint::wire::{Frame, Framing, Kind, Mac, Radio};

use super::run::borrowed;
use crate::capture::Owned;

const START: Timestamp = Timestamp(1_800_000_000_000_000_000);
const BEACON_INTERVAL: Duration = Duration::from_micros(102_400);
const BARE_RADIOTAP: [u8; 8] = [0, 0, 8, 0, 0, 0, 0, 0];
/// An element that claims more bytes than follow it.
pub const BROKEN_ELEMENT: [u8; 4] = [221, 200, 0x5a, 0xa5];
const PRIVACY: u8 = 0x10;

pub fn station(number: u32) -> Mac {
    let [a, b, c, d] = number.to_be_bytes();
    Mac([2, 0x11, a, b, c, d])
}

pub fn ap(number: u32) -> Mac {
    let [a, b, c, d] = number.to_be_bytes();
    Mac([2, 0xaa, a, b, c, d])
}

#[derive(Clone)]
pub struct Network {
    pub ssid: Vec<u8>,
    /// `None` for an open network.
    pub rsn: Option<Rsn>,
    pub channel: u8,
    /// The channel to which it says that it will move.
    pub announced: Option<u8>,
    pub booted: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self { ssid: b"office".into(), rsn: Some(Rsn::psk()), channel: 6, announced: None, booted: Duration::ZERO }
    }
}

impl Network {
    /// `at` is where the frame has its capabilities.
    pub fn with_privacy(&self, mut draft: Draft, at: usize) -> Draft {
        if self.rsn.is_none() {
            draft.0[at] &= !PRIVACY;
        }
        draft
    }

    pub fn rsn_element(&self) -> Vec<u8> {
        self.rsn.as_ref().map(Rsn::element).unwrap_or_default()
    }

    pub fn beacon(&self, bssid: Mac, uptime: Duration) -> Draft {
        let mut beacon = build::beacon(bssid, &self.ssid).with(build::channel(self.channel)).with(self.rsn_element());
        beacon.0[24..32].copy_from_slice(&(uptime.as_micros() as u64).to_le_bytes());
        let switch = self.announced.map(|channel| build::element(37, [1, channel, 5]));
        self.with_privacy(beacon.with(switch.unwrap_or_default()), 34)
    }
}

/// What becomes of one frame on its way to the sensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Heard,
    Missed,
    /// Heard three times, the last two with the retry flag.
    Retried,
    /// Its checksum is wrong, and the driver does not say so.
    Corrupt,
}

#[derive(Default)]
pub struct Air {
    pub packets: Vec<Owned>,
    /// The numbers of the packets before which this machine dropped some.
    pub losses: Vec<u64>,
    /// The frames that alerts must cite, each with its link.
    pub cited: Vec<(u64, Pair)>,
    pub networks: BTreeMap<Mac, Network>,
    pub elapsed: Duration,
    /// How far the sensor's clock has been set, in nanoseconds.
    pub offset: i64,
    pub dbm: Option<i8>,
    /// The sniffer gives no checksums, and garbles the tail of management frames.
    pub garbling: bool,
    next_beacon: Duration,
    /// By transmitter, and for QoS data also by receiver.
    sequences: HashMap<(Mac, Option<Mac>), u16>,
}

impl Air {
    /// Lets time pass. `fate` is that of the beacons.
    pub fn wait(&mut self, time: Duration, fate: Fate) {
        let until = self.elapsed + time;
        while self.next_beacon <= until {
            self.elapsed = self.next_beacon;
            self.next_beacon += BEACON_INTERVAL;
            for (bssid, network) in self.networks.clone() {
                self.send(network.beacon(bssid, self.uptime(&network)), network.channel, fate);
            }
        }
        self.elapsed = until;
    }

    pub fn uptime(&self, network: &Network) -> Duration {
        self.elapsed - network.booted
    }

    pub fn send(&mut self, draft: Draft, channel: u8, fate: Fate) {
        let frame = Frame::parse(&draft.0, Framing::default()).unwrap();
        let (kind, receiver) = (frame.kind(), frame.receiver());
        let counter = self.sequences.entry((frame.transmitter().unwrap(), kind.is_qos().then_some(receiver)));
        let sequence = *counter.and_modify(|last| *last = (*last + 1) % 4096).or_default();
        let mut draft = draft.sequence(sequence);
        if !receiver.is_group() {
            draft.0[2..4].copy_from_slice(&314u16.to_le_bytes());
        }
        let copies = match fate {
            Fate::Missed => vec![],
            Fate::Retried => vec![draft.clone(), draft.clone().retry(), draft.retry()],
            Fate::Heard | Fate::Corrupt => vec![draft],
        };
        for copy in copies {
            let radio = Radio { mhz: Some(2407 + 5 * u16::from(channel)), dbm: self.dbm.or(Some(-50)) };
            let mut data = match kind {
                _ if !self.garbling => copy.radiotap_at(radio),
                Kind::QosData => [&BARE_RADIOTAP[..], &copy.0].concat(),
                _ => [&BARE_RADIOTAP[..], &copy.0, &BROKEN_ELEMENT].concat(),
            };
            *data.last_mut().unwrap() ^= u8::from(fate == Fate::Corrupt);
            let (number, time) = (self.next_number(), Timestamp((START + self.elapsed).0 + self.offset));
            self.packets.push(Owned { number, time, link_type: RADIOTAP, wire_len: data.len(), data });
        }
    }

    pub fn next_number(&self) -> u64 {
        self.packets.len() as u64 + 1
    }

    pub fn events(&self) -> Vec<Event> {
        let (mut triage, mut events) = (Triage::new(&Settings::default()), Vec::new());
        for packet in &self.packets {
            if self.losses.contains(&packet.number) {
                triage.lost(1, &mut events);
            }
            triage.packet(&borrowed(packet), &mut events);
        }
        triage.finish(&mut events);
        events
    }
}

pub fn write<'a>(path: &Path, packets: impl IntoIterator<Item = &'a Owned>) {
    let records = packets.into_iter().map(|packet| Record::new(packet.time, &packet.data));
    capture::write_pcapng(BufWriter::new(File::create(path).unwrap()), RADIOTAP, records).unwrap();
}
