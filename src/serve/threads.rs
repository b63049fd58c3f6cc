//! The threads that the daemon cannot do without.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use anyhow::{Error, Result, anyhow};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

pub struct Threads(UnboundedSender<Error>);

impl Threads {
    /// The receiver hears of each thread that fails. Exiting then is better than looking alive and finding nothing.
    pub fn new() -> (Threads, UnboundedReceiver<Error>) {
        let (failed, failures) = mpsc::unbounded_channel();
        (Threads(failed), failures)
    }

    /// The token is cancelled when the thread has ended.
    pub fn spawn(
        &self,
        name: &'static str,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<CancellationToken> {
        let (failed, ended) = (self.0.clone(), CancellationToken::new());
        let guard = ended.clone().drop_guard();
        thread::Builder::new().name(name.into()).spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(anyhow!("it panicked, which is a bug")));
            outcome.or_else(|error| failed.send(error.context(format!("the {name} thread failed")))).ok();
            drop(guard);
        })?;
        Ok(ended)
    }

    /// Starts a task that is as vital. The future waits for its end.
    pub fn task<F>(&self, name: &'static str, work: F) -> impl Future<Output = ()> + use<F>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (failed, task) = (self.0.clone(), tokio::spawn(work));
        async move {
            if task.await.is_err() {
                failed.send(anyhow!("the {name} task panicked, which is a bug")).ok();
            }
        }
    }
}
