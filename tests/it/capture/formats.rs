//! The variants of pcap and pcapng, written here byte by byte.

use airlint::capture::Timestamp;
use airlint::wire::Link;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Owned, drain, gzip, open, read};
use crate::support::writer::{WRITERS, Writer};

const SECOND: i64 = 1_000_000_000;

impl Writer {
    /// Two packets of three bytes, the second cut from nine.
    fn pcap(self, magic: i64, link_type: i64, record_extra: usize) -> Vec<u8> {
        let header = self.numbers(&[(magic, 4), (2, 2), (4, 2), (0, 8), (65535, 4), (link_type, 4)]);
        let record = |words| [self.words(words), vec![0; record_extra], vec![1, 2, 3]].concat();
        [header, record(&[10, 5, 3, 3]), record(&[0xffff_ffff, 0, 3, 9])].concat()
    }

    fn packet(self, interface: i64, ticks: i64) -> Vec<u8> {
        self.block(6, &[&self.words(&[interface, ticks >> 32, ticks, 3, 3]), &[1, 2, 3]])
    }

    fn pcapng(self) -> Vec<u8> {
        let other = Writer { big_endian: !self.big_endian };
        let blocks = [
            self.section(),
            self.interface(127, 2, &[]),
            self.interface(1, 0, &[(2, b"eth\xff0"), (9, &[9])]),
            self.packet(0, 7),
            self.packet(1, 7),
            self.block(4, &[&[0; 4]]),
            self.block(3, &[&self.words(&[3]), &[1, 2]]),
            self.block(0x0bad, &[&[0; 8]]),
            self.block(2, &[&self.numbers(&[(1, 2), (0, 2)]), &self.words(&[0, 8, 3, 3]), &[1, 2, 3]]),
            other.section(),
            other.interface(105, 0, &[(9, &[0x80 | 10]), (14, &other.numbers(&[(-2, 8)])), (13, &[4])]),
            other.interface(192, 0, &[(9, &[0])]),
            other.interface(119, 0, &[(9, &[12])]),
            other.packet(0, 512),
            other.packet(1, -1),
            other.packet(2, 5000),
        ];
        blocks.concat()
    }
}

fn files() -> impl Iterator<Item = Vec<u8>> {
    let plain = WRITERS.into_iter().flat_map(|writer| [writer.pcap(0xa1b2_c3d4, 127, 0), writer.pcapng()]);
    plain.flat_map(|file| [gzip(&file), file])
}

#[test]
fn reads_each_kind_of_pcap() {
    let packet =
        |number, time, wire_len| Owned { number, time: Timestamp(time), link_type: 127, data: vec![1, 2, 3], wire_len };
    for writer in WRITERS {
        for (magic, tick, extra) in [(0xa1b2_c3d4, 1000, 0), (0xa1b2_3c4d, 1, 0), (0xa1b2_cd34, 1000, 8)] {
            let expected = [packet(1, 10 * SECOND + 5 * tick, 3), packet(2, 0xffff_ffff * SECOND, 9)];
            assert_eq!(read(&writer.pcap(magic, 127, extra)).unwrap(), expected);
        }
        let with_fcs = read(&writer.pcap(0xa1b2_c3d4, 0x2400_0069, 0)).unwrap();
        assert_eq!(Link::from_dlt(with_fcs[0].link_type), Some(Link::Ieee80211Fcs));
    }
}

#[test]
fn reads_pcapng_with_mixed_sections_interfaces_units_and_blocks() {
    let expected = [
        (1, 7000, Link::Radiotap, 3),
        (2, 7, Link::Ethernet, 3),
        (3, 7, Link::Radiotap, 2),
        (5, 8, Link::Ethernet, 3),
        (6, -3 * SECOND / 2, Link::Ieee80211Fcs, 3),
        (7, i64::MAX, Link::Ppi, 3),
        (8, 5, Link::Prism, 3),
    ];
    for writer in WRITERS {
        let packets = read(&writer.pcapng()).unwrap();
        assert!(packets.iter().all(|packet| [1, 2, 3].starts_with(&packet.data) && packet.wire_len == 3));
        let summary = |one: &Owned| (one.number, one.time.0, Link::from_dlt(one.link_type).unwrap(), one.data.len());
        assert_eq!(packets.iter().map(summary).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn gzip_members_may_split_a_file_anywhere() {
    let file = WRITERS[0].pcapng();
    let members: Vec<u8> = file.chunks(7).flat_map(gzip).collect();
    assert_eq!(read(&members).unwrap(), read(&file).unwrap());
}

#[test]
fn a_record_may_be_larger_than_the_buffer() {
    let packets = [vec![1; 200_000], vec![2; 10]];
    let read = read(&crate::support::pcapng(127, &packets)).unwrap();
    assert!(read.iter().map(|packet| &packet.data).eq(&packets));
}

#[test]
fn a_file_that_is_cut_off_gives_its_whole_packets() {
    for file in files() {
        let mut source = open(&file).unwrap();
        let whole = drain(&mut source).unwrap();
        assert!(!source.was_cut_off());
        for missing in 1..=9 {
            let mut source = open(&file[..file.len() - missing]).unwrap();
            let packets = drain(&mut source).unwrap();
            assert!(source.was_cut_off() && whole.starts_with(&packets) && packets.len() + 1 >= whole.len());
        }
    }
}

#[test]
fn damage_is_an_error_that_says_where() {
    let writer = WRITERS[0];
    let start = [writer.section(), writer.interface(127, 0, &[]), writer.packet(0, 0)].concat();
    let cases = [
        (writer.pcap(0xa1b2_c3d4, 127, 0), writer.words(&[0, 0, 1 << 30, 0]), "after packet 2 claims 1073741824 bytes"),
        (start.clone(), writer.words(&[6, 1 << 30, 0]), "the limit is 16777216"),
        (start.clone(), writer.words(&[6, 16, 0, 20]), "after packet 1: the two lengths of a block differ"),
        (start.clone(), writer.words(&[6, 0, 0, 0]), "the two lengths of a block differ"),
        (start.clone(), writer.block(0x0a0d_0d0a, &[&writer.words(&[0x1a2b_3c4d, 2, -1, -1])]), "version 1"),
        (start.clone(), writer.packet(1, 0), "an interface that is not described"),
        (start, writer.block(6, &[&writer.words(&[0, 0, 0, 50, 50])]), "too short for its contents"),
    ];
    for (start, damage, message) in cases {
        let error = read(&[start, damage].concat()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn no_mutation_of_a_file_panics() {
    let mut rng = StdRng::seed_from_u64(3);
    let mut readable = 0;
    for file in files() {
        for _ in 0..2000 {
            let mut file = file.clone();
            for _ in 0..rng.random_range(1..=3) {
                let at = rng.random_range(..file.len());
                file[at] = [0, 0xff, rng.random()][rng.random_range(..3usize)];
            }
            file.truncate(rng.random_range(..2 * file.len()));
            readable += read(&file).iter().flatten().filter(|packet| packet.time.to_string().ends_with('Z')).count();
        }
    }
    assert!(readable > 2000);
}
