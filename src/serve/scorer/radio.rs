//! One run of one sensor's source, as a source of this daemon.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Pipeline;
use crate::capture::Timestamp;
use crate::detect::{Memory, Origin};
use crate::serve::detection::{Detection, Message};
use crate::serve::meters::Totals;
use crate::serve::nats::batch::Header;
use crate::serve::nats::subject::Sender;
use crate::serve::source::{Lane, State};
use crate::triage::{Body, Clock, Event};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub sender: Sender,
    pub radio: Option<String>,
}

/// What its last batch said.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub header: Header,
    /// When the broker got it.
    pub heard: Timestamp,
}

pub struct Radio {
    pub lane: Arc<Lane>,
    pub progress: Progress,
    detection: Detection,
    /// The number of the last batch that this process gave the detector.
    fed: u64,
    /// The latest of its events.
    now: (Timestamp, Clock),
    /// The batches that a replay would need: sequence number, and the source's clock after each.
    needed: VecDeque<(u64, Clock)>,
    /// While it is being replayed: what the detector is to remember afterwards.
    memory: Option<Memory>,
}

impl Key {
    /// As in its alerts.
    fn sensor(&self) -> String {
        let sensor = &self.sender.sensor;
        self.radio.as_ref().map_or(sensor.to_string(), |radio| format!("{sensor}/{radio}"))
    }

    /// As in the log, the status and the metrics.
    pub fn name(&self) -> String {
        format!("{}/{}", self.sender.site, self.sensor())
    }
}

impl Progress {
    /// Just before a run's first known batch.
    pub fn before(first: &Header, heard: Timestamp) -> Progress {
        let number = first.number.saturating_sub(1);
        let header =
            Header { number, state: State::Opening, is_last: false, totals: Totals::default(), ..first.clone() };
        Progress { header, heard }
    }
}

impl Radio {
    /// With a `memory`, it raises nothing until [`Radio::resume`].
    pub fn open(key: &Key, progress: Progress, memory: Option<Memory>, pipeline: &Pipeline) -> Radio {
        let (name, header, detection) = (key.name(), &progress.header, pipeline.detection.clone());
        let lane =
            Lane::new(name.clone(), pipeline.metrics.sources.meters(&name), header.state.clone(), Arc::default());
        if !header.is_last {
            let (site, files) = (Some(key.sender.site.to_string()), header.file.iter().cloned().collect());
            detection.send(Message::Open(lane.clone(), Origin { sensor: key.sensor(), site, files }));
        }
        if memory.is_some() {
            detection.send(Message::Rehearse(lane.clone()));
        }
        Radio { lane, progress, detection, fed: 0, now: Default::default(), needed: VecDeque::new(), memory }
    }

    /// Takes a batch that the bookmark covers.
    pub fn replay(&mut self, sequence: u64, header: &Header, events: Vec<Event>) {
        if self.memory.is_some() && header.run == self.progress.header.run && header.number > self.fed {
            self.feed(sequence, header.number, events);
        }
    }

    pub fn resume(&mut self) {
        if let Some(memory) = self.memory.take() {
            self.detection.send(Message::Resume(self.lane.clone(), Box::new(memory)));
        }
    }

    /// Takes a new batch of this run, and gives the number missing before it. `None` for a repeat.
    pub fn accept(&mut self, sequence: u64, mut progress: Progress, events: Vec<Event>) -> Option<u64> {
        let (before, header) = (&self.progress.header, &mut progress.header);
        let missing = match header.number.cmp(&before.number) {
            Ordering::Greater if !before.is_last => header.number - before.number - 1,
            _ => return None,
        };
        self.lane.meters.advance(&before.totals, &header.totals);
        self.feed(sequence, header.number, events);
        if header.is_last {
            self.close(header.state.clone());
        } else {
            // A header shows the sensor's present, and these events may be from its backlog.
            if matches!(header.state, State::Opening | State::Finished) {
                header.state = State::Capturing;
            }
            self.lane.enter(header.state.clone());
        }
        self.progress = progress;
        Some(missing)
    }

    fn feed(&mut self, sequence: u64, number: u64, mut events: Vec<Event>) {
        if std::mem::replace(&mut self.fed, number) != number - 1 {
            // With the clock from before the gap, so that no timer runs out in it.
            events.insert(0, Event { time: self.now.0, clock: self.now.1, body: Body::Loss(0) });
        }
        self.now = events.iter().fold(self.now, |(_, clock), event| (event.time, clock.max(event.clock)));
        self.needed.push_back((sequence, self.now.1));
        self.detection.push(&self.lane, events);
    }

    /// Lets go of the batches that are more than `reach` back, or of all, and gives the first that is left.
    pub fn keep(&mut self, reach: Option<Duration>) -> Option<u64> {
        let now = self.now.1;
        while self.needed.pop_front_if(|(_, clock)| reach.is_none_or(|reach| now.since(*clock) > reach)).is_some() {}
        self.needed.front().map(|&(sequence, _)| sequence)
    }

    /// Closes its incidents, unless it has ended before.
    pub fn close(&self, last: State) {
        if !self.progress.header.is_last {
            self.detection.send(Message::Close(self.lane.clone(), last));
        }
    }
}
