//! What the daemon counts. No label names a station, and those that name a BSS are capped.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Registry};
use serde::Deserialize;

use super::meters::{self, SourceFamilies, counters, register};
use super::proto::Alert;
use crate::detect::{Cause, Scored, Severity};
use crate::stream::{Stage, StreamKey};
use crate::wire::Mac;

const JOINED: [&str; 3] = ["joined", "connected", "none"];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    /// How many BSSIDs get a label of their own.
    pub max_bssids: usize,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { listen: (Ipv4Addr::LOCALHOST, 9811).into(), max_bssids: 256 }
    }
}

pub struct Metrics {
    pub registry: Registry,
    pub sources: SourceFamilies,
    joins: IntCounterVec,
    bss_joins: IntCounterVec,
    bssids: Mutex<HashSet<Mac>>,
    max_bssids: usize,
    join_seconds: Histogram,
    score: Histogram,
    tokens: IntCounter,
    alerts: IntCounterVec,
    swaps: IntCounterVec,
    output_errors: IntCounterVec,
    pub queue_seconds: Histogram,
    pub score_seconds: Histogram,
    pub store_seconds: Histogram,
}

impl Metrics {
    pub fn new(settings: &Settings) -> Result<Metrics> {
        let registry = meters::registry()?;
        let counters = |name, help, labels: &[&str]| counters(&registry, name, help, labels);
        let histogram = |name, help, buckets: &[f64]| {
            register(&registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets.into())))
        };
        let latency = HistogramOpts::new("airlint_latency_seconds", "Time in each stage of the daemon.");
        let latency = latency.buckets(prometheus::exponential_buckets(0.0001, 4.0, 9)?);
        let latency = register(&registry, HistogramVec::new(latency, &["stage"]))?;
        let metrics = Metrics {
            sources: SourceFamilies::new(&registry)?,
            joins: counters("airlint_joins_total", "Attempts to join.", &["outcome", "stage", "cause"])?,
            bss_joins: counters("airlint_bss_joins_total", "Attempts to join, by BSS.", &["bssid", "outcome"])?,
            bssids: Mutex::default(),
            max_bssids: settings.max_bssids,
            join_seconds: histogram(
                "airlint_join_duration_seconds",
                "Time to join, from the first request.",
                &[0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0],
            )?,
            score: histogram(
                "airlint_score",
                "The model's score of each frame and silence.",
                &[0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0],
            )?,
            tokens: register(&registry, IntCounter::new("airlint_tokens_total", "Tokens that the model scored."))?,
            alerts: counters("airlint_alerts_total", "Alerts, counted when they open.", &["cause", "severity"])?,
            swaps: counters("airlint_model_swaps_total", "Attempts to change the model.", &["outcome"])?,
            output_errors: counters("airlint_output_errors_total", "Failures to pass alerts on.", &["output"])?,
            queue_seconds: latency.with_label_values(&["queue"]),
            score_seconds: latency.with_label_values(&["score"]),
            store_seconds: latency.with_label_values(&["store"]),
            registry,
        };
        // `increase()` misses the first step of a series that did not begin at zero.
        for cause in Cause::ALL {
            for severity in Severity::ALL {
                metrics.alerts.with_label_values(&[cause.name(), severity.name()]);
            }
            for stage in [
                Stage::Authentication,
                Stage::Association,
                Stage::Eap,
                Stage::KeyExchange,
                Stage::Addressing,
                Stage::Connected,
            ] {
                metrics.joins.with_label_values(&["failed", stage.name(), cause.name()]);
            }
        }
        metrics.joins.with_label_values(&JOINED);
        metrics.swaps.with_label_values(&["swapped"]);
        metrics.swaps.with_label_values(&["refused"]);
        Ok(metrics)
    }

    pub fn scored(&self, Scored { moment, tokens, score, cause, .. }: &Scored) {
        self.score.observe(f64::from(*score));
        self.tokens.inc_by(tokens.iter().flat_map(|judged| judged.pieces()).count() as u64);
        let StreamKey::Station(link) = moment.key else { return };
        if let Some(took) = moment.outcome.joined {
            self.join_seconds.observe(took.as_secs_f64());
            self.join(link.bssid, JOINED);
        }
        if let (Some(failure), Some(cause)) = (&moment.outcome.failure, cause) {
            self.join(link.bssid, ["failed", failure.stage.name(), cause.name()]);
        }
    }

    fn join(&self, bssid: Mac, labels @ [outcome, ..]: [&str; 3]) {
        self.joins.with_label_values(&labels).inc();
        let mut bssids = self.bssids.lock().unwrap_or_else(PoisonError::into_inner);
        let labelled = bssids.contains(&bssid) || bssids.len() < self.max_bssids && bssids.insert(bssid);
        self.bss_joins.with_label_values(&[&if labelled { bssid.to_string() } else { "other".into() }, outcome]).inc();
    }

    pub fn opened(&self, alert: &Alert) {
        self.alerts.with_label_values(&[&alert.cause, &alert.severity]).inc();
    }

    pub fn swapped(&self, done: bool) {
        self.swaps.with_label_values(&[if done { "swapped" } else { "refused" }]).inc();
    }

    pub fn output_errors(&self, output: &str) -> IntCounter {
        self.output_errors.with_label_values(&[output])
    }
}
