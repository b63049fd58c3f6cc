//! Byte-level byte-pair encoding, within words.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use serde::{Deserialize, Serialize};

const BYTES: u16 = 256;
const MAX_TOKENS: u16 = 5000;

type Pair = [u16; 2];

/// The merges, in order. Each makes the next token after the bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bpe(Vec<Pair>);

impl Bpe {
    /// Merges the commonest pair for as long as one occurs twice. Each word comes with its count.
    pub fn learn(words: impl Iterator<Item = (Vec<u8>, u64)>) -> Self {
        let mut words: Vec<_> = words.map(|(word, count)| (bytes(&word), count)).collect();
        // Each pair's count, and the words that hold it or once did.
        let mut pairs = HashMap::<Pair, (u64, Vec<usize>)>::new();
        let mut queue = BinaryHeap::new();
        let (mut merges, mut changed) = (Vec::new(), Vec::from_iter(0..words.len()));
        for token in BYTES..MAX_TOKENS {
            let mut fresh = Vec::new();
            for index in changed {
                for &pair in words[index].0.array_windows() {
                    let (count, holders) = pairs.entry(pair).or_default();
                    *count += words[index].1;
                    if merges.is_empty() || pair.contains(&(token - 1)) {
                        fresh.extend(holders.is_empty().then_some(pair));
                        holders.push(index);
                    }
                }
            }
            queue.extend(fresh.into_iter().map(|pair| (pairs[&pair].0, Reverse(pair))));
            // A count only falls once its pair is queued, so one that is out of date goes back in.
            let best = loop {
                match queue.pop() {
                    Some((count, Reverse(pair))) if count != pairs[&pair].0 => {
                        queue.push((pairs[&pair].0, Reverse(pair)))
                    }
                    Some((2.., Reverse(pair))) => break pair,
                    _ => return Self(merges),
                }
            };
            changed = std::mem::take(&mut pairs.entry(best).or_default().1);
            changed.dedup();
            for &index in &changed {
                let (word, count) = &mut words[index];
                word.array_windows().for_each(|&pair| pairs.entry(pair).or_default().0 -= *count);
                merge(word, best, token);
            }
            merges.push(best);
        }
        Self(merges)
    }

    pub fn tokens(&self) -> u16 {
        u16::try_from(self.0.len()).unwrap_or(u16::MAX).saturating_add(BYTES)
    }

    pub fn encoder(&self) -> impl Fn(&[u8]) -> Vec<u16> + use<> {
        let tokens: HashMap<_, _> = self.0.iter().copied().zip(BYTES..u16::MAX).collect();
        move |word| {
            let mut word = bytes(word);
            while let Some((&token, &pair)) =
                word.array_windows().filter_map(|pair| Some((tokens.get(pair)?, pair))).min()
            {
                merge(&mut word, pair, token);
            }
            word
        }
    }
}

fn bytes(word: &[u8]) -> Vec<u16> {
    word.iter().copied().map(u16::from).collect()
}

fn merge(word: &mut Vec<u16>, pair: Pair, token: u16) {
    while let Some(at) = word.array_windows().position(|&other| other == pair) {
        word.splice(at..at + 2, [token]);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_learns_and_encodes_as_counting_afresh_for_each_merge_does() {
        for seed in 0..20 {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            let word = |_| (Vec::from_iter((0..8).map(|_| rng.random_range(b'a'..b'e'))), rng.random_range(1..4));
            let words: Vec<(_, u64)> = (0..40).map(word).collect();
            let (mut split, mut merges) = (Vec::from_iter(words.iter().map(|(word, _)| bytes(word))), Vec::new());
            for token in BYTES.. {
                let mut counts = BTreeMap::<_, u64>::new();
                for (word, (_, count)) in split.iter().zip(&words) {
                    word.array_windows().for_each(|&pair| *counts.entry(pair).or_default() += count);
                }
                let Some((pair, 2..)) = counts.into_iter().min_by_key(|&(_, count)| Reverse(count)) else { break };
                split.iter_mut().for_each(|word| merge(word, pair, token));
                merges.push(pair);
            }
            let bpe = Bpe::learn(words.iter().cloned());
            assert!(merges.len() > 50 && bpe.0 == merges);
            assert!(words.iter().map(|(word, _)| bpe.encoder()(word)).eq(split));
        }
    }
}
