//! From losses to scores, and from a false-alarm rate to a threshold.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Loss, TokenId};

/// A field may be as surprising as it is on this share of the healthy devices that have it.
const ALLOWED_SHARE: f32 = 0.02;
/// The share of healthy links, the highest scoring, to which a tail is fitted.
const TAIL_SHARE: f32 = 0.05;
/// A loss is a negative logarithm, so for a model that is right about its own odds the tail falls this fast.
const MIN_TAIL_SCALE: f32 = 1.0;

/// How surprising healthy devices are, measured on ones that the model was not trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// For each field, the loss of its value that counts as nothing.
    pub value_allowance: Vec<f32>,
    /// The same for which field comes next.
    pub order_allowance: f32,
    pub worst_field: Tail,
    pub frame_mean: Tail,
}

/// The highest scores of healthy links, as an exponential tail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    /// The score that [`TAIL_SHARE`] of them exceed.
    pub start: f32,
    pub scale: f32,
}

type Scored = (TokenId, Loss);

/// The scored moments of one healthy link.
pub type LinkLosses = Vec<Vec<Scored>>;

impl Calibration {
    /// `devices` holds the links of each device, so that a device with many joins has one say.
    pub fn fit(fields: usize, devices: &[Vec<LinkLosses>]) -> Self {
        let (mut values, mut orders) = (vec![Vec::new(); fields], Vec::new());
        for links in devices {
            let (mut worst, mut order) = (vec![None::<f32>; fields], 0f32);
            for &(token, loss) in links.iter().flatten().flatten() {
                let worst = worst[usize::from(token.field)].get_or_insert(0.0);
                (*worst, order) = (worst.max(loss.value), order.max(loss.field));
            }
            values.iter_mut().zip(worst).for_each(|(all, worst)| all.extend(worst));
            orders.push(order);
        }
        let value_allowance = values.iter_mut().map(|losses| exceeded_by(ALLOWED_SHARE, losses)).collect();
        let order_allowance = exceeded_by(ALLOWED_SHARE, &mut orders);
        let untailed =
            Self { value_allowance, order_allowance, worst_field: Tail::default(), frame_mean: Tail::default() };
        let tail = |score: &dyn Fn(&[Scored]) -> f32, least_scale| {
            let highest = |link: &LinkLosses| link.iter().map(|moment| score(moment)).fold(0.0, f32::max);
            Tail::fit(devices.iter().flatten().map(highest).collect(), least_scale)
        };
        let worst =
            |moment: &[_]| moment.iter().map(|&(token, loss)| untailed.score(token, loss).0).fold(0.0, f32::max);
        let worst_field = tail(&worst, MIN_TAIL_SCALE);
        let frame_mean = tail(&|moment| mean_loss(moment.iter().map(|&(_, loss)| loss)), 0.0);
        Self { worst_field, frame_mean, ..untailed }
    }

    /// The more lenient of the two in every respect. `earlier` may know fewer fields.
    pub fn at_least(mut self, earlier: &Self) -> Self {
        self.value_allowance.iter_mut().zip(&earlier.value_allowance).for_each(|(own, &other)| *own = own.max(other));
        self.order_allowance = self.order_allowance.max(earlier.order_allowance);
        for (own, other) in [(&mut self.worst_field, earlier.worst_field), (&mut self.frame_mean, earlier.frame_mean)] {
            *own = Tail { start: own.start.max(other.start), scale: own.scale.max(other.scale) };
        }
        self
    }

    /// The nats by which a token passes its allowance, and whether that is for coming here at all and not for its value.
    pub fn score(&self, token: TokenId, loss: Loss) -> (f32, bool) {
        let value = loss.value - self.value_allowance[usize::from(token.field)];
        let order = loss.field - self.order_allowance;
        (value.max(order).max(0.0), order > value.max(0.0))
    }

    pub(super) fn validate(&self, fields: usize) -> Result<()> {
        ensure!(self.value_allowance.len() == fields, "its calibration does not fit its vocabulary");
        let tails = [self.worst_field, self.frame_mean].into_iter().flat_map(|tail| [tail.start, tail.scale]);
        let mut numbers = self.value_allowance.iter().copied().chain([self.order_allowance]).chain(tails);
        ensure!(numbers.all(|number| number.is_finite() && number >= 0.0), "its calibration is damaged");
        Ok(())
    }
}

impl Tail {
    fn fit(mut scores: Vec<f32>, least_scale: f32) -> Self {
        let start = exceeded_by(TAIL_SHARE, &mut scores);
        let excess: Vec<_> = scores.iter().map(|score| score - start).filter(|&excess| excess > 0.0).collect();
        Self { start, scale: (excess.iter().sum::<f32>() / excess.len().max(1) as f32).max(least_scale) }
    }

    /// The score that this share of healthy links is expected to reach.
    pub fn threshold(self, false_alarm_rate: f32) -> f32 {
        (self.start + self.scale * (TAIL_SHARE / false_alarm_rate).ln()).max(f32::EPSILON)
    }
}

pub fn mean_loss(losses: impl Iterator<Item = Loss>) -> f32 {
    let (sum, count) = losses.fold((0.0, 0f32), |(sum, count), loss| (sum + loss.total(), count + 1.0));
    sum / count.max(1.0)
}

fn exceeded_by(share: f32, values: &mut [f32]) -> f32 {
    values.sort_unstable_by(|a, b| b.total_cmp(a));
    values.get((values.len() as f32 * share) as usize).map_or(0.0, |value| value.max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_surprises_on_every_device_stops_counting() {
        let (steady, fickle) = (TokenId { field: 0, value: 0 }, TokenId { field: 1, value: 0 });
        let loss = |value| Loss { field: 0.0, value };
        let devices: Vec<_> =
            (0..100).map(|n| vec![vec![vec![(steady, loss(0.01)), (fickle, loss(n as f32 / 10.0))]]]).collect();
        let calibration = Calibration::fit(2, &devices);
        let threshold = calibration.worst_field.threshold(0.002);
        assert!(calibration.score(steady, loss(9.0)).0 > threshold);
        assert!(calibration.score(fickle, loss(9.0)).0 < threshold);
        assert!(calibration.worst_field.threshold(0.0001) > threshold);
    }
}
