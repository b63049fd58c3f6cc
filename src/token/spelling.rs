//! A frame as the PLUME paper writes it, or as its bytes. Either way, each piece stays tied to its field.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Class, Own, Token, Vocabulary};
use crate::stream::{Content, Moment, Part, is_zero};
use crate::triage::FrameEvent;
use crate::wire::{Field, Layer, Sink, Value, dissect};

pub(super) const FRAME: &str = "<frame>";
const END: &str = "<end>";
/// Each with the milliseconds from which it applies.
const GAPS: [(u64, &str); 7] = [
    (0, "<gap 0>"),
    (1, "<gap 1 ms>"),
    (4, "<gap 4 ms>"),
    (16, "<gap 16 ms>"),
    (64, "<gap 64 ms>"),
    (256, "<gap 256 ms>"),
    (1024, "<gap 1 s>"),
];

/// Which tokenizer a model reads through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// A token for each field and its value.
    #[default]
    Fields,
    /// The PLUME paper's: a token for a field's name, and then tokens for its value.
    Paper,
    Bytes,
}

/// One field, written as whichever of a mark, a word and bytes it has, in that order.
pub(super) struct Spelled {
    pub token: Token,
    /// It says what comes, and not which value that has.
    pub mark: Option<&'static str>,
    pub word: Option<String>,
    pub bytes: Vec<u8>,
}

/// `tokens` are the moment's own, and `past` is its episode so far. What is no frame has no bytes, so every layout
/// writes it as names and words.
pub(super) fn spell(
    layout: Layout,
    vocabulary: &Vocabulary,
    moment: &Moment,
    past: &[Moment],
    tokens: &[Token],
) -> Vec<Spelled> {
    let (Content::Frame { frame, .. } | Content::Routine(frame), &[step, .., end]) = (&moment.content, tokens) else {
        let named = |&token: &Token| {
            let word = vocabulary.label(vocabulary.encode(&token)?);
            Some(Spelled { word: Some(word), ..marked(token, token.name.as_str()) })
        };
        return tokens.iter().filter_map(named).collect();
    };
    let (places, mut spelled) = (Places::of(frame), vec![marked(step, FRAME)]);
    let bytes = places.repeatable_bytes(frame, past);
    if layout == Layout::Paper {
        spelled.extend(tokens.iter().find(|token| token.name == Own::Gap.into()).map(|&token| gap(token)));
        spelled.extend(places.0.iter().map(|(part, at)| typed(*part, &bytes[at.clone()])));
    } else {
        spelled.extend(places.traced(frame, bytes));
    }
    spelled.push(Spelled { word: frame.fault.map(|layer| layer.name().into()), ..marked(end, END) });
    spelled
}

fn marked(token: Token, mark: &'static str) -> Spelled {
    Spelled { token, mark: Some(mark), word: None, bytes: Vec::new() }
}

fn gap(token: Token) -> Spelled {
    let reached = GAPS.iter().rfind(|(from, _)| matches!(token.class, Class::Number(ms) if ms >= *from));
    marked(token, reached.map_or("<first>", |&(_, mark)| mark))
}

/// A number is a word. Addresses, text and other strings are split into their bytes.
fn typed(part: Part, bytes: &[u8]) -> Spelled {
    match part {
        Part::Layer(layer) => marked(token(part), layer.name()),
        Part::Field(field, Value::Uint(number)) if !field.is_secret() => {
            Spelled { word: Some(number.to_string()), ..marked(token(part), field.name()) }
        }
        Part::Field(field, _) => Spelled { bytes: bytes.into(), ..marked(token(part), field.name()) },
    }
}

/// It has no class of its own, since its value is in the pieces.
fn token(part: Part) -> Token {
    match part {
        Part::Layer(layer) => Token::word(Own::Layer, layer.name()),
        Part::Field(field, value) => {
            let number = value.uint().filter(|_| !field.is_secret());
            Token { compared: number.zip(number), ..Token::word(field, "") }
        }
    }
}

/// The layers and fields of a frame, each with the bytes that it was read from.
#[derive(Default)]
struct Places<'a>(Vec<(Part<'a>, Range<usize>)>);

impl<'a> Places<'a> {
    fn of(event: &'a FrameEvent) -> Self {
        let mut places = Self::default();
        event.frame().inspect(|frame| dissect(frame, &mut places));
        places
    }

    fn secrets(&self) -> impl Iterator<Item = Range<usize>> {
        let is_secret =
            |part: &Part| matches!(*part, Part::Field(field, value) if field.is_secret() && !is_zero(value));
        self.0.iter().filter(move |(part, _)| is_secret(part)).map(|(_, at)| at.clone())
    }

    /// Triage hashes secrets under a new key in each process. Noise that follows from where the episode first showed
    /// the secret is as hard to predict, keeps equal secrets equal, and gives the same losses every time.
    fn repeatable_bytes(&self, frame: &FrameEvent, past: &[Moment]) -> Vec<u8> {
        let (mut bytes, mut firsts) = (frame.bytes.to_vec(), HashMap::new());
        if self.secrets().next().is_none() {
            return bytes;
        }
        for other in past.iter().filter_map(Moment::frame).map(|other| &**other).chain([frame]) {
            for there in Places::of(other).secrets() {
                firsts.entry(&other.bytes[there.clone()]).or_insert([other.time.0, there.start as i64]);
            }
        }
        for at in self.secrets() {
            let seed = firsts[&frame.bytes[at.clone()]].map(i64::to_le_bytes);
            blake3::Hasher::new().update(seed.as_flattened()).finalize_xof().fill(&mut bytes[at]);
        }
        bytes
    }

    /// The bytes as they were on the air, in runs that lie in one field. Those in none belong to their layer.
    fn traced(&self, event: &FrameEvent, mut bytes: Vec<u8>) -> Vec<Spelled> {
        let mut owners = vec![None; bytes.len()];
        for (index, (part, at)) in self.0.iter().enumerate() {
            match part {
                // Each shares its bytes with a field that says more.
                Part::Field(Field::Fragment | Field::KeyMessage, _) | Part::Layer(_) => {}
                Part::Field(Field::Flags, _) => owners[1] = Some(index),
                Part::Field(..) => owners[at.clone()].iter_mut().for_each(|owner| *owner = owner.or(Some(index))),
            }
        }
        let layers = Vec::from_iter((0..self.0.len()).filter(|&index| matches!(self.0[index].0, Part::Layer(_))));
        let layer_before = |index| layers[..layers.partition_point(|&layer| layer < index)].last().copied();
        let mut layer = layer_before(self.0.len());
        for owner in owners.iter_mut().rev() {
            layer = owner.map_or(layer, layer_before);
            *owner = owner.or(layer);
        }
        if let Some(frame) = event.frame() {
            owners.drain(frame.restore(&mut bytes));
        }
        let mut bytes = bytes.into_iter();
        let run = |owners: &[Option<usize>]| {
            let bytes = bytes.by_ref().take(owners.len()).collect();
            Some(Spelled { token: token(self.0[owners[0]?].0), mark: None, word: None, bytes })
        };
        owners.chunk_by(|a, b| a == b).filter_map(run).collect()
    }
}

impl<'a> Sink<'a> for Places<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, at: Range<usize>) {
        self.0.push((Part::Field(field, value), at.start.min(at.end)..at.end));
    }

    fn layer(&mut self, layer: Layer) {
        self.0.push((Part::Layer(layer), 0..0));
    }
}
