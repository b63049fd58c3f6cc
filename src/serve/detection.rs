//! The thread that owns the detector. A batch is whatever has queued; everything else happens between two.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use anyhow::Result;
use tokio::sync::oneshot;

use super::metrics::Metrics;
use super::recorder::Recorder;
use super::source::{self, Bound, Lane, Outlet, State};
use super::threads::Threads;
use crate::detect::{Alert, Detector, Memory, Observer, Origin, Scored, SourceId};
use crate::triage::Event;

/// A batch of this many tokens takes some 30 ms, and a larger one is no faster.
const BATCH_TOKENS: usize = 4096;
const BATCH_MESSAGES: usize = 1024;
/// A source that can wait keeps its queue this short, so that it does not delay those that cannot.
const WAITING_QUEUE: usize = 256;

pub enum Message {
    Open(Arc<Lane>, Origin),
    Events(Arc<Lane>, Vec<Event>, Instant),
    /// The source's last state is entered once its last alerts are stored.
    Close(Arc<Lane>, State),
    /// The events between these two are a replay.
    Rehearse(Arc<Lane>),
    Resume(Arc<Lane>, Box<Memory>),
    Stored(oneshot::Sender<()>),
    Call(Box<dyn FnOnce(&mut Detector) + Send>),
    Stop,
}

/// The way to the detector. The channel has no bound of its own: each sender keeps to its share.
#[derive(Clone)]
pub struct Detection(Sender<Message>);

impl Detection {
    pub fn spawn(
        detector: Detector,
        recorder: Recorder,
        metrics: Arc<Metrics>,
        threads: &Threads,
    ) -> Result<Detection> {
        let (sender, queue) = mpsc::channel();
        let worker = Worker {
            detector,
            batch: Vec::new(),
            watcher: Watcher { lanes: HashMap::new(), recorder, metrics, has_scored: false },
        };
        threads.spawn("detector", move || worker.run(&queue))?;
        Ok(Detection(sender))
    }

    /// A detector that has failed is reported by [`Threads`].
    pub fn send(&self, message: Message) {
        self.0.send(message).ok();
    }

    /// Runs `call` once everything queued before it has been scored.
    pub fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Detector) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, replied) = oneshot::channel();
        self.send(Message::Call(Box::new(move |detector| drop(reply.send(call(detector))))));
        replied
    }

    /// Resolves once the alerts of everything queued before are stored.
    pub fn stored(&self) -> oneshot::Receiver<()> {
        let (reply, replied) = oneshot::channel();
        self.send(Message::Stored(reply));
        replied
    }

    pub fn push(&self, lane: &Arc<Lane>, events: Vec<Event>) {
        lane.queued.fetch_add(events.len(), Relaxed);
        self.send(Message::Events(lane.clone(), events, Instant::now()));
    }

    /// Opens a source of this machine. The alerts of a file that was given no name have the ids that `scan` gives them.
    pub fn outlet(&self, lane: Arc<Lane>, source: &source::Settings, shared: &source::Shared) -> Box<dyn Outlet> {
        let file = source.file();
        let sensor = if file.as_ref() == Some(&source.name) { "file" } else { &source.name }.into();
        self.send(Message::Open(lane.clone(), Origin { sensor, site: None, files: file.into_iter().collect() }));
        let bound = if source.input.waits() { Bound::Wait(WAITING_QUEUE) } else { Bound::Shed(shared.capacity) };
        Box::new(Queue { detection: self.clone(), lane, bound })
    }
}

struct Queue {
    detection: Detection,
    lane: Arc<Lane>,
    bound: Bound,
}

impl Outlet for Queue {
    fn bound(&self) -> Bound {
        self.bound
    }

    fn load(&self) -> usize {
        self.lane.queued.load(Relaxed)
    }

    fn weight(&self, _: &Event) -> usize {
        1
    }

    fn send(&mut self, events: Vec<Event>) {
        self.detection.push(&self.lane, events);
    }

    fn close(self: Box<Self>, last: State) {
        self.detection.send(Message::Close(self.lane, last));
    }
}

struct Worker {
    detector: Detector,
    /// The events that were pushed and are not yet scored, by source.
    batch: Vec<(Arc<Lane>, usize)>,
    watcher: Watcher,
}

struct Watcher {
    lanes: HashMap<SourceId, Arc<Lane>>,
    recorder: Recorder,
    metrics: Arc<Metrics>,
    /// Batches of ticks alone say nothing of the model's speed.
    has_scored: bool,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Message>) -> Result<()> {
        while let Ok(first) = queue.recv() {
            for message in [first].into_iter().chain(queue.try_iter()) {
                if !matches!(message, Message::Events(..)) {
                    self.flush()?;
                }
                match message {
                    Message::Open(lane, origin) => {
                        let id = self.detector.open(origin);
                        lane.id.get_or_init(|| id);
                        self.watcher.lanes.insert(id, lane);
                    }
                    Message::Events(lane, events, sent) => self.push(lane, &events, sent)?,
                    Message::Close(lane, last) => self.close(lane, last)?,
                    Message::Rehearse(lane) => lane.id.get().into_iter().for_each(|&id| self.detector.rehearse(id)),
                    Message::Resume(lane, memory) => {
                        if let Some(&id) = lane.id.get() {
                            self.detector.resume(id, *memory, &mut self.watcher);
                        }
                    }
                    Message::Stored(reply) => self.watcher.recorder.then(move || reply.send(()).unwrap_or_default()),
                    Message::Call(call) => call(&mut self.detector),
                    Message::Stop => return Ok(()),
                }
            }
            self.flush()?;
        }
        Ok(())
    }

    fn push(&mut self, lane: Arc<Lane>, events: &[Event], sent: Instant) -> Result<()> {
        self.watcher.metrics.queue_seconds.observe(sent.elapsed().as_secs_f64());
        if let Some(&id) = lane.id.get() {
            events.iter().for_each(|event| self.detector.push(id, event));
        }
        self.batch.push((lane, events.len()));
        let full = self.detector.pending_tokens() >= BATCH_TOKENS || self.batch.len() >= BATCH_MESSAGES;
        if full { self.flush() } else { Ok(()) }
    }

    fn close(&mut self, lane: Arc<Lane>, last: State) -> Result<()> {
        if let Some(&id) = lane.id.get() {
            self.detector.close(id, &mut self.watcher)?;
            self.watcher.lanes.remove(&id);
        }
        self.watcher.recorder.then(move || lane.enter(last));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let started = Instant::now();
        self.detector.flush(&mut self.watcher)?;
        if std::mem::take(&mut self.watcher.has_scored) {
            self.watcher.metrics.score_seconds.observe(started.elapsed().as_secs_f64());
        }
        for (lane, events) in self.batch.drain(..) {
            lane.queued.fetch_sub(events, Relaxed);
        }
        Ok(())
    }
}

impl Observer for Watcher {
    fn alert(&mut self, alert: &Alert) {
        self.recorder.record(alert.clone());
    }

    fn scored(&mut self, scored: &Scored) {
        self.has_scored = true;
        self.metrics.scored(scored);
        if let Some(lane) = self.lanes.get(&scored.source)
            && scored.moment.is_frame()
        {
            lane.meters.scored.inc();
        }
    }
}
