//! The threads that the daemon cannot do without.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use anyhow::{Error, Result, anyhow};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

pub struct Threads(UnboundedSender<Error>);

/// Turns a panic into an error. tch panics at any error of libtorch, as when a GPU has no memory left.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        // libtorch appends its stack, which the log has already.
        anyhow!("it panicked: {}", text.unwrap_or_default().split("\\n").next().unwrap_or_default())
    })
}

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
            let outcome = contain(work).flatten();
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
