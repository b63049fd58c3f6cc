//! The daemon's life: check the settings, bind, run, reload, and drain by a deadline.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use arc_swap::ArcSwap;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::api::{self, Credentials};
use super::data_dir::{self, CONTROL_TOKEN, DataDir};
use super::detection::{Detection, Message};
use super::loader::Loader;
use super::metrics::{self, Metrics};
use super::models::Models;
use super::output::{Outputs, Terminal};
use super::recorder::Recorder;
use super::source::Sources;
use super::store::Store;
use super::threads::Threads;
use super::{Daemon, Plan};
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
    let [terminate, interrupt, hangup] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let (mut terminate, mut interrupt, mut hangup) = (terminate?, interrupt?, hangup?);
    let (threads, mut failures) = Threads::new();
    let mut running = Running::start(plan()?, threads).await?;
    let (daemon, mut stop) = (running.daemon.clone(), async || {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });
    let reloaded = CancellationToken::new();
    let outcome = tokio::select! {
        () = stop() => Ok(()),
        Some(failure) = failures.recv() => Err(failure),
        // A mistake in reloaded settings is no reason to stop serving.
        Some(error) = reloaded.run_until_cancelled(daemon.sources.hopeless()) => Err(anyhow!(error)),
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
        () = stop() => tracing::warn!("stopped without draining"),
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
    _folder: DataDir,
}

struct Grpc {
    listener: TcpListener,
    control_token: String,
    server: Option<(Credentials, CancellationToken, JoinHandle<Result<()>>)>,
}

fn bind(address: SocketAddr, option: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    listener.with_context(|| format!("cannot listen on {address}; choose another address with {option}"))
}

impl Running {
    async fn start(plan: Plan, threads: Threads) -> Result<Running> {
        let settings = &plan.daemon;
        plan.validate()?;
        let (credentials, outputs) = (Credentials::load(&settings.grpc)?, Outputs::new(&settings.outputs)?);
        let labeller = plan.detect.labeller()?;
        let folder = DataDir::claim(data_dir::locate(settings.data_dir.as_deref())?)?;
        let (listener, http) = (bind(settings.grpc.listen, "--grpc")?, bind(settings.metrics.listen, "--metrics")?);
        let mut grpc = Grpc { listener, control_token: folder.secret(CONTROL_TOKEN)?, server: None };
        let key = settings.pseudonyms.then(|| folder.secret("pseudonym.key")).transpose()?;
        let pseudonyms = key.map(|key| Pseudonyms::new(key.as_bytes()));
        let (models, engine) = Models::open(folder.join("models"), settings.device, settings.model.as_deref())?;

        let mut store = Store::open(&folder.join("alerts.db"))?;
        let inherited = store.latest();
        store.close_inherited()?;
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
        let outputs = outputs.start(&store, inherited, &metrics, &recorded);
        let (started, sources) = (Timestamp::now(), Sources::default());
        let daemon = Arc::new(Daemon { started, sources, detection, loader, store, metrics, pseudonyms });

        tracing::info!("gRPC on {}", grpc.listener.local_addr()?);
        tracing::info!("metrics on http://{}/metrics", http.local_addr()?);
        daemon.sources.apply(&plan, &daemon.detection, &daemon.metrics, &threads).await?;
        grpc.serve(credentials, &daemon).await?;
        let http = axum::serve(tokio::net::TcpListener::from_std(http)?, metrics::http::router(daemon.clone()));
        tokio::spawn(http.into_future());

        let plan = Arc::new(ArcSwap::from_pointee(plan));
        let (store, current) = (daemon.store.clone(), plan.clone());
        threads.spawn("retention", move || {
            loop {
                // A failing disk is reported when an alert does not reach it.
                let done = store.maintain(&current.load_full().daemon.store, jiff::Timestamp::now());
                done.unwrap_or_else(|error| tracing::debug!("cannot maintain the store: {error:#}"));
                std::thread::sleep(MAINTENANCE);
            }
        })?;
        Ok(Running { plan, daemon, threads, grpc, recorded, printed, outputs, _folder: folder })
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
        daemon.sources.apply(&plan, &daemon.detection, &daemon.metrics, &self.threads).await?;
        self.grpc.serve(credentials, daemon).await?;
        for key in self.plan.load().daemon.fixed_changes(settings) {
            tracing::warn!("daemon.{key} has changed, which takes effect at the next start");
        }
        self.plan.store(Arc::new(plan));
        Ok(())
    }

    async fn drain(mut self) {
        let deadline = Instant::now() + Duration::from_secs(self.plan.load().daemon.shutdown_seconds.get().into());
        let drained = async {
            self.daemon.sources.retain(|_| false).await;
            self.daemon.detection.send(Message::Stop);
            self.recorded.cancelled().await;
            tokio::join!(self.grpc.stop(), self.printed.cancelled(), self.outputs.join_all());
        };
        if timeout_at(deadline, drained).await.is_err() {
            tracing::warn!("daemon.shutdown_seconds have passed: what is still queued is given up");
        }
    }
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
            tokio::time::timeout(FAREWELL, server).await.ok();
        }
    }
}
