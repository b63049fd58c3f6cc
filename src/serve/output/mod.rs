//! Where alerts go besides the store. Each output has a pace of its own, and none can hold up detection.

mod alertmanager;
mod cursor;
mod json_lines;
mod terminal;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use prometheus::IntCounter;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::alertmanager::Alertmanager;
use self::cursor::Cursor;
use self::json_lines::JsonLines;
pub use self::terminal::Terminal;
use super::metrics::Metrics;
use super::proto::Alert;
use super::store::{Gap, Revision, Store};
use super::trouble::Trouble;

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// How often an output is called with no changes.
const PERIOD: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub json_lines: Option<PathBuf>,
    /// The base URL of each member of the cluster.
    pub alertmanager: Vec<String>,
}

/// The receiver has taken what it ever will of these changes.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

pub trait Output: Send + 'static {
    const NAME: &str;
    const LAST_RETRY: Duration = PERIOD;

    /// After any error but [`Refused`], the same changes come again.
    fn send(&mut self, changes: &[Alert]) -> impl Future<Output = Result<()>> + Send;
}

/// The outputs that follow the store's log, which is their only queue.
pub struct Outputs {
    json_lines: Option<JsonLines>,
    alertmanagers: Vec<Alertmanager>,
}

impl Outputs {
    pub fn new(settings: &Settings) -> Result<Outputs> {
        Ok(Outputs {
            json_lines: settings.json_lines.clone().map(JsonLines::new).transpose()?,
            alertmanagers: settings.alertmanager.iter().map(|url| Alertmanager::new(url)).collect::<Result<_>>()?,
        })
    }

    /// Passes on each change that an output has not had. Once `finish` is cancelled, each task ends when it has caught up.
    pub fn start(self, log: &Log) -> Result<JoinSet<()>> {
        let mut tasks = JoinSet::new();
        if let Some(output) = self.json_lines {
            log.follow(output, "json_lines", &mut tasks);
        }
        let mut targets = HashSet::new();
        for mut output in self.alertmanagers {
            output.adopt(&log.store.open_alerts()?);
            let mut target = output.target();
            // Tenants behind one address differ only in their users, and each needs a cursor.
            while !targets.insert(target.clone()) {
                target.push('#');
            }
            log.follow(output, &target, &mut tasks);
        }
        Ok(tasks)
    }
}

/// The store's log, as outputs see it.
pub struct Log<'a> {
    pub store: &'a Arc<Store>,
    /// Where a new output begins.
    pub start: Revision,
    pub cursors: PathBuf,
    pub metrics: &'a Metrics,
    pub finish: &'a CancellationToken,
}

impl Log<'_> {
    /// The receiver has the last change that was passed on.
    pub fn follow<O: Output>(&self, output: O, target: &str, tasks: &mut JoinSet<()>) -> watch::Receiver<Revision> {
        let (cursor, errors) = (Cursor::open(&self.cursors, target, self.start), self.metrics.output_errors(O::NAME));
        let passed = cursor.watch();
        tasks.spawn(Follower { store: self.store.clone(), cursor, errors, finish: self.finish.clone() }.run(output));
        passed
    }
}

struct Follower {
    store: Arc<Store>,
    cursor: Cursor,
    errors: IntCounter,
    finish: CancellationToken,
}

impl Follower {
    async fn run<O: Output>(mut self, mut output: O) {
        let (mut retry, trouble) = (FIRST_RETRY, Trouble::default());
        while let Some(changes) = self.store.follow(self.cursor.get(), &self.finish, PERIOD).await.transpose() {
            let Err(error) = self.pass_on(changes, &mut output).await else {
                retry = FIRST_RETRY;
                trouble.clear();
                continue;
            };
            self.errors.inc();
            trouble.set(format!("output {}: {error:#}", O::NAME));
            if let Some(gap) = error.downcast_ref::<Gap>() {
                self.cursor.set(gap.resumes);
            } else if !error.is::<Refused>() {
                let Some(()) = self.finish.run_until_cancelled(tokio::time::sleep(retry)).await else { break };
                retry = (retry * 2).min(O::LAST_RETRY);
            }
        }
    }

    async fn pass_on(&mut self, changes: Result<Vec<(Revision, Alert)>>, output: &mut impl Output) -> Result<()> {
        let (revisions, alerts): (Vec<_>, Vec<_>) = changes?.into_iter().unzip();
        let sent = output.send(&alerts).await;
        if sent.as_ref().err().is_none_or(|error| error.is::<Refused>()) {
            revisions.last().inspect(|&&last| self.cursor.set(last));
        }
        sent
    }
}
