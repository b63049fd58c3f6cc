//! Which findings about stations are only the work of a flood, and so need no alert of their own.

use std::time::Duration;

use hashlink::LruCache;

use super::Cause;
use super::finding::Subject;
use crate::stream::Stage;
use crate::triage::Clock;
use crate::wire::Mac;

/// A flood's first and last frames lie within this time of the summaries that show it.
pub(super) const MARGIN: Duration = Duration::from_secs(10);
const MAX_FLOODS: usize = 1024;

/// What a flood is compared with.
pub(super) struct Trouble {
    pub bssid: Option<Mac>,
    pub channel: Option<u8>,
    pub cause: Cause,
    pub stage: Stage,
    pub unproven: bool,
}

/// When each was last seen. Its stage tells what it consists of.
pub(super) struct Floods(pub LruCache<(Subject, Stage), Clock>);

impl Default for Floods {
    fn default() -> Self {
        Self(LruCache::new(MAX_FLOODS))
    }
}

impl Floods {
    pub fn note(&mut self, subject: Subject, stage: Stage, now: Clock) {
        self.0.insert((subject, stage), now);
    }

    /// Requests explain all that befalls a made-up address. Forged disconnects also make a real station look forgotten.
    pub fn explain(&self, Trouble { bssid, channel, cause, stage, unproven }: Trouble, now: Clock) -> bool {
        let places = [Subject { bssid, ..Subject::default() }, Subject { channel, ..Subject::default() }];
        let is_on = |kind| places.iter().filter_map(|&at| self.0.peek(&(at, kind))).any(|&at| now.since(at) <= MARGIN);
        let forgotten = stage == Stage::Connected && matches!(cause, Cause::StaleAssociation | Cause::Unexpected);
        unproven && is_on(Stage::Authentication) || forgotten && is_on(Stage::Connected)
    }
}
