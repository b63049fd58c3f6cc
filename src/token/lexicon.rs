//! The flat vocabulary of a model that reads spelled frames: the 256 bytes, and then marks and words.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::spelling::{FRAME, Spelled, spell};
use super::vocabulary::MAX_WORD_BYTES;
use super::{Id, Layout, Name, Own, Recording, Token, Vocabulary};
use crate::wire::{Field, Frame, Framing, Layer, Sink, Value, dissect};

const BYTES: u16 = 256;
const MAX_WORDS: usize = (u16::MAX - BYTES) as usize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Lexicon {
    stored: Stored,
    classes: HashMap<String, u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    tokenizer: Layout,
    words: Vec<String>,
}

/// A field's name and its value, as a person reads them.
pub type Reading = (String, String);

impl Lexicon {
    /// Takes every mark, and the words that `least` episodes have. `vocabulary` learns the fields that they belong to.
    pub fn learn(tokenizer: Layout, vocabulary: &mut Vocabulary, episodes: &[Recording], least: usize) -> Option<Self> {
        if tokenizer == Layout::Fields {
            return None;
        }
        let (mut fields, mut marks, mut counts) = (HashSet::new(), HashSet::new(), HashMap::<String, usize>::new());
        for episode in episodes {
            let mut words = HashSet::new();
            for (moment, past, tokens) in episode.each() {
                for Spelled { token, mark, word, .. } in spell(tokenizer, vocabulary, moment, past, tokens) {
                    fields.insert((token.name, token.class));
                    marks.extend(mark);
                    words.extend(word);
                }
            }
            words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
        }
        vocabulary.learn(fields.into_iter().map(|(name, class)| Token { name, class, compared: None }));
        counts.extend(marks.into_iter().map(|mark| (mark.into(), usize::MAX)));
        let mut words = Vec::from_iter(counts.into_iter().map(|(word, count)| (Reverse(count), word)));
        words.retain(|&(Reverse(count), _)| count >= least);
        words.sort_unstable();
        Stored { tokenizer, words: words.into_iter().take(MAX_WORDS).map(|(_, word)| word).collect() }.try_into().ok()
    }

    pub fn layout(&self) -> Layout {
        self.stored.tokenizer
    }

    pub(super) fn class_count(&self) -> u16 {
        BYTES + self.stored.words.len() as u16
    }

    /// `None` for a field with an unknown mark. An unknown word is split up, so a rare number becomes its digits.
    pub(super) fn encode(&self, spelled: &Spelled) -> Option<Vec<Id>> {
        let known = |word: &str| self.classes.get(word).copied();
        let mut classes = Vec::from_iter(spelled.mark.map_or(Some(None), |mark| known(mark).map(Some))?);
        if let Some(word) = &spelled.word {
            let letter = |byte: u8| known(char::from(byte).encode_utf8(&mut [0; 4])).unwrap_or(byte.into());
            match known(word) {
                Some(class) => classes.push(class),
                None => classes.extend(word.bytes().map(letter)),
            }
        }
        classes.extend(spelled.bytes.iter().map(|&byte| u16::from(byte)));
        Some(classes.into_iter().map(|class| Id { field: 0, class }).collect())
    }

    pub(super) fn label(&self, id: Id) -> String {
        self.word(id).map_or_else(|| format!("byte {:#04x}", id.class), |word| word.escape_debug().to_string())
    }

    pub(super) fn begins_moment(&self, id: Id) -> bool {
        self.word(id).is_some_and(|word| word == FRAME || word == Name::Own(Own::Step).as_str())
    }

    /// The fields of one moment. Bytes are dissected, as they would be from the air.
    pub(super) fn decode(&self, ids: &[Id]) -> Vec<Reading> {
        let mut fields = Readings(Vec::new());
        if self.layout() == Layout::Bytes && ids.first().is_some_and(|&id| self.word(id) == Some(FRAME)) {
            let bytes: Vec<_> = ids.iter().filter_map(|id| u8::try_from(id.class).ok()).collect();
            match Frame::parse(&bytes, Framing { cut: true, ..Framing::default() }) {
                Ok(frame) => dissect(&frame, &mut fields),
                Err(_) => fields.0.push(("no frame".into(), Value::Bytes(&bytes).to_string())),
            }
            return fields.0;
        }
        let is_layer = |word: &str| Layer::ALL.iter().any(|layer| layer.name() == word);
        for &id in ids {
            match (self.word(id), fields.0.last_mut()) {
                (None, Some((_, value))) => *value += &format!("{:02x}", id.class),
                (Some(word), Some((_, value)))
                    if !word.starts_with('<') && !is_layer(word) && Name::parse(word).is_none() =>
                {
                    *value += &self.label(id);
                }
                _ => fields.0.push((self.label(id), String::new())),
            }
        }
        fields.0
    }

    fn word(&self, id: Id) -> Option<&str> {
        self.stored.words.get(usize::from(id.class.checked_sub(BYTES)?)).map(String::as_str)
    }
}

struct Readings(Vec<Reading>);

impl Sink<'_> for Readings {
    fn field(&mut self, field: Field, value: Value, _: Range<usize>) {
        self.0.push((field.to_string(), value.to_string()));
    }
}

impl TryFrom<Stored> for Lexicon {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let is_too_large =
            stored.words.len() > MAX_WORDS || stored.words.iter().any(|word| word.len() > MAX_WORD_BYTES);
        if stored.tokenizer == Layout::Fields || is_too_large {
            return Err("its lexicon is damaged");
        }
        Ok(Self { classes: stored.words.iter().cloned().zip(BYTES..u16::MAX).collect(), stored })
    }
}

impl From<Lexicon> for Stored {
    fn from(lexicon: Lexicon) -> Self {
        lexicon.stored
    }
}
