//! What the streams yield: one thing that happened to one of them.

use std::sync::Arc;
use std::time::Duration;

use super::{Failure, Stage, Step};
use crate::capture::Timestamp;
use crate::triage::{Clock, FrameEvent, Hearing, Link, Side, Summary};
use crate::wire::Mac;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StreamKey {
    Station(Link),
    Bss(Mac),
    Channel(Option<u8>),
    /// The frames on a channel that carry no news, kept apart so that they change no other stream's scores.
    Routine(Option<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub key: StreamKey,
    pub time: Timestamp,
    pub clock: Clock,
    pub content: Content,
    /// It is the first of an episode, so the model starts afresh.
    pub opens: bool,
    pub stage: Stage,
    /// A join is under way, and how it ends is still open.
    pub pending: bool,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Frame {
        frame: Arc<FrameEvent>,
        from: Side,
        step: Step,
        hearing: Hearing,
        progress: Progress,
    },
    /// A join went quiet after the frame `last`, while it was waiting for something.
    Silence {
        last: Arc<FrameEvent>,
        awaited: (&'static str, u8),
    },
    Beacon {
        frame: Arc<FrameEvent>,
        twin: bool,
    },
    Routine(Arc<FrameEvent>),
    Summary(Summary),
    /// A station's episode is over. The episodes of other streams last one moment.
    Rest,
    /// A station's stream is forgotten.
    Gone,
}

/// Where a frame stands in its join.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// It begins a new attempt to join.
    pub begins: bool,
    /// The sensor cut off fields that would be tokens, so the episode ends with it.
    pub partial: bool,
    /// The time since the episode's last frame.
    pub gap: Option<Duration>,
    /// How often this message has now been sent.
    pub tries: Option<u8>,
    /// For a frame that cuts an attempt short: what that was waiting for, and how often it had asked.
    pub awaited: Option<(&'static str, u8)>,
    /// For a disconnect: how many connections the AP has ended in the last minute.
    pub drops: Option<u8>,
    /// For an association: how often in the last minute the station went back to a BSS that it had left.
    pub returns: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The join is complete, after this long.
    pub joined: Option<Duration>,
    /// The station has an IP address.
    pub addressed: bool,
    pub failure: Option<Failure>,
}

impl Moment {
    /// The frame that it is about: for a silence, the last one heard.
    pub fn frame(&self) -> Option<&Arc<FrameEvent>> {
        match &self.content {
            Content::Frame { frame, .. } | Content::Beacon { frame, .. } | Content::Routine(frame) => Some(frame),
            Content::Silence { last, .. } => Some(last),
            Content::Summary(_) | Content::Rest | Content::Gone => None,
        }
    }

    pub fn is_frame(&self) -> bool {
        matches!(self.content, Content::Frame { .. } | Content::Beacon { .. } | Content::Routine(_))
    }

    /// Whether it has tokens.
    pub fn is_news(&self) -> bool {
        !matches!(self.content, Content::Rest | Content::Gone)
    }

    pub(super) fn new(key: StreamKey, time: Timestamp, clock: Clock, content: Content) -> Self {
        let (stage, outcome) = (Stage::Discovery, Outcome::default());
        Self { key, time, clock, content, opens: !matches!(key, StreamKey::Station(_)), stage, pending: false, outcome }
    }
}
