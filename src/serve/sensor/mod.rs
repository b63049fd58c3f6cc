//! The sensor: the daemon's sources, with a broker in place of the detector.
//!
//! ```text
//! source thread -> outbox -> uplink task -> JetStream
//! ```

mod outbox;
mod settings;
mod uplink;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use prometheus::Registry;
use tokio::task::JoinSet;

use self::outbox::{Inlet, Outbox};
pub use self::settings::{Plan, Settings};
use self::uplink::Uplink;
use super::meters::http::{self, Health};
use super::meters::{self, Gauges, SourceFamilies};
use super::nats::subject::Sender;
use super::nats::{self, Broker};
use super::source::{self, Bound, Lane, Outlet, Shared, Sources};
use super::threads::Threads;
use super::{Checked, net, signals};

struct Sensor {
    registry: Registry,
    uplink: Arc<Uplink>,
    outboxes: Vec<Arc<Outbox>>,
    /// Of each outbox.
    capacity: usize,
}

/// Runs until SIGTERM or SIGINT, or until every source has ended and the broker has all their events.
pub fn run(plan: &Plan) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(live(plan));
    runtime.shutdown_background();
    outcome
}

/// Tries what a start would. The broker stores nothing of it, so a sensor may be running.
pub fn check(plan: &Plan) -> Checked {
    let settings = plan.validate().map(|sender| format!("publishes on {}", sender.events()));
    let probe =
        |sender: Sender| nats::check(&plan.nats, &inbox(&sender), async |to| uplink::probe(to, &sender.events()).await);
    let broker = plan.sender().context("it was not tried").and_then(probe);
    let general = [("settings".into(), settings), ("broker".into(), broker)];
    general.into_iter().chain(plan.sensor.sources.iter().map(source::Settings::check)).collect()
}

fn inbox(sender: &Sender) -> String {
    format!("_INBOX.{sender}")
}

async fn live(plan: &Plan) -> Result<()> {
    let ((mut stop, mut hangup), (threads, mut failures)) = (signals::listen()?, Threads::new());
    let (sources, mut uplinks) = (Sources::default(), JoinSet::new());
    let sensor = Sensor::start(plan, &sources, &threads, &mut uplinks).await?;
    let mut delivered = async || while uplinks.join_next().await.is_some() {};
    tokio::select! {
        () = stop.asked() => {}
        () = delivered() => {}
        Some(failure) = failures.recv() => return Err(failure),
        error = sources.hopeless() => bail!(error),
        () = async {
            while hangup.recv().await.is_some() {
                tracing::warn!("a sensor reads its settings only when it starts");
            }
        } => {}
    }
    let drain = async {
        sources.retain(|_| false).await;
        delivered().await;
    };
    tokio::select! {
        _ = tokio::time::timeout(Duration::from_secs(plan.sensor.shutdown_seconds.get().into()), drain) => {}
        () = stop.asked() => {}
    }
    let lanes = sensor.lanes();
    let left: usize = lanes.iter().map(|lane| lane.queued.load(Relaxed)).sum();
    ensure!(left == 0, "{left} events had not reached the broker, and are lost");
    tracing::info!("stopped");
    lanes.iter().find_map(|lane| lane.problem()).map_or(Ok(()), |problem| Err(anyhow!(problem)))
}

impl Sensor {
    async fn start(
        plan: &Plan,
        sources: &Sources,
        threads: &Threads,
        uplinks: &mut JoinSet<()>,
    ) -> Result<Arc<Sensor>> {
        let (sender, registry) = (plan.validate()?, meters::registry()?);
        let listener = plan.sensor.metrics.map(|address| net::bind(address, "--metrics")).transpose()?;
        let broker = Broker::open(&plan.nats, &inbox(&sender)).await?;
        let (uplink, mut outboxes) = (Uplink::new(broker, sender.events(), &registry)?, Vec::new());
        tracing::info!("publishing on {}", sender.events());
        let outlet = |lane: Arc<Lane>, source: &source::Settings, shared: &Shared| -> Box<dyn Outlet> {
            let (outbox, radio) = (Outbox::new(lane), (plan.sensor.sources.len() > 1).then(|| source.name.clone()));
            uplinks.spawn(threads.task("uplink", uplink.clone().run(outbox.clone(), radio, source.file())));
            outboxes.push(outbox.clone());
            // The writer of a pipe that was kept waiting would lose frames, and nobody would be told.
            let bound =
                if source.input.is_live() { Bound::Shed(shared.capacity) } else { Bound::Wait(shared.capacity) };
            Box::new(Inlet::new(outbox, bound))
        };
        sources.apply(plan.sources(), &SourceFamilies::new(&registry)?, threads, outlet).await?;
        let sensor = Arc::new(Sensor { registry, uplink, outboxes, capacity: plan.sources().1.capacity });
        listener.map(|listener| http::spawn(listener, sensor.clone())).transpose()?;
        Ok(sensor)
    }

    fn lanes(&self) -> Vec<Arc<Lane>> {
        self.outboxes.iter().map(|outbox| outbox.lane.clone()).collect()
    }
}

impl Health for Sensor {
    async fn metrics(&self) -> Result<String> {
        let gauges = Gauges::new(self.problems().await.is_empty())?;
        Lane::gauge(&self.lanes(), &gauges)?;
        let buffered = gauges.family("airlint_sensor_buffer_bytes", "Events that wait for the broker.", &["source"])?;
        let limit = gauges.family("airlint_sensor_buffer_limit_bytes", "The most that may wait.", &["source"])?;
        for outbox in &self.outboxes {
            buffered.with_label_values(&[&outbox.lane.name]).set(outbox.bytes.load(Relaxed) as i64);
            limit.with_label_values(&[&outbox.lane.name]).set(self.capacity as i64);
        }
        self.uplink.broker.gauge(&gauges)?;
        gauges.render(&self.registry)
    }

    async fn problems(&self) -> Vec<String> {
        let broker = self.uplink.broker.problem().or(self.uplink.trouble.get());
        self.lanes().iter().filter_map(|lane| lane.problem()).chain(broker).collect()
    }
}
