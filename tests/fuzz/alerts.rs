//! Frames, or a sensor's batches, through triage, tokens, a model and incidents to every report.
//!
//! An input is a byte of options, and then records between separators. A record is a batch, or else a byte of time, a
//! byte of mishaps and a bare frame. The radio header and the FCS are added here, so that a changed frame is still read.

#![no_main]

mod reports;
mod support;

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use airlint::capture::{self, Next, Packet, Source, Timestamp};
use airlint::detect::{self, Detector, Engine, Model, ScoreBy};
use airlint::model::{Batch, Expectation, Loss, Scorer, Scores};
use airlint::serve::nats::batch::{self, Header};
use airlint::serve::source::State;
use airlint::token::Layout;
use airlint::triage::{self, Body, Event, Triage};
use airlint::wire::build::{Draft, RADIOTAP};
use airlint::wire::{self, Kind, Link, Radio};

const SEPARATOR: &[u8] = b"\xfe\x5e\xa7\xed";

// Options. The top two bits choose `Dice`, or a network with one of the three tokenizers.
const BATCHES: u8 = 0x01;
const ALL_FRAMES: u8 = 0x02;
const FRAME_MEAN: u8 = 0x04;

// Mishaps.
const OTHER_CHANNEL: u8 = 0x01;
const SNAPPED: u8 = 0x02;
const GARBLED: u8 = 0x04;
const AFTER_LOSS: u8 = 0x08;
/// All of these bits: the frame comes again from enough made-up addresses for a flood.
const FLOOD: u8 = 0xf0;

/// The built-in vocabulary and calibration, and then the two tokenizers that spell.
static MODELS: LazyLock<[Arc<Model>; 3]> = LazyLock::new(|| {
    let heard = [support::tokenized(&support::events(support::in_project("tests/samples/ap-full.pcap")))];
    let builtin = Model::builtin().unwrap().checkpoint().meta.clone();
    [builtin, support::meta(Layout::Paper, &heard), support::meta(Layout::Bytes, &heard)]
        .map(|meta| Arc::new(Model::new(support::untrained(meta)).unwrap()))
});

/// Far faster than a network, and like a trained one it is surprised by a token only now and then.
struct Dice;

impl Scorer for Dice {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> anyhow::Result<()> {
        *out = Scores::default();
        for (token, id) in batch.tokens().iter().enumerate() {
            let loss = match (7 * usize::from(id.field) + 13 * usize::from(id.value) + token) % 301 {
                0 => Loss { field: 30.0, value: 0.0 },
                1 => Loss { field: 0.0, value: 30.0 },
                _ => Loss::default(),
            };
            out.losses.push(loss);
            if loss.total() >= explain_above {
                out.expectations.push(Expectation { token, fields: vec![(0, 0.9)], values: vec![(id.value / 2, 0.9)] });
            }
        }
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(init: support::sow(seeds), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let &[options, ref rest @ ..] = input else { return };
    let events = match options & BATCHES {
        0 => triaged(records(rest), options & ALL_FRAMES != 0),
        _ => records(rest).filter_map(|batch| batch::decode(batch).ok()).flat_map(|(_, events)| events).collect(),
    };
    assert_eq!(batch::decode(&batch_of(&events[..events.len().min(8)])).unwrap().1, events[..events.len().min(8)]);
    let score = if options & FRAME_MEAN == 0 { ScoreBy::WorstField } else { ScoreBy::FrameMean };
    let model = MODELS[usize::from(options >> 6).saturating_sub(1)].clone();
    let engine = if options >> 6 == 0 { |model| Engine::with_scorer(model, Box::new(Dice)) } else { reports::engine };
    let settings = detect::Settings { score, ..Default::default() };
    reports::check(Detector::new(engine(model).unwrap(), settings), engine, &events);
}

fn records(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(rest.len());
        let record = (!rest.is_empty()).then(|| &rest[..end.min(11_000)]);
        rest = rest.get(end + SEPARATOR.len()..).unwrap_or_default();
        record
    })
}

/// In nanoseconds: from a tenth of a millisecond to centuries, forwards or back.
fn gap(byte: u8) -> i64 {
    let step = f64::from(byte as i8);
    (1e5 * (step.abs() / 2.7).exp2()).copysign(step) as i64
}

