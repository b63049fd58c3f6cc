//! Under overload, a new link must get past association before it takes room in the queue.
//!
//! Made-up addresses seldom do. A link is left out whole, so the detector need not doubt the joins that it does get.

use std::time::Duration;

use hashlink::{LinkedHashMap, LruCache};

use crate::stream::Digest;
use crate::triage::{Body, Event, FrameEvent, Link, Side};
use crate::wire::Field;

const WAIT: Duration = Duration::from_secs(3);
/// With this many waiting, one whose time is up was part of a flood.
const FLOOD: usize = 256;
const MAX_WAITING: usize = 4096;
/// A link that says more than this is let in.
const MAX_HELD: usize = 12;
const MAX_ADMITTED: usize = 16_384;

pub struct Newcomers {
    /// In order of arrival. None is empty.
    waiting: LinkedHashMap<Link, Vec<Event>>,
    admitted: LruCache<Link, ()>,
    /// Until nobody waits any more.
    is_flooded: bool,
}

impl Default for Newcomers {
    fn default() -> Newcomers {
        Newcomers { waiting: LinkedHashMap::new(), admitted: LruCache::new(MAX_ADMITTED), is_flooded: false }
    }
}

impl Newcomers {
    /// Passes on what need not wait, and gives the number of frames that it has dropped.
    pub fn sift(&mut self, event: Event, is_overloaded: bool, out: &mut Vec<Event>) -> usize {
        let mut dropped = 0;
        // Frames that came out after a loss would hide it from their join.
        let is_final = matches!(event.body, Body::Loss(_) | Body::End);
        while let Some((_, held)) = self.waiting.front()
            && (is_final || event.clock.since(held[0].clock) >= WAIT || self.waiting.len() >= MAX_WAITING)
            && let Some((link, held)) = self.waiting.pop_front()
        {
            if self.is_flooded {
                dropped += held.len();
            } else {
                self.admit(link, held, out);
            }
        }
        self.is_flooded = self.waiting.len() >= if self.is_flooded { 1 } else { FLOOD };
        let Body::Station { link, from, ref frame, .. } = event.body else {
            out.push(event);
            return dropped;
        };
        let held = self.waiting.get(&link).map_or(0, Vec::len);
        let must_wait = held > 0 || is_overloaded && !self.admitted.contains_key(&link);
        if must_wait && held < MAX_HELD && !goes_further(from, frame) {
            match self.waiting.get_mut(&link) {
                Some(held) => held.push(event),
                None => drop(self.waiting.insert(link, vec![event])),
            }
        } else {
            let held = self.waiting.remove(&link).unwrap_or_default();
            self.admit(link, held.into_iter().chain([event]), out);
        }
        dropped
    }

    fn admit(&mut self, link: Link, events: impl IntoIterator<Item = Event>, out: &mut Vec<Event>) {
        self.admitted.insert(link, ());
        out.extend(events);
    }
}

/// The station sends EAPOL or data, or the AP answers it with anything but success.
fn goes_further(from: Side, event: &FrameEvent) -> bool {
    match from {
        Side::Station => event.frame().is_some_and(|frame| frame.kind().is_data()),
        Side::Ap => Digest::of(event).uint(Field::StatusCode).is_some_and(|status| status != 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::{Packet, Timestamp};
    use crate::triage::Triage;
    use crate::wire::Mac;
    use crate::wire::build::{self, Key, Pair, Rsn};

    /// Station 0 is refused, 1 answers M1, and the rest only associate. Gives the frames passed of each, and the dropped.
    fn sift(stations: u16, is_overloaded: bool) -> (Vec<usize>, usize) {
        let (mut triage, mut events) = (Triage::new(&Default::default()), Vec::new());
        for number in (0..stations).rev() {
            let [high, low] = number.to_be_bytes();
            let pair = Pair { station: Mac([2, 0, 0, 0, high, low]), ap: Mac([2, 1, 0, 0, 0, 0]) };
            let response = pair.down().assoc_response(if number == 0 { 17 } else { 0 }, 1);
            let frames = [pair.up().auth(0, 1, 0), pair.down().auth(0, 2, 0), pair.up().assoc_request(), response];
            let m2 = (number == 1).then(|| pair.up().data(Key::m2(1, [8; 32], Rsn::psk().element())));
            for data in frames.iter().chain(&m2).map(|frame| frame.radiotap()) {
                let (time, link_type, wire_len) = (Timestamp(0), build::RADIOTAP, data.len());
                triage.packet(&Packet { number: 1, time, link_type, data: &data, wire_len }, &mut events);
            }
        }
        triage.idle(WAIT, &mut events);
        let (mut newcomers, mut out, mut passed) = (Newcomers::default(), Vec::new(), vec![0; stations.into()]);
        let dropped = events.into_iter().map(|event| newcomers.sift(event, is_overloaded, &mut out)).sum();
        for event in out {
            if let Body::Station { link: Link { station: Mac([.., high, low]), .. }, .. } = event.body {
                passed[usize::from(u16::from_be_bytes([high, low]))] += 1;
            }
        }
        (passed, dropped)
    }

    #[test]
    fn only_a_flood_under_overload_is_dropped_and_real_joins_pass_whole() {
        assert_eq!(sift(5000, true), ([&[4, 5][..], &[0; 4998]].concat(), 4 * 4998));
        assert_eq!(sift(5000, false), ([&[4, 5][..], &[4; 4998]].concat(), 0));
        assert_eq!(sift(50, true), ([&[4, 5][..], &[4; 48]].concat(), 0));
    }
}
