//! The sources. Each has a thread and a share of the detector's queue, so none can stop another.

mod feed;
mod pace;
mod pipe;
mod reader;
mod settings;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::feed::Feed;
use self::reader::Reader;
pub use self::settings::{Input, Settings};
use super::detection::Detection;
use super::metrics::{Dropped, Metrics, SourceMeters};
use super::threads::Threads;
use super::{Plan, proto};
use crate::detect::SourceId;
use crate::triage;

/// How often a quiet source's clock moves on.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Opening,
    Capturing,
    /// Open, but no sound frame has come for too long.
    Deaf,
    /// `hopeless` if it has never worked, and waiting will not help.
    Down {
        error: String,
        hopeless: bool,
    },
    Finished,
}

impl State {
    pub const NAMES: [&str; 5] = ["opening", "capturing", "deaf", "down", "finished"];

    fn name(&self) -> &'static str {
        match self {
            State::Opening => "opening",
            State::Capturing => "capturing",
            State::Deaf => "deaf",
            State::Down { .. } => "down",
            State::Finished => "finished",
        }
    }

    fn problem(&self) -> Option<&str> {
        match self {
            State::Opening => Some("it is not open yet"),
            State::Deaf => Some("it is open but hears no frames. Check its channel, its filter and its sender"),
            State::Down { error, .. } => Some(error),
            State::Capturing | State::Finished => None,
        }
    }
}

/// The settings that all sources share.
#[derive(Clone, PartialEq)]
struct Shared {
    triage: triage::Settings,
    queue_events: usize,
    deaf_after: Duration,
}

/// What other threads see of a source.
pub struct Lane {
    pub settings: Settings,
    pub meters: SourceMeters,
    /// Events sent to the detector and not yet scored.
    pub queued: AtomicUsize,
    /// What the detector calls it.
    pub id: OnceLock<SourceId>,
    shared: Shared,
    state: ArcSwap<State>,
    changed: Arc<Notify>,
    stop: CancellationToken,
    stopped: OnceLock<CancellationToken>,
}

impl Lane {
    fn state(&self) -> Arc<State> {
        self.state.load_full()
    }

    pub fn enter(&self, state: State) {
        if **self.state.load() != state {
            let source = &self.settings.name;
            match state.problem() {
                Some(problem) => tracing::error!(source, "{}: {problem}", state.name()),
                None => tracing::info!(source, "{}", state.name()),
            }
            self.state.store(Arc::new(state));
            self.changed.notify_one();
        }
    }

    pub fn problem(&self) -> Option<String> {
        let state = self.state();
        Some(format!("source {} is {}: {}", self.settings.name, state.name(), state.problem()?))
    }

    pub fn status(&self) -> proto::Source {
        let (state, queued) = (self.state(), self.queued.load(Relaxed));
        proto::Source {
            name: self.settings.name.clone(),
            state: state.name().into(),
            error: if let State::Down { error, .. } = &*state { Some(error.clone()) } else { None },
            frames: Some(self.meters.frames.get()),
            frames_scored: Some(self.meters.scored.get()),
            dropped: Dropped::ALL.map(|(reason, name)| (name.into(), self.meters.dropped(reason).get())).into(),
            queued: Some(queued as u64),
        }
    }
}

#[derive(Default)]
pub struct Sources {
    lanes: ArcSwap<Vec<Arc<Lane>>>,
    changed: Arc<Notify>,
}

impl Sources {
    pub fn lanes(&self) -> Arc<Vec<Arc<Lane>>> {
        self.lanes.load_full()
    }

    /// Stops and starts sources to match `plan`. Those that it leaves as they were lose nothing.
    pub async fn apply(&self, plan: &Plan, detection: &Detection, metrics: &Metrics, threads: &Threads) -> Result<()> {
        let (wanted, triage) = (&plan.daemon.sources, plan.triage.clone());
        let deaf_after = Duration::from_secs(plan.daemon.deaf_after_seconds.get().into());
        let shared = Shared { triage, queue_events: plan.daemon.queue_events.get() as usize, deaf_after };
        // Standard input cannot be opened twice.
        let is_current = |lane: &Lane| lane.shared == shared || lane.settings.input.is_stdin();
        self.retain(|lane| wanted.contains(&lane.settings) && is_current(lane)).await;

        let running = self.lanes();
        for settings in wanted.iter().filter(|&wanted| running.iter().all(|lane| lane.settings != *wanted)) {
            let lane = Arc::new(Lane {
                settings: settings.clone(),
                meters: metrics.source(&settings.name),
                queued: AtomicUsize::new(0),
                id: OnceLock::new(),
                shared: shared.clone(),
                state: ArcSwap::from_pointee(State::Opening),
                changed: self.changed.clone(),
                stop: CancellationToken::new(),
                stopped: OnceLock::new(),
            });
            let feed = Feed::open(lane.clone(), detection.clone(), &shared.triage, shared.queue_events);
            let reader = Reader::new(lane.clone(), feed, deaf_after);
            let stopped = threads.spawn("source", move || {
                reader.run();
                Ok(())
            })?;
            lane.stopped.get_or_init(|| stopped);
            self.lanes.rcu(|lanes| lanes.iter().chain([&lane]).cloned().collect::<Vec<_>>());
        }
        Ok(())
    }

    /// Stops the others, and waits until they have queued their last events.
    pub async fn retain(&self, keep: impl Fn(&Lane) -> bool) {
        let (kept, gone): (Vec<_>, Vec<_>) = self.lanes().iter().cloned().partition(|lane| keep(lane));
        gone.iter().for_each(|lane| lane.stop.cancel());
        for stopped in gone.iter().filter_map(|lane| lane.stopped.get()) {
            stopped.cancelled().await;
        }
        self.lanes.store(Arc::new(kept));
    }

    /// Resolves, with the first one's error, if not one source can work until somebody acts.
    pub async fn hopeless(&self) -> String {
        loop {
            let error = |lane: &Arc<Lane>| match &*lane.state() {
                State::Down { error, hopeless: true } => Some(error.clone()),
                _ => None,
            };
            if let Some([first, ..]) = self.lanes().iter().map(error).collect::<Option<Vec<_>>>().as_deref() {
                return first.clone();
            }
            self.changed.notified().await;
        }
    }
}
