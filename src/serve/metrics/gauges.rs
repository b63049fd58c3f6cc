//! The gauges, made afresh from the status at each scrape, so that the two cannot disagree.

use anyhow::Result;
use prometheus::{IntGaugeVec, Opts, Registry};

use super::register;
use crate::serve::proto::Status;
use crate::serve::source::State;

pub fn of(status: &Status) -> Result<Registry> {
    let registry = Registry::new();
    let gauges = |name, help, labels: &[&str]| register(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
    let (store, model) = (status.store.clone().unwrap_or_default(), status.model.clone().unwrap_or_default());
    for (name, help, value) in [
        ("airlint_ready", "Whether every source hears and alerts reach the disk.", status.ready().into()),
        ("airlint_alerts_open", "Alerts that are open.", store.open()),
        ("airlint_store_alerts", "Alerts in the store.", store.alerts()),
        ("airlint_store_bytes", "The size of the store.", store.bytes()),
        ("airlint_store_degraded", "Whether alerts are kept in memory only.", store.error.is_some().into()),
    ] {
        gauges(name, help, &[])?.with_label_values::<&str>(&[]).set(value as i64);
    }
    gauges("airlint_model_info", "The model in use.", &["model"])?.with_label_values(&[&model.id]).set(1);
    gauges("airlint_build_info", "The program.", &["version"])?.with_label_values(&[&status.version]).set(1);

    let states = gauges("airlint_source_state", "1 for the state that the source is in.", &["source", "state"])?;
    let queued = gauges("airlint_queue_depth", "Events that wait for the detector.", &["source"])?;
    for source in &status.sources {
        queued.with_label_values(&[&source.name]).set(source.queued() as i64);
        for state in State::NAMES {
            states.with_label_values(&[&source.name, state]).set((source.state == state).into());
        }
    }
    Ok(registry)
}
