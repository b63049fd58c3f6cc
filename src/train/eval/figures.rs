//! From a detector's verdict on each labelled link to its figures.

use serde::{Deserialize, Serialize};

use super::Label;
use super::trial::{Prediction, Trial};
use crate::detect::Cause;

/// What one detector made of one labelled link.
pub(super) struct Verdict {
    alerted: bool,
    score: f32,
    /// Whether the first alarm is right, where the label says what is.
    cause: Option<bool>,
    field: Option<bool>,
    prediction: Prediction,
}

/// A figure is `None` where the labels or the detector give nothing to judge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    /// Against the healthy links.
    pub auroc: Option<f64>,
    pub recall: Option<f64>,
    pub cause_accuracy: Option<f64>,
    pub field_accuracy: Option<f64>,
    /// The share of healthy links with an alarm.
    pub false_alarms_per_link: Option<f64>,
    pub top_1: Option<f64>,
    pub top_5: Option<f64>,
    /// In nats a token.
    pub loss: Option<f64>,
    pub perplexity: Option<f64>,
    pub bits_per_frame: Option<f64>,
    /// The share of frames whose every token was the likeliest.
    pub whole_frames: Option<f64>,
}

impl Verdict {
    /// A detector without scores has 1 for an alarm, and else 0.
    pub fn new(label: &Label, trial: &Trial, names_causes: bool) -> Self {
        let (first, mut prediction) = (trial.alarms_of(label).next(), Prediction::default());
        trial.streams_of(label).for_each(|stream| prediction += stream.prediction);
        let score = trial.streams_of(label).map(|stream| stream.score).fold(0.0, f32::max);
        let cause = Cause::ALL.iter().find(|cause| names_causes && cause.name() == label.category);
        let cited = first.and_then(|alarm| alarm.evidence);
        let is_cited =
            |field| cited.is_some_and(|(name, at)| name == field && (label.frame.is_none() || at == label.frame));
        Self {
            alerted: first.is_some(),
            score: if trial.streams.is_empty() { f32::from(first.is_some()) } else { score },
            cause: cause.map(|&cause| first.is_some_and(|alarm| alarm.cause == Some(cause))),
            field: label.field.map(is_cited),
            prediction,
        }
    }
}

impl Figures {
    pub(super) fn of_healthy(links: &[&Verdict]) -> Self {
        Self { false_alarms_per_link: share(links.iter().map(|link| link.alerted)), ..Self::of_tokens(links) }
    }

    pub(super) fn of_faults(links: &[&Verdict], healthy: &[&Verdict]) -> Self {
        let scores = |links: &[&Verdict]| links.iter().map(|link| link.score).collect();
        Self {
            auroc: auroc(scores(links), scores(healthy)),
            recall: share(links.iter().map(|link| link.alerted)),
            cause_accuracy: share(links.iter().filter_map(|link| link.cause)),
            field_accuracy: share(links.iter().filter_map(|link| link.field)),
            ..Self::of_tokens(links)
        }
    }

    fn of_tokens(links: &[&Verdict]) -> Self {
        let mut sum = Prediction::default();
        links.iter().for_each(|link| sum += link.prediction);
        let [top_1, top_5, loss] = [sum.top_1 as f64, sum.top_5 as f64, sum.loss].map(|n| ratio(n, sum.tokens as f64));
        let [bits_per_frame, whole_frames] =
            [sum.frame_loss / std::f64::consts::LN_2, sum.whole_frames as f64].map(|n| ratio(n, sum.frames as f64));
        Self { top_1, top_5, loss, perplexity: loss.map(f64::exp), bits_per_frame, whole_frames, ..Self::default() }
    }
}

/// The chance that a faulty link scores above a healthy one, with a tie as half.
fn auroc(faulty: Vec<f32>, mut healthy: Vec<f32>) -> Option<f64> {
    healthy.sort_unstable_by(f32::total_cmp);
    let halves = |&score: &f32| healthy.partition_point(|&h| h < score) + healthy.partition_point(|&h| h <= score);
    ratio(faulty.iter().map(halves).sum::<usize>() as f64, 2.0 * faulty.len() as f64 * healthy.len() as f64)
}

fn share(hits: impl Iterator<Item = bool>) -> Option<f64> {
    let (hits, all) = hits.fold((0.0, 0.0), |(hits, all), hit| (hits + f64::from(hit), all + 1.0));
    ratio(hits, all)
}

pub(super) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}
