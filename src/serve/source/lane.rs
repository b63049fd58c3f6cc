//! What other threads see of a source, on this machine or on a sensor.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::serve::meters::{Gauges, SourceMeters};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    const NAMES: [&str; 5] = ["opening", "capturing", "deaf", "down", "finished"];

    pub fn name(&self) -> &'static str {
        match self {
            State::Opening => "opening",
            State::Capturing => "capturing",
            State::Deaf => "deaf",
            State::Down { .. } => "down",
            State::Finished => "finished",
        }
    }

    pub fn error(&self) -> Option<&str> {
        if let State::Down { error, .. } = self { Some(error) } else { None }
    }

    fn problem(&self) -> Option<&str> {
        match self {
            State::Opening => Some("it is not open yet"),
            State::Deaf => Some("it is open but hears no frames. Check its channel, its filter and its sender"),
            _ => self.error(),
        }
    }
}

pub struct Lane {
    pub name: String,
    pub meters: SourceMeters,
    /// Events that are not yet scored or, on a sensor, not yet with the broker.
    pub queued: AtomicUsize,
    /// What the detector calls it.
    #[cfg(feature = "torch")]
    pub id: std::sync::OnceLock<crate::detect::SourceId>,
    state: ArcSwap<State>,
    changed: Arc<Notify>,
}

impl Lane {
    /// `changed` hears of each new state.
    pub fn new(name: String, meters: SourceMeters, state: State, changed: Arc<Notify>) -> Arc<Lane> {
        Arc::new(Lane {
            name,
            meters,
            queued: AtomicUsize::new(0),
            #[cfg(feature = "torch")]
            id: std::sync::OnceLock::new(),
            state: ArcSwap::from_pointee(state),
            changed,
        })
    }

    pub fn state(&self) -> Arc<State> {
        self.state.load_full()
    }

    pub fn enter(&self, state: State) {
        if **self.state.load() != state {
            let source = &self.name;
            match state.problem() {
                Some(problem) => tracing::error!(source, "{}: {problem}", state.name()),
                None => tracing::info!(source, "{}", state.name()),
            }
            self.state.store(Arc::new(state));
            self.changed.notify_one();
        }
    }

    pub fn gauge(lanes: &[Arc<Lane>], gauges: &Gauges) -> Result<()> {
        let states = "1 for the state that the source is in.";
        let states = gauges.family("airlint_source_state", states, &["source", "state"])?;
        let queued = gauges.family("airlint_queue_depth", "Events that wait to be scored or sent.", &["source"])?;
        for lane in lanes {
            queued.with_label_values(&[&lane.name]).set(lane.queued.load(Relaxed) as i64);
            let current = lane.state().name();
            for state in State::NAMES {
                states.with_label_values(&[&lane.name, state]).set((current == state).into());
            }
        }
        Ok(())
    }

    pub fn problem(&self) -> Option<String> {
        let state = self.state();
        Some(format!("source {} is {}: {}", self.name, state.name(), state.problem()?))
    }
}
