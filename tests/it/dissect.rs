//! Dissection, and the `dissect` command.

mod agreement;
mod exceptions;
mod exercise;
mod properties;
pub mod samples;
mod tshark;

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;

use airlint::wire::build::{self, Draft, Key, RADIOTAP, Rsn};
use airlint::wire::{self, Fault, Fcs, Field, Frame, Framing, Kind, Layer, Link, Problem, Radio, Sink, Value};
use samples::PAIR;

use crate::support::{airlint, output_of, pcapng, wrappers};

#[derive(Default)]
struct Seen<'a> {
    fields: Vec<(Field, Value<'a>, Range<usize>)>,
    opaque: Vec<Range<usize>>,
    faults: Vec<Fault>,
}

impl<'a> Sink<'a> for Seen<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, at: Range<usize>) {
        self.fields.push((field, value, at));
    }

    fn opaque(&mut self, at: Range<usize>) {
        self.opaque.push(at);
    }

    fn fault(&mut self, fault: Fault) {
        self.faults.push(fault);
    }
}

impl<'a> Seen<'a> {
    fn of(frame: &Frame<'a>) -> Seen<'a> {
        let mut seen = Seen::default();
        wire::dissect(frame, &mut seen);
        seen
    }

    fn of_draft(draft: &'a Draft) -> Seen<'a> {
        Seen::of(&Frame::parse(&draft.0, Framing::default()).unwrap())
    }

    fn get(&self, wanted: Field) -> Vec<String> {
        self.fields.iter().filter(|(field, ..)| *field == wanted).map(|(_, value, _)| value.to_string()).collect()
    }
}

#[test]
fn the_samples_have_every_field_and_no_fault() {
    let mut unseen: BTreeSet<_> = Field::ALL.iter().copied().collect();
    for draft in samples::frames() {
        let seen = Seen::of_draft(&draft);
        assert_eq!(seen.faults, [], "{draft:02x?}");
        unseen.retain(|&field| seen.get(field).is_empty());
    }
    assert_eq!(unseen, BTreeSet::new());
    for (index, &field) in Field::ALL.iter().enumerate() {
        assert_eq!((field as usize, Field::from_name(field.name())), (index, Some(field)));
    }
}

#[test]
fn reads_the_fields_that_are_newer_than_tshark_4_0() {
    use Field::*;
    let frames = samples::frames();
    let seen = frames.iter().map(Seen::of_draft).find(|seen| !seen.get(MultiLinkId).is_empty()).unwrap();
    let expected = [
        (EhtMacCapabilities, "12299"),
        (EhtChannelWidth, "4"),
        (EhtCenter0, "47"),
        (EhtCenter1, "31"),
        (MultiLinkControl, "16"),
        (MultiLinkType, "0"),
        (MultiLinkAddress, "02:09:09:09:09:09"),
        (MultiLinkId, "2"),
        (RsnSppCapable, "1"),
        (RsnSppRequired, "0"),
        (RsnPbac, "1"),
        (RsnOcvCapable, "1"),
        (RsnxSaePk, "1"),
    ];
    for (field, value) in expected {
        assert_eq!(seen.get(field), [value], "{field}");
    }
}

#[test]
fn finds_the_length_of_every_mic() {
    for (info, len) in [(0x1008, 0), (0x0108, 16), (0x0108, 24), (0x0108, 32), (0x0088, 24), (0x0088, 32)] {
        for data in [vec![], Rsn::sae().element()] {
            let mic = vec![if info & 0x0100 == 0 { 0 } else { 0xee }; len];
            let draft = PAIR.up().data(Key { info, mic, ..Key::m2(1, [7; 32], data.clone()) });
            let seen = Seen::of_draft(&draft);
            assert_eq!(seen.get(Field::KeyMic).concat().len(), 2 * len);
            assert_eq!(seen.get(Field::KeyDataLength), [data.len().to_string()]);
        }
    }
}

#[test]
fn a_broken_element_is_a_fault_and_the_next_is_still_read() {
    let mut rsn = Rsn::psk().element();
    rsn[8] = 200;
    let draft = PAIR.up().assoc_request().with(rsn).with(build::ssid("office")).with([1, 8, 0x82]);
    let seen = Seen::of_draft(&draft);
    let short = |offset| Fault { layer: Layer::Management, offset, problem: Problem::Short };
    assert_eq!(seen.faults, [short(50), short(60)]);
    assert_eq!(seen.get(Field::Ssid), ["6f6666696365"]);
}

/// As an AP sends it when the group keys of three links take more than 255 bytes.
#[test]
fn a_fragmented_fast_transition_element_is_no_fault_and_hides_its_keys() {
    let key = |id| build::element(id, [samples::SECRET; 36]);
    for r0kh in 1..=48 {
        let holders = [build::element(1, PAIR.ap.0), build::element(3, vec![b'r'; r0kh])];
        let body = [vec![0; 82], holders.concat(), [8, 9, 10].repeat(3).into_iter().flat_map(key).collect()].concat();
        let fragments = body.chunks(255).zip([55, 242]).flat_map(|(part, id)| build::element(id, part));
        let draft = PAIR.down().reassoc_response(0, 7).with(Vec::from_iter(fragments)).with(build::ssid("office"));
        let seen = Seen::of_draft(&draft);
        assert_eq!((&seen.faults, seen.get(Field::Ssid).len()), (&vec![], 1), "{r0kh}");
        let secrets = seen.fields.iter().filter(|(field, ..)| field.is_secret()).map(|(.., at)| at);
        let mut left = draft.0.clone();
        secrets.chain(&seen.opaque).for_each(|at| left[at.clone()].fill(0));
        assert!(!left.contains(&samples::SECRET), "{r0kh}");
    }
}

#[test]
fn every_header_and_encapsulation_gives_back_its_frame() {
    let is_forwarded = |frame: &Frame| !frame.kind().is_control() && frame.bytes()[1] & 0xa0 == 0;
    for draft in samples::frames() {
        let frame = Frame::parse(&draft.0, Framing::default()).unwrap();
        let fields = Seen::of(&frame).fields;
        for case in wrappers::all(&draft).iter().filter(|case| is_forwarded(&frame) || !case.name.contains("CAPWAP")) {
            let mpdu = wire::unwrap(Link::from_dlt(case.link_type).unwrap(), &case.packet, case.packet.len()).unwrap();
            assert_eq!((mpdu.radio, mpdu.fcs()), (case.radio, case.fcs), "{}", case.name);
            assert_eq!(Seen::of(&mpdu.frame).fields, fields, "{}", case.name);
        }
    }
}

#[test]
fn other_traffic_on_a_wire_is_no_frame() {
    let keep_alive = wrappers::udp(37008, &[1, 4, 0, 0, 1]);
    let others = [53, 5000, 5247, 5555].map(|port| wrappers::udp(port, &[0x17; 100]));
    for packet in others.iter().chain([&keep_alive]) {
        assert_eq!(wire::unwrap(Link::Ethernet, packet, packet.len()).unwrap_err().problem, Problem::NoFrame);
    }
}

#[test]
fn tells_what_became_of_the_fcs() {
    let draft = PAIR.down().deauth(2);
    let good = draft.radiotap();
    let check = |packet: &[u8]| {
        let mpdu = wire::unwrap(Link::Radiotap, packet, good.len()).unwrap();
        (mpdu.fcs(), mpdu.frame.bytes().len(), mpdu.frame.framing().cut)
    };
    let with = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    assert_eq!(check(&good), (Fcs::Good, 26, false));
    assert_eq!(check(&with(20, &[0xff])), (Fcs::Wrong, 26, false));
    assert_eq!(check(&with(8, &[0x50])), (Fcs::Flagged, 26, false));
    assert_eq!(check(&with(good.len() - 4, &[0; 4])), (Fcs::Absent, 26, false));
    assert_eq!(check(&good[..good.len() - 3]), (Fcs::Absent, 26, false));
    assert_eq!(check(&good[..good.len() - 5]), (Fcs::Absent, 25, true));
}

#[test]
fn padding_after_the_header_is_neither_body_nor_under_the_fcs() {
    let mut packet = PAIR.down().data(Key::m1(1, [7; 32])).radiotap_at(Radio::default());
    packet[8] |= 0x20;
    packet.splice(9 + 26..9 + 26, [0xee; 2]);
    let mpdu = wire::unwrap(Link::Radiotap, &packet, packet.len()).unwrap();
    assert_eq!((mpdu.fcs(), mpdu.frame.header_len(), mpdu.frame.ethertype()), (Fcs::Good, 28, Some(0x888e)));
    assert_eq!(Seen::of(&mpdu.frame).get(Field::KeyMessage), ["1"]);
}

#[test]
fn a_frame_answers_without_being_dissected() {
    let beacon = build::beacon(PAIR.ap, "office").sequence(77).with(build::extension(35, [9])).with([3, 5, 1]);
    let frame = Frame::parse(&beacon.0, Framing::default()).unwrap();
    assert_eq!((frame.kind(), frame.bssid(), frame.sequence()), (Kind::Beacon, Some(PAIR.ap), Some(77)));
    let elements: Vec<_> = frame.elements().collect();
    assert_eq!(elements, [(0, None, &b"office"[..]), (1, None, &build::rates()[2..]), (255, Some(35), &[9])]);

    let channels = [2412, 2484, 5180, 5935, 5955, 7115, 900].map(|mhz| Radio { mhz: Some(mhz), dbm: None }.channel());
    assert_eq!(channels, [Some(1), Some(14), Some(36), Some(2), Some(1), Some(233), None]);
}

#[test]
fn the_command_prints_json_and_text() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("join.pcapng");
    let packets =
        [PAIR.down().probe_response("a\x1b[2Jb").radiotap(), PAIR.down().assoc_response(17, 0).radiotap(), vec![0]];
    fs::write(&file, pcapng(RADIOTAP, &packets)).unwrap();

    let json = output_of(airlint().args(["dissect", "--json"]).arg(&file));
    let lines: Vec<serde_json::Value> = json.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[1]["frame"], 2);
    assert_eq!(lines[1]["fields"]["wlan.fixed.status_code"], serde_json::json!(["17"]));
    assert_eq!(lines[2]["faults"][0], "wlan_radio at byte 0: too short");

    let text = output_of(airlint().args(["dissect", "--filter", "type mgt subtype probe-resp"]).arg(&file));
    assert!(text.starts_with("frame 1  2027-01-15T08:00:00.000Z  73 bytes  channel 6  -50 dBm\n"), "{text}");
    assert!(text.contains(r"wlan.ssid: a\u{1b}[2Jb") && !text.contains("frame 2"), "{text}");
}
