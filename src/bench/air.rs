//! The frames that are timed: a recording over and over, and a crowd that joins at once.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::capture::{self, Next, Packet, Record, Source, Timestamp};
use crate::wire::build::{self, Draft, Key, Pair, RADIOTAP, Rsn};
use crate::wire::{Kind, Mac};

const START: Timestamp = Timestamp(1_800_000_000_000_000_000);
/// Between the end of one file and the start of the next.
const PAUSE: Duration = Duration::from_secs(1);

/// Radiotap packets that can be repeated without end, their time always running on.
pub struct Air {
    /// Each with its time since the start, and its length on the wire.
    packets: Vec<(Duration, Vec<u8>, usize)>,
    length: Duration,
}

impl Air {
    /// Up to `most` radiotap packets of files and folders, one file after another.
    pub fn read(paths: &[PathBuf], most: usize) -> Result<Self> {
        let (mut packets, mut length) = (Vec::new(), Duration::ZERO);
        for file in capture::capture_files(paths)? {
            let (mut source, mut first, start) = (capture::open_file(&file)?, None, length + PAUSE);
            while packets.len() < most
                && let Next::Packet(packet) = source.next()?
            {
                if packet.link_type == RADIOTAP {
                    let at = start + packet.time.since(*first.get_or_insert(packet.time));
                    length = length.max(at);
                    packets.push((at, packet.data.to_vec(), packet.wire_len));
                }
            }
        }
        ensure!(!packets.is_empty(), "{paths:?} holds no radiotap packets: name a capture from a monitor interface");
        Ok(Self { packets, length })
    }

    /// WPA2 joins from authentication to the first data, in step: every station's first frame, then every second.
    pub fn crowd(stations: u16) -> Self {
        let joins: Vec<_> = (0..stations).map(join).collect();
        let frames = (0..joins[0].len()).flat_map(|step| joins.iter().map(move |join| join[step].radiotap()));
        let gap = Duration::from_millis(10) / u32::from(stations);
        let packets: Vec<_> = (1..).zip(frames).map(|(index, data)| (gap * index, data.clone(), data.len())).collect();
        Self { length: gap * packets.len() as u32, packets }
    }

    /// How many packets come before the first repeats.
    pub fn frames(&self) -> usize {
        self.packets.len()
    }

    pub fn repeated(&self) -> impl Iterator<Item = Packet<'_>> {
        let rounds = (0..).flat_map(|round| self.packets.iter().map(move |packet| (round, packet)));
        rounds.zip(1..).map(|((round, (at, data, wire_len)), number)| {
            let time = START + self.length * round + *at;
            Packet { number, time, link_type: RADIOTAP, data, wire_len: *wire_len }
        })
    }

    pub fn write(&self, frames: usize, path: &Path) -> Result<()> {
        let record = |Packet { time, data, wire_len, .. }| Record { wire_len, ..Record::new(time, data) };
        capture::write_pcapng(BufWriter::new(File::create(path)?), RADIOTAP, self.repeated().take(frames).map(record))
    }
}

/// Fifty stations share an AP.
fn join(number: u16) -> Vec<Draft> {
    let [high, low] = number.to_be_bytes();
    let pair = Pair { station: Mac([2, 0x11, 0, 0, high, low]), ap: Mac([2, 0xaa, 0, 0, 0, (number / 50) as u8]) };
    let (up, down, rsn) = (pair.up(), pair.down(), Rsn::psk().element());
    let frames = [
        up.auth(0, 1, 0),
        down.auth(0, 2, 0),
        up.assoc_request().with(build::ssid("office")).with(build::rates()).with(&rsn),
        down.assoc_response(0, number % 50 + 1).with(build::rates()),
        down.data(Key::m1(1, [7; 32])),
        up.data(Key::m2(1, [8; 32], rsn)),
        down.data(Key::m3(2, [7; 32])),
        up.data(Key::m4(2)),
        up.protected(Kind::QosData),
        down.protected(Kind::QosData),
    ];
    (0..).zip(frames).map(|(index, frame)| frame.sequence(index)).collect()
}
