//! The daemon as a scorer: its share of the fleet's sensors, read from JetStream.
//!
//! A join is rebuilt by reading its batches again. An incident can last for days, so it is kept in a bookmark instead.

mod alerts;
mod bookmark;
mod partition;
mod radio;
mod radios;
mod settings;
mod streams;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use arc_swap::{ArcSwap, ArcSwapOption};
use async_nats::jetstream::{kv, stream::Stream};
use prometheus::IntCounter;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::partition::Partition;
pub use self::settings::{Settings, Share};
use super::detection::Detection;
use super::meters::{self, Gauges};
use super::metrics::Metrics;
use super::nats::subject::Sender;
use super::nats::{self, Broker};
use super::proto::Alert;
use super::source::Lane;
use super::store::{Revision, Store};
use super::threads::Threads;
use super::trouble::Trouble;

const INBOX: &str = "_INBOX_scorer";

/// What other tasks see of a partition.
#[derive(Default)]
struct View {
    number: u8,
    is_ours: AtomicBool,
    backlog: AtomicU64,
    lanes: ArcSwap<Vec<Arc<Lane>>>,
    problem: ArcSwapOption<String>,
}

#[derive(Clone)]
pub struct Scorer {
    settings: Settings,
    broker: Broker,
    views: Vec<Arc<View>>,
    providing: Arc<Mutex<()>>,
    /// Why the broker takes no alerts. Each partition stops at its next bookmark until it does.
    unpublished: Arc<ArcSwapOption<String>>,
    stop: CancellationToken,
}

/// The parts of the daemon that a scorer feeds.
pub struct Pipeline {
    pub detection: Detection,
    pub metrics: Arc<Metrics>,
    pub store: Arc<Store>,
    /// The last change that the broker has.
    pub published: watch::Receiver<Revision>,
}

/// What the partitions' tasks share.
struct Fleet {
    scorer: Scorer,
    pipeline: Pipeline,
    /// Tells this process's bookmarks from another's.
    owner: u64,
    batches: Batches,
    /// Logs once what befalls every partition.
    trouble: Trouble,
}

struct Batches {
    scored: IntCounter,
    repeated: IntCounter,
    missing: IntCounter,
    refused: IntCounter,
}

/// The sensor that heard it, unless this daemon did.
fn sender(alert: &Alert) -> Option<Sender> {
    Sender::new(alert.site.as_deref()?, alert.sensor.split('/').next()?)
}

pub fn check(nats: &nats::Settings) -> Result<String> {
    nats::check(nats, INBOX, streams::probe)
}

impl Scorer {
    pub async fn new(nats: &nats::Settings, settings: &Settings) -> Result<Scorer> {
        let waiting = || ArcSwapOption::from_pointee("it is not reading the broker yet".to_owned());
        let view = |number| Arc::new(View { number, is_ours: true.into(), problem: waiting(), ..View::default() });
        let broker = Broker::open(nats, INBOX).await?;
        let (views, (providing, unpublished, stop)) = (settings.share.partitions().map(view).collect(), <_>::default());
        Ok(Scorer { settings: settings.clone(), broker, views, providing, unpublished, stop })
    }

    /// After [`Scorer::stop`], each task ends once it has written its bookmark.
    pub fn start(&self, pipeline: Pipeline, threads: &Threads) -> Result<JoinSet<()>> {
        let (name, help) = ("airlint_fleet_batches_total", "The sensors' batches.");
        let family = meters::counters(&pipeline.metrics.registry, name, help, &["outcome"])?;
        let [scored, repeated, missing, refused] =
            ["scored", "repeated", "missing", "refused"].map(|outcome| family.with_label_values(&[outcome]));
        let (batches, trouble) = (Batches { scored, repeated, missing, refused }, Trouble::default());
        let fleet = Arc::new(Fleet { scorer: self.clone(), pipeline, owner: rand::random(), batches, trouble });
        Ok(self
            .views
            .iter()
            .map(|view| threads.task("partition", Partition::new(fleet.clone(), view.clone()).run()))
            .collect())
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Whether the alert is from a sensor of this scorer.
    pub fn follows(&self, alert: &Alert) -> bool {
        let partition = sender(alert).map(|sender| sender.partition());
        self.views.iter().any(|view| Some(view.number) == partition && view.is_ours.load(Relaxed))
    }

    pub fn lanes(&self) -> impl Iterator<Item = Arc<Lane>> {
        self.views.iter().flat_map(|view| view.lanes.load().to_vec())
    }

    /// A sensor's trouble is not among them: in a fleet there is always one.
    pub fn problems(&self) -> BTreeSet<String> {
        let problems = self.views.iter().map(|view| &view.problem).chain([&*self.unpublished]);
        let problems = problems.filter_map(|problem| problem.load().as_deref().cloned());
        self.broker.problem().map_or_else(|| problems.collect(), |problem| [problem].into())
    }

    pub fn gauge(&self, gauges: &Gauges) -> Result<()> {
        let ours = || self.views.iter().filter(|view| view.is_ours.load(Relaxed));
        let backlog = ours().map(|view| view.backlog.load(Relaxed)).sum();
        gauges.set("airlint_fleet_partitions", "The partitions that this scorer has.", ours().count() as u64)?;
        gauges.set("airlint_fleet_backlog", "Batches that wait with the broker.", backlog)?;
        self.broker.gauge(gauges)
    }

    async fn provide(&self) -> Result<(Stream, kv::Store)> {
        let _turn = self.providing.lock().await;
        streams::provide(&self.broker.jetstream, &self.settings).await
    }
}

impl Fleet {
    /// Waits until the broker has every alert of the events so far.
    async fn publish_all(&self) -> Result<()> {
        let Pipeline { detection, store, published, .. } = &self.pipeline;
        detection.stored().await?;
        let latest = store.latest();
        published.clone().wait_for(|&published| published >= latest).await?;
        Ok(())
    }

    /// Closes what an earlier run left open in a partition that is now read to its end, and nothing has taken up.
    async fn tidy(&self, partition: u8) -> Result<()> {
        self.pipeline.detection.stored().await?;
        let is_orphan = move |alert: &Alert| sender(alert).is_some_and(|sender| sender.partition() == partition);
        self.pipeline.store.read(move |store| store.close_unclaimed(is_orphan)).await
    }
}
