//! The fields and classes that one model knows. It is stored in the checkpoint, by name.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Class, Habit, Name, Token, rule};

/// Classes that every field has: a value never seen in training, and one never seen but defined by a standard.
const UNKNOWN: u16 = 0;
const OTHER: u16 = 1;
const FIRST_LEARNED: u16 = 2;
/// Further values of one field stay unknown.
const MAX_CLASSES: usize = 256;
const MAX_FIELDS: usize = 4096;
/// A word may be copied into every alert.
pub(super) const MAX_WORD_BYTES: usize = 256;

/// A field, and a class within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub field: u16,
    pub class: u16,
}

impl Id {
    pub fn is_unknown(self) -> bool {
        self.class == UNKNOWN
    }

    pub(super) fn is_learned(self) -> bool {
        self.class >= FIRST_LEARNED
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Learned {
    Number(u64),
    Word(String),
    Counted(String, u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    name: String,
    /// For a quantity, the lower edge of each bucket. A bucket's class is its edge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edges: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    defined: Vec<RangeInclusive<u64>>,
    classes: Vec<Learned>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Entry>", into = "Vec<Entry>")]
pub struct Vocabulary {
    entries: Vec<Entry>,
    /// The entry of each [`Name`].
    fields: Vec<Option<u16>>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { entries: Vec::new(), fields: vec![None; Name::COUNT] }
    }
}

impl Vocabulary {
    /// Adds the fields and classes of `tokens`. Those already known keep their ids.
    pub fn learn(&mut self, tokens: impl IntoIterator<Item = Token>) {
        let distinct: BTreeSet<_> = tokens.into_iter().map(|token| (token.name, token.class)).collect();
        for (name, class) in distinct {
            let field = *self.fields[name.index()].get_or_insert_with(|| {
                let (edges, defined) = (rule::edges(name).into(), rule::defined(name).into());
                self.entries.push(Entry { name: name.to_string(), edges, defined, classes: Vec::new() });
                self.entries.len() as u16 - 1
            });
            let entry = &mut self.entries[usize::from(field)];
            if entry.class(class) < FIRST_LEARNED && entry.classes.len() < MAX_CLASSES {
                entry.classes.push(match class {
                    Class::Number(number) => Learned::Number(entry.bucket(number)),
                    Class::Word(word) => Learned::Word(word.into()),
                    Class::Counted(word, times) => Learned::Counted(word.into(), times),
                });
            }
        }
    }

    /// `None` for a field that the model does not know, which is left out of its input.
    pub fn encode(&self, token: &Token) -> Option<Id> {
        let field = self.fields[token.name.index()]?;
        Some(Id { field, class: self.entries[usize::from(field)].class(token.class) })
    }

    /// Whether the model was trained on the kind of moment that these tokens describe.
    pub fn knows_step(&self, tokens: &[Token]) -> bool {
        tokens.first().and_then(|step| self.encode(step)).is_some_and(Id::is_learned)
    }

    /// The class of the defined values that training never saw, if there are any.
    pub fn unseen(&self, field: u16) -> Option<Id> {
        let entry = &self.entries[usize::from(field)];
        let is_unseen = |number| entry.class(Class::Number(number)) == OTHER;
        entry
            .defined
            .iter()
            .cloned()
            .flatten()
            .take(2 * MAX_CLASSES)
            .any(is_unseen)
            .then_some(Id { field, class: OTHER })
    }

    /// The class that a learned one's values had before they were learned.
    pub fn unlearned(&self, id: Id) -> Id {
        let entry = &self.entries[usize::from(id.field)];
        let was_other = match entry.learned(id.class) {
            Some(&Learned::Number(number)) => entry.is_defined(Class::Number(number)),
            _ => entry.is_defined(Class::Word("")),
        };
        Id { class: if was_other { OTHER } else { UNKNOWN }, ..id }
    }

    /// The habit of the tokens of a class, in a moment of the kind `step`.
    pub fn habit(&self, id: Id, step: &str) -> Habit {
        let class = match self.entries[usize::from(id.field)].learned(id.class) {
            Some(Learned::Word(_) | Learned::Counted(..)) => Class::Word(""),
            Some(Learned::Number(_)) | None => Class::Number(0),
        };
        self.name(id.field).map_or(Habit::Bound, |name| Token { name, class, compared: None }.habit(step))
    }

    /// How many classes each field has.
    pub fn class_counts(&self) -> Vec<u16> {
        self.entries.iter().map(|entry| FIRST_LEARNED + entry.classes.len() as u16).collect()
    }

    /// `None` for a field that this release no longer has.
    pub fn name(&self, field: u16) -> Option<Name> {
        Name::parse(&self.entries[usize::from(field)].name)
    }

    /// A class as a person reads it: `17`, `1-2007`, `same`.
    pub fn label(&self, id: Id) -> String {
        let entry = &self.entries[usize::from(id.field)];
        match entry.learned(id.class) {
            None => if id.class == OTHER { "other" } else { "unknown" }.into(),
            Some(Learned::Word(word)) => word.escape_debug().to_string(),
            Some(Learned::Counted(word, times)) => counted(&word.escape_debug().to_string(), *times),
            Some(Learned::Number(number)) => match entry.edges.iter().find(|&edge| edge > number) {
                Some(&next) if next - 1 > *number => format!("{number}-{}", next - 1),
                None if !entry.edges.is_empty() => format!("{number}+"),
                _ => number.to_string(),
            },
        }
    }
}

pub(super) fn counted(word: &str, times: u8) -> String {
    if times > 1 { format!("{word} x{times}") } else { word.into() }
}

impl Entry {
    /// Each list is searched for every token.
    fn is_within_limits(&self) -> bool {
        let is_short = |learned: &Learned| match learned {
            Learned::Word(word) | Learned::Counted(word, _) => word.len() <= MAX_WORD_BYTES,
            Learned::Number(_) => true,
        };
        self.classes.len().max(self.edges.len()).max(self.defined.len()) <= MAX_CLASSES
            && self.classes.iter().all(is_short)
    }

    fn learned(&self, class: u16) -> Option<&Learned> {
        class.checked_sub(FIRST_LEARNED).map(|learned| &self.classes[usize::from(learned)])
    }

    fn bucket(&self, number: u64) -> u64 {
        self.edges.iter().rev().find(|&&edge| edge <= number).copied().unwrap_or(number)
    }

    fn class(&self, class: Class) -> u16 {
        let bucket = if let Class::Number(number) = class { self.bucket(number) } else { 0 };
        let position = self.classes.iter().position(|learned| match (learned, class) {
            (Learned::Number(number), Class::Number(_)) => *number == bucket,
            (Learned::Word(learned), Class::Word(word)) => learned == word,
            (Learned::Counted(learned, count), Class::Counted(word, times)) => learned == word && *count == times,
            _ => false,
        });
        match position {
            Some(position) => FIRST_LEARNED + position as u16,
            None if self.is_defined(class) => OTHER,
            None => UNKNOWN,
        }
    }

    fn is_defined(&self, class: Class) -> bool {
        match class {
            Class::Number(number) => self.defined.iter().any(|range| range.contains(&number)),
            Class::Word(_) | Class::Counted(..) => self.defined == [rule::ANYTHING],
        }
    }
}

impl TryFrom<Vec<Entry>> for Vocabulary {
    type Error = String;

    fn try_from(entries: Vec<Entry>) -> Result<Self, String> {
        if entries.len() > MAX_FIELDS || !entries.iter().all(Entry::is_within_limits) {
            return Err(format!(
                "its vocabulary is too large; the limit is {MAX_FIELDS} fields of {MAX_CLASSES} values, each of \
                 {MAX_WORD_BYTES} bytes"
            ));
        }
        let mut fields = vec![None; Name::COUNT];
        for (entry, field) in entries.iter().zip(0..=u16::MAX) {
            if let Some(name) = Name::parse(&entry.name) {
                fields[name.index()] = Some(field);
            }
        }
        Ok(Self { entries, fields })
    }
}

impl From<Vocabulary> for Vec<Entry> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.entries
    }
}
