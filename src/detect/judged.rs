//! A token with the model's verdict, and how that is told to a person.

use super::alert::round;
use super::{Cause, Expected, FieldReport, Model, SourceId};
use crate::model::{Expectation, Loss, TokenId};
use crate::stream::Moment;
use crate::token::{Id, Token};

/// Alternatives less likely than this are not worth reading.
const LEAST_EXPECTED: f32 = 0.01;
const MAX_EXPECTED: usize = 3;

#[derive(Clone, Debug)]
pub struct Judged {
    pub token: Token,
    pub id: TokenId,
    pub loss: Loss,
    /// The nats by which the loss passes what healthy devices show.
    pub score: f32,
    /// The surprise is that this field came here, not its value.
    pub misplaced: bool,
    pub expectation: Option<Box<Expectation>>,
    /// Where a tokenizer spells a field in several pieces, all of the above is of the worst, and these are the rest.
    pub others: Vec<Judged>,
}

/// A moment after the model.
pub struct Scored<'a> {
    pub source: SourceId,
    pub moment: &'a Moment,
    pub tokens: &'a [Judged],
    pub score: f32,
    /// The cause of the failure that the protocol shows at this moment.
    pub cause: Option<Cause>,
    pub model: &'a Model,
}

impl Judged {
    /// What the model read and predicted for this field.
    pub fn pieces(&self) -> impl Iterator<Item = &Judged> {
        std::iter::once(self).chain(&self.others)
    }

    pub(super) fn absorb(&mut self, mut piece: Judged) {
        if (piece.score, piece.loss.total()) > (self.score, self.loss.total()) {
            piece.others = std::mem::take(&mut self.others);
            std::mem::swap(self, &mut piece);
        }
        self.others.push(piece);
    }

    pub fn report(&self, frame: Option<u64>, model: &Model) -> FieldReport {
        let (vocabulary, encoder, token) = (model.vocabulary(), model.encoder(), &self.token);
        let field =
            |field| vocabulary.name(field).map_or_else(|| "another field".into(), |name| format!("{name} next"));
        let value = |class| token.instead(encoder.label(Id { field: self.id.field, class }));
        let own_loss = if encoder.lexicon.is_none() { self.loss.value } else { self.loss.total() };
        let (likeliest, label): (_, &dyn Fn(u16) -> String) = match self.expectation.as_deref() {
            Some(expectation) if self.misplaced && encoder.lexicon.is_none() => (&expectation.fields[..], &field),
            Some(expectation) => (&expectation.values[..], &value),
            // Alternatives are worked out only for a surprise, so what came was itself expected.
            None => (&[(self.id.value, (-own_loss).exp())][..], &value),
        };
        let likely = likeliest.iter().take(MAX_EXPECTED).filter(|&&(_, p)| p >= LEAST_EXPECTED);
        FieldReport {
            frame,
            name: token.name.to_string(),
            // A spelled string has no value but its pieces.
            seen: Some(token.seen()).filter(|seen| !seen.is_empty()).unwrap_or_else(|| value(self.id.value)),
            loss: round(self.loss.total(), 2),
            score: round(self.score, 2),
            expected: likely.map(|&(class, p)| Expected { value: label(class), p: round(p, 4) }).collect(),
        }
    }
}
