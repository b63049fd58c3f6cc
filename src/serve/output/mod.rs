//! Where alerts go besides the store. Each output has a pace of its own, and none can hold up detection.

mod alertmanager;
mod json_lines;
mod terminal;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use prometheus::IntCounter;
use serde::Deserialize;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::alertmanager::Alertmanager;
use self::json_lines::JsonLines;
pub use self::terminal::Terminal;
use super::metrics::Metrics;
use super::proto::Alert;
use super::store::{Gap, Revision, Store};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// The longest wait for a retry, and how often an output is called with no changes.
const PERIOD: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub json_lines: Option<PathBuf>,
    /// The base URL of each member of the cluster.
    pub alertmanager: Vec<String>,
}

trait Output: Send + 'static {
    const NAME: &str;

    /// After an error the same changes come again.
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

    /// Passes on each change after `cursor`. Once `finish` is cancelled, each task ends when it has caught up.
    pub fn start(
        self,
        store: &Arc<Store>,
        cursor: Revision,
        metrics: &Metrics,
        finish: &CancellationToken,
    ) -> JoinSet<()> {
        let follower = |name| Follower {
            store: store.clone(),
            cursor,
            errors: metrics.output_errors(name),
            finish: finish.clone(),
        };
        let mut tasks = JoinSet::new();
        if let Some(output) = self.json_lines {
            tasks.spawn(follower(JsonLines::NAME).run(output));
        }
        for output in self.alertmanagers {
            tasks.spawn(follower(Alertmanager::NAME).run(output));
        }
        tasks
    }
}

struct Follower {
    store: Arc<Store>,
    cursor: Revision,
    errors: IntCounter,
    finish: CancellationToken,
}

impl Follower {
    async fn run<O: Output>(mut self, mut output: O) {
        let mut retry = FIRST_RETRY;
        while let Some(changes) = self.store.follow(self.cursor, &self.finish, PERIOD).await.transpose() {
            let Err(error) = self.pass_on(changes, &mut output).await else {
                retry = FIRST_RETRY;
                continue;
            };
            self.errors.inc();
            tracing::error!(output = O::NAME, "{error:#}");
            if error.is::<Gap>() {
                self.cursor = self.store.latest();
            } else if self.finish.run_until_cancelled(tokio::time::sleep(retry)).await.is_none() {
                break;
            }
            retry = (retry * 2).min(PERIOD);
        }
    }

    async fn pass_on(&mut self, changes: Result<Vec<(Revision, Alert)>>, output: &mut impl Output) -> Result<()> {
        let (revisions, alerts): (Vec<_>, Vec<_>) = changes?.into_iter().unzip();
        output.send(&alerts).await?;
        self.cursor = revisions.last().copied().unwrap_or(self.cursor);
        Ok(())
    }
}
