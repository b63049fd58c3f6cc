//! What a benchmark reports: readings side by side, and the goals that they are held to.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

/// The name of our own reading, which comes first.
pub const OURS: &str = "airlint";
/// The name of the reading that matrix products alone would give.
pub const LIMIT: &str = "limit";

#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub case: String,
    pub unit: &'static str,
    pub readings: Vec<Reading>,
    pub goals: Vec<Goal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    pub name: String,
    pub value: f64,
    /// The largest difference between one of its losses and ours, in nats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<f32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Goal {
    pub goal: String,
    pub measured: f64,
    pub met: bool,
}

impl Figure {
    /// With our reading alone.
    pub fn new(case: impl Into<String>, value: f64, unit: &'static str) -> Self {
        let readings = vec![Reading { name: OURS.into(), value, difference: None }];
        Self { case: case.into(), unit, readings, goals: Vec::new() }
    }

    pub fn ours(&self) -> f64 {
        self.readings[0].value
    }

    pub fn at_least(self, bound: f64) -> Self {
        let (ours, unit) = (self.ours(), self.unit);
        self.with(format!("at least {} {unit}", Number(bound)), ours, ours >= bound)
    }

    pub fn at_most(self, bound: f64) -> Self {
        let (ours, unit) = (self.ours(), self.unit);
        self.with(format!("at most {} {unit}", Number(bound)), ours, ours <= bound)
    }

    /// Without a peer there is no verdict.
    pub fn times_the_fastest_peer(self, times: f64) -> Self {
        let peers = self.readings[1..].iter().filter(|reading| reading.name != LIMIT);
        let Some(fastest) = peers.max_by(|a, b| a.value.total_cmp(&b.value)) else { return self };
        let (goal, ratio) = (format!("{times} times the fastest peer, {}", fastest.name), self.ours() / fastest.value);
        self.with(goal, ratio, ratio >= times)
    }

    pub fn percent_of_the_limit(self, percent: f64) -> Self {
        let Some(limit) = self.readings.iter().find(|reading| reading.name == LIMIT) else { return self };
        let share = 100.0 * self.ours() / limit.value;
        self.with(format!("{percent}% of the limit"), share, share >= percent)
    }

    fn with(mut self, goal: String, measured: f64, met: bool) -> Self {
        self.goals.push(Goal { goal, measured, met });
        self
    }
}

impl Display for Figure {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}", self.case)?;
        for Reading { name, value, difference } in &self.readings {
            write!(out, "  {name:<22} {:>11} {}", Number(*value), self.unit)?;
            match name.as_str() {
                OURS => {}
                LIMIT => write!(out, "  airlint reaches {:.0}%", 100.0 * self.ours() / value)?,
                _ => write!(out, "  airlint is {:.2}x", self.ours() / value)?,
            }
            difference.iter().try_for_each(|nats| write!(out, ", losses within {nats:.0e}"))?;
            writeln!(out)?;
        }
        self.goals.iter().try_for_each(|Goal { goal, measured, met }| {
            writeln!(out, "  {} {goal}: {}", if *met { "met   " } else { "MISSED" }, Number(*measured))
        })
    }
}

/// Shown whole and in thousands from 100 up, and else to three figures.
pub(super) struct Number(pub f64);

impl Display for Number {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.0 {
            100.0.. => out.pad(&indicatif::HumanCount(self.0.round() as u64).to_string()),
            0.0 => out.pad("0"),
            small => out.pad(&format!("{small:.*}", (2.0 - small.abs().log10().floor()) as usize)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn goals_are_judged_against_the_fastest_peer_and_the_limit_is_no_peer() {
        let mut figure = Figure::new("case", 600.0, "tokens/s");
        assert!(figure.clone().times_the_fastest_peer(2.0).percent_of_the_limit(50.0).goals.is_empty());
        let others = [("slow", 100.0), (LIMIT, 1000.0), ("fast", 400.0)];
        figure.readings.extend(others.map(|(name, value)| Reading { name: name.into(), value, difference: None }));
        let text = figure.times_the_fastest_peer(2.0).percent_of_the_limit(50.0).at_most(599.0).to_string();
        let verdicts = "  MISSED 2 times the fastest peer, fast: 1.50\n  met    50% of the limit: 60.0\n  \
                        MISSED at most 599 tokens/s: 600\n";
        assert!(text.ends_with(verdicts), "{text}");
    }
}
