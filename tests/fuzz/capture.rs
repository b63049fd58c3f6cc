//! Capture files, link types, encapsulations and frames.
//!
//! An input is a file. What is none is one packet, after two bytes of link type and a byte that says how many more it
//! had on the wire: no container then has to stay whole while the packet changes.

#![no_main]

#[path = "../it/dissect/exercise.rs"]
mod exercise;
#[path = "../it/dissect/samples.rs"]
mod samples;
mod support;
#[allow(dead_code, reason = "only the packets are needed")]
#[path = "../it/support/wrappers.rs"]
mod wrappers;
#[path = "../it/support/writer.rs"]
mod writer;

use std::{fs, io};

use airlint::capture::{self, Next, Record, Source, Timestamp};
use airlint::wire::Link;
use airlint::wire::build::RADIOTAP;
use exercise::exercise;

libfuzzer_sys::fuzz_target!(init: support::sow(seeds), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    if let &[low, high, missing, ref data @ ..] = input
        && let Some(link) = Link::from_dlt(u16::from_le_bytes([low, high]).into())
    {
        exercise(link, data, data.len() + usize::from(missing));
    } else if let Err(error) = read_file(input) {
        assert!(!error.to_string().contains(char::is_control));
    }
}

fn read_file(bytes: &[u8]) -> anyhow::Result<()> {
    let (mut file, mut last) = (capture::open_reader("input", io::Cursor::new(bytes.to_vec()))?, 0);
    while let Next::Packet(packet) = file.next()? {
        assert!(packet.number > last && packet.wire_len >= packet.data.len());
        assert!(packet.time.to_string().ends_with('Z'));
        last = packet.number;
        if let Some(link) = Link::from_dlt(packet.link_type) {
            exercise(link, packet.data, packet.wire_len);
        }
    }
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let alone = |link_type: u32, data: &[u8]| [&link_type.to_le_bytes()[..2], &[0], data].concat();
    let mut seeds = Vec::from_iter(samples::frames().iter().map(|frame| alone(105, &frame.0)));
    for wrapped in wrappers::all(&samples::PAIR.down().auth(0, 2, 17)) {
        let mut pcapng = Vec::new();
        capture::write_pcapng(&mut pcapng, wrapped.link_type, [Record::new(Timestamp(0), &wrapped.packet)]).unwrap();
        seeds.extend([pcapng, alone(wrapped.link_type, &wrapped.packet)]);
    }
    for writer in writer::WRITERS {
        let frame = samples::PAIR.down().deauth(2).with_fcs();
        let (len, offset) = (frame.len() as i64, writer.numbers(&[(-2, 8)]));
        let blocks = [
            writer.section(),
            // The unit and offset of times, and the length of the FCS.
            writer.interface(105, 0, &[(9, &[0x8a]), (14, &offset), (13, &[4])]),
            writer.block(2, &[&writer.words(&[0, 0, 8, len, len]), &frame]),
            writer.block(3, &[&writer.words(&[len]), &frame]),
        ];
        seeds.push(blocks.concat());
    }
    for path in support::recordings().into_iter().step_by(4) {
        let mut file = capture::open_file(&path).unwrap();
        while let Next::Packet(packet) = file.next().unwrap() {
            seeds.extend((packet.number <= 60).then(|| alone(RADIOTAP, packet.data)));
        }
    }
    let start = |path| fs::read(support::in_project(path)).unwrap()[..600].to_vec();
    seeds.extend([start(support::REFUSED), start("tests/samples/ap-full.pcap")]);
    seeds.sort();
    seeds.dedup();
    seeds
}
