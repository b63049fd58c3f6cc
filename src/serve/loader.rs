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
use super::threads::{Threads, contain};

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
            let prepared = contain(|| prepare(models)).map_err(Refusal::Failed).flatten();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::detect::Detector;
    use crate::model::DeviceChoice;
    use crate::serve::output::Terminal;
    use crate::serve::recorder::Recorder;
    use crate::serve::store::Store;

    #[tokio::test]
    async fn a_panic_in_libtorch_refuses_one_model_and_the_next_is_tried() -> Result<()> {
        let (folder, (threads, mut failures)) = (tempfile::tempdir()?, Threads::new());
        let (models, engine) = Models::open(folder.path().join("models"), DeviceChoice::Cpu, None)?;
        let (store, metrics) = (Store::open(&folder.path().join("db"))?, Arc::new(Metrics::new(&<_>::default())?));
        let (terminal, _) = Terminal::spawn(metrics.output_errors("stdout"), &threads)?;
        let (recorder, _) = Recorder::spawn(store.into(), None, terminal, metrics.clone(), &threads)?;
        let detection = Detection::spawn(Detector::new(engine, <_>::default()), recorder, metrics.clone(), &threads)?;
        let loader = Loader::spawn(models, detection, metrics, &threads)?;

        let too_large = |_: &Models| {
            drop(tch::Tensor::empty([1 << 60], (tch::Kind::Uint8, tch::Device::Cpu)));
            Ok(None)
        };
        let refusal = loader.turn().await.swap(too_large).await.unwrap_err().to_string();
        assert!(refusal.contains("can't allocate memory") && !refusal.contains("frame #"), "{refusal}");
        assert_eq!(loader.turn().await.swap(|_| Ok(None)).await?, loader.serving());
        assert!(failures.try_recv().is_err());
        Ok(())
    }
}
