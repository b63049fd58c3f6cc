//! Frames as a classifier's lines: the detector's tokens, less those that hold their usual value.
//!
//! Most tokens of a frame are the same in every join. Without them a window holds several joins instead of half of one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Line, Owner};
use crate::detect::token_id;
use crate::stream::{Moment, StreamKey};
use crate::token::{Id, Token, Vocabulary};
use crate::wire::Mac;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frames {
    vocabulary: Vocabulary,
    /// Kinds of moment, each with a field and the class that it has there most of the time.
    usual: BTreeSet<[u16; 3]>,
}

impl From<Mac> for Owner {
    fn from(station: Mac) -> Self {
        Self(station.0.into_iter().fold(1, |number, byte| number << 8 | u64::from(byte)))
    }
}

impl Frames {
    /// `moments` holds the tokens of each. What is usual is counted in those that are `ordinary`.
    pub fn learn(moments: &[(Vec<Token>, bool)], every_field: bool) -> Self {
        let mut vocabulary = Vocabulary::default();
        vocabulary.learn(moments.iter().flat_map(|(tokens, _)| tokens).copied());
        let (mut classes, mut fields) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
        for (tokens, _) in moments.iter().filter(|&&(_, ordinary)| ordinary && !every_field) {
            let mut ids = tokens.iter().filter_map(|token| vocabulary.encode(token));
            let Some(step) = ids.next() else { continue };
            for Id { field, class } in ids {
                *classes.entry([step.class, field, class]).or_default() += 1;
                *fields.entry([step.class, field]).or_default() += 1;
            }
        }
        classes.retain(|&[step, field, _], count| 2 * *count > fields[&[step, field]]);
        Self { vocabulary, usual: classes.into_keys().collect() }
    }

    pub(super) fn classes(&self) -> Vec<u16> {
        self.vocabulary.class_counts()
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// `None` for a moment that says nothing. With `redraw`, training varies a token's class.
    pub fn line(&self, moment: &Moment, tokens: &[Token], mut redraw: impl FnMut(&Token, Id) -> Id) -> Option<Line> {
        let (owner, channel) = match moment.key {
            StreamKey::Station(link) => (link.station.into(), moment.frame()?.channel),
            StreamKey::Bss(_) => (Owner::default(), moment.frame()?.channel),
            StreamKey::Channel(channel) => (Owner::default(), channel),
            StreamKey::Routine(_) => return None,
        };
        let mut ids = tokens.iter().filter_map(|token| Some(redraw(token, self.vocabulary.encode(token)?)));
        let step = ids.next()?;
        let unusual = ids.filter(|id| !self.usual.contains(&[step.class, id.field, id.class]));
        Some(Line { owner, channel, tokens: [step].into_iter().chain(unusual).map(token_id).collect() })
    }
}
