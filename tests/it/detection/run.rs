//! Ways to run captures through detection: the real program, or the library where a test must look inside.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use airlint::capture::{self, Packet};
use airlint::detect::{Alert, Detector, Engine, Model, Observer, Origin, Settings, State};
use airlint::model::DeviceChoice;
use airlint::triage::{self, Event, Triage};
use airlint::wire::{self, Link, Mpdu};
use serde::de::DeserializeOwned;

use crate::capture::{Owned, read_all};
use crate::support::{airlint, output_of};

static MODEL: LazyLock<Arc<Model>> = LazyLock::new(|| Arc::new(Model::builtin().unwrap()));

/// The lines that `scan --json` prints.
pub fn scan<T: DeserializeOwned>(flags: &[&str], files: &[impl AsRef<OsStr>]) -> Vec<T> {
    json_lines(&output_of(airlint().args(["scan", "--json"]).args(flags).args(files)))
}

pub fn json_lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn engine() -> Engine {
    Engine::new(MODEL.clone(), DeviceChoice::Cpu).unwrap()
}

pub fn detector() -> Detector {
    Detector::new(engine(), Settings::default())
}

/// Every alert as it was sent.
#[derive(Default)]
pub struct Updates(pub Vec<Alert>);

impl Observer for Updates {
    fn alert(&mut self, alert: &Alert) {
        self.0.push(alert.clone());
    }
}

impl Updates {
    pub fn of(detector: &mut Detector, events: &[Event]) -> Updates {
        let (source, mut updates) = (detector.open(Origin::default()), Updates::default());
        events.iter().for_each(|event| detector.push(source, event));
        detector.close(source, &mut updates).unwrap();
        updates
    }

    /// What `scan` would print.
    pub fn incidents(mut self) -> Vec<Alert> {
        self.0.retain(|alert| alert.state == State::Closed);
        self.0.sort_by_key(|alert| alert.time);
        self.0
    }
}

/// The captures under a folder of the lab's recordings.
pub fn recorded(folder: &str) -> Vec<PathBuf> {
    capture::capture_files(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded").join(folder)]).unwrap()
}

pub fn packets_of(file: &Path) -> Vec<Owned> {
    read_all(capture::open_file(file).unwrap()).unwrap()
}

pub fn borrowed(&Owned { number, time, link_type, ref data, wire_len }: &Owned) -> Packet<'_> {
    Packet { number, time, link_type, data, wire_len }
}

pub fn mpdu(packet: &Owned) -> Option<Mpdu<'_>> {
    wire::unwrap(Link::from_dlt(packet.link_type)?, &packet.data, packet.wire_len).ok()
}

pub fn events_of<'a>(packets: impl IntoIterator<Item = &'a Owned>, all_frames: bool) -> Vec<Event> {
    let (mut triage, mut events) = (Triage::new(&triage::Settings { all_frames }), Vec::new());
    packets.into_iter().for_each(|packet| triage.packet(&borrowed(packet), &mut events));
    triage.finish(&mut events);
    events
}
