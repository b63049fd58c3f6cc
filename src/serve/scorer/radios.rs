//! The sources of one partition: which batch is whose, and which have fallen silent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::bookmark::{Bookmark, Place};
use super::radio::{Key, Progress, Radio};
use super::{Fleet, View};
use crate::capture::Timestamp;
use crate::detect::{Detector, Memory};
use crate::serve::nats::subject::Sender;
use crate::serve::nats::{MAX_RADIOS, batch};
use crate::serve::source::State;

const MAX_SOURCES: usize = 512;
/// After these silences a source is down; no longer holds back acknowledgements; and is closed and forgotten.
const DOWN: Duration = Duration::from_secs(30);
const RELEASED: Duration = Duration::from_secs(600);
const FORGOTTEN: Duration = Duration::from_secs(86_400);

pub struct Radios {
    fleet: Arc<Fleet>,
    view: Arc<View>,
    table: BTreeMap<Key, Radio>,
}

impl Radios {
    pub fn new(fleet: Arc<Fleet>, view: Arc<View>) -> Radios {
        Radios { fleet, view, table: BTreeMap::new() }
    }

    pub fn restore(&mut self, kept: Vec<(Key, Progress, Option<Memory>)>) {
        for (key, progress, memory) in kept.into_iter().take(MAX_SOURCES) {
            let radio = Radio::open(&key, progress, memory, &self.fleet.pipeline);
            self.table.insert(key, radio);
        }
        self.show();
    }

    pub fn resume(&mut self) {
        self.table.values_mut().for_each(Radio::resume);
    }

    /// Gives the number of its events. `heard` is when the broker got it, and `None` if the bookmark covers it.
    pub fn read(&mut self, subject: &str, payload: &[u8], sequence: u64, heard: Option<Timestamp>) -> Result<usize> {
        let sender = Sender::of_events(subject).context("no sensor has that subject")?;
        let (header, events) = batch::decode(payload)?;
        let (key, count) = (Key { sender, radio: header.radio.clone() }, events.len());
        let Some(heard) = heard else {
            self.table.entry(key).and_modify(|radio| radio.replay(sequence, &header, events));
            return Ok(count);
        };
        if self.table.get(&key).is_none_or(|radio| radio.progress.header.run != header.run) {
            self.begin(&key, Progress::before(&header, heard))?;
        }
        let (radio, batches) = (self.table.get_mut(&key).context("it has no source")?, &self.fleet.batches);
        match radio.accept(sequence, Progress { header, heard }, events) {
            Some(missing) => {
                batches.scored.inc();
                batches.missing.inc_by(missing);
            }
            None => batches.repeated.inc(),
        }
        Ok(count)
    }

    fn begin(&mut self, key: &Key, progress: Progress) -> Result<()> {
        if let Some(earlier) = self.table.remove(key) {
            if !earlier.progress.header.is_last {
                tracing::warn!(source = key.name(), "it began again: the sensor crashed, or two have this name");
            }
            earlier.close(State::Finished);
        }
        let is_live = |(other, radio): &(&Key, &Radio)| other.sender == key.sender && !radio.progress.header.is_last;
        ensure!(self.table.iter().filter(is_live).count() < MAX_RADIOS, "its sensor has {MAX_RADIOS} other sources");
        if self.table.len() >= MAX_SOURCES {
            self.forget(|radio| radio.progress.header.is_last);
        }
        ensure!(self.table.len() < MAX_SOURCES, "its partition has {MAX_SOURCES} other sources");
        self.table.insert(key.clone(), Radio::open(key, progress, None, &self.fleet.pipeline));
        self.show();
        Ok(())
    }

    /// `now` is by the broker's clock, and only as far as this partition has been read. Says whether any was forgotten.
    pub fn watch(&mut self, now: Timestamp) -> bool {
        for radio in self.table.values_mut().filter(|radio| !radio.progress.header.is_last) {
            let silence = now.since(radio.progress.heard);
            if silence > DOWN {
                let error = format!("the sensor has sent nothing since {}", radio.progress.heard);
                radio.lane.enter(State::Down { error, hopeless: false });
            }
            if silence > RELEASED {
                radio.keep(None);
            }
        }
        self.forget(|radio| now.since(radio.progress.heard) > FORGOTTEN)
    }

    pub fn forget(&mut self, is_gone: impl Fn(&Radio) -> bool) -> bool {
        let gone: Vec<_> = self.table.extract_if(.., |_, radio| is_gone(radio)).collect();
        for (key, radio) in &gone {
            radio.close(State::Finished);
            self.fleet.pipeline.metrics.sources.forget(&key.name());
        }
        self.show();
        !gone.is_empty()
    }

    /// As things stand once all batches up to `place.read` are scored.
    pub async fn bookmark(&mut self, mut place: Place) -> Result<Bookmark> {
        let lanes = self.view.lanes.load_full();
        let remember = move |detector: &mut Detector| -> Vec<_> {
            lanes.iter().map(|lane| detector.remember(*lane.id.get()?)).collect()
        };
        let (memories, mut radios) = (self.fleet.pipeline.detection.call(remember).await?, Vec::new());
        place.settled = place.read;
        for ((key, radio), memory) in self.table.iter_mut().zip(memories) {
            let (memory, reach) = memory.unzip();
            let first = radio.keep(reach.flatten());
            place.settled = first.map_or(place.settled, |first| place.settled.min(first.saturating_sub(1)));
            radios.push((key.clone(), radio.progress.clone(), memory));
        }
        Ok(Bookmark { owner: self.fleet.owner, place, radios })
    }

    fn show(&self) {
        self.view.lanes.store(Arc::new(self.table.values().map(|radio| radio.lane.clone()).collect()));
    }
}