fn triaged<'a>(records: impl Iterator<Item = &'a [u8]>, all_frames: bool) -> Vec<Event> {
    let (mut triage, mut events) = (Triage::new(&triage::Settings { all_frames }), Vec::new());
    let (mut number, mut time, mut floods) = (0, Timestamp(1_800_000_000_000_000_000), 0);
    for record in records {
        let &[step, mishaps, ref frame @ ..] = record else { continue };
        time.0 = time.0.saturating_add(gap(step));
        if mishaps & AFTER_LOSS != 0 {
            triage.lost(1, &mut events);
        }
        let is_flood = mishaps & FLOOD == FLOOD && floods < 4;
        floods += u8::from(is_flood);
        for copy in 0..if is_flood { 60 } else { 1 } {
            let mut frame = Draft(frame.into());
            // The last byte of the receiver if the AP sent it, and else of the transmitter.
            let is_from_ap = frame.0.get(4) != Some(&0xff) && frame.0.get(10..16) == frame.0.get(16..22);
            frame.0.get_mut(if is_from_ap { 9 } else { 15 }).into_iter().for_each(|byte| *byte ^= copy);
            let mhz = if mishaps & OTHER_CHANNEL == 0 { 2437 } else { 5180 };
            let mut data = frame.radiotap_at(Radio { mhz: Some(mhz), dbm: Some(-50) });
            *data.last_mut().unwrap() ^= mishaps & GARBLED;
            let wire_len = data.len() + if mishaps & SNAPPED == 0 { 0 } else { 50 };
            number += 1;
            triage.packet(&Packet { number, time, link_type: RADIOTAP, data: &data, wire_len }, &mut events);
        }
    }
    triage.idle(Duration::from_secs(6), &mut events);
    triage.finish(&mut events);
    events
}

fn batch_of(events: &[Event]) -> Vec<u8> {
    let (radio, state, totals) = (Some("mon0".into()), State::Capturing, Default::default());
    let mut bytes = Vec::new();
    events.iter().for_each(|event| batch::append(&mut bytes, event.clone()));
    batch::encode(Header { run: 1, number: 1, radio, file: None, state, is_last: false, totals }, &bytes)
}

/// The frames that carry news, and a few beacons.
fn frames_of(recording: &Path, events: &[Event], mishaps: u8) -> Vec<u8> {
    let is_news = |number| {
        events.iter().any(|event| matches!(&event.body, Body::Station { frame, .. } if frame.number == number))
    };
    let (mut file, mut last, mut beacons) = (capture::open_file(recording).unwrap(), None, 0);
    let mut records = Vec::new();
    while let Next::Packet(packet) = file.next().unwrap() {
        let Ok(wire::Mpdu { frame, .. }) = wire::unwrap(Link::Radiotap, packet.data, packet.wire_len) else { continue };
        beacons += usize::from(frame.kind() == Kind::Beacon);
        if !(is_news(packet.number) || frame.kind() == Kind::Beacon && (beacons <= 3 || beacons % 16 == 0)) {
            continue;
        }
        let passed = packet.time.0 - last.replace(packet.time.0).unwrap_or(packet.time.0);
        let step = (0..127).find(|&step| gap(step) >= passed).unwrap();
        records.push([&[step, if frame.kind() == Kind::Beacon { 0 } else { mishaps }], frame.bytes()].concat());
    }
    records.join(SEPARATOR)
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (index, recording) in support::recordings().into_iter().enumerate() {
        let options = match index % 40 {
            1 => ALL_FRAMES,
            2 => FRAME_MEAN,
            3 => 0x40,
            4 if index < 100 => 0x80,
            5 if index < 100 => 0xc0,
            _ => 0,
        };
        let events = support::events(recording.clone());
        seeds.push([vec![options], frames_of(&recording, &events, if index % 40 == 6 { FLOOD } else { 0 })].concat());
        if index % 8 == 0 {
            let news = events.into_iter().filter(|event| event.body != Body::Tick);
            let batches = Vec::from_iter(news.map(|event| batch_of(&[event])));
            seeds.push([vec![BATCHES], batches.join(SEPARATOR)].concat());
        }
    }
    // Short inputs run faster, and the start of a long one holds its joins.
    seeds.iter_mut().for_each(|seed| seed.truncate(6000));
    seeds
}
