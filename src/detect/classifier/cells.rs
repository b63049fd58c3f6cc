//! Table rows as a classifier's lines, by the fixed-length encoding of Ferrag et al.: each cell becomes a hash of its
//! column's name and its value, and byte-level BPE makes tokens of the hashes.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::bpe::Bpe;
use crate::model::TokenId;

/// The rarer words of a table take no part in choosing the merges.
const MAX_WORDS: usize = 50_000;

/// A cell's hash. As text it is eight hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Word(u32);

impl Word {
    pub fn new(column: &str, value: &str) -> Self {
        let hash = blake3::Hasher::new().update(column.as_bytes()).update(b"$").update(value.as_bytes()).finalize();
        Self(u32::from_le_bytes(hash.as_bytes().as_chunks().0[0]))
    }

    fn text(self) -> Vec<u8> {
        format!("{:08x}", self.0).into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cells {
    /// In the order of a row's words.
    pub columns: Vec<String>,
    /// The words that most rows have. Leaving them out loses nothing, since every row has every column.
    usual: BTreeSet<Word>,
    bpe: Bpe,
}

impl Cells {
    pub fn learn<'a>(columns: Vec<String>, rows: impl Iterator<Item = &'a [Word]>, every_field: bool) -> Self {
        let (mut counts, mut total) = (HashMap::<Word, u64>::new(), 0);
        rows.inspect(|_| total += 1).flatten().for_each(|&word| *counts.entry(word).or_default() += 1);
        let usual = counts.extract_if(|_, count| 2 * *count > total && !every_field).map(|(word, _)| word).collect();
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
        let bpe = Bpe::learn(counts.into_iter().take(MAX_WORDS).map(|(word, count)| (word.text(), count)));
        Self { columns, usual, bpe }
    }

    pub(super) fn classes(&self) -> Vec<u16> {
        vec![self.bpe.tokens()]
    }

    /// Turns rows into tokens, and remembers the words that it has met.
    pub fn encoder(&self) -> impl FnMut(&[Word]) -> Box<[TokenId]> {
        let (encode, mut known) = (self.bpe.encoder(), HashMap::<Word, Vec<u16>>::new());
        move |row| {
            if known.len() > 10 * MAX_WORDS {
                known.clear();
            }
            let mut tokens = Vec::new();
            for &word in row.iter().filter(|word| !self.usual.contains(word)) {
                let pieces = known.entry(word).or_insert_with(|| encode(&word.text()));
                tokens.extend(pieces.iter().map(|&value| TokenId { field: 0, value }));
            }
            tokens.into()
        }
    }
}
