//! What is counted for each source.

use anyhow::Result;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};
use serde::{Deserialize, Serialize};

use super::{counters, register};

/// Why a packet went unexamined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dropped {
    Kernel,
    /// The queue was half full, and the frame was no part of a join.
    Overload,
    OverloadJoin,
    Flood,
    Corrupt,
    Foreign,
    Sender,
}

impl Dropped {
    /// In the order of the variants.
    pub const ALL: [(Dropped, &str); 7] = [
        (Dropped::Kernel, "kernel"),
        (Dropped::Overload, "overload"),
        (Dropped::OverloadJoin, "overload_join"),
        (Dropped::Flood, "flood"),
        (Dropped::Corrupt, "corrupt"),
        (Dropped::Foreign, "not_802_11"),
        (Dropped::Sender, "unlisted_sender"),
    ];
}

/// What a sensor has counted since it started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    counts: [u64; 5 + Dropped::ALL.len()],
    damaged: bool,
}

pub struct SourceMeters {
    pub frames: IntCounter,
    pub scored: IntCounter,
    pub folded: IntCounter,
    pub malformed: IntCounter,
    pub evicted: IntCounter,
    pub reopens: IntCounter,
    pub damaged: IntGauge,
    dropped: [IntCounter; Dropped::ALL.len()],
}

impl SourceMeters {
    pub fn dropped(&self, reason: Dropped) -> &IntCounter {
        &self.dropped[reason as usize]
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { damaged: self.damaged.get() > 0, ..Totals::default() };
        totals.counts.iter_mut().zip(self.counted()).for_each(|(total, counter)| *total = counter.get());
        totals
    }

    /// Counts here what a sensor has counted between two of its reports.
    pub fn advance(&self, before: &Totals, after: &Totals) {
        for (counter, (before, after)) in self.counted().zip(before.counts.iter().zip(after.counts)) {
            counter.inc_by(after.saturating_sub(*before));
        }
        self.damaged.set(after.damaged.into());
    }

    fn counted(&self) -> impl Iterator<Item = &IntCounter> {
        [&self.frames, &self.folded, &self.malformed, &self.evicted, &self.reopens].into_iter().chain(&self.dropped)
    }
}

pub struct SourceFamilies {
    plain: [IntCounterVec; 6],
    dropped: IntCounterVec,
    damaged: IntGaugeVec,
}

impl SourceFamilies {
    pub fn new(registry: &Registry) -> Result<SourceFamilies> {
        let plain = |name, help| counters(registry, name, help, &["source"]);
        let dropped = "Packets that went unexamined.";
        let damaged = Opts::new("airlint_source_damaged", "Whether the sensor garbles frames as a rule.");
        Ok(SourceFamilies {
            plain: [
                plain("airlint_frames_total", "802.11 frames read.")?,
                plain("airlint_frames_scored_total", "Frames that the model scored.")?,
                plain("airlint_frames_folded_total", "Retransmissions of a frame already seen.")?,
                plain("airlint_frames_malformed_total", "Frames that did not parse to their end.")?,
                plain("airlint_links_evicted_total", "Links forgotten because the table was full.")?,
                plain("airlint_source_reopens_total", "Attempts to open the source again.")?,
            ],
            dropped: counters(registry, "airlint_frames_dropped_total", dropped, &["source", "reason"])?,
            damaged: register(registry, IntGaugeVec::new(damaged, &["source"]))?,
        })
    }

    pub fn meters(&self, source: &str) -> SourceMeters {
        let [frames, scored, folded, malformed, evicted, reopens] =
            self.plain.each_ref().map(|family| family.with_label_values(&[source]));
        let dropped = Dropped::ALL.map(|(_, reason)| self.dropped.with_label_values(&[source, reason]));
        let damaged = self.damaged.with_label_values(&[source]);
        SourceMeters { frames, scored, folded, malformed, evicted, reopens, damaged, dropped }
    }

    pub fn forget(&self, source: &str) {
        self.plain.iter().for_each(|family| drop(family.remove_label_values(&[source])));
        Dropped::ALL.iter().for_each(|(_, reason)| drop(self.dropped.remove_label_values(&[source, reason])));
        self.damaged.remove_label_values(&[source]).ok();
    }
}
