//! The calls of the `Airlint` service.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::access::require_control;
use super::limits::{MAX_CHECKPOINT_BYTES, MAX_WATCHERS, brief, paginate};
use super::request;
use crate::serve::daemon::Daemon;
use crate::serve::models::Refusal;
use crate::serve::proto::airlint_server::Airlint;
use crate::serve::proto::{self, Change};
use crate::serve::store::{Gap, Position, Query, Revision, Store};
use crate::wire::Mac;

/// An upload holds up every other change of model.
const UPLOAD_PAUSE: Duration = Duration::from_secs(30);

type Reply<T> = Result<Response<T>, Status>;

pub struct Service {
    daemon: Arc<Daemon>,
    stop: CancellationToken,
    watchers: Arc<Semaphore>,
    /// One caller at a time may interrupt the detector.
    stations: Mutex<()>,
}

impl Service {
    pub fn new(daemon: Arc<Daemon>, stop: CancellationToken) -> Service {
        Service { daemon, stop, watchers: Arc::new(Semaphore::new(MAX_WATCHERS)), stations: Mutex::new(()) }
    }

    async fn find<T: Send + 'static>(
        &self,
        request: Request<proto::GetAlertRequest>,
        find: fn(&Store, &str) -> anyhow::Result<Option<T>>,
        missing: &str,
    ) -> Result<T, Status> {
        let id = request::parse("id", &request.get_ref().id)?.unwrap_or(String::new());
        let found = self.daemon.store.read(move |store| find(store, &id)).await.map_err(store_status)?;
        found.ok_or_else(|| Status::not_found(missing))
    }
}

fn store_status(error: anyhow::Error) -> Status {
    if error.is::<Gap>() {
        Status::out_of_range(error.to_string())
    } else {
        Status::internal(brief(format!("{error:#}")))
    }
}

fn stopping() -> Status {
    Status::unavailable("the daemon is stopping or reloading; call again")
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Status {
        match refusal {
            Refusal::Checkpoint(_) => Status::invalid_argument(brief(refusal)),
            Refusal::NoEarlier => Status::failed_precondition(brief(refusal)),
            Refusal::Failed(_) => Status::internal(brief(refusal)),
        }
    }
}

/// A watcher has a cursor and no queue, so one that stalls costs a page of memory and nobody's time.
async fn watch(
    store: &Arc<Store>,
    mut cursor: Revision,
    out: &mpsc::Sender<Result<Change, Status>>,
    stop: &CancellationToken,
) -> Result<(), Status> {
    while let Some(changes) = store.follow(cursor, stop, Duration::MAX).await.map_err(store_status)? {
        for (revision, alert) in changes {
            cursor = revision;
            out.send(Ok(Change { revision: revision.0, alert: Some(alert) })).await.ok();
        }
    }
    Err(stopping())
}

#[tonic::async_trait]
impl Airlint for Service {
    type WatchAlertsStream = ReceiverStream<Result<Change, Status>>;

    async fn list_alerts(&self, request: Request<proto::ListAlertsRequest>) -> Reply<proto::ListAlertsResponse> {
        let query = request::query(request.get_ref())?;
        // Anyone who could have real addresses looked up could undo the pseudonyms by trying them all.
        let pseudonyms = self.daemon.pseudonyms.as_ref().filter(|_| require_control(&request).is_ok());
        let alias = query.station.zip(pseudonyms).map(|(station, pseudonyms)| pseudonyms.of(station));
        let (size, query) = (query.limit as usize, Query { limit: query.limit + 1, ..query });
        let list = move |store: &Store| match store.list(&query)? {
            (alerts, _) if alerts.is_empty() && alias.is_some() => store.list(&Query { station: alias, ..query }),
            found => Ok(found),
        };
        let (mut alerts, revision) = self.daemon.store.read(list).await.map_err(store_status)?;
        let next_page_token = paginate(&mut alerts, size, |alert| Position::of(alert).to_string());
        Ok(Response::new(proto::ListAlertsResponse { alerts, next_page_token, revision: revision.0 }))
    }

