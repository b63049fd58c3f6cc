//! What people type and save: addresses, times, options, settings, presets, labels and tables.
//!
//! An input is a letter that says which of those it is, and then the text.

#![no_main]

mod support;

use std::fs;

use airlint::capture::Timestamp;
use airlint::cli::Cli;
use airlint::config::Config;
use airlint::model::Shape;
use airlint::serve::Share;
use airlint::serve::nats::subject::Sender;
use airlint::token::Name;
use airlint::train::Preset;
use airlint::train::compare::Study;
use airlint::train::teach::{Columns, Dataset};
use airlint::wire::Mac;
use clap::Parser;
use support::{in_project, scratch};

libfuzzer_sys::fuzz_target!(init: support::sow(seeds), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    match input {
        [b'w', text @ ..] => word(&String::from_utf8_lossy(text)),
        // The command is parsed and never run.
        [b'o', text @ ..] => drop(Cli::try_parse_from(String::from_utf8_lossy(text).split('\n'))),
        [b's', text @ ..] => settings(text),
        [b'p', text @ ..] => preset(text),
        [b't', text @ ..] => table(text),
        _ => {}
    }
}

/// What is read is written so that it is read again.
fn word(text: &str) {
    if let Ok(mac) = text.parse::<Mac>() {
        assert_eq!(mac.to_string().parse(), Ok(mac));
    }
    if let Ok(time) = serde_json::from_value::<Timestamp>(text.into()) {
        let again: Timestamp = serde_json::from_value(time.to_string().into()).unwrap();
        assert!(again.0.abs_diff(time.0) < 1_000_000);
    }
    if let Some(name) = Name::parse(text) {
        assert_eq!(Name::parse(name.as_str()), Some(name));
    }
    if let Some(sender) = Sender::of_events(text) {
        assert_eq!(sender.events(), text);
    }
    text.parse::<Share>().ok();
}

fn settings(text: &[u8]) {
    if let Err(error) = Config::load(&scratch("settings.yaml", text)).and_then(|config| config.detect.validate()) {
        assert!(!format!("{error:#}").contains('\x1b'), "{error:#}");
    }
}

fn preset(text: &[u8]) {
    let path = scratch("preset.yaml", text);
    let path = path.to_str().unwrap();
    if let Ok(preset) = Preset::named(path) {
        preset.architecture.validate(&Shape::flat(256)).ok();
    }
    Study::named(path).ok();
}

/// Without slashes, a labels file can name no capture outside the scratch folder.
fn table(text: &[u8]) {
    static CAPTURE: std::sync::Once = std::sync::Once::new();
    CAPTURE.call_once(|| drop(scratch("a.pcap", &fs::read(in_project(support::REFUSED)).unwrap())));
    let text = Vec::from_iter(text.iter().copied().filter(|byte| !b"/\\".contains(byte)));
    if let Ok(dataset) = Dataset::read(&[scratch("table.csv", &text)], &[], &Columns::default(), || ()) {
        assert!(!dataset.notes().concat().contains(char::is_control));
        dataset.split(0);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let read = |path: &str| fs::read_to_string(in_project(path)).unwrap();
    let words = ["02:0a:22:33:44:ff", "020a.2233.44ff", "2027-01-02T09:14:03.120Z", "wlan.fixed.status_code", "2/3"];
    let options = [
        "alerts --since 90m --until 2027-01-02 --station 02-11-22-33-44-55",
        "alerts --since 2027-01-02T09:00+01:00 --until P2DT3H",
        "run --grpc localhost:50051 --metrics [::1]:9811 --false-alarm-rate 0.01",
    ];
    let labels = read("tests/lab/recorded/check/labels.tsv");
    let refused = labels.lines().filter(|line| line.contains("closed-mixed-6092") || line.starts_with("path"));
    let tables = [
        Vec::from_iter(refused).join("\n").replace("ap_full/closed-mixed-6092.pcap.gz", "a.pcap"),
        "frame.time,ip.src,ip.dst,tcp.flags,tcp.len,label\n2021 11:44:10.08,a,b,0x10,\"1,400\",Normal\n".into(),
        "\u{feff}Title\r\ntime;group;recording;x;class\r\n1,5;g;r;True;Port Scan\r\n700;h;s;0,0;-1\r\n".into(),
    ];
    let example = read("config/airlint.yaml").replace("#> ", "");
    let settings = example.lines().map(|line| line.split('#').next().unwrap().trim_end().to_owned() + "\n");
    let presets = ["presets/tiny", "presets/plume-1", "presets/bitnet", "comparisons/tokenizers"];
    let mut seeds = Vec::from_iter(words.map(|word| format!("w{word}")));
    seeds.push(format!("w{}", Sender::new("hq", "lobby").unwrap().events()));
    seeds.extend(options.map(|options| format!("oairlint {options}").replace(' ', "\n")));
    seeds.extend(tables.map(|table| format!("t{table}")));
    seeds.push(format!("s{}", String::from_iter(settings)));
    seeds.push("sdetect: {mute_fields: [WLAN.duration], bssids: [02-11-22-33-44-55]}".into());
    seeds.extend(presets.map(|name| format!("p{}", read(&format!("config/{name}.yaml")))));
    seeds.into_iter().map(Vec::from).collect()
}
