//! Moments to a model's input and back, through whichever tokenizer the model has.

use std::collections::HashMap;

use serde::Serialize;

use super::spelling::spell;
use super::{Id, Layout, Lexicon, Own, Reading, Token, Vocabulary};
use crate::stream::{Content, Moment, StreamKey};

/// An association request spelled the paper's way has about 500. The rest of a stuffed frame is left out.
pub const MAX_MOMENT_TOKENS: usize = 2048;

/// An episode's moments, and the tokens of each.
#[derive(Default)]
pub struct Recording {
    pub moments: Vec<Moment>,
    pub tokens: Vec<Vec<Token>>,
}

impl Recording {
    /// Each moment, with those before it.
    pub fn each(&self) -> impl Iterator<Item = (&Moment, &[Moment], &[Token])> {
        self.tokens.iter().enumerate().map(|(at, tokens)| (&self.moments[at], &self.moments[..at], &tokens[..]))
    }
}

/// One step of a model's input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    /// The field that it is, or is a piece of.
    pub token: Token,
    /// What the model reads.
    pub id: Id,
    /// The field's place in the vocabulary, by which it is calibrated.
    pub calibrated: Id,
    /// It says which field comes, and holds no value.
    pub is_mark: bool,
    /// It is a further piece of the field before it.
    pub continues: bool,
}

/// How densely a tokenizer writes frames.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Density {
    pub tokens_per_frame: f64,
    /// In bits a token, from how often each token occurs.
    pub entropy: f64,
}

#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    pub vocabulary: &'a Vocabulary,
    /// Without it, each field is one token.
    pub lexicon: Option<&'a Lexicon>,
}

impl Encoder<'_> {
    pub fn layout(&self) -> Layout {
        self.lexicon.map_or(Layout::Fields, Lexicon::layout)
    }

    /// How many classes each of the model's fields has.
    pub fn class_counts(&self) -> Vec<u16> {
        self.lexicon.map_or_else(|| self.vocabulary.class_counts(), |lexicon| vec![lexicon.class_count()])
    }

    /// `past` is the episode so far. Fields and kinds of moment that the model does not know are left out; but routine
    /// frames are scored only on request, and then whether or not the model was trained on them.
    pub fn encode(&self, moment: &Moment, past: &[Moment], tokens: &[Token]) -> Vec<Input> {
        let Self { vocabulary, lexicon } = *self;
        if !vocabulary.knows_step(tokens) && !matches!(moment.key, StreamKey::Routine(_)) {
            return Vec::new();
        }
        let Some(lexicon) = lexicon else {
            let whole = |token, id| Input { token, id, calibrated: id, is_mark: false, continues: false };
            return tokens.iter().filter_map(|token| Some(whole(*token, vocabulary.encode(token)?))).collect();
        };
        // A byte cannot be left out, so one of an unknown field is judged like those in no field.
        let (mut inputs, unnamed) = (Vec::new(), vocabulary.encode(&Token::word(Own::Layer, "")));
        for spelled in spell(lexicon.layout(), vocabulary, moment, past, tokens) {
            let (token, marked) = (spelled.token, spelled.mark.is_some());
            if let Some((ids, calibrated)) = lexicon.encode(&spelled).zip(vocabulary.encode(&token).or(unnamed)) {
                let piece = |(at, id)| Input { token, id, calibrated, is_mark: marked && at == 0, continues: at > 0 };
                inputs.extend(ids.into_iter().enumerate().map(piece));
            }
        }
        inputs.truncate(MAX_MOMENT_TOKENS);
        inputs
    }

    /// The input for each moment.
    pub fn episode(&self, episode: &Recording) -> Vec<Vec<Input>> {
        episode.each().map(|(moment, past, tokens)| self.encode(moment, past, tokens)).collect()
    }

    /// A value, or a piece of one, as a person reads it.
    pub fn label(&self, id: Id) -> String {
        self.lexicon.map_or_else(|| self.vocabulary.label(id), |lexicon| lexicon.label(id))
    }

    pub fn begins_moment(&self, id: Id) -> bool {
        match self.lexicon {
            Some(lexicon) => lexicon.begins_moment(id),
            None => self.vocabulary.name(id.field) == Some(Own::Step.into()),
        }
    }

    /// The fields that the ids of one moment stand for.
    pub fn decode(&self, ids: &[Id]) -> Vec<Reading> {
        let name = |id: Id| self.vocabulary.name(id.field).map_or("another field", |name| name.as_str());
        match self.lexicon {
            Some(lexicon) => lexicon.decode(ids),
            None => ids.iter().map(|&id| (name(id).into(), self.label(id))).collect(),
        }
    }

    /// Likewise for a moment that really came, where a value is known even if the model has no class for it.
    pub fn decode_heard(&self, inputs: &[Input]) -> Vec<Reading> {
        let mut fields = self.decode(&Vec::from_iter(inputs.iter().map(|input| input.id)));
        for ((_, value), input) in fields.iter_mut().zip(inputs) {
            if self.lexicon.is_none() && !input.id.is_learned() {
                *value = input.token.seen();
            }
        }
        fields
    }

    pub fn density(&self, episodes: &[Recording]) -> Density {
        let (mut counts, mut frames) = (HashMap::<Id, u64>::new(), 0f64);
        for (moment, past, tokens) in episodes.iter().flat_map(Recording::each) {
            if matches!(moment.content, Content::Frame { .. } | Content::Routine(_)) {
                frames += 1.0;
                self.encode(moment, past, tokens).iter().for_each(|input| *counts.entry(input.id).or_default() += 1);
            }
        }
        // In a fixed order, so that the sum is rounded the same way every time.
        let mut counts = Vec::from_iter(counts.into_values());
        counts.sort_unstable();
        let tokens = counts.iter().sum::<u64>() as f64;
        let entropy = counts.iter().map(|&count| count as f64 / tokens).map(|share| -share * share.log2()).sum();
        Density { tokens_per_frame: tokens / frames.max(1.0), entropy }
    }
}
