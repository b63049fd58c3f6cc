//! The daemon's life: check the settings, bind, run, reload, and drain by a deadline.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use arc_swap::ArcSwap;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::api::{self, Credentials};
use super::daemon::Daemon;
use super::data_dir::{self, CONTROL_TOKEN, DataDir};
use super::detection::{Detection, Message};
use super::loader::Loader;
use super::meters::http;
use super::metrics::Metrics;
use super::models::Models;
use super::net::bind;
use super::output::{Log, Outputs, Terminal};
use super::recorder::Recorder;
use super::scorer::{Pipeline, Scorer};
use super::source::Sources;
use super::store::Store;
use super::threads::Threads;
use super::trouble::Trouble;
use super::{Plan, signals};
use crate::capture::Timestamp;
use crate::detect::Detector;
use crate::report::pseudonym::Pseudonyms;

const MAINTENANCE: Duration = Duration::from_secs(2);
/// How long a client may take to collect its last replies.
const FAREWELL: Duration = Duration::from_secs(1);

/// Runs until SIGTERM or SIGINT. `plan` is called at the start and at each SIGHUP.
pub fn run(plan: impl Fn() -> Result<Plan>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(live(plan));
    runtime.shutdown_background();
    outcome
}

async fn live(plan: impl Fn() -> Result<Plan>) -> Result<()> {
    let ((mut stop, mut hangup), (threads, mut failures)) = (signals::listen()?, Threads::new());
    let mut running = Running::start(plan()?, threads).await?;
    let daemon = running.daemon.clone();
    let reloaded = CancellationToken::new();
    let outcome = tokio::select! {
        () = stop.asked() => Ok(()),
        Some(failure) = failures.recv() => Err(failure),
        // A mistake in reloaded settings is no reason to stop serving, and a scorer has its sensors.
        Some(error) = reloaded.run_until_cancelled(daemon.sources.hopeless()), if daemon.scorer.is_none() => Err(anyhow!(error)),
        () = async {
            while hangup.recv().await.is_some() {
                reloaded.cancel();
                match async { running.reload(plan()?).await }.await {
                    Ok(()) => tracing::info!("reloaded"),
                    Err(error) => tracing::error!("not reloaded: {error:#}"),
                }
            }
        } => Ok(()),
    };
    tracing::info!("stopping");
    tokio::select! {
        () = running.drain() => tracing::info!("stopped"),
        () = stop.asked() => tracing::warn!("stopped without draining"),
    }
    outcome
}

struct Running {
    plan: Arc<ArcSwap<Plan>>,
    daemon: Arc<Daemon>,
    threads: Threads,
    grpc: Grpc,
    /// These tell that the last alert is stored, and that it is printed.
    recorded: CancellationToken,
    printed: CancellationToken,
    outputs: JoinSet<()>,
    partitions: JoinSet<()>,
    _folder: DataDir,
}

struct Grpc {
    listener: TcpListener,
    control_token: String,
    server: Option<(Credentials, CancellationToken, JoinHandle<Result<()>>)>,
}

impl Running {
    async fn start(plan: Plan, threads: Threads) -> Result<Running> {
        let settings = &plan.daemon;
        plan.validate()?;
        let (credentials, outputs) = (Credentials::load(&settings.grpc)?, Outputs::new(&settings.outputs)?);
        let labeller = plan.detect.labeller()?;
        let folder = DataDir::claim(data_dir::locate(settings.data_dir.as_deref())?)?;
        let (listener, metrics_listener) =
            (bind(settings.grpc.listen, "--grpc")?, bind(settings.metrics.listen, "--metrics")?);
        let mut grpc = Grpc { listener, control_token: folder.secret(CONTROL_TOKEN)?, server: None };
        let key = settings.pseudonyms.then(|| folder.secret("pseudonym.key")).transpose()?;
        let pseudonyms = key.map(|key| Pseudonyms::new(key.as_bytes()));
        let (models, engine) = Models::open(folder.join("models"), settings.device, settings.model.as_deref())?;

        let mut store = Store::open(&folder.join("alerts.db"))?;
        let start = store.latest();
        let scorer = if plan.is_scorer() { Some(Scorer::new(&plan.nats, &settings.fleet).await?) } else { None };
        store.close_inherited(|alert| scorer.as_ref().is_some_and(|scorer| scorer.follows(alert)))?;
        let (store, metrics) = (Arc::new(store), Arc::new(Metrics::new(&settings.metrics)?));
        let (terminal, printed) = Terminal::spawn(metrics.output_errors("stdout"), &threads)?;
        let (recorder, recorded) =
            Recorder::spawn(store.clone(), pseudonyms.clone(), terminal, metrics.clone(), &threads)?;
        let detection = Detection::spawn(
            Detector::new(engine, plan.detect.clone()).labelling(labeller),
            recorder,
            metrics.clone(),
            &threads,
        )?;
        let loader = Loader::spawn(models, detection.clone(), metrics.clone(), &threads)?;
        let log = Log { store: &store, start, cursors: folder.join("outputs"), metrics: &metrics, finish: &recorded };
        let (mut outputs, mut partitions) = (outputs.start(&log)?, JoinSet::new());
        if let Some(scorer) = &scorer {
            let published = log.follow(scorer.clone(), "nats", &mut outputs);
            let pipeline =
                Pipeline { detection: detection.clone(), metrics: metrics.clone(), store: store.clone(), published };
            partitions = scorer.start(pipeline, &threads)?;
        }
        let (started, sources) = (Timestamp::now(), Sources::default());
        let daemon = Arc::new(Daemon { started, sources, scorer, detection, loader, store, metrics, pseudonyms });

        tracing::info!("gRPC on {}", grpc.listener.local_addr()?);
        open_sources(&daemon, &plan, &threads).await?;
        grpc.serve(credentials, &daemon).await?;
        http::spawn(metrics_listener, daemon.clone())?;

        let plan = Arc::new(ArcSwap::from_pointee(plan));
        let (store, current) = (daemon.store.clone(), plan.clone());
        threads.spawn("retention", move || {
            let trouble = Trouble::default();
            loop {
                match store.maintain(&current.load_full().daemon.store, jiff::Timestamp::now()) {
                    Ok(()) => trouble.clear(),
                    Err(error) => trouble.set(format!("cannot maintain the alert store: {error:#}")),
                }
                release_free_memory();
                std::thread::sleep(MAINTENANCE);
            }
        })?;
        Ok(Running { plan, daemon, threads, grpc, recorded, printed, outputs, partitions, _folder: folder })
    }

