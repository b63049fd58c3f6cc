//! Entrants take turns at the same job, so that a busy moment of the machine hits all alike. Each keeps its best run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::figure::{Figure, Reading};

/// Runs are repeated for this long in each turn.
pub(super) const TURN: Duration = Duration::from_millis(150);
/// Longer than the threads of an entrant spin once it is done.
const PAUSE: Duration = Duration::from_millis(20);
/// Noise evens out within a run of this many seconds, so it is not repeated.
const LONG: f64 = 10.0;

#[derive(Deserialize)]
pub(super) struct Turn {
    /// Of the fastest run.
    pub seconds: f64,
    /// Empty where the job has none.
    pub losses: Vec<f32>,
}

impl Turn {
    /// Repeats `run` for a turn.
    pub fn of(mut run: impl FnMut() -> Result<Vec<f32>>) -> Result<Self> {
        let (began, mut seconds) = (Instant::now(), f64::INFINITY);
        loop {
            let start = Instant::now();
            let losses = run()?;
            seconds = seconds.min(start.elapsed().as_secs_f64());
            if began.elapsed() >= TURN {
                return Ok(Self { seconds, losses });
            }
        }
    }

    /// For a job without losses.
    pub fn timing(mut run: impl FnMut() -> Result<()>) -> Result<Self> {
        Self::of(|| run().map(|()| Vec::new()))
    }
}

pub(super) struct Race<'a> {
    case: String,
    entrants: Vec<Entrant<'a>>,
}

struct Entrant<'a> {
    name: String,
    turn: Box<dyn FnMut() -> Result<Turn> + 'a>,
    best: Option<Turn>,
}

impl<'a> Race<'a> {
    pub fn new(case: impl Into<String>) -> Self {
        Self { case: case.into(), entrants: Vec::new() }
    }

    /// The first entrant is the one that the others are compared with.
    pub fn enter(&mut self, name: &str, turn: impl FnMut() -> Result<Turn> + 'a) {
        self.entrants.push(Entrant { name: name.into(), turn: Box::new(turn), best: None });
    }

    /// Gives the rates at which `work` of `unit` gets done. Losses that differ by more than `tolerance` are an error.
    pub fn run(mut self, rounds: usize, work: usize, unit: &'static str, tolerance: f32) -> Result<Figure> {
        let progress = indicatif::ProgressBar::new_spinner();
        progress.enable_steady_tick(Duration::from_secs(1));
        for round in 1..=rounds {
            for Entrant { name, turn, best } in &mut self.entrants {
                if best.as_ref().is_none_or(|best| best.seconds < LONG) {
                    progress.set_message(format!("{}: round {round} of {rounds}, {name}", self.case));
                    let turn = turn().with_context(|| format!("{name} failed at {}", self.case))?;
                    let seconds = best.as_ref().map_or(turn.seconds, |best| best.seconds.min(turn.seconds));
                    *best = Some(Turn { seconds, ..turn });
                    std::thread::sleep(PAUSE);
                }
            }
        }
        progress.finish_and_clear();

        let (mut readings, mut ours) = (Vec::new(), None);
        for Entrant { name, best, .. } in self.entrants {
            let Turn { seconds, losses } = best.context("a race needs a round")?;
            let difference = ours.as_deref().filter(|_| !losses.is_empty()).map(|ours| difference(ours, &losses));
            let off = difference.unwrap_or(0.0);
            ensure!(
                off <= tolerance,
                "{}: a loss of {name} is {off} nats from ours; the limit is {tolerance}",
                self.case
            );
            ours.get_or_insert(losses);
            readings.push(Reading { name, value: work as f64 / seconds, difference });
        }
        Ok(Figure { case: self.case, unit, readings, goals: Vec::new() })
    }
}

/// The largest, which is infinite if a loss is missing or is no number.
pub(super) fn difference(ours: &[f32], theirs: &[f32]) -> f32 {
    let each = ours.iter().zip(theirs).map(|(ours, theirs)| (ours - theirs).abs());
    let largest = each.max_by(f32::total_cmp).filter(|largest| ours.len() == theirs.len() && !largest.is_nan());
    largest.unwrap_or(f32::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn race(theirs: Vec<f32>) -> Result<Figure> {
        let (mut race, mut times) = (Race::new("case"), [4.0, 2.0].into_iter());
        race.enter("ours", move || Ok(Turn { seconds: times.next().unwrap(), losses: vec![1.0, 2.0] }));
        race.enter("theirs", move || Ok(Turn { seconds: 5.0, losses: theirs.clone() }));
        race.run(2, 10, "tokens/s", 0.5)
    }

    #[test]
    fn each_keeps_its_best_run_and_other_results_are_no_race() {
        let readings = race(vec![1.0, 2.25]).unwrap().readings;
        assert!(readings.iter().map(|it| (it.value, it.difference)).eq([(5.0, None), (2.0, Some(0.25))]));
        for theirs in [vec![1.0, 3.0], vec![1.0], vec![f32::NAN, 2.0]] {
            assert!(race(theirs).unwrap_err().to_string().contains("a loss of theirs"));
        }
    }
}
