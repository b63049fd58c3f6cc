//! Identifiers and echoes, as what they are to the episode's past.

use super::frame::Role;
use super::{Class, Token};
use crate::stream::{Step, is_zero};
use crate::triage::Side;
use crate::wire::{Field, SAE, Value};

pub(super) const SAME: &str = "same";
pub(super) const NEXT: &str = "next";
pub(super) const ZERO: &str = "zero";
const NEW: &str = "new";
const DIFFERS: &str = "differs";
/// Ahead by no more than a few frames that the sensor could have missed.
const SKIPPED: &str = "skipped";
const JUMPED: &str = "jumped";
const MAX_SKIP: u64 = 4;
/// An answer may be to any of this many retries.
const REMEMBERED: usize = 8;
const EAP_NAK: u64 = 3;

/// What an episode has said so far.
#[derive(Default)]
pub(super) struct Memory {
    /// Values that a later frame must repeat.
    promised: Vec<(Field, u64)>,
    /// The latest key messages: which, its replay counter.
    counters: Vec<(Step, u64)>,
    /// The latest nonces: whose, a digest.
    nonces: Vec<(Side, u32)>,
}

impl Memory {
    pub fn negotiated(&mut self, field: Field, number: u64, role: &Role) -> Token {
        match (role.step, role.from) {
            (Step::Assoc, Side::Station) => self.promise(field, number),
            (Step::M2, _) => self.echo(field, number),
            _ => Token::number(field, number),
        }
    }

    pub fn relate(&mut self, field: Field, value: Value, role: &Role) -> Token {
        let number = value.uint().unwrap_or_default();
        let word = |word| Token::word(field, word);
        match (field, role.from) {
            (Field::CurrentAp | Field::Ssid, _) if is_zero(value) => word(ZERO),
            (Field::CurrentAp, _) => word(if value == Value::Mac(role.link.bssid) { SAME } else { NEW }),
            (Field::Ssid, _) => word(match (&role.hearing.ssid, value) {
                (Some(advertised), Value::Bytes(ssid) | Value::Text(ssid)) if **advertised != *ssid => DIFFERS,
                (Some(_), _) => SAME,
                (None, _) => NEW,
            }),
            (Field::KeyNonce, _) => word(self.nonce(role.from, value)),
            (Field::FtAnonce, _) => word(self.nonce(Side::Ap, value)),
            (Field::FtSnonce, _) => word(self.nonce(Side::Station, value)),
            (Field::KeyReplayCounter, _) => self.counter(role.step, number),
            (Field::KeyDescriptor | Field::KeyVersion | Field::KeyLength, _) if role.step == Step::M1 => {
                self.promise(field, number)
            }
            (Field::KeyLength, _) if role.step != Step::M3 => Token::number(field, number),
            (Field::KeyDescriptor | Field::KeyVersion | Field::KeyLength, _) => self.echo(field, number),
            (Field::EapId | Field::EapType, Side::Station) => self.answer(field, number, role),
            (Field::EapType, Side::Ap) => self.promise(field, number),
            (Field::EapId, Side::Ap) | (Field::MobilityDomain | Field::DhcpXid, Side::Station) => {
                let token = self.identifier(field, number);
                self.promise(field, number);
                token
            }
            (Field::MobilityDomain | Field::DhcpXid, Side::Ap) => self.identifier(field, number),
            (_, Side::Station) => self.promise(field, number),
            (_, Side::Ap) => self.echo(field, number),
        }
    }

    /// An AP ignores the status in a request, except in SAE.
    pub fn is_status_reserved(&self, role: &Role) -> bool {
        role.from == Side::Station && self.promised(Field::AuthAlgorithm) != Some(SAE)
    }

    fn promise(&mut self, field: Field, number: u64) -> Token {
        self.withdraw(field);
        self.promised.push((field, number));
        Token::number(field, number)
    }

    fn withdraw(&mut self, field: Field) {
        self.promised.retain(|&(promised, _)| promised != field);
    }

    fn promised(&self, field: Field) -> Option<u64> {
        self.promised.iter().find(|&&(promised, _)| promised == field).map(|&(_, number)| number)
    }

    /// The value itself where the frame that it should repeat was not heard.
    fn echo(&self, field: Field, number: u64) -> Token {
        let Some(earlier) = self.promised(field) else { return Token::number(field, number) };
        compared(field, if number == earlier { SAME } else { DIFFERS }, number, earlier)
    }

    fn identifier(&self, field: Field, number: u64) -> Token {
        let Some(earlier) = self.promised(field) else { return Token::word(field, NEW) };
        compared(field, if number == earlier { SAME } else { DIFFERS }, number, earlier)
    }

    /// An EAP response answers the open request, unless frames were missed in between.
    fn answer(&mut self, field: Field, number: u64, role: &Role) -> Token {
        if role.hearing.sequence_step.is_some_and(|step| step > 1) || (field, number) == (Field::EapType, EAP_NAK) {
            self.withdraw(field);
        }
        let token = if field == Field::EapId { self.identifier(field, number) } else { self.echo(field, number) };
        self.withdraw(field);
        token
    }

    fn counter(&mut self, step: Step, number: u64) -> Token {
        let question = match step {
            Step::M2 => Some(Step::M1),
            Step::M4 => Some(Step::M3),
            _ => None,
        };
        let latest = |wanted: &dyn Fn(Step) -> bool| self.counters.iter().rev().find(|&&(step, _)| wanted(step));
        let earlier = latest(&|step| matches!(step, Step::M1 | Step::M3)).or(self.counters.last());
        let token = match earlier {
            _ if question.is_some_and(|question| self.counters.contains(&(question, number))) => {
                compared(Field::KeyReplayCounter, SAME, number, number)
            }
            Some(&(_, earlier)) => {
                compared(Field::KeyReplayCounter, distance(number.wrapping_sub(earlier)), number, earlier)
            }
            None => Token::word(Field::KeyReplayCounter, NEW),
        };
        remember(&mut self.counters, (step, number));
        token
    }

    fn nonce(&mut self, owner: Side, value: Value) -> &'static str {
        let Value::Bytes(bytes) = value else { return NEW };
        if is_zero(value) {
            return ZERO;
        }
        let digest = crc32fast::hash(bytes);
        let word = match self.nonces.iter().find(|&&(_, earlier)| earlier == digest) {
            Some(&(side, _)) if side == owner => SAME,
            Some(_) => "reflected",
            None if self.nonces.iter().any(|&(side, _)| side == owner) => DIFFERS,
            None => NEW,
        };
        remember(&mut self.nonces, (owner, digest));
        word
    }
}

fn compared(field: Field, word: &'static str, number: u64, earlier: u64) -> Token {
    Token { name: field.into(), class: Class::Word(word), compared: Some((number, earlier)) }
}

fn distance(ahead: u64) -> &'static str {
    match ahead {
        0 => SAME,
        1 => NEXT,
        2..=MAX_SKIP => SKIPPED,
        _ if ahead.wrapping_neg() <= MAX_SKIP => "lagging",
        _ => JUMPED,
    }
}

fn remember<T>(latest: &mut Vec<T>, item: T) {
    if latest.len() == REMEMBERED {
        latest.remove(0);
    }
    latest.push(item);
}
