//! From losses to scores, and from a false-alarm rate to a threshold.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{ScoreBy, token_id};
use crate::model::{Loss, TokenId};
use crate::token::{Input, Name, Token, Vocabulary};

/// A value may be as surprising as it is on this share of the healthy devices that have its field.
const VALUE_SHARE: f32 = 0.02;
/// Which optional parts a frame has is mostly its sender's choice, so that is allowed nearly all that was seen.
const ORDER_SHARE: f32 = 0.002;
/// Training never shows a model an unknown value, so its loss for one says only how long it has trained on that field.
/// The loss is taken as at least that of one token in ten million, about as many as a model is trained on.
const UNKNOWN_LOSS: f32 = 16.0;
/// Finite weights can still overflow. A loss that is no number counts as this, so that every score can be written.
const MAX_LOSS: f32 = 1e4;
/// About this many tokens of a link are open to doubt. By the model's own odds, each passes a score `s` once in `e^s`.
const DOUBTFUL_TOKENS: f32 = 10.0;
/// The false-alarm rates at which thresholds are stored.
const RATES: [f32; 7] = [0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005];
/// A site's links show the threshold for a rate when this many of them lie above it.
const RESOLVING: f32 = 4.0;

/// How surprising healthy devices are, measured by models that were not trained on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// For each field, the loss of its value that counts as nothing.
    pub value_allowance: Vec<f32>,
    /// The same for which field comes next.
    pub order_allowance: f32,
    pub worst_field: Tail,
    pub frame_mean: Tail,
}

/// Shares of healthy links, falling, each with the score that so many of them reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tail(Vec<(f32, f32)>);

type Scored = (Token, Loss);

/// The scored moments of one healthy link.
pub type LinkLosses = Vec<Vec<Scored>>;

impl Calibration {
    /// `devices` holds the links of each device, so that a device with many joins has one say in an allowance.
    /// A model fitted to a site has a `floor`, whose figures its devices can only raise, and none of them alone.
    pub fn fit(floor: Option<&Self>, vocabulary: &Vocabulary, devices: &[Vec<LinkLosses>]) -> Self {
        let fields = vocabulary.class_counts().len();
        let known = |&(token, loss): &Scored| Some((token_id(vocabulary.encode(&token)?), loss));
        let (mut values, mut orders) = (vec![Vec::new(); fields], Vec::new());
        for links in devices {
            let (mut worst, mut order) = (vec![None::<f32>; fields], 0f32);
            for (token, loss) in links.iter().flatten().flatten().filter_map(known) {
                let worst = worst[usize::from(token.field)].get_or_insert(0.0);
                (*worst, order) = (worst.max(loss.value), order.max(loss.field));
            }
            values.iter_mut().zip(worst).for_each(|(all, worst)| all.extend(worst));
            orders.push(order);
        }
        let allowance = |share: f32, losses: &mut [f32], floor: Option<f32>| match floor {
            Some(floor) => exceeded_by(share.max(1.5 / losses.len() as f32), losses).max(floor),
            None => exceeded_by(share, losses),
        };
        let least = |field| floor.map(|floor| floor.value_allowance.get(field).copied().unwrap_or(0.0));
        let allowances = Self {
            value_allowance: (0..fields)
                .map(|field| allowance(VALUE_SHARE, &mut values[field], least(field)))
                .collect(),
            order_allowance: allowance(ORDER_SHARE, &mut orders, floor.map(|floor| floor.order_allowance)),
            worst_field: Tail::default(),
            frame_mean: Tail::default(),
        };
        let tail = |floor: Option<&Tail>, score: &dyn Fn(&[Scored]) -> f32| {
            let highest = |link: &LinkLosses| link.iter().map(|moment| score(moment)).fold(0.0, f32::max);
            let scores = devices.iter().flatten().filter(|link| !link.is_empty()).map(highest).collect();
            match floor {
                Some(floor) => floor.raised_by(scores),
                None => Tail::fit(scores),
            }
        };
        // A tally raises no alert by itself, so it sets no threshold.
        let worst_field = tail(floor.map(|floor| &floor.worst_field), &|moment| {
            let alerting = moment.iter().filter(|(token, _)| !token.name.is_tally()).filter_map(known);
            alerting.map(|(token, loss)| allowances.score(token, loss).0).fold(0.0, f32::max)
        });
        let frame_mean = tail(floor.map(|floor| &floor.frame_mean), &|moment| {
            let is_frame = moment.iter().any(|(token, _)| matches!(token.name, Name::Wire(_)));
            if is_frame { mean_loss(moment.iter().map(|&(_, loss)| loss)) } else { 0.0 }
        });
        Self { worst_field, frame_mean, ..allowances }
    }

    /// The score from which the model raises an alert. Few devices, or lucky ones, cannot make it lower than the odds.
    pub fn threshold(&self, score: ScoreBy, false_alarm_rate: f32) -> f32 {
        match score {
            ScoreBy::WorstField => {
                self.worst_field.threshold(false_alarm_rate).max((DOUBTFUL_TOKENS / false_alarm_rate).ln())
            }
            ScoreBy::FrameMean => self.frame_mean.threshold(false_alarm_rate),
        }
    }

    /// The nats by which a token passes its allowance, and whether that is for coming here at all and not for its value.
    pub fn score(&self, token: TokenId, loss: Loss) -> (f32, bool) {
        let value = loss.value - self.value_allowance[usize::from(token.field)];
        let order = loss.field - self.order_allowance;
        (value.max(order).max(0.0), order > value.max(0.0))
    }

