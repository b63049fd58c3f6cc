//! Records, compression and frames.

use std::io::Write;

use airlint::token::Layout;
use airlint::wire::build::{RADIOTAP, element, extension};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::{assert_refused, capped, untrained};
use crate::capture::gzip;
use crate::daemon::harness::{Site, json_values};
use crate::dissect::samples::PAIR;
use crate::support::writer::Writer;
use crate::support::{output_of, pcapng};

const WRITER: Writer = Writer { big_endian: false };

#[test]
fn a_capture_past_a_limit_is_refused() {
    let pcap = WRITER.words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, RADIOTAP.into()]);
    let (section, interface) = (WRITER.section(), WRITER.interface(RADIOTAP.into(), 0, &[]));
    let mut zeros = GzEncoder::new(Vec::new(), Compression::best());
    zeros.write_all(&vec![0; 1 << 20]).unwrap();
    let mut garbled = gzip(&pcap);
    garbled[10] = 0xff;
    let site = Site::new();
    for (parts, reason) in [
        ([pcap.clone(), WRITER.words(&[0, 0, (256 << 10) + 1, 0])], "the limit is 262144"),
        ([pcap.clone(), WRITER.words(&[0, 0, -1, -1])], "claims 4294967295 bytes"),
        ([section.clone(), WRITER.words(&[6, (16 << 20) + 4, 0])], "the limit is 16777216"),
        ([section, interface.repeat((1 << 16) + 1)], "more than 65,536 interfaces"),
        ([gzip(&gzip(&pcap)), Vec::new()], "compressed twice"),
        ([garbled, Vec::new()], "its compression is damaged"),
        // 4 GiB of empty packets.
        ([gzip(&pcap), zeros.finish().unwrap().repeat(4096)], "more than 500 times its size"),
    ] {
        site.write("input", parts.concat());
        assert_refused(&site, "scan input", reason);
    }
}

#[test]
fn elements_inside_elements_are_not_opened() {
    let rsn = element(48, [1, 0]);
    let nested =
        (0..16).fold(rsn, |inner, _| extension(107, [&[0, 0, 7][..], &PAIR.ap.0, &element(0, inner)].concat()));
    let site = Site::new();
    site.write("input", pcapng(RADIOTAP, &[PAIR.up().assoc_request().with(nested).radiotap()]));
    let frames = json_values(&output_of(&mut capped(&site, "dissect --json input")));
    assert_eq!(frames[0]["fields"]["wlan.tag.number"], Value::from(["255"]));
}

/// Each is as long as a record may be, and made of the smallest parts that its layer has.
#[test]
fn the_work_on_a_stuffed_frame_does_not_grow_with_the_square_of_its_length() {
    let stuffing = |part: &[u8]| part.repeat(250_000 / part.len());
    let subelements = element(55, [vec![0; 82], [6, 1, 7].repeat(57)].concat());
    let frames = [
        PAIR.down().auth(3, 1, 76).words(&[19]).with(stuffing(&extension(33, []))).with([0xff]),
        PAIR.up().sae_confirm(1, 7).with(stuffing(&extension(92, []))).with([0xff]),
        PAIR.up().auth(2, 1, 0).with(stuffing(&subelements)),
        PAIR.up().assoc_request().with(stuffing(&element(1, [2]))),
    ];
    let site = Site::new();
    let packets = Vec::from_iter(frames.into_iter().zip(1..).map(|(frame, number)| frame.sequence(number).radiotap()));
    site.write("input", pcapng(RADIOTAP, &packets));
    site.write("bytes", untrained(Layout::Bytes));
    for model in ["default", "bytes"] {
        let links = output_of(&mut capped(&site, &format!("scan --links --json --model {model} input")));
        assert_eq!(json_values(&links).len(), 1);
    }
}
