//! Tries what a start would, without starting.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::api::Credentials;
use super::output::Outputs;
use super::{Checked, Plan, Settings, data_dir, scorer, source};
use crate::detect::{Engine, Model};

/// It binds no server and writes nothing, so a daemon may be running.
pub fn check(plan: &Plan) -> Checked {
    let settings = &plan.daemon;
    let grpc = Credentials::load(&settings.grpc).map(|_| settings.grpc.listen.to_string());
    let valid = plan
        .validate()
        .and_then(|()| plan.detect.labeller())
        .and_then(|_| Outputs::new(&settings.outputs))
        .map(|_| "valid".into());
    let general = [("settings", valid), ("gRPC", grpc), ("data folder", folder(settings)), ("model", model(settings))];
    let sources = settings.sources.iter().map(source::Settings::check);
    let broker = plan.is_scorer().then(|| ("broker", scorer::check(&plan.nats)));
    general.into_iter().chain(broker).map(|(what, found)| (what.into(), found)).chain(sources).collect()
}

fn folder(settings: &Settings) -> Result<String> {
    let path = std::path::absolute(data_dir::locate(settings.data_dir.as_deref())?)?;
    let existing = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    tempfile::tempfile_in(existing)
        .with_context(|| format!("cannot write in {existing:?}; choose another --data-dir"))?;
    super::store::Store::check(&path.join("alerts.db"))?;
    Ok(format!("{path:?}"))
}

fn model(settings: &Settings) -> Result<String> {
    let model = Arc::new(Model::named(settings.model.as_deref())?);
    Engine::new(model.clone(), settings.device)?;
    Ok(model.id().into())
}