    pub(super) fn validate(&self, fields: usize) -> Result<()> {
        ensure!(self.value_allowance.len() == fields, "its calibration does not fit its vocabulary");
        let allowed =
            self.value_allowance.iter().chain([&self.order_allowance]).all(|loss| (0.0..f32::MAX).contains(loss));
        ensure!(allowed && self.worst_field.is_valid() && self.frame_mean.is_valid(), "its calibration is damaged");
        Ok(())
    }
}

impl Tail {
    fn fit(mut scores: Vec<f32>) -> Self {
        let resolved = 1.0 / scores.len().max(1) as f32;
        Self(RATES.map(|rate| (rate, beyond(resolved.max(rate), exceeded_by(rate, &mut scores), rate))).into())
    }

    /// Only the rates that `scores` resolve count. Extrapolating from a small site would deafen the model.
    fn raised_by(&self, mut scores: Vec<f32>) -> Self {
        let mut measured = 0.0;
        let raise = |&(rate, score): &(f32, f32)| {
            if scores.len() as f32 * rate >= RESOLVING {
                measured = exceeded_by(rate, &mut scores);
            }
            (rate, score.max(measured))
        };
        Self(self.0.iter().map(raise).collect())
    }

    /// The score that this share of healthy links is expected to reach.
    fn threshold(&self, false_alarm_rate: f32) -> f32 {
        let below = self.0.partition_point(|&(rate, _)| rate >= false_alarm_rate).max(1);
        let (rate, score) = self.0[below - 1];
        let threshold = match self.0.get(below) {
            Some(&(next_rate, next)) => {
                score + (next - score) * (rate / false_alarm_rate).ln() / (rate / next_rate).ln()
            }
            None => beyond(rate, score, false_alarm_rate),
        };
        threshold.max(f32::EPSILON)
    }

    fn is_valid(&self) -> bool {
        let in_range = |&(rate, score): &(f32, f32)| rate > 0.0 && rate <= 1.0 && (0.0..f32::MAX).contains(&score);
        !self.0.is_empty() && self.0.iter().all(in_range) && self.0.is_sorted_by(|a, b| a.0 > b.0)
    }
}

/// Past the rarest rate measured, it trusts the model's own odds: one nat more is e times rarer.
fn beyond(measured_rate: f32, score: f32, rate: f32) -> f32 {
    score + (measured_rate / rate).ln()
}

/// The loss that counts, from the model's.
pub fn loss_of(input: &Input, loss: Loss) -> Loss {
    let loss = Loss { field: loss.field.min(MAX_LOSS), value: loss.value.min(MAX_LOSS) };
    match () {
        () if input.is_mark => Loss { field: loss.total(), value: 0.0 },
        () if input.calibrated.is_unknown() => Loss { value: loss.value.max(UNKNOWN_LOSS), ..loss },
        () => loss,
    }
}

pub fn mean_loss(losses: impl Iterator<Item = Loss>) -> f32 {
    let (sum, count) = losses.fold((0.0, 0f64), |(sum, count), loss| (sum + f64::from(loss.total()), count + 1.0));
    (sum / count.max(1.0)) as f32
}

fn exceeded_by(share: f32, values: &mut [f32]) -> f32 {
    values.sort_unstable_by(|a, b| b.total_cmp(a));
    values.get((values.len() as f32 * share) as usize).map_or(0.0, |value| value.max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::token::Class;
    use crate::wire::Field;

    #[test]
    fn a_field_that_surprises_on_every_device_stops_counting() {
        let token = |field: Field| Token { name: field.into(), class: Class::Number(0), compared: None };
        let (steady, fickle, mut vocabulary) = (token(Field::StatusCode), token(Field::CapApsd), Vocabulary::default());
        vocabulary.learn([steady, fickle]);
        let loss = |value| Loss { field: 0.0, value };
        let device = |n| vec![vec![vec![(steady, loss(0.01)), (fickle, loss(n as f32 / 10.0))]]];
        let calibration = Calibration::fit(None, &vocabulary, &(0..100).map(device).collect::<Vec<_>>());
        let score = |token| calibration.score(token_id(vocabulary.encode(&token).unwrap()), loss(9.0)).0;
        let threshold = calibration.worst_field.threshold(0.005);
        assert!(score(steady) > threshold && threshold > score(fickle));
    }

    #[test]
    fn a_site_raises_a_floor_only_as_far_as_several_of_its_devices_show() {
        let token = Token { name: Field::StatusCode.into(), class: Class::Number(0), compared: None };
        let mut vocabulary = Vocabulary::default();
        vocabulary.learn([token]);
        let device = |&value: &f32| vec![vec![vec![(token, Loss { field: 0.0, value })]]];
        let floor = Calibration::fit(None, &vocabulary, &[2.0; 1000].each_ref().map(device));
        let site =
            |losses: &[f32]| Calibration::fit(Some(&floor), &vocabulary, &Vec::from_iter(losses.iter().map(device)));
        assert_eq!(site(&[0.0, 0.0, 0.0, 0.0, 20.0]), floor);
        assert_eq!(site(&[0.0, 0.0, 0.0, 9.0, 20.0]).value_allowance, [9.0]);
        assert_eq!(site(&[&[0.0; 990][..], &[9.0; 10]].concat()).worst_field.threshold(0.005), 7.0);
    }

    #[test]
    fn a_threshold_is_passed_by_its_share_of_links_and_keeps_rising() {
        let tail = Tail::fit((0..10_000).map(|n| n as f32 / 1000.0).collect());
        for (rate, expected) in [(0.05, 9.5), (0.03, 9.7), (0.005, 9.95)] {
            assert!((tail.threshold(rate) - expected).abs() < 0.05, "{rate}: {}", tail.threshold(rate));
        }
        assert!(tail.threshold(1e-6) > tail.threshold(1e-4) + 4.0);
    }
}
