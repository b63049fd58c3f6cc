//! The air of a busy place: the lab's recordings over and over, with addresses that never come again.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use airlint::wire::build::{Draft, Pair};
use airlint::wire::{Kind, Mac};

use crate::daemon::air::{AP, Air, station};
use crate::detection::run::{mpdu, packets_of, recorded};

const HOUR: Duration = Duration::from_secs(3600);
const EPISODES_AN_HOUR: u32 = 30;
/// Stations that are heard to send data, and never again.
const PASSERS_AN_EPISODE: u32 = 10;
/// One episode in so many is at a passing hotspot, whose BSSID is new too.
const HOTSPOTS: u32 = 7;
const FLOOD: u32 = 5000;

/// A recording, and where its frames hold addresses.
struct Episode {
    is_healthy: bool,
    frames: Vec<Template>,
}

struct Template {
    time: Duration,
    bytes: Vec<u8>,
    /// Each place, and whether it is that of a BSSID.
    addresses: Vec<(usize, bool)>,
}

#[derive(Default)]
pub struct Town {
    episodes: Vec<Episode>,
    played: u32,
    strangers: u32,
    pub healthy: u64,
    pub faulty: u64,
}

impl Episode {
    fn load(file: &Path) -> Episode {
        let packets = packets_of(file);
        let frames = Vec::from_iter(packets.iter().map(|packet| mpdu(packet).unwrap().frame));
        let bssids = BTreeSet::from_iter(frames.iter().filter_map(|frame| frame.bssid()));
        let senders = BTreeSet::from_iter(frames.iter().filter_map(|frame| frame.transmitter()));
        let template = |(bytes, time): (&[u8], Duration)| {
            let macs = bytes.array_windows().map(|&bytes| Mac(bytes)).enumerate();
            let addresses = macs.filter(|(_, mac)| senders.contains(mac)).map(|(at, mac)| (at, bssids.contains(&mac)));
            Template { time, bytes: bytes.into(), addresses: addresses.collect() }
        };
        let times = packets.iter().map(|packet| packet.time.since(packets[0].time));
        let frames = frames.iter().map(|frame| frame.bytes()).zip(times).map(template).collect();
        Episode { is_healthy: file.parent().unwrap().ends_with("healthy"), frames }
    }
}

impl Template {
    /// In the episode with this number.
    fn frame(&self, number: u32) -> (Duration, Draft) {
        let mut bytes = self.bytes.clone();
        for &(at, _) in self.addresses.iter().filter(|&&(_, is_bssid)| !is_bssid || number.is_multiple_of(HOTSPOTS)) {
            bytes[at + 2..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, mask)| *byte ^= mask);
        }
        (self.time, Draft(bytes))
    }
}

impl Town {
    pub fn load() -> Town {
        Town { episodes: recorded("check").iter().map(|file| Episode::load(file)).collect(), ..Town::default() }
    }

    /// At least; an episode may have several stations.
    pub fn addresses(&self) -> u32 {
        self.played + self.strangers
    }

    pub fn hour(&mut self, air: &mut Air<impl Write>, with_flood: bool) {
        if with_flood {
            air.send(&Vec::from_iter((0..FLOOD).map(|_| self.stranger().up().auth(0, 1, 0))));
        }
        for _ in 0..EPISODES_AN_HOUR {
            let end = air.time + HOUR / EPISODES_AN_HOUR;
            self.played += 1;
            let episode = &self.episodes[self.played as usize % self.episodes.len()];
            *if episode.is_healthy { &mut self.healthy } else { &mut self.faulty } += 1;
            air.play(episode.frames.iter().map(|template| template.frame(self.played)));
            for _ in 0..PASSERS_AN_EPISODE {
                let data = self.stranger().up().protected(Kind::QosData);
                air.send(&[data.clone(), data.sequence(1)]);
            }
            air.time = air.time.max(end);
        }
    }

    fn stranger(&mut self) -> Pair {
        self.strangers += 1;
        Pair { station: station(self.strangers), ap: AP }
    }
}
