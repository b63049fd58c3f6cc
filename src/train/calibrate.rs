//! Measures a trained model on the devices that it has not seen.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::corpus::{Episode, Sample, episodes};
use super::distort::{distort, listened_to};
use crate::detect::{LinkLosses, settled, token_id};
use crate::model::{Batch, Scorer, Scores, Slot};
use crate::token::Vocabulary;

/// The links of each device. Each join counts twice: as captured, and as a worse sensor would have heard it.
pub fn measure(
    scorer: &mut dyn Scorer,
    vocabulary: &Vocabulary,
    held_out: &[Vec<&Sample>],
    seed: u64,
) -> Result<Vec<Vec<LinkLosses>>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let device = |samples: &Vec<&Sample>| {
        let heard = samples.iter().flat_map(|sample| [listened_to(&sample.events), distort(&sample.events, &mut rng)]);
        heard
            .map(|events| episodes(&events).unwrap_or_default())
            .map(|link| losses(&mut *scorer, vocabulary, &link))
            .collect()
    };
    held_out.iter().map(device).collect()
}

fn losses(scorer: &mut dyn Scorer, vocabulary: &Vocabulary, link: &[Episode]) -> Result<LinkLosses> {
    let (mut batch, mut scores, mut moments) = (Batch::default(), Scores::default(), Vec::new());
    for episode in link {
        for (index, tokens) in episode.iter().filter(|tokens| vocabulary.knows_step(tokens)).enumerate() {
            let known = tokens.iter().filter_map(|token| Some((*token, token_id(vocabulary.encode(token)?))));
            let (tokens, ids): (Vec<_>, Vec<_>) = known.unzip();
            batch.clear();
            batch.push(Slot(0), index == 0, &ids);
            scorer.score(&batch, f32::INFINITY, &mut scores)?;
            moments.push(
                tokens.into_iter().zip(ids.iter().zip(&scores.losses).map(|(&id, &loss)| settled(id, loss))).collect(),
            );
        }
    }
    Ok(moments)
}
