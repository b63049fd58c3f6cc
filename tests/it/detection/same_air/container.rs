//! The files that hold the packets.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::capture::{Owned, gzip};
use crate::support::wrappers;
use crate::support::writer::{WRITERS, Writer};

const SECOND: i64 = 1_000_000_000;
/// The code of each unit of time, and how many make a second.
const UNITS: [(u8, i128); 4] = [(6, 1_000_000), (9, 1_000_000_000), (12, 1_000_000_000_000), (0x80 | 30, 1 << 30)];

/// Each comes in either byte order, and plain or in one or many gzip members.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Container {
    Pcap,
    NanosecondPcap,
    ModifiedPcap,
    Pcapng,
    /// As `mergecap` and `cat` leave it: sections, interfaces with their own units, and a wire's traffic.
    MergedPcapng,
}

use Container::*;

impl Container {
    pub const ALL: [Container; 5] = [Pcap, NanosecondPcap, ModifiedPcap, Pcapng, MergedPcapng];

    pub fn mixes_links(self) -> bool {
        self == MergedPcapng
    }

    pub fn write(self, packets: &[Owned], rng: &mut StdRng) -> Vec<u8> {
        let writer = *WRITERS.choose(rng).unwrap();
        let file = match self {
            Pcap => pcap(writer, 0xa1b2_c3d4, 1000, 0, packets),
            NanosecondPcap => pcap(writer, 0xa1b2_3c4d, 1, 0, packets),
            ModifiedPcap => pcap(writer, 0xa1b2_cd34, 1000, 8, packets),
            Pcapng => section(writer, packets, rng),
            MergedPcapng => {
                // At the end, where it shifts the number of no frame.
                let (last, data) = (packets.last().unwrap(), wrappers::udp(53, &[0; 30]));
                let packets = [packets, &[Owned { link_type: 1, wire_len: data.len(), data, ..*last }]].concat();
                let parts = packets.chunks(rng.random_range(5..100));
                parts.flat_map(|part| section(*WRITERS.choose(rng).unwrap(), part, rng)).collect()
            }
        };
        match rng.random_range(0..4) {
            0 => gzip(&file),
            1 => file.chunks(rng.random_range(500..9000)).flat_map(gzip).collect(),
            _ => file,
        }
    }
}

fn pcap(writer: Writer, magic: i64, tick: i64, record_extra: usize, packets: &[Owned]) -> Vec<u8> {
    let mut file = writer.numbers(&[(magic, 4), (2, 2), (4, 2), (0, 8), (65535, 4), (packets[0].link_type.into(), 4)]);
    for Owned { time, data, wire_len, .. } in packets {
        file.extend(writer.words(&[time.0 / SECOND, time.0 % SECOND / tick, data.len() as i64, *wire_len as i64]));
        file.extend([&vec![0; record_extra][..], data].concat());
    }
    file
}

/// Each interface is described just before its first packet.
fn section(writer: Writer, packets: &[Owned], rng: &mut StdRng) -> Vec<u8> {
    let (mut file, mut interfaces) = (writer.section(), Vec::new());
    let offset = packets.iter().map(|packet| packet.time.0 / SECOND).min().unwrap();
    for Owned { time, link_type, data, wire_len, .. } in packets {
        let id = interfaces.iter().position(|(known, _)| known == link_type).unwrap_or_else(|| {
            let (unit, per_second) = *UNITS.choose(rng).unwrap();
            file.extend(writer.interface(
                (*link_type).into(),
                0,
                &[(9, &[unit]), (14, &writer.numbers(&[(offset, 8)]))],
            ));
            interfaces.push((*link_type, per_second));
            interfaces.len() - 1
        });
        let ticks = (i128::from(time.0 - offset * SECOND) * interfaces[id].1) as u128;
        let ticks = ticks.div_ceil(SECOND as u128) as i64;
        let header = writer.words(&[id as i64, ticks >> 32, ticks, data.len() as i64, *wire_len as i64]);
        file.extend(writer.block(6, &[&header, data]));
    }
    file
}
