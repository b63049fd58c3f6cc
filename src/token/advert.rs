//! The tokens of a beacon: whether each thing that a BSS advertises is what it was.

use super::{Class, Own, Token};
use crate::stream::Digest;
use crate::triage::FrameEvent;
use crate::wire::Field;

pub(super) const STEADY: &str = "steady";
const CHANGED: &str = "changed";

/// Broadest first, so that the first to change names the change.
const WATCHED: [Field; 9] = [
    Field::CapPrivacy,
    Field::RsnVersion,
    Field::RsnAkmType,
    Field::RsnPairwiseType,
    Field::RsnGroupType,
    Field::RsnMfpRequired,
    Field::RsnMfpCapable,
    Field::WpaVersion,
    Field::DsChannel,
];

pub(super) struct Advertised {
    values: [Vec<u64>; WATCHED.len()],
    ssid: Option<Box<[u8]>>,
    /// It announces a move to another channel.
    switching: bool,
}

impl Advertised {
    pub fn read(beacon: &FrameEvent) -> Self {
        let digest = Digest::of(beacon);
        let values = WATCHED.map(|field| match field {
            Field::DsChannel => digest.uint(field).or(digest.uint(Field::HtPrimaryChannel)).into_iter().collect(),
            _ => digest.all(field).filter_map(|value| value.uint()).collect(),
        });
        let switching = digest.has(Field::CsaChannel) || digest.has(Field::ExtendedCsa);
        Self { values, ssid: digest.ssid().map(Box::from), switching }
    }

    pub fn compare(&self, before: Option<&Self>, twin: bool) -> Vec<Token> {
        let before = before.unwrap_or(self);
        let class = |steady| Class::Word(if steady { STEADY } else { CHANGED });
        let mut tokens = vec![Token::word(Own::Step, "beacon"), Token::number(Own::Twin, twin)];
        for (field, (now, was)) in WATCHED.into_iter().zip(self.values.iter().zip(&before.values)) {
            let announced = field == Field::DsChannel && (before.switching || self.switching);
            let first_outside = |these: &[u64], those: &[u64]| these.iter().find(|v| !those.contains(v)).copied();
            let (added, removed) = (first_outside(now, was), first_outside(was, now));
            let compared = added.or(now.first().copied()).zip(removed.or(was.first().copied()));
            let steady = announced || added.or(removed).is_none();
            tokens.push(Token { name: field.into(), class: class(steady), compared });
        }
        let renamed = self.ssid.is_some() && before.ssid.is_some() && self.ssid != before.ssid;
        tokens.push(Token { name: Field::Ssid.into(), class: class(!renamed), compared: None });
        tokens
    }
}
