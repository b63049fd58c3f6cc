//! The one thread that prepares models, because libtorch keeps memory for each thread that has used it.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use super::detection::Detection;
use super::metrics::Metrics;
use super::models::{Models, Prepared, Refusal};
use super::proto;
use super::threads::Threads;

type Job = Box<dyn FnOnce(&mut Models, &Detection) + Send>;

pub struct Loader {
    jobs: Arc<Mutex<Sender<Job>>>,
    serving: Arc<ArcSwap<proto::Model>>,
    metrics: Arc<Metrics>,
}

/// The right to change the model. There is one, so only one upload at a time is in memory.
pub struct Turn<'a>(&'a Loader, OwnedMutexGuard<Sender<Job>>);

impl Loader {
    pub fn spawn(mut models: Models, detection: Detection, metrics: Arc<Metrics>, threads: &Threads) -> Result<Loader> {
        let ((jobs, queue), serving) = (mpsc::channel::<Job>(), models.serving());
        threads.spawn("loader", move || {
            queue.iter().for_each(|job| job(&mut models, &detection));
            Ok(())
        })?;
        Ok(Loader { jobs: Arc::new(Mutex::new(jobs)), serving, metrics })
    }

    pub fn serving(&self) -> proto::Model {
        proto::Model::clone(&self.serving.load())
    }

    pub async fn turn(&self) -> Turn<'_> {
        Turn(self, self.jobs.clone().lock_owned().await)
    }
}

impl Turn<'_> {
    /// Swaps in what `prepare` gives, if anything, and returns the model that then serves.
    pub async fn swap(
        self,
        prepare: impl FnOnce(&Models) -> Result<Option<Prepared>, Refusal> + Send + 'static,
    ) -> Result<proto::Model, Refusal> {
        let (Turn(loader, turn), (reply, replied)) = (self, oneshot::channel());
        let (jobs, metrics) = (turn.clone(), loader.metrics.clone());
        // The job holds the turn, for it goes on even if the caller hangs up.
        let job = move |models: &mut Models, detection: &Detection| {
            let prepared = prepare(models);
            let swap = |prepared| models.swap(prepared, detection).map(|()| metrics.swapped(true));
            let done = prepared.and_then(|prepared| prepared.map_or(Ok(()), swap)).inspect_err(|refusal| {
                tracing::error!("the model stays as it is: {refusal}");
                metrics.swapped(false);
            });
            reply.send(done.map(|()| proto::Model::clone(&models.serving().load()))).ok();
            drop(turn);
        };
        jobs.send(Box::new(job)).ok();
        replied.await.context("the daemon is stopping")?
    }
}
