//! What the model knows of a vocabulary: how many classes each field has.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

const MAX_FIELDS: usize = 1 << 16;
const MAX_CLASSES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenId {
    pub field: u16,
    /// The class within its field.
    pub value: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<u16>", into = "Vec<u16>")]
pub struct Shape {
    classes: Vec<u16>,
    /// Where each field begins in a list of all classes, and then that list's length.
    offsets: Vec<usize>,
}

impl Shape {
    /// `classes` holds the number of value classes of each field.
    pub fn new(classes: Vec<u16>) -> Self {
        let mut offsets = vec![0];
        for (field, &count) in classes.iter().enumerate() {
            offsets.push(offsets[field] + usize::from(count));
        }
        Self { classes, offsets }
    }

    /// A vocabulary without fields. It is one field, or as few equal ones as can hold its tokens: the head then
    /// predicts the part and the token within it.
    pub fn flat(tokens: usize) -> Self {
        let parts = tokens.div_ceil(u16::MAX.into());
        Self::new((0..parts).map(|part| ((tokens + part) / parts) as u16).collect())
    }

    pub fn classes(&self) -> &[u16] {
        &self.classes
    }

    pub fn fields(&self) -> usize {
        self.classes.len()
    }

    pub fn total_classes(&self) -> usize {
        self.offsets[self.fields()]
    }

    /// The most classes that one field has.
    pub(super) fn widest(&self) -> usize {
        self.classes.iter().max().map_or(0, |&count| count.into())
    }

    /// The place of a field's classes in the list of all classes.
    pub(super) fn span(&self, field: u16) -> Range<usize> {
        self.offsets[usize::from(field)]..self.offsets[usize::from(field) + 1]
    }

    /// The place of a token in the list of all classes.
    pub(super) fn class(&self, token: TokenId) -> usize {
        self.span(token.field).start + usize::from(token.value)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let (fields, total) = (self.fields(), self.total_classes());
        ensure!((1..=MAX_FIELDS).contains(&fields), "the vocabulary has {fields} fields; it needs 1 to {MAX_FIELDS}");
        ensure!(total <= MAX_CLASSES, "the vocabulary has {total} classes; the limit is {MAX_CLASSES}");
        ensure!(!self.classes.contains(&0), "the vocabulary has a field without classes");
        Ok(())
    }

    pub(super) fn check(&self, tokens: &[TokenId]) -> Result<()> {
        for &TokenId { field, value } in tokens {
            let known = self.classes.get(usize::from(field)).is_some_and(|&count| value < count);
            ensure!(known, "class {value} of field {field} is not in the model's vocabulary");
        }
        Ok(())
    }

    /// Checks the episodes of a training step, and counts their tokens.
    pub(super) fn check_episodes(&self, episodes: &[&[TokenId]]) -> Result<usize> {
        episodes.iter().try_for_each(|episode| self.check(episode))?;
        let tokens = episodes.iter().map(|episode| episode.len()).sum();
        ensure!(tokens > 0, "a training step needs at least one token");
        Ok(tokens)
    }
}

impl From<Vec<u16>> for Shape {
    fn from(classes: Vec<u16>) -> Self {
        Self::new(classes)
    }
}

impl From<Shape> for Vec<u16> {
    fn from(shape: Shape) -> Self {
        shape.classes
    }
}
