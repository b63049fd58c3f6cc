//! What triage hands on. Everything after it works from these alone.
//!
//! They also cross the network: a change to their layout needs a new version in `serve/nats/batch.rs`.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Clock;
use crate::capture::Timestamp;
use crate::wire::{Frame, Framing, Layer, Mac};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// For people to read.
    pub time: Timestamp,
    /// For timers. A frame that was held back comes after events with a later clock.
    pub clock: Clock,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    /// A frame that carries news about a link.
    Station {
        link: Link,
        from: Side,
        hearing: Hearing,
        frame: Arc<FrameEvent>,
    },
    /// A beacon with new content, or one that shows a second transmitter.
    Beacon {
        bssid: Mac,
        twin: bool,
        frame: Arc<FrameEvent>,
    },
    /// Any other frame, if the settings ask for all of them.
    Routine(Arc<FrameEvent>),
    /// An AP that a station is talking to is still audible. It comes once a second, and makes a silence meaningful.
    Heard(Mac),
    Summary(Summary),
    /// Frames that reached this machine and were dropped.
    Loss(u64),
    Tick,
    /// The source has no more to say.
    End,
}

impl Event {
    /// Whether losing this event could hide a failed join.
    pub fn is_join(&self) -> bool {
        matches!(self.body, Body::Station { .. } | Body::Loss(_) | Body::End)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Link {
    pub station: Mac,
    pub bssid: Mac,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    Station,
    Ap,
}

/// A frame with its secrets replaced and its payload cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrameEvent {
    /// Which of the source's files it is from; 0 unless files are merged.
    pub file: u32,
    pub number: u64,
    pub time: Timestamp,
    pub mhz: Option<u16>,
    pub channel: Option<u8>,
    pub dbm: Option<i8>,
    pub bytes: Box<[u8]>,
    pub framing: Framing,
    /// The capture's snapshot length cut it, and not only triage.
    pub snapped: bool,
    /// The layer that did not parse, if the sender and not the sensor is to blame.
    pub fault: Option<Layer>,
}

impl FrameEvent {
    /// `None` only for an event that triage did not make.
    pub fn frame(&self) -> Option<Frame<'_>> {
        Frame::parse(&self.bytes, self.framing).ok()
    }
}

/// What the sensor knows of a link from all its frames, scored or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hearing {
    /// The name that the BSS advertises.
    pub ssid: Option<Arc<[u8]>>,
    pub station_heard: bool,
    pub ap_heard: bool,
    pub station_dbm: Option<i8>,
    pub ap_dbm: Option<i8>,
    /// The share of recent frames that were retransmissions.
    pub retry_share: f32,
    /// The AP has sent the station data since the last step of a join or disconnect.
    pub was_served: bool,
    /// The other side sent a frame just before this one.
    pub is_reply: bool,
    /// How far the sender's sequence number moved since the last frame heard with the same counter.
    pub sequence_step: Option<u16>,
}

/// Counts for one channel over at most [`Summary::WINDOW`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub channel: Option<u8>,
    /// Deauthentications and disassociations that end no connection: repeats, broadcasts, and those for strangers.
    pub disconnects: u32,
    /// Authentication and association requests that their sender never followed up.
    pub requests: u32,
    /// BSSIDs that began to beacon.
    pub new_bssids: u32,
    /// The BSS that most of the disconnects and requests name, if one does.
    pub bssid: Option<Mac>,
    pub ssid: Option<Arc<[u8]>>,
    /// File and number of the first frame counted.
    pub first_frame: Option<(u32, u64)>,
}

impl Summary {
    pub const WINDOW: Duration = Duration::from_secs(5);
    /// From this count in one window, it is a flood.
    pub const FLOOD: u32 = 50;

    pub fn is_flood(&self) -> bool {
        self.disconnects.max(self.requests).max(self.new_bssids) >= Self::FLOOD
    }
}
