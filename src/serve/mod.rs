//! The daemon and its client.
//!
//! ```text
//! source threads -> detector thread -> recorder thread -> store -> gRPC, JSON lines, Alertmanager
//!                        ^                    `-> terminal
//!                   loader thread
//! ```

mod api;
mod check;
pub mod client;
mod data_dir;
mod detection;
mod loader;
mod metrics;
mod models;
mod output;
pub mod proto;
mod recorder;
mod run;
mod settings;
pub mod source;
mod store;
mod threads;

use std::sync::Arc;

pub use self::check::check;
use self::detection::Detection;
use self::loader::Loader;
use self::metrics::Metrics;
pub use self::run::run;
pub use self::settings::{Plan, Settings};
use self::source::Sources;
use self::store::Store;
use crate::capture::Timestamp;
use crate::report::pseudonym::Pseudonyms;

/// What the servers share.
struct Daemon {
    started: Timestamp,
    sources: Sources,
    detection: Detection,
    loader: Loader,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    pseudonyms: Option<Pseudonyms>,
}

impl Daemon {
    async fn status(&self) -> proto::Status {
        let unreadable = |error| proto::Store { error: Some(format!("{error:#}")), ..proto::Store::default() };
        let (store, lanes) = (self.store.read(Store::status).await.unwrap_or_else(unreadable), self.sources.lanes());
        let disk = store.error.as_ref().map(|error| format!("alerts are not reaching the disk: {error}"));
        let problems: Vec<_> = lanes.iter().filter_map(|lane| lane.problem()).chain(disk).collect();
        proto::Status {
            version: env!("CARGO_PKG_VERSION").into(),
            started: self.started.to_string(),
            ready: Some(problems.is_empty()),
            problems,
            model: Some(self.loader.serving()),
            sources: lanes.iter().map(|lane| lane.status()).collect(),
            store: Some(store),
        }
    }
}
