//! What the daemon's servers share.

use std::sync::Arc;

use super::detection::Detection;
use super::loader::Loader;
use super::metrics::Metrics;
use super::proto;
use super::scorer::Scorer;
use super::source::{Lane, Sources};
use super::store::Store;
use crate::capture::Timestamp;
use crate::report::pseudonym::Pseudonyms;

pub struct Daemon {
    pub started: Timestamp,
    pub sources: Sources,
    pub scorer: Option<Scorer>,
    pub detection: Detection,
    pub loader: Loader,
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    pub pseudonyms: Option<Pseudonyms>,
}

impl Daemon {
    /// Its own sources, then its sensors'.
    pub fn lanes(&self) -> Vec<Arc<Lane>> {
        self.sources.lanes().into_iter().chain(self.scorer.iter().flat_map(Scorer::lanes)).collect()
    }

    pub async fn status(&self) -> proto::Status {
        let unreadable = |error| proto::Store { error: Some(format!("{error:#}")), ..proto::Store::default() };
        let store = self.store.read(Store::status).await.unwrap_or_else(unreadable);
        let disk = store.error.as_ref().map(|error| format!("alerts are not reaching the disk: {error}"));
        let (own, fleet) = (self.sources.lanes(), self.scorer.iter().flat_map(Scorer::problems));
        let problems: Vec<_> = own.iter().filter_map(|lane| lane.problem()).chain(fleet).chain(disk).collect();
        proto::Status {
            version: env!("CARGO_PKG_VERSION").into(),
            started: self.started.to_string(),
            ready: Some(problems.is_empty()),
            problems,
            model: Some(self.loader.serving()),
            sources: self.lanes().iter().map(|lane| lane.as_ref().into()).collect(),
            store: Some(store),
        }
    }
}