    async fn watch_alerts(&self, request: Request<proto::WatchAlertsRequest>) -> Reply<Self::WatchAlertsStream> {
        let seat = self.watchers.clone().try_acquire_owned();
        let seat =
            seat.map_err(|_| Status::resource_exhausted(format!("there are {MAX_WATCHERS} watchers already")))?;
        let (store, stop, cursor) = (self.daemon.store.clone(), self.stop.clone(), request.get_ref().after_revision);
        let (out, stream) = mpsc::channel(16);
        tokio::spawn(async move {
            tokio::select! {
                Err(status) = watch(&store, Revision(cursor), &out, &stop) => drop(out.send(Err(status)).await),
                () = out.closed() => {}
            }
            drop(seat);
        });
        Ok(Response::new(stream.into()))
    }

    async fn get_alert(&self, request: Request<proto::GetAlertRequest>) -> Reply<proto::Alert> {
        self.find(request, Store::get, "no stored alert has this id").await.map(Response::new)
    }

    async fn get_evidence(&self, request: Request<proto::GetAlertRequest>) -> Reply<proto::Evidence> {
        let pcapng = self.find(request, Store::evidence, "no stored alert with this id has frames").await?;
        Ok(Response::new(proto::Evidence { pcapng }))
    }

    async fn list_stations(&self, request: Request<proto::ListStationsRequest>) -> Reply<proto::ListStationsResponse> {
        let proto::ListStationsRequest { bssid, page_size, page_token } = request.into_inner();
        let (bssid, size) = (request::parse::<Mac>("bssid", &bssid)?, request::page_size(page_size) as usize);
        let _turn = self.stations.lock().await;
        let (lanes, pseudonyms) = (self.daemon.lanes(), self.daemon.pseudonyms.clone());
        let stations = self.daemon.detection.call(move |detector| {
            let views = detector.stations().filter(|view| bssid.is_none_or(|bssid| view.bssid == bssid));
            let names: HashMap<_, _> = lanes.iter().filter_map(|lane| Some((*lane.id.get()?, &lane.name))).collect();
            let stations = views.map(|view| proto::Station {
                station: pseudonyms.as_ref().map_or(view.station, |pseudonyms| pseudonyms.of(view.station)).to_string(),
                source: names.get(&view.source).copied().cloned().unwrap_or_default(),
                bssid: view.bssid.to_string(),
                ssid: view.ssid.map(str::to_owned),
                stage: view.stage.name().into(),
                last_seen: view.last_seen.to_string(),
                score: Some((f64::from(view.score) * 100.0).round() / 100.0),
            });
            stations.collect::<Vec<_>>()
        });
        let key = |station: &proto::Station| format!("{} {} {}", station.station, station.bssid, station.source);
        let mut stations = stations.await.map_err(|_| stopping())?;
        stations.retain(|station| key(station) > page_token);
        stations.sort_by_cached_key(key);
        let next_page_token = paginate(&mut stations, size, key);
        Ok(Response::new(proto::ListStationsResponse { stations, next_page_token }))
    }

    async fn get_status(&self, _: Request<proto::GetStatusRequest>) -> Reply<proto::Status> {
        Ok(Response::new(self.daemon.status().await))
    }

    async fn get_model(&self, _: Request<proto::GetModelRequest>) -> Reply<proto::Model> {
        Ok(Response::new(self.daemon.loader.serving()))
    }

    async fn load_model(&self, request: Request<Streaming<proto::ModelChunk>>) -> Reply<proto::Model> {
        require_control(&request)?;
        let (turn, mut chunks, mut checkpoint) = (self.daemon.loader.turn().await, request.into_inner(), Vec::new());
        let stalled = |_| Status::deadline_exceeded("the upload stalled; the model stays as it is");
        while let Some(chunk) = timeout(UPLOAD_PAUSE, chunks.message()).await.map_err(stalled)?? {
            if checkpoint.len() + chunk.data.len() > MAX_CHECKPOINT_BYTES {
                return Err(Status::resource_exhausted("a checkpoint may have at most 1 GiB"));
            }
            checkpoint.extend(chunk.data);
        }
        Ok(Response::new(turn.swap(move |models| models.prepare_upload(&checkpoint).map(Some)).await?))
    }

    async fn rollback_model(&self, request: Request<proto::RollbackModelRequest>) -> Reply<proto::Model> {
        require_control(&request)?;
        Ok(Response::new(self.daemon.loader.turn().await.swap(|models| models.prepare_rollback().map(Some)).await?))
    }
}
