//! `airlint curate`, on the lab's recordings.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use airlint::capture::{Next, Source, open_file};
use airlint::stream::StreamKey;
use airlint::token::Tokenizer;
use airlint::triage;
use airlint::wire::{self, Kind, Link};
use serde_json::Value;

use super::SAMPLE;
use crate::support::{airlint, output_of};
use crate::train::{json_lines, messages, recordings};

fn curate(files: &[PathBuf], out: &Path) -> Command {
    let mut command = airlint();
    command.arg("curate").args(files).arg("--out").arg(out);
    command
}

/// The tokens of its stations, without whether the sensor knew the network's name.
fn teaches(capture: &Path) -> Vec<String> {
    let (mut tokenizer, mut all) = (Tokenizer::default(), Vec::new());
    triage::read_files(&[capture.into()], &triage::Settings::default(), |event| {
        tokenizer.read(&event, |moment, tokens| {
            let is_join = moment.is_frame() && matches!(moment.key, StreamKey::Station(_));
            let tokens = tokens.iter().filter(|token| is_join && token.name.as_str() != "wlan.ssid");
            all.extend(tokens.map(|token| format!("{} {:?}", token.name, token.class)));
        });
        Ok(())
    })
    .unwrap();
    all
}

fn values(capture: &Path, field: &str) -> Vec<Value> {
    let frames = json_lines(airlint().arg("dissect").arg(capture));
    frames.into_iter().map(|frame| frame["fields"][field][0].clone()).collect()
}

#[test]
fn the_corpus_is_varied_has_few_beacons_and_no_secrets_and_teaches_what_its_sources_did() {
    let folder = tempfile::tempdir().unwrap();
    let (out, again, psk) = (folder.path().join("out"), folder.path().join("again"), recordings("train", "join-psk-"));
    let pile = [recordings("train", "join-"), vec![psk[0].clone(); 100], vec![SAMPLE.into()]].concat();
    let summary = output_of(curate(&pile, &out).args(["--keep", "30"]));
    assert!(summary.contains(&format!("kept 30 of {} captures", pile.len())), "{summary}");
    let manifest = fs::read_to_string(out.join("curation.jsonl")).unwrap();
    output_of(curate(&pile, &again).args(["--keep", "30"]));
    assert_eq!(fs::read_to_string(again.join("curation.jsonl")).unwrap(), manifest);

    let entries: Vec<Value> = manifest.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(entries[pile.len() - 1]["why"], "all its joins failed");
    let kept = |(entry, source): (&Value, &PathBuf)| Some((source.clone(), out.join(entry["kept_as"].as_str()?)));
    let kept: Vec<_> = entries.iter().zip(&pile).filter_map(kept).collect();
    assert_eq!(BTreeSet::from_iter(kept.iter().map(|(source, _)| source)).len(), 30);
    for kind in ["open", "owe", "sae", "wep", "ft"] {
        assert!(kept.iter().any(|(source, _)| source.to_string_lossy().contains(&format!("join-{kind}"))), "{kind}");
    }
    kept.iter().for_each(|(source, copy)| assert_eq!(teaches(source), teaches(copy), "{source:?}"));

    let (mut frames, mut beacons) = (0, 0);
    for (_, copy) in &kept {
        let mut source = open_file(copy).unwrap();
        while let Next::Packet(packet) = source.next().unwrap() {
            let frame = wire::unwrap(Link::Radiotap, packet.data, packet.wire_len).unwrap().frame;
            (frames, beacons) = (frames + 1, beacons + usize::from(frame.kind() == Kind::Beacon));
        }
    }
    assert!(beacons > 0 && beacons * 20 < frames, "{beacons} of {frames}");

    let (source, copy) = kept.iter().find(|(source, _)| source.to_string_lossy().contains("join-sae")).unwrap();
    let nonce = |capture| values(capture, "wlan_rsna_eapol.keydes.nonce").into_iter().find(Value::is_string).unwrap();
    assert_ne!(nonce(source), nonce(copy));
    output_of(airlint().args(["train", "--preset", "tiny", "--steps", "2", "--out"]).arg(out.join("model")).arg(&out));
}

#[test]
fn what_cannot_be_curated_is_refused_and_nothing_is_overwritten() {
    let (folder, joins) = (tempfile::tempdir().unwrap(), recordings("train", "join-psk-"));
    let (out, note) = (folder.path().join("out"), folder.path().join("note"));
    fs::write(&note, "mine").unwrap();
    assert!(messages(&mut curate(&joins, folder.path()), false).contains("it is not empty"));
    assert!(messages(&mut curate(&["-".into()], &out), false).contains("cannot be read twice"));
    assert!(messages(&mut curate(&[SAMPLE.into()], &out), false).contains("no healthy 802.11 traffic"));
    assert!(messages(&mut curate(&[joins[0].clone(), note.clone()], &out), false).contains("note"));
    assert!(folder.path().read_dir().unwrap().count() == 2 && out.read_dir().unwrap().count() == 0);

    // An Ethernet capture in the pile is passed over.
    let mut wired = fs::read(SAMPLE).unwrap();
    wired[20] = 1;
    fs::write(&note, wired).unwrap();
    assert!(output_of(&mut curate(&[joins[0].clone(), note], &out)).contains("kept 1 of 2 captures"));
}
