//! The messages and stubs that `build.rs` compiles from `proto/`.

use super::meters::Dropped;
use super::source::Lane;

tonic::include_proto!("airlint.v1");

/// What reflection serves.
pub(super) const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/airlint.descriptor"));

impl Alert {
    pub fn station(&self) -> &str {
        self.station.as_deref().unwrap_or_default()
    }

    pub fn bssid(&self) -> &str {
        self.bssid.as_deref().unwrap_or_default()
    }

    pub fn ssid(&self) -> &str {
        self.ssid.as_deref().unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_withdrawn(&self) -> bool {
        self.state == "withdrawn"
    }
}

impl From<&Lane> for Source {
    fn from(lane: &Lane) -> Source {
        let (state, meters) = (lane.state(), &lane.meters);
        Source {
            name: lane.name.clone(),
            state: state.name().into(),
            error: state.error().map(str::to_owned),
            frames: Some(meters.frames.get()),
            frames_scored: Some(meters.scored.get()),
            dropped: Dropped::ALL.map(|(reason, name)| (name.into(), meters.dropped(reason).get())).into(),
            queued: Some(lane.queued.load(std::sync::atomic::Ordering::Relaxed) as u64),
        }
    }
}

/// Both kinds of alert have the keys of `scan --json`.
impl TryFrom<&crate::detect::Alert> for Alert {
    type Error = serde_json::Error;

    fn try_from(alert: &crate::detect::Alert) -> serde_json::Result<Alert> {
        // Through text, so that a score of 14.2 does not widen to 14.199999809.
        serde_json::from_slice(&serde_json::to_vec(alert)?)
    }
}

impl TryFrom<&Alert> for crate::detect::Alert {
    type Error = serde_json::Error;

    fn try_from(alert: &Alert) -> serde_json::Result<Self> {
        serde_json::from_value(serde_json::to_value(alert)?)
    }
}
