//! Events to alerts: batching, calibration, diagnosis and incidents. Time comes with the events.

mod air;
mod alert;
mod calibration;
pub mod classifier;
mod diagnosis;
mod engine;
mod finding;
mod flood;
mod incident;
mod incidents;
mod judged;
mod memory;
mod model;
mod settings;
mod source;
mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use self::alert::{Alert, Cause, Expected, FieldReport, Finder, HeardSides, Radio, Severity, State};
pub use self::calibration::{Calibration, LinkLosses, Tail, loss_of, mean_loss};
use self::classifier::Labeller;
use self::diagnosis::Diagnosis;
pub use self::engine::Engine;
use self::engine::{MAX_BATCH, Queued};
use self::finding::Context;
pub use self::judged::{Judged, Scored};
pub use self::memory::Memory;
use self::memory::Replay;
pub use self::model::{Meta, Model, token_id};
pub use self::settings::{ScoreBy, Settings};
use self::source::Findings;
use self::watch::Verdict;
use crate::capture::Timestamp;
use crate::stream::Stage;
use crate::token::{Name, Tokenizer};
use crate::triage::{self, Body, Clock, Event, Link, Reading};
use crate::wire::Mac;

/// From this loss, it is worth working out what was expected instead.
const EXPLAIN_ABOVE: f32 = 2.5;
/// A batch from a file is scored when it has this many tokens.
const FILE_BATCH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(u64);

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Part of each alert's id.
    pub sensor: String,
    /// Also part of each id; only a sensor of a fleet has one.
    pub site: Option<String>,
    /// The paths as given; empty for a live source.
    pub files: Vec<String>,
}

pub trait Observer {
    /// An incident opened or changed. Its `id` stays the same.
    fn alert(&mut self, _alert: &Alert) {}

    /// Each frame, silence and summary, in the order of its source.
    fn scored(&mut self, _scored: &Scored) {}
}

pub struct Station<'a> {
    pub source: SourceId,
    pub station: Mac,
    pub bssid: Mac,
    pub ssid: Option<&'a str>,
    pub stage: Stage,
    pub last_seen: Timestamp,
    pub score: f32,
}

struct Source {
    origin: Origin,
    tokenizer: Tokenizer,
    findings: Findings,
    /// Of its latest event.
    now: (Timestamp, Clock),
    replay: Replay,
}

pub struct Detector {
    engine: Engine,
    labeller: Option<Labeller>,
    settings: Settings,
    muted: Vec<Name>,
    explain_above: f32,
    sources: BTreeMap<SourceId, Source>,
    next_source: u64,
    queue: Vec<Queued>,
    /// Each tick, after how many of the queued moments it came.
    ticks: Vec<(usize, SourceId, Timestamp, Clock)>,
    pending_tokens: usize,
}

impl Detector {
    pub fn new(engine: Engine, settings: Settings) -> Self {
        let (muted, explain_above) = (settings.muted_fields(), EXPLAIN_ABOVE);
        let (sources, queue, ticks) = Default::default();
        Self {
            engine,
            labeller: None,
            settings,
            muted,
            explain_above,
            sources,
            next_source: 0,
            queue,
            ticks,
            pending_tokens: 0,
        }
    }

    /// Works out what was expected for every token, not only for the surprising ones.
    pub fn explaining_all(self) -> Self {
        Self { explain_above: f32::NEG_INFINITY, ..self }
    }

    pub fn labelling(self, labeller: Option<Labeller>) -> Self {
        Self { labeller, ..self }
    }

    /// From the next batch on, alerts get the labels of `labeller`.
    pub fn relabel(&mut self, labeller: Option<Labeller>) {
        let earlier = std::mem::replace(&mut self.labeller, labeller);
        self.labeller.iter_mut().zip(earlier).for_each(|(labeller, earlier)| labeller.succeed(earlier));
    }

    pub fn configure(&mut self, settings: Settings) {
        (self.muted, self.settings) = (settings.muted_fields(), settings);
    }

    /// From the next batch on, `engine` scores. Joins in progress carry over.
    pub fn swap(&mut self, engine: Engine) {
        let earlier = std::mem::replace(&mut self.engine, engine);
        self.engine.succeed(earlier);
    }

    pub fn model(&self) -> &Arc<Model> {
        self.engine.model()
    }

    /// The score from which the model raises an alert.
    pub fn threshold(&self) -> f32 {
        self.model().calibration().threshold(self.settings.score, self.settings.false_alarm_rate)
    }

    pub fn open(&mut self, origin: Origin) -> SourceId {
        self.next_source += 1;
        let (tokenizer, findings, now, replay) = Default::default();
        self.sources.insert(SourceId(self.next_source), Source { origin, tokenizer, findings, now, replay });
        SourceId(self.next_source)
    }

    /// Queues what the event brings. An event of a closed source is ignored.
    pub fn push(&mut self, id: SourceId, event: &Event) {
        let Some(source) = self.sources.get_mut(&id) else { return };
        source.now = (event.time, source.now.1.max(event.clock));
        source.tokenizer.read(event, |moment, tokens| {
            source.replay.note(&moment);
            self.pending_tokens += tokens.len();
            self.queue.push(Queued { source: id, moment, tokens });
        });
        if matches!(event.body, Body::Tick) {
            self.ticks.push((self.queue.len(), id, event.time, event.clock));
        }
    }

