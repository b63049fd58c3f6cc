//! Redraws the fields that are a device's own business, so that the model cannot memorise devices.
//!
//! Left alone, it learns that this phone's capabilities go with that cipher, and every new phone is an alarm.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::corpus::Episode;
use crate::token::{Habit, Id, Token, Vocabulary};

/// How often a redrawn value is any of those possible, and not drawn by frequency.
const EVENLY: f64 = 0.25;
/// How often a choice is redrawn. What follows then no longer fits it, so this is rare.
const RECHOSEN: f64 = 0.04;

#[derive(Default)]
pub struct Blur {
    /// Every value seen, by kind of moment and field, repeats included.
    seen: BTreeMap<(&'static str, u16), Vec<Id>>,
    usual: BTreeMap<(&'static str, u16), Vec<Id>>,
    free: BTreeMap<u16, Vec<Id>>,
}

impl Blur {
    pub fn learn(episodes: &[Episode], vocabulary: &Vocabulary) -> Blur {
        let mut blur = Blur::default();
        for tokens in episodes.iter().flatten() {
            let step = Token::step(tokens);
            for (token, id) in tokens.iter().filter_map(|token| Some((token, vocabulary.encode(token)?))) {
                let possible = match token.habit(step) {
                    Habit::Usual => blur.usual.entry((step, id.field)).or_default(),
                    Habit::Free | Habit::Choice => {
                        blur.free.entry(id.field).or_insert_with(|| Vec::from_iter(vocabulary.unseen(id.field)))
                    }
                    Habit::Bound => continue,
                };
                if !possible.contains(&id) {
                    possible.push(id);
                }
                blur.seen.entry((step, id.field)).or_default().push(id);
            }
        }
        blur
    }

    /// Makes a value possible that the episodes lack.
    pub fn admit(&mut self, id: Id, habit: Habit, step: &str) {
        let pool = match habit {
            Habit::Bound => None,
            Habit::Usual => self.usual.iter_mut().find(|(key, _)| **key == (step, id.field)).map(|(_, pool)| pool),
            Habit::Free | Habit::Choice => self.free.get_mut(&id.field),
        };
        if let Some(pool) = pool.filter(|pool| !pool.contains(&id)) {
            pool.push(id);
        }
    }

    pub fn redraw(&self, id: Id, habit: Habit, step: &'static str, rng: &mut impl Rng) -> Id {
        let pool = match habit {
            Habit::Bound => None,
            Habit::Choice => self.free.get(&id.field).filter(|_| rng.random_bool(RECHOSEN)),
            _ if !rng.random_bool(EVENLY) => self.seen.get(&(step, id.field)),
            Habit::Usual => self.usual.get(&(step, id.field)),
            Habit::Free => self.free.get(&id.field),
        };
        pool.and_then(|pool| pool.choose(rng)).copied().unwrap_or(id)
    }
}
