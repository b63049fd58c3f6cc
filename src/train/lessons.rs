//! The endless, seeded series of training batches.

use std::collections::HashMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::blur::Blur;
use super::corpus::{Episode, Sample, episodes};
use super::distort::{distort, listened_to};
use crate::detect::token_id;
use crate::model::TokenId;
use crate::token::{Token, Vocabulary};

/// Distorted passes over the corpus, beside the clean one, from which the vocabulary is made.
const VOCABULARY_PASSES: usize = 4;
/// Past this many episodes with the same steps, their share grows only with the square root of their number.
const COMMON: f64 = 30.0;

pub struct Lessons<'a> {
    samples: Vec<&'a Sample>,
    vocabulary: Vocabulary,
    pub blur: Blur,
    tokens_per_step: usize,
    rng: Xoshiro256PlusPlus,
    waiting: Vec<Vec<TokenId>>,
}

impl<'a> Lessons<'a> {
    /// `vocabulary` is extended by what the samples hold.
    pub fn new(samples: Vec<&'a Sample>, mut vocabulary: Vocabulary, tokens_per_step: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut seen: Vec<_> =
            samples.iter().filter_map(|sample| episodes(&listened_to(&sample.events))).flatten().collect();
        (0..VOCABULARY_PASSES).for_each(|_| seen.extend(pass(&samples, &mut rng)));
        vocabulary.learn(seen.iter().flatten().flatten().copied());
        let blur = Blur::learn(&seen, &vocabulary);
        Self { samples, vocabulary, blur, tokens_per_step, rng, waiting: Vec::new() }
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// Whole episodes, of about `tokens_per_step` in all.
    pub fn next_batch(&mut self) -> Vec<Vec<TokenId>> {
        let (mut batch, mut tokens) = (Vec::new(), 0);
        while tokens < self.tokens_per_step {
            match self.waiting.pop() {
                Some(episode) => {
                    tokens += episode.len();
                    batch.push(episode);
                }
                None => {
                    let episodes = pass(&self.samples, &mut self.rng);
                    self.waiting = episodes.iter().filter_map(|episode| self.encode(episode)).collect();
                    self.waiting.shuffle(&mut self.rng);
                }
            }
        }
        batch
    }

    /// An episode with a class too rare to be in the vocabulary is left out: "unknown" must stay a surprise.
    fn encode(&mut self, episode: &Episode) -> Option<Vec<TokenId>> {
        let mut ids = Vec::new();
        for tokens in episode {
            let step = Token::step(tokens);
            for token in tokens {
                let id = self.vocabulary.encode(token).filter(|id| !id.is_unknown())?;
                ids.push(token_id(self.blur.redraw(id, token.habit(step), step, &mut self.rng)));
            }
        }
        Some(ids)
    }
}

/// Every sample once, distorted, with the commonest kinds of episode thinned out.
fn pass(samples: &[&Sample], rng: &mut Xoshiro256PlusPlus) -> Vec<Episode> {
    let mut all: Vec<_> =
        samples.iter().filter_map(|sample| episodes(&distort(&sample.events, rng))).flatten().collect();
    let steps = |episode: &Episode| episode.iter().map(|tokens| Token::step(tokens)).collect::<Vec<_>>();
    let mut counts = HashMap::<_, f64>::new();
    all.iter().for_each(|episode| *counts.entry(steps(episode)).or_default() += 1.0);
    all.retain(|episode| rng.random::<f64>() < (COMMON / counts[&steps(episode)]).sqrt());
    all
}
