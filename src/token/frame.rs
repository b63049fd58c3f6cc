//! The tokens of a frame or a silence: where the join stands, then the fields in wire order.

use std::ops::Range;

use super::relation::{Memory, ZERO};
use super::rule::{Form, form};
use super::{Class, Own, Token};
use crate::stream::{MIN_SECURITY_ELEMENT, NOTHING, Progress, Step, is_zero};
use crate::triage::{FrameEvent, Hearing, Link, Side};
use crate::wire::{Field, Layer, Sink, Value, dissect};

/// An ordinary association request has about 60. The rest of a frame stuffed with elements is left out.
const MAX_TOKENS: usize = 128;
/// Counts above this are all alike.
const MANY: u8 = 6;

pub(super) struct Role<'a> {
    pub link: Link,
    pub from: Side,
    pub step: Step,
    pub hearing: &'a Hearing,
}

pub(super) fn station(frame: &FrameEvent, role: &Role, progress: &Progress, memory: &mut Memory) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(64);
    let both = role.hearing.station_heard && role.hearing.ap_heard;
    tokens.push(Token::word(Own::Step, role.step.name(role.from)));
    tokens.push(Token::word(Own::Heard, if both { "both" } else { "one" }));
    tokens.push(
        progress.gap.map_or(Token::word(Own::Gap, "first"), |gap| Token::number(Own::Gap, gap.as_millis() as u64)),
    );
    if role.step == Step::Disconnect {
        tokens.push(awaiting(Own::EndedAwaiting, progress.awaited));
    } else if progress.gap.is_none() {
        tokens.push(awaiting(Own::RestartedAwaiting, progress.awaited));
    }
    for (name, count) in [(Own::Tries, progress.tries), (Own::Drops, progress.drops), (Own::Returns, progress.returns)]
    {
        tokens.extend(count.map(|count| Token::number(name, count.min(MANY))));
    }
    let missed = role.hearing.sequence_step.map_or("unsure", |step| if step > 1 { "some" } else { "none" });
    tokens.push(Token::word(Own::Missed, missed));
    fields(frame, &mut tokens, |field, value| match form(field)? {
        _ if !has_news(field, role.step) || field == Field::StatusCode && memory.is_status_reserved(role) => None,
        Form::Negotiated => Some(memory.negotiated(field, value.uint()?, role)),
        Form::Related => Some(memory.relate(field, value, role)),
        _ => alone(field, value),
    });
    // Where the sensor's copy ends says nothing about the sender.
    tokens.truncate(tokens.len() - usize::from(progress.partial));
    tokens
}

pub(super) fn routine(frame: &FrameEvent) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(18);
    tokens.push(Token::word(Own::Step, "routine"));
    fields(frame, &mut tokens, |field, value| match field {
        Field::TypeSubtype => Some(Token::number(field, value.uint()?)),
        _ => alone(field, value),
    });
    tokens
}

pub(super) fn silence(awaited: (&'static str, u8)) -> Vec<Token> {
    vec![Token::word(Own::Step, "silence"), awaiting(Own::SilentAwaiting, Some(awaited))]
}

/// One class for both, because a third try is ordinary for one message and never seen for another.
fn awaiting(name: Own, awaited: Option<(&'static str, u8)>) -> Token {
    let (what, asked) = awaited.unwrap_or(NOTHING);
    Token { name: name.into(), class: Class::Counted(what, asked.min(MANY)), compared: None }
}

fn fields(frame: &FrameEvent, tokens: &mut Vec<Token>, token: impl FnMut(Field, Value) -> Option<Token>) {
    struct Reader<'a, F>(&'a mut Vec<Token>, F);
    impl<F: FnMut(Field, Value) -> Option<Token>> Sink<'_> for Reader<'_, F> {
        fn field(&mut self, field: Field, value: Value, _: Range<usize>) {
            if self.0.len() < MAX_TOKENS - 1
                && let Some(token) = self.1(field, value)
            {
                self.0.push(token);
            }
        }

        fn implied(&mut self, field: Field, number: u64) {
            self.field(field, Value::Uint(number), 0..0);
            // The key data counts as long as it would be with what was left out.
            if let Some(length) = self.0.iter_mut().find(|token| token.name == Field::KeyDataLength.into())
                && let Class::Number(len @ ..MIN_SECURITY_ELEMENT) = length.class
            {
                (length.class, length.compared) = (Class::Number(MIN_SECURITY_ELEMENT), Some((len, len)));
            }
        }

        fn layer(&mut self, layer: Layer) {
            let is_marked = matches!(layer, Layer::Eapol | Layer::Eap | Layer::Arp | Layer::Dhcp | Layer::Dns);
            if is_marked && self.0.len() < MAX_TOKENS - 1 {
                self.0.push(Token::word(Own::Layer, layer.name()));
            }
        }
    }

    if let Some(frame) = frame.frame() {
        dissect(&frame, &mut Reader(tokens, token));
    }
    tokens.push(Token::word(Own::End, frame.fault.map_or("whole", Layer::name)));
}

/// The token of a field that needs no past.
#[inline]
fn alone(field: Field, value: Value) -> Option<Token> {
    match form(field)? {
        Form::Number | Form::Negotiated => Some(Token::number(field, value.uint()?)),
        Form::Presence => Some(Token::word(field, if is_zero(value) { ZERO } else { "set" })),
        Form::Related => None,
    }
}

/// Whether a field can tell anything in this kind of frame that its step has not.
fn has_news(field: Field, step: Step) -> bool {
    use Field::*;
    match field {
        // With other values, a data frame would belong to another link, or be unreadable.
        Ds | Fragment | QosAmsdu => matches!(step, Step::Auth | Step::Assoc),
        Protected => matches!(step, Step::Auth | Step::Assoc | Step::Disconnect | Step::Traffic),
        // In a data frame, these follow the station's sleep.
        PowerManagement | MoreData => matches!(step, Step::Auth | Step::Assoc),
        // A message that carries a group key may have any IV and counter.
        KeyIv | KeyRsc => !matches!(step, Step::M3 | Step::GroupKey),
        // Once a station has joined, these follow its traffic.
        MoreFragments | Retry | Duration | QosTid | QosAckPolicy => step.is_join(),
        EapCode => step != Step::WpsResult,
        ArpOpcode | DnsResponse | DnsRcode => true,
        _ => step != Step::Traffic,
    }
}
