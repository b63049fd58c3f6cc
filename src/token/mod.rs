//! Fields to tokens, and tokens back to names and values.

mod advert;
mod encoder;
mod frame;
mod lexicon;
mod name;
mod relation;
mod rule;
mod spelling;
mod vocabulary;

use std::collections::HashMap;

use hashlink::LruCache;

use self::advert::Advertised;
pub use self::encoder::{Density, Encoder, Input, MAX_MOMENT_TOKENS, Recording};
pub use self::lexicon::{Lexicon, Reading};
pub use self::name::{Name, Own};
use self::relation::Memory;
pub use self::rule::{Habit, tokenized_fields};
pub use self::spelling::Layout;
pub use self::vocabulary::{Id, Vocabulary};
use crate::stream::{Content, Moment, StreamKey, Streams};
use crate::triage::{Event, Link};
use crate::wire::Mac;

const MAX_BSSIDS: usize = 8192;

/// One field of one moment. It belongs to no model: a [`Vocabulary`] turns it into ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub name: Name,
    pub class: Class,
    /// For a relation: the number itself, and the earlier one that it was compared with. The model sees neither.
    pub compared: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Number(u64),
    Word(&'static str),
    /// A word, and how many times.
    Counted(&'static str, u8),
}

impl Token {
    fn number(name: impl Into<Name>, number: impl Into<u64>) -> Self {
        Self { name: name.into(), class: Class::Number(number.into()), compared: None }
    }

    fn word(name: impl Into<Name>, word: &'static str) -> Self {
        Self { name: name.into(), class: Class::Word(word), compared: None }
    }

    /// What was on the air, as far as that is not secret.
    pub fn seen(&self) -> String {
        match (self.compared, self.class) {
            (Some((number, _)), _) | (None, Class::Number(number)) => number.to_string(),
            (None, Class::Word(word)) => word.into(),
            (None, Class::Counted(word, times)) => vocabulary::counted(word, times),
        }
    }

    /// What would have stood in its place, had it been of the class that `label` names.
    pub fn instead(&self, label: String) -> String {
        match (self.compared, label.as_str()) {
            (Some((_, earlier)), relation::SAME | advert::STEADY) => earlier.to_string(),
            (Some((_, earlier)), relation::NEXT) => earlier.wrapping_add(1).to_string(),
            _ => label,
        }
    }

    /// What kind of moment these tokens describe, which their first one says.
    pub fn step(tokens: &[Token]) -> &'static str {
        match tokens.first() {
            Some(&Token { name: Name::Own(Own::Step), class: Class::Word(step), .. }) => step,
            _ => "",
        }
    }
}

/// Turns the events of one source into moments and their tokens. Scoring and training both read through it.
pub struct Tokenizer {
    streams: Streams,
    moments: Vec<Moment>,
    stations: HashMap<Link, Memory>,
    adverts: LruCache<Mac, Advertised>,
}

impl Default for Tokenizer {
    fn default() -> Self {
        let (streams, adverts) = (Streams::default(), LruCache::new(MAX_BSSIDS));
        Self { streams, moments: Vec::new(), stations: HashMap::new(), adverts }
    }
}

impl Tokenizer {
    pub fn read(&mut self, event: &Event, mut each: impl FnMut(Moment, Vec<Token>)) {
        let mut moments = std::mem::take(&mut self.moments);
        self.streams.accept(event, &mut moments);
        for moment in moments.drain(..) {
            let tokens = self.tokenize(&moment);
            each(moment, tokens);
        }
        self.moments = moments;
    }

    fn tokenize(&mut self, moment: &Moment) -> Vec<Token> {
        match (&moment.content, moment.key) {
            (Content::Frame { .. } | Content::Silence { .. }, StreamKey::Station(link)) => {
                station(moment, self.stations.entry(link).or_default())
            }
            (Content::Beacon { frame, twin }, StreamKey::Bss(bssid)) => {
                let advertised = Advertised::read(frame);
                let tokens = advertised.compare(self.adverts.get(&bssid), *twin);
                self.adverts.insert(bssid, advertised);
                tokens
            }
            (Content::Routine(frame), _) => frame::routine(frame),
            (Content::Summary(summary), _) => vec![
                Token::word(Own::Step, "summary"),
                Token::number(Own::Disconnects, summary.disconnects),
                Token::number(Own::Requests, summary.requests),
                Token::number(Own::NewBssids, summary.new_bssids),
            ],
            (Content::Rest | Content::Gone, StreamKey::Station(link)) => {
                self.stations.remove(&link);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

/// The tokens of a station's episode once more, for a model that has lost its place or was not there.
pub fn replay(episode: &[Moment]) -> impl Iterator<Item = Vec<Token>> {
    let mut memory = Memory::default();
    episode.iter().map(move |moment| station(moment, &mut memory))
}

fn station(moment: &Moment, memory: &mut Memory) -> Vec<Token> {
    // Counters and nonces may have moved on unheard since the last episode.
    if moment.opens {
        *memory = Memory::default();
    }
    match (&moment.content, moment.key) {
        (Content::Frame { frame, from, step, hearing, progress }, StreamKey::Station(link)) => {
            frame::station(frame, &frame::Role { link, from: *from, step: *step, hearing }, progress, memory)
        }
        (Content::Silence { awaited, .. }, _) => frame::silence(*awaited),
        _ => Vec::new(),
    }
}
