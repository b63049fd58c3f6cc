//! What the targets share: seeds, scratch files, and small models.

#![allow(dead_code, reason = "each target uses a part")]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use airlint::capture;
use airlint::detect::{Calibration, Meta};
use airlint::model::{Architecture, Checkpoint, Mamba2Config, Shape, Weights};
use airlint::token::{Encoder, Layout, Lexicon, Recording, Tokenizer, Vocabulary};
use airlint::triage::{self, Event};

/// A short join that the AP refuses.
pub const REFUSED: &str = "tests/lab/recorded/check/ap_full/closed-mixed-6092.pcap.gz";

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Every fault of the lab, and a third of its healthy air.
pub fn recordings() -> Vec<PathBuf> {
    let under = |folder| capture::capture_files(&[in_project("tests/lab/recorded").join(folder)]).unwrap();
    under("check").into_iter().chain(under("train").into_iter().step_by(3)).collect()
}

/// Adds seeds to the folder that `AIRLINT_FUZZ_CORPUS` names, before libFuzzer reads it.
pub fn sow(seeds: impl FnOnce() -> Vec<Vec<u8>>) {
    let Some(folder) = env::var_os("AIRLINT_FUZZ_CORPUS").map(PathBuf::from) else { return };
    fs::create_dir_all(&folder).unwrap();
    for (index, seed) in seeds().into_iter().enumerate() {
        fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
    }
}

/// A file that holds `bytes`, for what reads only from a path.
pub fn scratch(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());
    let path = FOLDER.join(name);
    // Some file systems write a file out to the disk whenever it is truncated.
    fs::remove_file(&path).ok();
    fs::write(&path, bytes).unwrap();
    path
}

pub fn events(capture: PathBuf) -> Vec<Event> {
    let mut events = Vec::new();
    let keep = |event| {
        events.push(event);
        Ok(())
    };
    triage::read_files(&[capture], &triage::Settings::default(), keep).unwrap();
    events
}

pub fn tokenized(events: &[Event]) -> Recording {
    let (mut tokenizer, mut recording) = (Tokenizer::default(), Recording::default());
    for event in events {
        tokenizer.read(event, |moment, tokens| {
            recording.moments.push(moment);
            recording.tokens.push(tokens);
        });
    }
    recording
}

/// For a model that knows the fields and values of `recordings`.
pub fn meta(layout: Layout, recordings: &[Recording]) -> Meta {
    let mut vocabulary = Vocabulary::default();
    vocabulary.learn(recordings.iter().flat_map(|recording| recording.tokens.concat()));
    let lexicon = Lexicon::learn(layout, &mut vocabulary, recordings, 1);
    Meta { calibration: Calibration::fit(None, &vocabulary, &[]), vocabulary, lexicon, provenance: "fuzz".into() }
}

pub fn shape(meta: &Meta) -> Shape {
    Shape::new(Encoder { vocabulary: &meta.vocabulary, lexicon: meta.lexicon.as_ref() }.class_counts())
}

/// So small that the time goes to the code around it.
pub fn untrained(meta: Meta) -> Checkpoint<Meta> {
    let config = Mamba2Config { layers: 1, width: 2, expand: 1, state: 2, head: 2, conv: 2, ..Default::default() };
    let (architecture, shape) = (Architecture::Mamba2(config), shape(&meta));
    Checkpoint { weights: Weights::random(&architecture, &shape, 1).unwrap(), architecture, shape, meta }
}
