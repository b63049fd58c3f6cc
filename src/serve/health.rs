//! What the daemon tells the metrics server.

use anyhow::Result;

use super::daemon::Daemon;
use super::meters::Gauges;
use super::meters::http::Health;
use super::source::Lane;

impl Health for Daemon {
    async fn metrics(&self) -> Result<String> {
        let status = self.status().await;
        let gauges = Gauges::new(status.ready())?;
        Lane::gauge(&self.lanes(), &gauges)?;
        let (store, model) = (status.store.unwrap_or_default(), status.model.unwrap_or_default());
        gauges.set("airlint_alerts_open", "Alerts that are open.", store.open())?;
        gauges.set("airlint_store_alerts", "Alerts in the store.", store.alerts())?;
        gauges.set("airlint_store_bytes", "The size of the store.", store.bytes())?;
        gauges.set(
            "airlint_store_degraded",
            "Whether alerts are kept in memory only.",
            store.error.is_some().into(),
        )?;
        gauges.family("airlint_model_info", "The model in use.", &["model"])?.with_label_values(&[&model.id]).set(1);
        self.scorer.iter().try_for_each(|scorer| scorer.gauge(&gauges))?;
        gauges.render(&self.metrics.registry)
    }

    async fn problems(&self) -> Vec<String> {
        self.status().await.problems
    }
}
