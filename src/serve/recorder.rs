//! The thread that takes alerts from the detector to the store, and only then to the terminal.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Instant;

use anyhow::Result;
use hashlink::LruCache;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use super::output::Terminal;
use super::proto;
use super::store::Store;
use super::threads::Threads;
use crate::detect::Alert;
use crate::report::pseudonym::Pseudonyms;
use crate::report::{evidence, text};

/// With this many changes waiting for the disk, the detector waits too.
const BACKLOG: usize = 1024;
const REMEMBERED: usize = 32_768;

enum Entry {
    Alert(Box<Alert>, Instant),
    Then(Box<dyn FnOnce() + Send>),
}

pub struct Recorder(SyncSender<Entry>);

impl Recorder {
    /// The token is cancelled once the recorder has been dropped and all is stored.
    pub fn spawn(
        store: Arc<Store>,
        pseudonyms: Option<Pseudonyms>,
        terminal: Terminal,
        metrics: Arc<Metrics>,
        threads: &Threads,
    ) -> Result<(Recorder, CancellationToken)> {
        let (sender, queue) = mpsc::sync_channel(BACKLOG);
        let worker = Worker { store, pseudonyms, terminal, metrics, seen: LruCache::new(REMEMBERED) };
        Ok((Recorder(sender), threads.spawn("recorder", move || worker.run(&queue))?))
    }

    pub fn record(&self, alert: Alert) {
        self.0.send(Entry::Alert(Box::new(alert), Instant::now())).ok();
    }

    /// Runs `then` once all that was recorded before is stored.
    pub fn then(&self, then: impl FnOnce() + Send + 'static) {
        self.0.send(Entry::Then(Box::new(then))).ok();
    }
}

struct Worker {
    store: Arc<Store>,
    pseudonyms: Option<Pseudonyms>,
    terminal: Terminal,
    metrics: Arc<Metrics>,
    /// The alerts of this run, by id.
    seen: LruCache<String, Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    recovered: bool,
    last_frame: Option<u64>,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Entry>) -> Result<()> {
        // Whatever came during one write to the disk shares the next.
        while let Ok(first) = queue.recv() {
            let (mut changes, mut news, mut thens) = (Vec::new(), Vec::new(), Vec::new());
            let mut oldest = None;
            for entry in [first].into_iter().chain(queue.try_iter().take(BACKLOG / 4)) {
                match entry {
                    Entry::Then(then) => thens.push(then),
                    Entry::Alert(alert, sent) => {
                        oldest.get_or_insert(sent);
                        changes.push(self.prepare(*alert, &mut news)?);
                    }
                }
            }
            self.store.upsert(changes, Timestamp::now())?;
            oldest.inspect(|oldest| self.metrics.store_seconds.observe(oldest.elapsed().as_secs_f64()));
            news.into_iter().for_each(|text| self.terminal.print(text));
            if !thens.is_empty() {
                self.store.consolidate();
            }
            thens.into_iter().for_each(|then| then());
        }
        Ok(())
    }

    fn prepare(&mut self, mut alert: Alert, news: &mut Vec<String>) -> Result<(proto::Alert, Option<Vec<u8>>)> {
        if let Some(pseudonyms) = &self.pseudonyms {
            pseudonyms.apply(&mut alert);
        }
        let stored = proto::Alert::try_from(&alert)?;
        let now = Seen { recovered: alert.recovered, last_frame: alert.frames.last().map(|frame| frame.number) };
        // A scorer takes up the alerts of its last run, which are no news.
        let earlier = || alert.site.as_ref().and_then(|_| self.store.get(&stored.id).ok()?);
        let earlier = || earlier().map(|earlier| Seen { recovered: earlier.recovered(), last_frame: None });
        let before = self.seen.insert(stored.id.clone(), now).or_else(earlier);
        if before.is_none() {
            self.metrics.opened(&stored);
        }
        if before.is_none_or(|before| now.recovered && !before.recovered) {
            news.push(text::alert(&alert));
        }
        let has_new_frames = now.last_frame.is_some() && now.last_frame != before.and_then(|before| before.last_frame);
        Ok((stored, has_new_frames.then(|| evidence::pcapng(&alert)).transpose()?))
    }
}
