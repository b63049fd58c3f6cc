//! Measures a trained model on the devices that it has not seen.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::corpus::{Sample, recordings};
use super::distort::{distort, listened_to};
use crate::detect::{LinkLosses, loss_of, token_id};
use crate::model::{Batch, Scorer, Scores, Slot};
use crate::token::{Encoder, Recording};

/// The links of each device. Each join counts twice: as captured, and as a worse sensor would have heard it.
pub fn measure(
    scorer: &mut dyn Scorer,
    encoder: Encoder,
    held_out: &[Vec<&Sample>],
    seed: u64,
) -> Result<Vec<Vec<LinkLosses>>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let device = |samples: &Vec<&Sample>| {
        let heard = samples.iter().flat_map(|sample| [listened_to(&sample.events), distort(&sample.events, &mut rng)]);
        heard
            .map(|events| recordings(&events).unwrap_or_default())
            .map(|link| losses(&mut *scorer, encoder, &link))
            .collect()
    };
    held_out.iter().map(device).collect()
}

fn losses(scorer: &mut dyn Scorer, encoder: Encoder, link: &[Recording]) -> Result<LinkLosses> {
    let (mut batch, mut scores, mut moments) = (Batch::default(), Scores::default(), Vec::new());
    for episode in link {
        for (index, inputs) in encoder.episode(episode).iter().filter(|inputs| !inputs.is_empty()).enumerate() {
            let ids: Vec<_> = inputs.iter().map(|input| token_id(input.id)).collect();
            batch.clear();
            batch.push(Slot(0), index == 0, &ids);
            scorer.score(&batch, f32::INFINITY, &mut scores)?;
            moments.push(
                inputs.iter().zip(&scores.losses).map(|(input, &loss)| (input.token, loss_of(input, loss))).collect(),
            );
        }
    }
    Ok(moments)
}
