//! Healthy traffic from captures, grouped by device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::stream::{Content, Moment, Progress, Step, StreamKey};
use crate::token::{Recording, Token, Tokenizer};
use crate::triage::{self, Body, Event};
use crate::wire::Mac;

/// The devices are dealt into this many folds, of which a calibration run holds one out.
pub const FOLDS: usize = 5;
/// Routine frames make a sample in runs of this length.
const ROUTINE_RUN: usize = 64;

/// The tokens of each moment.
pub type Episode = Vec<Vec<Token>>;

/// The events of one station in one capture, or of what belongs to no station there.
#[derive(Clone)]
pub struct Sample {
    pub events: Vec<Event>,
    /// It is more than a link on which only data was heard, or a channel's beacons.
    pub is_join: bool,
}

#[derive(Clone, Default)]
pub struct Corpus {
    pub devices: Vec<Vec<Sample>>,
    pub frames: u64,
    /// Stations left out because the protocol shows one of their joins to have failed.
    pub failed: usize,
}

impl Corpus {
    pub fn read(files: &[PathBuf], settings: &triage::Settings, mut progress: impl FnMut()) -> Result<Corpus> {
        let (mut corpus, mut devices) = (Corpus::default(), BTreeMap::<String, Vec<Sample>>::new());
        for file in files {
            let (mut stations, mut air) = (BTreeMap::<Mac, Vec<Event>>::new(), Vec::new());
            let reading = triage::read_files(std::slice::from_ref(file), settings, |event| {
                match &event.body {
                    Body::Station { link, .. } => stations.entry(link.station).or_default().push(event),
                    Body::Summary(summary) if summary.is_flood() => {}
                    Body::Beacon { .. } | Body::Summary(_) | Body::Routine(_) => air.push(event),
                    Body::Heard(_) | Body::Loss(_) | Body::Tick | Body::End => {}
                }
                Ok(())
            })?;
            corpus.frames += reading.counts.frames;
            for (station, events) in stations {
                match is_healthy_join(&events) {
                    Some(is_join) => {
                        devices.entry(device(file, Some(station))).or_default().push(Sample { events, is_join })
                    }
                    None => corpus.failed += 1,
                }
            }
            // Each run starts without a past, so a BSS that changed at this site is not learnt as normal.
            let is_beacon = |event: &Event| matches!(event.body, Body::Beacon { .. });
            let twin = |event: &Event| matches!(event.body, Body::Beacon { twin: true, .. });
            air.retain(|event| !twin(event));
            let runs = air.chunk_by(|_, next| !is_beacon(next)).flat_map(|run| run.chunks(ROUTINE_RUN));
            let sample = |run: &[Event]| Sample { events: run.into(), is_join: settings.all_frames };
            devices.entry(device(file, None)).or_default().extend(runs.map(sample));
            progress();
        }
        Ok(Corpus { devices: devices.into_values().collect(), ..corpus })
    }

    pub fn joining_devices(&self) -> usize {
        self.devices.iter().filter(|samples| joins(samples)).count()
    }

    /// Puts the devices that join first, in a seeded order, which deals them into the folds.
    pub(super) fn shuffle(&mut self, seed: u64) {
        self.devices.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        self.devices.sort_by_key(|samples| !joins(samples));
    }

    /// The samples to train on, and the joins of each device that `fold` holds out.
    pub(super) fn split(&self, fold: Option<usize>) -> (Vec<&Sample>, Vec<Vec<&Sample>>) {
        let (mut training, mut held_out) = (Vec::new(), Vec::new());
        for (index, samples) in self.devices.iter().enumerate() {
            if fold == Some(index % FOLDS) && joins(samples) {
                held_out.push(samples.iter().filter(|sample| sample.is_join).collect());
            } else {
                training.extend(samples);
            }
        }
        (training, held_out)
    }
}

fn joins(samples: &[Sample]) -> bool {
    samples.iter().any(|sample| sample.is_join)
}

/// Gathers the episodes that the detector would see.
#[derive(Default)]
pub(super) struct Recorder {
    pub episodes: Vec<Recording>,
    tokenizer: Tokenizer,
    open: BTreeMap<StreamKey, usize>,
    failed: bool,
}

impl Recorder {
    pub fn read(&mut self, event: &Event) {
        let Self { episodes, tokenizer, open, failed } = self;
        tokenizer.read(event, |moment, tokens| {
            *failed |= !is_healthy(&moment);
            if moment.opens {
                open.insert(moment.key, episodes.len());
                episodes.push(Recording::default());
            }
            if let Some(&episode) = open.get(&moment.key).filter(|_| moment.is_news()) {
                episodes[episode].moments.push(moment);
                episodes[episode].tokens.push(tokens);
            }
        });
    }
}

/// `None` if the protocol shows a failure in them.
pub fn recordings(events: &[Event]) -> Option<Vec<Recording>> {
    let mut recorder = Recorder::default();
    events.iter().for_each(|event| recorder.read(event));
    (!recorder.failed).then_some(recorder.episodes)
}

/// The tokens of the [`recordings`].
pub fn episodes(events: &[Event]) -> Option<Vec<Episode>> {
    Some(recordings(events)?.into_iter().map(|recording| recording.tokens).collect())
}

/// A join that kept asking, or was cut short while it did, may have failed unheard, so it is not known to be healthy either.
fn is_healthy(moment: &Moment) -> bool {
    let doubtful = match moment.content {
        Content::Frame { progress: Progress { tries: Some(4..), .. }, .. } => true,
        Content::Frame { step: Step::Disconnect, progress, .. } => progress.awaited.is_some_and(|(_, asked)| asked > 1),
        Content::Frame { progress, .. } => progress.awaited.is_some_and(|(_, asked)| asked > 2),
        Content::Silence { awaited: (_, asked), .. } => asked > 2,
        _ => false,
    };
    moment.outcome.failure.is_none() && !doubtful
}

/// `None` for a station with a failure, and otherwise whether it takes a step of a join.
fn is_healthy_join(events: &[Event]) -> Option<bool> {
    let (mut tokenizer, mut healthy, mut is_join) = (Tokenizer::default(), true, false);
    for event in &super::distort::listened_to(events) {
        tokenizer.read(event, |moment, _| {
            healthy &= is_healthy(&moment);
            is_join |= matches!(moment.content, Content::Frame { step, .. } if step != Step::Traffic);
        });
    }
    healthy.then_some(is_join)
}

/// Collections of device captures are named like `Pixel 5GHz.pcap`, and their addresses may be anonymised. Elsewhere a
/// station is known by its address, unless that is a random one.
fn device(file: &Path, station: Option<Mac>) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let band = ["2.4GHz", "5GHz", "6GHz"].iter().filter_map(|band| name.find(band)).min();
    match (band, station) {
        (Some(band @ 1..), _) => name[..band].into(),
        (_, Some(station)) if station.0[0] & 0x02 == 0 => station.to_string(),
        _ => format!("{} {station:?}", file.display()),
    }
}
