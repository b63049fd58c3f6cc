//! The sources. Each has a thread and a queue of its own, so none can stop another.

mod feed;
mod lane;
mod newcomers;
mod pace;
mod pipe;
mod reader;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::feed::Feed;
pub use self::feed::{Bound, Outlet};
pub use self::lane::{Lane, State};
use self::reader::Reader;
pub(super) use self::settings::validate;
pub use self::settings::{Input, Settings};
use super::meters::SourceFamilies;
use super::threads::Threads;
use crate::triage;

/// How often a quiet source's clock moves on.
const TICK: Duration = Duration::from_millis(100);

/// The settings that all sources share.
#[derive(Clone, PartialEq)]
pub struct Shared {
    pub triage: triage::Settings,
    /// How much may wait, in the outlet's measure.
    pub capacity: usize,
    pub deaf_after: Duration,
    /// Of each interface, in bytes.
    pub kernel_buffer: i32,
    pub max_strangers: usize,
}

pub struct Running {
    pub settings: Settings,
    shared: Shared,
    lane: Arc<Lane>,
    stop: CancellationToken,
}

#[derive(Default)]
pub struct Sources {
    /// Each with the token that tells when its thread has ended.
    running: ArcSwap<Vec<(Arc<Running>, CancellationToken)>>,
    changed: Arc<Notify>,
}

impl Sources {
    pub fn lanes(&self) -> Vec<Arc<Lane>> {
        self.running.load().iter().map(|(source, _)| source.lane.clone()).collect()
    }

    /// Stops and starts sources to match `wanted`. Those that it leaves as they were lose nothing.
    pub async fn apply(
        &self,
        (wanted, shared): (&[Settings], Shared),
        families: &SourceFamilies,
        threads: &Threads,
        mut outlet: impl FnMut(Arc<Lane>, &Settings, &Shared) -> Box<dyn Outlet>,
    ) -> Result<()> {
        // Standard input cannot be opened twice.
        let is_current = |source: &Running| source.shared == shared || source.settings.input.is_stdin();
        let before = self.lanes();
        self.retain(|source| wanted.contains(&source.settings) && is_current(source)).await;
        let gone = before.iter().filter(|lane| wanted.iter().all(|wanted| wanted.name != lane.name));
        gone.for_each(|lane| families.forget(&lane.name));

        let running = self.running.load_full();
        for settings in wanted.iter().filter(|&wanted| running.iter().all(|(source, _)| source.settings != *wanted)) {
            let (name, stop) = (&settings.name, CancellationToken::new());
            let lane = Lane::new(name.clone(), families.meters(name), State::Opening, self.changed.clone());
            let outlet = outlet(lane.clone(), settings, &shared);
            let source = Arc::new(Running { settings: settings.clone(), shared: shared.clone(), lane, stop });
            let reader = Reader::new(source.clone(), Feed::new(source.clone(), outlet));
            let ended = threads.spawn("source", move || {
                reader.run();
                Ok(())
            })?;
            self.running.rcu(|all| all.iter().cloned().chain([(source.clone(), ended.clone())]).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// Stops the others, and waits until they have queued their last events.
    pub async fn retain(&self, keep: impl Fn(&Running) -> bool) {
        let (kept, gone): (Vec<_>, Vec<_>) = self.running.load().iter().cloned().partition(|(source, _)| keep(source));
        gone.iter().for_each(|(source, _)| source.stop.cancel());
        for (_, ended) in gone {
            ended.cancelled().await;
        }
        self.running.store(Arc::new(kept));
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
