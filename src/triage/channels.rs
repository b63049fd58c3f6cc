//! Counts for each channel, where a flood across many addresses shows.

use std::collections::BTreeMap;

use super::links::Origin;
use super::{Clock, Summary};
use crate::wire::Mac;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Counted {
    Disconnect(Mac),
    Request(Mac),
    NewBssid,
}

#[derive(Default)]
struct Window {
    summary: Summary,
    /// The lead of `summary.bssid` in a majority vote.
    votes: u32,
    opened: Option<Clock>,
    /// Every BSS is new when a sensor first tunes in, so those of the first window are not counted.
    settled: bool,
}

#[derive(Default)]
pub(super) struct Channels(BTreeMap<Option<u8>, Window>);

impl Channels {
    /// A beacon was heard, so the channel gets a summary even if nothing is counted.
    pub fn hear(&mut self, channel: Option<u8>, now: Clock) {
        self.0.entry(channel).or_default().opened.get_or_insert(now);
    }

    pub fn count(&mut self, counted: Counted, origin: Origin, now: Clock) {
        let window = self.0.entry(origin.channel).or_default();
        window.opened.get_or_insert(now);
        let count = match counted {
            Counted::Disconnect(_) => &mut window.summary.disconnects,
            Counted::Request(_) => &mut window.summary.requests,
            Counted::NewBssid if window.settled => &mut window.summary.new_bssids,
            Counted::NewBssid => return,
        };
        *count = count.saturating_add(1);
        window.summary.first_frame.get_or_insert((origin.file, origin.number));
        match counted {
            Counted::Disconnect(bssid) | Counted::Request(bssid)
                if window.votes == 0 || window.summary.bssid == Some(bssid) =>
            {
                (window.summary.bssid, window.votes) = (Some(bssid), window.votes.saturating_add(1));
            }
            _ => window.votes = window.votes.saturating_sub(1),
        }
    }

    /// Ends the windows whose time is up (all, without a time). One that holds a flood does not wait.
    pub fn close(&mut self, now: Option<Clock>) -> impl Iterator<Item = Summary> {
        self.0.iter_mut().filter_map(move |(&channel, window)| {
            let opened = window.opened?;
            if !window.summary.is_flood() && now.is_some_and(|now| now.since(opened) < Summary::WINDOW) {
                return None;
            }
            let Window { summary, votes, .. } =
                std::mem::replace(window, Window { settled: true, ..Window::default() });
            let clear_lead = votes > summary.disconnects.saturating_add(summary.requests) / 2;
            Some(Summary { channel, bssid: summary.bssid.filter(|_| clear_lead), ..summary })
        })
    }
}
