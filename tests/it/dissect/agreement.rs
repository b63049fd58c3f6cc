//! `dissect` agrees with tshark.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufWriter;

use airlint::capture::{self, Record};
use airlint::token::tokenized_fields;
use airlint::wire::build::{Draft, RADIOTAP};
use airlint::wire::{self, Fcs, Field, Link, Mpdu};
use tempfile::NamedTempFile;

use super::samples;
use super::tshark::{Sides, Tally};
use crate::capture::{Owned, read_all};
use crate::support::wrappers;
use crate::support::{has_tool, pcapng, shared_captures};

const RADIO: [&str; 3] = ["wlan_radio.frequency", "radiotap.dbm_antsignal", "wlan_radio.signal_dbm"];
const HAS_FCS: [&str; 2] = ["-o", "wlan.check_fcs:TRUE"];

fn temporary(bytes: Vec<u8>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// Where both give the frequency, the signal or the state of the FCS, it is the same. Radiotap must give the same ones.
fn compare_radio(tally: &mut Tally, link: Link, mpdu: &Mpdu, sides: &Sides, origin: &str) {
    let fcs = match mpdu.fcs() {
        Fcs::Good => Some(1),
        Fcs::Wrong => Some(0),
        Fcs::Absent | Fcs::Flagged => None,
    };
    // With a signal for each antenna, `wlan_radio` has the last, and the first is that of the whole radio.
    let signal = if link == Link::Radiotap { RADIO[1] } else { RADIO[2] };
    let (mhz, dbm) = (mpdu.radio.mhz.map(i32::from), mpdu.radio.dbm.map(i32::from));
    for (name, ours) in [(RADIO[0], mhz), (signal, dbm), ("wlan.fcs.status", fcs)] {
        let theirs = sides.their(name).first().and_then(|value| value.parse().ok());
        let must_match = ours.and(theirs).is_some() || link == Link::Radiotap && name != "wlan.fcs.status";
        if must_match && ours != theirs {
            tally.differ(name, format!("{origin}: airlint {ours:?}, tshark {theirs:?}"));
        }
    }
}

#[test]
fn on_frames_that_have_every_field() {
    if !has_tool("tshark") {
        return;
    }
    let frames = samples::frames();
    let file = temporary(pcapng(RADIOTAP, &frames.iter().map(Draft::radiotap).collect::<Vec<_>>()));
    let mut tally = Tally::default();
    tally.compare(file.path(), &[], &[], |_, index, _| format!("sample {index}"));
    tally.assert_agreement();
    assert_eq!(tally.untested(), [""; 0]);
    // tshark 4.0 has no names for these bits, so only the word that holds them is compared.
    let unnamed = [Field::RsnSppCapable, Field::RsnSppRequired, Field::RsnPbac, Field::RsnOcvCapable];
    let compared = |field| tally.has_agreed_on(if unnamed.contains(&field) { Field::RsnCapabilities } else { field });
    assert_eq!(tokenized_fields().find(|&field| !compared(field)), None);
}

#[test]
fn inside_every_header_and_encapsulation() {
    if !has_tool("tshark") {
        return;
    }
    let frame = samples::PAIR.down().assoc_response(17, 0).sequence(9).with(wire::build::rates());
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for case in wrappers::all(&frame) {
        let Some(mut arguments) = case.tshark.clone() else { continue };
        if case.link_type == 105 && case.fcs == Fcs::Good {
            arguments.extend(HAS_FCS.map(String::from));
        }
        runs.entry(arguments).or_default().push(case);
    }
    let mut tally = Tally::default();
    for (arguments, cases) in runs {
        let sections = cases.iter().flat_map(|case| pcapng(case.link_type, std::slice::from_ref(&case.packet)));
        tally.compare(temporary(sections.collect()).path(), &arguments, &RADIO, |tally, index, sides| {
            let (case, link) = (&cases[index], Link::from_dlt(cases[index].link_type).unwrap());
            let mpdu = wire::unwrap(link, &case.packet, case.packet.len()).unwrap();
            compare_radio(tally, link, &mpdu, sides, case.name);
            case.name.into()
        });
    }
    tally.assert_agreement();
}

#[test]
fn on_every_public_capture() {
    let Some(folder) = shared_captures().filter(|_| has_tool("tshark")) else { return };
    let files = capture::capture_files(&[folder]).unwrap();
    fn unwrap(packet: &Owned) -> Option<(Link, Mpdu<'_>)> {
        let link = Link::from_dlt(packet.link_type)?;
        Some((link, wire::unwrap(link, &packet.data, packet.wire_len).ok()?))
    }
    // Starting tshark costs more than reading most files, so they are joined. It has to be told of an FCS that no
    // header announces, and then checks it.
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in &files {
        for packet in read_all(capture::open_file(file).unwrap()).unwrap() {
            let hidden_fcs = unwrap(&packet).is_some_and(|(link, mpdu)| {
                matches!(link, Link::Ieee80211 | Link::Prism | Link::Avs) && mpdu.fcs() == Fcs::Good
            });
            groups.entry((packet.link_type, hidden_fcs)).or_default().push((file, packet));
        }
    }
    let mut tally = Tally::default();
    for ((link_type, hidden_fcs), packets) in groups {
        let joined = NamedTempFile::new().unwrap();
        let records =
            packets.iter().map(|(_, one)| Record { wire_len: one.wire_len, ..Record::new(one.time, &one.data) });
        capture::write_pcapng(BufWriter::new(File::create(&joined).unwrap()), link_type, records).unwrap();
        let arguments = if hidden_fcs { HAS_FCS.map(String::from).into() } else { Vec::new() };
        tally.compare(joined.path(), &arguments, &RADIO, |tally, index, sides| {
            let (file, packet) = &packets[index];
            let origin = format!("{} frame {}", file.display(), packet.number);
            if let Some((link, mpdu)) = unwrap(packet) {
                compare_radio(tally, link, &mpdu, sides, &origin);
            }
            origin
        });
    }
    eprintln!("{} files", files.len());
    tally.assert_agreement();
}
