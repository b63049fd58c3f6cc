//! Reasons not to take a quiet scan for a healthy network.

use std::collections::BTreeSet;

use crate::detect::{Observer, Scored, Settings};
use crate::stream::{Content, Digest, StreamKey};
use crate::triage::Reading;
use crate::wire::{Mac, Value};

const SUGGESTED: usize = 5;

/// Those that concern one source.
pub fn of_reading(reading: &Reading) -> impl Iterator<Item = &'static str> {
    let counts = reading.counts;
    [
        (reading.cut_off, "the capture ends in the middle of a packet, which is left out"),
        (reading.damaged, "the sniffer garbles many frames, so their damaged parts were not judged"),
        (counts.corrupt > counts.frames / 2, "most frames failed their checksum and were not judged"),
        (counts.frames == 0, "the capture holds no 802.11 frames"),
        (counts.evicted > 0, "more links were active than can be followed, so the quietest were forgotten"),
    ]
    .into_iter()
    .filter_map(|(holds, doubt)| holds.then_some(doubt))
}

/// What a whole scan should have heard, and has not so far: a join, and each network that it is limited to.
pub struct Unheard {
    ssids: Vec<String>,
    bssids: Vec<Mac>,
    /// The first few names that it did hear.
    names: BTreeSet<String>,
    has_join: bool,
}

impl Unheard {
    pub fn new(Settings { ssids, bssids, .. }: &Settings) -> Self {
        Self { ssids: ssids.clone(), bssids: bssids.clone(), names: BTreeSet::new(), has_join: false }
    }

    pub fn doubts(self) -> Vec<String> {
        let heard = match Vec::from_iter(self.names).join(", ") {
            names if names.is_empty() => "no network's name was heard, so use --bssid".into(),
            names => format!("the names heard include {names}"),
        };
        let ssid = |ssid: &String| format!("--ssid {} matches no network; {heard}", quoted(ssid.as_bytes()));
        let bssid = |bssid| format!("--bssid {bssid} matches no AP; `airlint scan --links` lists station -> AP");
        let join = "no station was heard joining; capture on the AP's channel while a client connects";
        let networks = self.ssids.iter().map(ssid).chain(self.bssids.iter().map(bssid));
        networks.chain((!self.has_join).then(|| join.into())).collect()
    }
}

impl Observer for Unheard {
    fn scored(&mut self, Scored { moment, .. }: &Scored) {
        let (bssid, advertised) = match (moment.key, &moment.content) {
            (StreamKey::Station(link), Content::Frame { step, hearing, .. }) => {
                self.has_join |= step.is_join();
                (link.bssid, hearing.ssid.as_deref())
            }
            (StreamKey::Bss(bssid), _) => (bssid, None),
            _ => return,
        };
        self.bssids.retain(|&wanted| wanted != bssid);
        let Some(frame) = moment.frame().filter(|_| !self.ssids.is_empty()) else { return };
        for ssid in [Digest::of(frame).ssid(), advertised].into_iter().flatten() {
            self.ssids.retain(|wanted| wanted.as_bytes() != ssid);
            if self.names.len() < SUGGESTED {
                self.names.insert(quoted(ssid));
            }
        }
    }
}

fn quoted(ssid: &[u8]) -> String {
    format!("\"{}\"", Value::Text(ssid))
}
