//! What holds for any input.

use airlint::capture;
use airlint::wire::{Frame, Framing, Link};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::exercise::exercise;
use super::{Seen, samples};
use crate::capture::read_all;
use crate::support::shared_captures;
use crate::support::wrappers;

fn built_packets() -> Vec<(Link, Vec<u8>)> {
    let wrapped = samples::frames().into_iter().flat_map(|frame| wrappers::all(&frame));
    wrapped.map(|case| (Link::from_dlt(case.link_type).unwrap(), case.packet)).collect()
}

fn mutate_and_exercise(packets: &[(Link, Vec<u8>)], rounds: usize) {
    let mut rng = StdRng::seed_from_u64(1);
    let mut frames = 0;
    for _ in 0..rounds {
        let (link, mut data) = packets[rng.random_range(..packets.len())].clone();
        for _ in 0..rng.random_range(1..=4) {
            let at = rng.random_range(..=data.len());
            match (rng.random_range(0..8), data.get_mut(at)) {
                (0, _) => data.truncate(at),
                (1, _) | (_, None) => data.insert(at, rng.random()),
                (2, Some(byte)) => *byte = 0,
                (3, Some(byte)) => *byte = 0xff,
                (4 | 5, Some(byte)) => *byte ^= 1 << rng.random_range(0..8),
                (_, Some(byte)) => *byte = rng.random(),
            }
        }
        let wire_len = [data.len(), data.len(), data.len() + 2, 0, usize::MAX][rng.random_range(..5usize)];
        frames += usize::from(exercise(link, &data, wire_len));
    }
    assert!(frames > rounds / 2, "the mutations leave too little to dissect");
}

#[test]
fn no_mutation_of_a_built_packet_panics() {
    mutate_and_exercise(&built_packets(), 1_000_000);
}

#[test]
fn no_mutation_of_a_real_packet_panics() {
    let Some(folder) = shared_captures() else { return };
    let files = capture::capture_files(&["formats", "joins", "lab"].map(|name| folder.join(name))).unwrap();
    let packets = files.iter().flat_map(|file| read_all(capture::open_file(file).unwrap()).unwrap());
    let packets: Vec<_> = packets.map(|packet| (Link::from_dlt(packet.link_type).unwrap(), packet.data)).collect();
    mutate_and_exercise(&packets, 500_000);
}

#[test]
fn dissection_allocates_nothing() {
    let packets = built_packets();
    let mut frames = 0;
    let allocations = allocation_counter::measure(|| {
        for (link, data) in &packets {
            frames += usize::from(exercise(*link, data, data.len()));
            exercise(*link, &data[..data.len() - 7], data.len() - 7);
        }
    });
    assert!(frames > packets.len() * 99 / 100);
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_cut_frame_has_no_fault() {
    for draft in samples::frames() {
        for len in 0..=draft.0.len() {
            let Ok(frame) = Frame::parse(&draft.0[..len], Framing { cut: true, ..Framing::default() }) else {
                continue;
            };
            assert_eq!(Seen::of(&frame).faults, [], "{:02x?}", frame.bytes());
        }
    }
}

/// Whole, and cut after every byte.
#[test]
fn overwriting_what_is_secret_or_opaque_leaves_no_secret_and_every_other_field() {
    let mut rng = StdRng::seed_from_u64(2);
    for draft in samples::frames() {
        for len in 0..=draft.0.len() {
            let framing = Framing { cut: len < draft.0.len(), ..Framing::default() };
            let Ok(frame) = Frame::parse(&draft.0[..len], framing) else { continue };
            let before = Seen::of(&frame);
            let mut bytes = frame.bytes().to_vec();
            for (_, _, at) in before.fields.iter().filter(|(field, ..)| field.is_secret()) {
                if bytes[at.clone()].iter().any(|&byte| byte != 0) {
                    bytes[at.clone()].fill_with(|| rng.random_range(0x80..0xf0));
                }
            }
            before.opaque.iter().for_each(|at| bytes[at.clone()].fill(0));
            assert!(!bytes.windows(2).any(|pair| pair == [samples::SECRET; 2]), "{bytes:02x?}");

            let after = Seen::of(&Frame::parse(&bytes, framing).unwrap());
            assert!(framing.cut || after.fields.len() == before.fields.len());
            assert!(after.fields.len() >= before.fields.len() && after.faults.is_empty(), "{bytes:02x?}");
            for (old, new) in before.fields.iter().zip(&after.fields) {
                assert!((old.0, &old.2) == (new.0, &new.2) && (old.0.is_secret() || old.1 == new.1), "{old:?} {new:?}");
            }
        }
    }
}
