//! The table of links, in two parts so that made-up addresses cannot push out real stations.
//!
//! A new address is a stranger until it shows itself real. While there are many strangers their events are held back:
//! a real one gets them at once, the others after a wait, or never if they came in a flood.

use std::time::Duration;

use hashlink::{LinkedHashMap, LruCache};

use super::link::LinkState;
use super::news::News;
use super::{Clock, Event, Link, Summary};

const MAX_KNOWN: usize = 16_384;
pub const MAX_STRANGERS: usize = 65_536;
const MAX_HELD: usize = 4;
const WAIT: Duration = Duration::from_secs(3);
/// Stations change their addresses, so without this the table of any site would fill up.
const FORGET: Duration = Duration::from_secs(3600);
/// From this many callers, or this many strangers of any kind, events are held back.
const CROWD: (usize, usize) = (4, 256);
/// From this many, the ones held back are dropped.
const FLOOD: (usize, usize) = (Summary::FLOOD as usize, 4096);

pub(super) struct Stranger {
    state: LinkState,
    arrived: Clock,
    held: Vec<Event>,
    /// Whether it began with authentication, association or a disconnect, as the addresses of a flood do.
    caller: bool,
    /// Where its request came from, if that is how it began.
    pub request: Option<Origin>,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub channel: Option<u8>,
    pub file: u32,
    pub number: u64,
}

pub(super) struct Links {
    known: LruCache<Link, LinkState>,
    /// In order of arrival.
    strangers: LinkedHashMap<Link, Stranger>,
    pub max_strangers: usize,
    callers: usize,
    /// Strangers that arrived before this were part of a flood.
    flooded_until: Option<Clock>,
    pub evicted: u64,
    pub withheld: u64,
}

impl Default for Links {
    fn default() -> Self {
        let (known, strangers) = (LruCache::new(MAX_KNOWN), LinkedHashMap::new());
        Self {
            known,
            strangers,
            max_strangers: MAX_STRANGERS,
            callers: 0,
            flooded_until: None,
            evicted: 0,
            withheld: 0,
        }
    }
}

impl Links {
    /// Lets `hear` update the link and make an event, which goes to `out` now or later.
    pub fn hear(
        &mut self,
        link: Link,
        (news, origin, now): (News, Origin, Clock),
        out: &mut Vec<Event>,
        hear: impl FnOnce(&mut LinkState) -> Option<Event>,
    ) {
        if let Some(state) = self.known.get_mut(&link) {
            return out.extend(hear(state));
        }
        if !self.strangers.contains_key(&link) {
            if news == News::None {
                return;
            }
            let caller = matches!(news, News::Request | News::Join | News::Disconnect);
            let request = (news == News::Request).then_some(origin);
            self.strangers
                .insert(link, Stranger { state: LinkState::default(), arrived: now, held: vec![], caller, request });
            self.callers += usize::from(caller);
            if self.exceeds(FLOOD) {
                self.flooded_until = Some(now);
            }
        }
        let crowded = self.exceeds(CROWD);
        let Some(stranger) = self.strangers.get_mut(&link) else { return };
        match hear(&mut stranger.state) {
            Some(event) if !crowded && stranger.held.is_empty() => out.push(event),
            Some(event) if stranger.held.len() < MAX_HELD || stranger.state.is_real() => {
                stranger.held.reserve_exact(1);
                stranger.held.push(event);
            }
            event => self.withheld += u64::from(event.is_some()),
        }
        if stranger.state.is_real()
            && let Some(stranger) = self.strangers.remove(&link)
        {
            self.callers -= usize::from(stranger.caller);
            self.admit(link, stranger, out);
        }
    }

    /// Ends the wait of the strangers whose time is up (of all, without a time), and reports each lone request.
    pub fn expire(&mut self, now: Option<Clock>, out: &mut Vec<Event>, mut lone: impl FnMut(Link, Origin)) {
        while let Some((_, oldest)) = self.strangers.front()
            && (now.is_none_or(|now| now.since(oldest.arrived) >= WAIT) || self.strangers.len() > self.max_strangers)
            && let Some((link, stranger)) = self.strangers.pop_front()
        {
            self.callers -= usize::from(stranger.caller);
            if let Some(origin) = stranger.request {
                lone(link, origin);
            }
            if self.flooded_until.is_some_and(|until| stranger.arrived <= until) {
                self.withheld += stranger.held.len() as u64;
            } else {
                self.admit(link, stranger, out);
            }
        }
    }

    pub fn forget_silent(&mut self, now: Clock) {
        while self.known.iter().next().is_some_and(|(_, state)| now.since(state.last_heard()) >= FORGET) {
            self.known.remove_lru();
        }
    }

    fn admit(&mut self, link: Link, stranger: Stranger, out: &mut Vec<Event>) {
        out.extend(stranger.held);
        self.evicted += u64::from(self.known.len() == MAX_KNOWN);
        self.known.insert(link, stranger.state);
    }

    fn exceeds(&self, (callers, strangers): (usize, usize)) -> bool {
        self.callers >= callers || self.strangers.len() >= strangers
    }
}
