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
    pub fn report(&self, frame: Option<u64>, model: &Model) -> FieldReport {
        let (vocabulary, token) = (model.vocabulary(), &self.token);
        let field =
            |field| vocabulary.name(field).map_or_else(|| "another field".into(), |name| format!("{name} next"));
        let value = |class| token.instead(vocabulary.label(Id { field: self.id.field, class }));
        let (likeliest, label): (_, &dyn Fn(u16) -> String) = match self.expectation.as_deref() {
            Some(expectation) if self.misplaced => (&expectation.fields[..], &field),
            Some(expectation) => (&expectation.values[..], &value),
            // Alternatives are worked out only for a surprise, so what came was itself expected.
            None => (&[(self.id.value, (-self.loss.value).exp())][..], &value),
        };
        let likely = likeliest.iter().take(MAX_EXPECTED).filter(|&&(_, p)| p >= LEAST_EXPECTED);
        FieldReport {
            frame,
            name: token.name.to_string(),
            seen: token.seen(),
            loss: round(self.loss.total(), 2),
            score: round(self.score, 2),
            expected: likely.map(|&(class, p)| Expected { value: label(class), p: round(p, 4) }).collect(),
        }
    }
}
