//! The endless, seeded series of training batches.

use std::collections::HashMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::Plan;
use super::blur::Blur;
use super::corpus::{Episode, Sample, recordings};
use super::distort::{distort, listened_to};
use crate::detect::token_id;
use crate::model::TokenId;
use crate::token::{Density, Encoder, Lexicon, Recording, Token, Vocabulary};

/// Distorted passes over the corpus, beside the clean one, from which the vocabulary is made.
const VOCABULARY_PASSES: usize = 4;
/// A word of a lexicon is in this many episodes of each pass. A rarer one is spelled out.
const WORD_EPISODES: usize = 5;
/// Past this many episodes with the same steps, their share grows only with the square root of their number.
const COMMON: f64 = 30.0;

pub struct Lessons<'a> {
    samples: Vec<&'a Sample>,
    vocabulary: Vocabulary,
    lexicon: Option<Lexicon>,
    pub density: Density,
    pub blur: Blur,
    context: usize,
    tokens_per_step: usize,
    rng: Xoshiro256PlusPlus,
    waiting: Vec<Vec<TokenId>>,
}

impl<'a> Lessons<'a> {
    /// `vocabulary` is extended by what the samples hold.
    pub fn new(samples: Vec<&'a Sample>, mut vocabulary: Vocabulary, tokens_per_step: usize, plan: &Plan) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(plan.seed);
        let mut seen: Vec<_> =
            samples.iter().filter_map(|sample| recordings(&listened_to(&sample.events))).flatten().collect();
        let clean = seen.len();
        (0..VOCABULARY_PASSES).for_each(|_| seen.extend(pass(&samples, &mut rng)));
        vocabulary.learn(seen.iter().flat_map(|episode| &episode.tokens).flatten().copied());
        let lexicon = Lexicon::learn(plan.layout(), &mut vocabulary, &seen, WORD_EPISODES * (1 + VOCABULARY_PASSES));
        let density = Encoder { vocabulary: &vocabulary, lexicon: lexicon.as_ref() }.density(&seen[..clean]);
        let blur = Blur::learn(&Vec::from_iter(seen.into_iter().map(|episode| episode.tokens)), &vocabulary);
        let context = plan.architecture().context().unwrap_or(usize::MAX);
        Self { samples, vocabulary, lexicon, density, blur, context, tokens_per_step, rng, waiting: Vec::new() }
    }

    pub fn encoder(&self) -> Encoder<'_> {
        Encoder { vocabulary: &self.vocabulary, lexicon: self.lexicon.as_ref() }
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
                    self.waiting = match self.lexicon {
                        None => episodes.iter().filter_map(|episode| self.encode(&episode.tokens)).collect(),
                        Some(_) => episodes.iter().flat_map(|episode| self.spell(episode)).collect(),
                    };
                    self.waiting.shuffle(&mut self.rng);
                }
            }
        }
        batch
    }

    /// A spelled episode can be longer than a whole step, so it is cut into contexts, which are shuffled apart.
    fn spell(&self, episode: &Recording) -> Vec<Vec<TokenId>> {
        let ids: Vec<_> = self.encoder().episode(episode).iter().flatten().map(|input| token_id(input.id)).collect();
        ids.chunks(self.context).map(Vec::from).collect()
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
fn pass(samples: &[&Sample], rng: &mut Xoshiro256PlusPlus) -> Vec<Recording> {
    let mut all: Vec<_> =
        samples.iter().filter_map(|sample| recordings(&distort(&sample.events, rng))).flatten().collect();
    let steps = |episode: &Recording| episode.tokens.iter().map(|tokens| Token::step(tokens)).collect::<Vec<_>>();
    let mut counts = HashMap::<_, f64>::new();
    all.iter().for_each(|episode| *counts.entry(steps(episode)).or_default() += 1.0);
    all.retain(|episode| rng.random::<f64>() < (COMMON / counts[&steps(episode)]).sqrt());
    all
}
