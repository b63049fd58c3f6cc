//! The metrics that the daemon and the sensor share, and their server.

pub mod http;
mod source;

use anyhow::Result;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};

pub use self::source::{Dropped, SourceFamilies, SourceMeters, Totals};

pub fn registry() -> Result<Registry> {
    let registry = Registry::new();
    registry.register(Box::new(ProcessCollector::for_self()))?;
    Ok(registry)
}

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> Result<C> {
    let collector = collector?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

pub fn counters(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
    register(registry, IntCounterVec::new(Opts::new(name, help), labels))
}

/// Gauges that are made afresh at each scrape, so that they cannot disagree with the status.
pub struct Gauges(Registry);

impl Gauges {
    pub fn new(ready: bool) -> Result<Gauges> {
        let gauges = Gauges(Registry::new());
        gauges.set("airlint_ready", "Whether /readyz lists no problem.", ready.into())?;
        let build = gauges.family("airlint_build_info", "The program.", &["version"])?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        Ok(gauges)
    }

    pub fn family(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntGaugeVec> {
        register(&self.0, IntGaugeVec::new(Opts::new(name, help), labels))
    }

    pub fn set(&self, name: &str, help: &str, value: u64) -> Result<()> {
        self.family(name, help, &[])?.with_label_values::<&str>(&[]).set(value as i64);
        Ok(())
    }

    /// These and `counters`, as Prometheus reads them.
    pub fn render(self, counters: &Registry) -> Result<String> {
        Ok(TextEncoder::new().encode_to_string(&[counters.gather(), self.0.gather()].concat())?)
    }
}