    /// A measure of the work that is queued.
    pub fn pending_tokens(&self) -> usize {
        self.pending_tokens + self.ticks.len()
    }

    /// Scores all that is queued. The result does not depend on when this is called.
    pub fn flush(&mut self, observer: &mut impl Observer) -> Result<()> {
        let (queue, ticks) = (std::mem::take(&mut self.queue), std::mem::take(&mut self.ticks));
        self.pending_tokens = 0;
        let (mut ticks, mut done) = (ticks.into_iter().peekable(), 0);
        let mut tick = |this: &mut Self, done, observer: &mut dyn Observer| {
            while let Some((_, id, time, clock)) = ticks.next_if(|tick| tick.0 <= done) {
                this.update(id, (time, clock), observer, |findings, context| findings.tick(context));
            }
        };
        for batch in queue.chunks(MAX_BATCH) {
            for (queued, judged) in batch.iter().zip(self.engine.score(batch, self.explain_above)?) {
                tick(self, done, observer);
                self.labeller.iter_mut().for_each(|it| it.hear(queued.source, &queued.moment, &queued.tokens));
                self.judge(queued, judged, observer);
                done += 1;
            }
        }
        tick(self, done, observer);
        Ok(())
    }

    /// Scores what is queued, reports what was waiting for a join's outcome, and closes the source's incidents.
    pub fn close(&mut self, id: SourceId, observer: &mut impl Observer) -> Result<()> {
        self.flush(observer)?;
        let Some(now) = self.sources.get(&id).map(|source| source.now) else { return Ok(()) };
        self.update(id, now, observer, |findings, context| std::mem::take(findings).close(context));
        self.sources.remove(&id);
        self.engine.forget(id);
        Ok(())
    }

    /// Reads `paths` from start to end as one source.
    pub fn scan(
        &mut self,
        paths: &[PathBuf],
        settings: &triage::Settings,
        observer: &mut impl Observer,
    ) -> Result<Reading> {
        let files = paths.iter().map(|path| path.display().to_string()).collect();
        let id = self.open(Origin { sensor: "file".into(), site: None, files });
        let reading = triage::read_files(paths, settings, |event| {
            self.push(id, &event);
            if self.pending_tokens() >= FILE_BATCH { self.flush(observer) } else { Ok(()) }
        });
        self.close(id, observer)?;
        reading
    }

    pub fn stations(&self) -> impl Iterator<Item = Station<'_>> {
        self.sources.iter().flat_map(|(&source, Source { findings, .. })| {
            findings.watches.iter().map(move |(&Link { station, bssid }, watch)| {
                let (ssid, stage, last_seen, score) =
                    (watch.ssid.as_deref(), watch.stage, watch.last_seen, watch.score);
                Station { source, station, bssid, ssid, stage, last_seen, score }
            })
        })
    }

    fn judge(&mut self, Queued { source, moment, .. }: &Queued, mut tokens: Vec<Judged>, observer: &mut dyn Observer) {
        let is_muted = |judged: &Judged| self.muted.contains(&judged.token.name);
        tokens.iter_mut().filter(|judged| is_muted(judged)).for_each(|judged| judged.score = 0.0);
        let (threshold, counted) = (self.threshold(), tokens.iter().filter(|judged| !is_muted(judged)));
        let (score, surprising) = match self.settings.score {
            ScoreBy::WorstField => {
                let score = counted.clone().map(|judged| judged.score).fold(0.0, f32::max);
                (score, counted.filter(|judged| judged.score >= threshold).collect())
            }
            ScoreBy::FrameMean => {
                let score = mean_loss(counted.clone().flat_map(Judged::pieces).map(|piece| piece.loss));
                let worst = counted.max_by(|a, b| a.loss.total().total_cmp(&b.loss.total()));
                (score, worst.filter(|_| score >= threshold).into_iter().collect())
            }
        };
        let cause = moment.outcome.failure.as_ref().map(|failure| Diagnosis::of_symptom(failure.symptom, "").cause);
        let model = self.model().clone();
        let scored = Scored { source: *source, moment, tokens: &tokens, score, cause, model: &model };
        if moment.is_news() && self.sources.get(source).is_some_and(|source| !source.replay.is_running) {
            observer.scored(&scored);
        }
        let verdict = Verdict { threshold, surprising };
        let observe = |findings: &mut Findings, context: &mut Context| findings.observe(&scored, &verdict, context);
        self.update(*source, (moment.time, moment.clock), observer, observe);
    }

    fn update(
        &mut self,
        id: SourceId,
        (time, clock): (Timestamp, Clock),
        observer: &mut dyn Observer,
        update: impl FnOnce(&mut Findings, &mut Context),
    ) {
        if let Some(Source { origin, findings, replay, .. }) = self.sources.get_mut(&id) {
            let observer: &mut dyn Observer = if replay.is_running { replay } else { observer };
            let (settings, model) = (&self.settings, self.engine.model().id());
            let label = &mut |station, channel| self.labeller.as_mut()?.label(id, station, channel);
            update(findings, &mut Context { origin, settings, model, time, clock, observer, label });
        }
    }
}