    /// Changes nothing unless the settings, their certificates and their model are all sound.
    async fn reload(&mut self, plan: Plan) -> Result<()> {
        let (daemon, settings) = (&self.daemon, &plan.daemon);
        plan.validate()?;
        let listen = self.grpc.listener.local_addr()?;
        let credentials = Credentials::load(&api::Settings { listen, ..settings.grpc.clone() })?;
        let (model, labeller) = (settings.model.clone(), plan.detect.labeller()?);
        daemon.loader.turn().await.swap(move |models| models.prepare_configured(model.as_deref())).await?;

        let detect = plan.detect.clone();
        daemon.detection.call(|detector| detector.configure(detect)).await?;
        daemon.detection.call(|detector| detector.relabel(labeller)).await?;
        open_sources(daemon, &plan, &self.threads).await?;
        self.grpc.serve(credentials, daemon).await?;
        for key in self.plan.load().fixed_changes(&plan) {
            tracing::warn!("{key} has changed, which takes effect at the next start");
        }
        self.plan.store(Arc::new(plan));
        Ok(())
    }

    async fn drain(mut self) {
        let patience = Duration::from_secs(self.plan.load().daemon.shutdown_seconds.get().into());
        let drained = async {
            self.daemon.scorer.iter().for_each(Scorer::stop);
            // Without its last bookmarks, a scorer only has more to read again.
            let bookmarked = timeout(patience / 2, self.partitions.join_all());
            let ((), _) = tokio::join!(self.daemon.sources.retain(|_| false), bookmarked);
            self.daemon.detection.send(Message::Stop);
            self.recorded.cancelled().await;
            tokio::join!(self.grpc.stop(), self.printed.cancelled(), self.outputs.join_all());
        };
        if timeout(patience, drained).await.is_err() {
            tracing::warn!("daemon.shutdown_seconds have passed: what is still queued is given up");
        }
    }
}

/// Stops and starts the daemon's own sources to match `plan`.
async fn open_sources(daemon: &Daemon, plan: &Plan, threads: &Threads) -> Result<()> {
    let outlet = |lane, source: &_, shared: &_| daemon.detection.outlet(lane, source, shared);
    daemon.sources.apply(plan.sources(), &daemon.metrics.sources, threads, outlet).await
}

impl Grpc {
    /// With new credentials every client must call again, so one whose token is withdrawn is out.
    async fn serve(&mut self, credentials: Credentials, daemon: &Arc<Daemon>) -> Result<()> {
        if self.server.as_ref().is_none_or(|(current, ..)| *current != credentials) {
            let stop = CancellationToken::new();
            let server = api::serve(&self.listener, &credentials, &self.control_token, daemon.clone(), stop.clone());
            let server = server.await?;
            self.stop().await;
            self.server = Some((credentials, stop, tokio::spawn(server)));
        }
        Ok(())
    }

    async fn stop(&mut self) {
        if let Some((_, stop, server)) = self.server.take() {
            stop.cancel();
            timeout(FAREWELL, server).await.ok();
        }
    }
}

/// glibc keeps what a model swap or a flood has freed, in the arena of each thread that ever took part in one.
#[cfg_attr(target_env = "gnu", expect(unsafe_code))]
fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks each arena itself.
    unsafe {
        libc::malloc_trim(0);
    }
}
