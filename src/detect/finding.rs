//! One occurrence of something wrong, on its way to an incident.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::classifier::Classification;
use super::diagnosis::Diagnosis;
use super::{FieldReport, Finder, Observer, Origin, Radio, Settings};
use crate::capture::Timestamp;
use crate::stream::Stage;
use crate::triage::{Clock, FrameEvent, Link};
use crate::wire::Mac;

/// A station comes first, so that all its incidents lie together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Subject {
    pub station: Option<Mac>,
    pub bssid: Option<Mac>,
    /// Only for an alert without a BSS.
    pub channel: Option<u8>,
}

impl From<Link> for Subject {
    fn from(link: Link) -> Self {
        Self { station: Some(link.station), bssid: Some(link.bssid), channel: None }
    }
}

#[derive(Clone)]
pub(super) struct Finding {
    pub subject: Subject,
    /// The station has said so little that it could be one of a flood's made-up addresses.
    pub unproven: bool,
    pub ssid: Option<String>,
    pub diagnosis: Diagnosis,
    pub stage: Stage,
    /// File and time of the first evidence.
    pub first: (u32, Timestamp),
    pub finders: Vec<Finder>,
    pub score: f32,
    pub radio: Radio,
    /// The first stays first.
    pub fields: Vec<FieldReport>,
    pub frames: Vec<Arc<FrameEvent>>,
}

/// What an update needs to know, and where it goes.
pub(super) struct Context<'a> {
    pub origin: &'a Origin,
    pub settings: &'a Settings,
    pub model: &'a str,
    pub time: Timestamp,
    pub clock: Clock,
    pub observer: &'a mut dyn Observer,
    /// What the classifier, if there is one, makes of a station on a channel.
    pub label: &'a mut dyn FnMut(Mac, Option<u8>) -> Option<Classification>,
}
