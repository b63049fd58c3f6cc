//! Measures a trained model on the devices that it has not seen.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::corpus::{Episode, Sample, episodes};
use super::distort::{distort, listened_to};
use crate::detect::{Calibration, LinkLosses, mean_loss, token_id};
use crate::model::{Batch, Network, Scorer, Scores, Slot, scorer};
use crate::token::Vocabulary;

/// Each join counts twice: as captured, and as a worse sensor would have heard it. Also returns the mean loss.
pub fn calibrate(
    network: &Network,
    vocabulary: &Vocabulary,
    held_out: &[Vec<Sample>],
    seed: u64,
) -> Result<(Calibration, f32)> {
    let mut scorer = scorer(network.architecture(), network.shape(), &network.weights(), network.device(), 1)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut devices = Vec::new();
    for samples in held_out {
        let heard = samples.iter().flat_map(|sample| [listened_to(&sample.events), distort(&sample.events, &mut rng)]);
        let links = heard.filter_map(|events| episodes(&events)).map(|link| losses(&mut *scorer, vocabulary, &link));
        devices.push(links.collect::<Result<Vec<_>>>()?);
    }
    let loss = mean_loss(devices.iter().flatten().flatten().flatten().map(|&(_, loss)| loss));
    Ok((Calibration::fit(network.shape().fields(), &devices), loss))
}

fn losses(scorer: &mut dyn Scorer, vocabulary: &Vocabulary, link: &[Episode]) -> Result<LinkLosses> {
    let (mut batch, mut scores, mut moments) = (Batch::default(), Scores::default(), Vec::new());
    for episode in link {
        for (index, tokens) in episode.iter().filter(|tokens| vocabulary.knows_step(tokens)).enumerate() {
            let ids: Vec<_> = tokens.iter().filter_map(|token| vocabulary.encode(token)).map(token_id).collect();
            batch.clear();
            batch.push(Slot(0), index == 0, &ids);
            scorer.score(&batch, f32::INFINITY, &mut scores)?;
            moments.push(ids.into_iter().zip(scores.losses.iter().copied()).collect());
        }
    }
    Ok(moments)
}
