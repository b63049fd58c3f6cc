//! What a capture would teach, as a direction: captures that teach the same point the same way.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;

use crate::token::{Token, Vocabulary};
use crate::train::Corpus;
use crate::train::corpus::{Episode, episodes};
use crate::triage;

const DIMENSIONS: usize = 256;

#[derive(Default)]
pub(super) struct Profile {
    /// Hashes of each value that a field has in a kind of frame, and of each two kinds that follow one another.
    pub traits: BTreeSet<u64>,
    /// It has joins, and all of them failed.
    pub only_fails: bool,
}

impl Profile {
    /// Of what `train` would take from the capture.
    pub fn read(capture: &Path) -> Result<Self> {
        let corpus = Corpus::read(&[capture.into()], &triage::Settings::default(), || ())?;
        let samples = corpus.devices.iter().flatten();
        let episodes: Vec<Episode> = samples.filter_map(|sample| episodes(&sample.events)).flatten().collect();
        let mut vocabulary = Vocabulary::default();
        vocabulary.learn(episodes.iter().flatten().flatten().copied());
        let mut traits = BTreeSet::new();
        for episode in &episodes {
            traits.extend(episode.windows(2).map(|pair| hash((Token::step(&pair[0]), Token::step(&pair[1])))));
            for tokens in episode {
                // A label is the bucket of a quantity, and is the same in every capture's vocabulary.
                let label = |token| vocabulary.encode(token).map(|id| vocabulary.label(id));
                let said = tokens.iter().filter(|token| !token.name.is_tally());
                traits.extend(said.map(|token| hash((Token::step(tokens), token.name.as_str(), label(token)))));
            }
        }
        Ok(Self { traits, only_fails: corpus.failed > 0 && corpus.joining_devices() == 0 })
    }
}

fn hash(what: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}

/// Unit vectors. A trait weighs more the fewer captures have it, and is hashed to an axis and a sign.
pub(super) fn directions(profiles: &[&Profile]) -> Vec<Vec<f32>> {
    let mut holders = HashMap::<u64, f32>::new();
    profiles.iter().flat_map(|profile| &profile.traits).for_each(|&hash| *holders.entry(hash).or_default() += 1.0);
    let direction = |profile: &&Profile| {
        let mut sum = vec![0.0; DIMENSIONS];
        for &hash in &profile.traits {
            let weight = (profiles.len() as f32 / holders[&hash]).ln_1p();
            sum[hash as usize % DIMENSIONS] += if hash >> 63 == 0 { weight } else { -weight };
        }
        unit(sum)
    };
    profiles.iter().map(direction).collect()
}

pub(super) fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = similarity(&vector, &vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|part| *part /= length);
    vector
}

/// The cosine, for unit vectors. Sixteen sums side by side let the compiler vectorise it.
pub(super) fn similarity(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum()
}
