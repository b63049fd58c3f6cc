//! Changing the model of a running daemon.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use airlint::detect::Model;
use airlint::serve::proto::{Alert, Field, RollbackModelRequest};

use super::air::{AP, Air, Healthy, refused, station};
use super::harness::{Daemon, Site, json_values, refusal, wait_until};
use crate::backbones::tokenizers::SPELLED;
use crate::support::output_of;

/// A checkpoint with another size and another vocabulary than the built-in one.
static SMALL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (site, lab) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded/train"));
    let files = fs::read_dir(lab).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.to_string_lossy().contains("/join-")).collect();
    files.sort();
    output_of(site.airlint("train --preset tiny --steps 150 --out small").args(files));
    fs::read(site.path("small")).unwrap()
});

/// Writes `small`, `large` and three bad checkpoints, and gives the ids of the good ones.
fn checkpoints(site: &Site) -> [String; 2] {
    let large = Model::builtin().unwrap();
    let bytes = large.checkpoint().to_bytes().unwrap();
    site.write("small", &*SMALL);
    site.write("large", &bytes);
    site.write("half", &bytes[..bytes.len() / 2]);
    site.write("nan", [&bytes[..bytes.len() - 4], &f32::NAN.to_le_bytes()].concat());
    site.write("unwritten", [&bytes[..bytes.len() / 2], &vec![0; bytes.len().div_ceil(2)]].concat());
    site.write("noise", [0x5a; 4096]);
    [Model::from_bytes(&SMALL).unwrap().id().into(), large.id().into()]
}

fn serving(daemon: &Daemon) -> String {
    daemon.status().model.unwrap().id
}

/// Also when the test fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn a_hundred_swaps_under_load_lose_no_frame_raise_no_alert_and_leak_nothing() {
    const CROWD: u32 = 3;
    let (site, healthy, done) = (Site::new(), Healthy::load(), AtomicBool::new(false));
    let ids = checkpoints(&site);
    let mut daemon = site.start("-r -");
    let (mut air, mut client, mut rounds, mut memory) = (daemon.air(), daemon.client(), 0, Vec::new());
    air.send(&healthy.beacons(AP));
    std::thread::scope(|scope| {
        let _done = Raise(&done);
        scope.spawn(|| {
            while !done.load(Relaxed) {
                air.play(healthy.joins(rounds * CROWD..(rounds + 1) * CROWD, AP));
                (air.time, rounds) = (air.time + Duration::from_secs(10), rounds + 1);
            }
        });
        for swap in 0..100 {
            assert_eq!(client.load_model(&site.path(["small", "large"][swap % 2])).unwrap().id, ids[swap % 2]);
            let bad = [("half", "truncated"), ("nan", "checksum"), ("unwritten", "checksum"), ("noise", "not a safe")];
            let (bad, why) = bad[swap % bad.len()];
            let error = client.load_model(&site.path(bad)).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
            memory.push(daemon.megabytes("VmRSS"));
        }
    });
    air.send(&refused(u32::MAX));
    let sent = air.frames;
    drop(air);
    daemon.wait_for_sources(&["finished"]);

    assert_eq!(daemon.metric("airlint_frames_total", ""), sent as f64);
    assert_eq!(daemon.metric("airlint_frames_dropped_total", ""), 0.0);
    assert_eq!(daemon.metric("airlint_joins_total", "joined"), f64::from(rounds * CROWD));
    assert_eq!(daemon.metric("airlint_model_swaps_total", "refused"), 100.0);
    let alerts: Vec<_> =
        daemon.alerts().into_iter().map(|alert| (alert.station.unwrap_or_default(), alert.model)).collect();
    assert_eq!(alerts, [(station(u32::MAX).to_string(), ids[1].clone())]);
    // The weights of the large models alone, were they kept, would add 45 MB between these.
    let least = |swaps: &[u64]| *swaps.iter().min().unwrap();
    assert!(least(&memory[90..]) < least(&memory[20..30]) + 20, "{memory:?}");
    assert!(fs::read_dir(site.data().join("models")).unwrap().count() <= 3);
}

#[test]
fn a_join_in_progress_is_scored_as_if_the_new_model_had_heard_all_of_it() {
    let (site, join) = (Site::new(), refused(1));
    checkpoints(&site);
    Air::new(site.file("join.pcap")).send(&join);
    let scanned = json_values(&output_of(&mut site.airlint("scan --json --model small join.pcap")));

    let mut daemon = site.start("-r -");
    let mut air = daemon.air();
    air.send(&join[..3]);
    wait_until(|| daemon.metric("airlint_frames_scored_total", "") == 3.0);
    daemon.client().load_model(&site.path("small")).unwrap();
    air.send(&join[3..]);
    let loss = daemon.alert_for(station(1)).fields[0].loss();
    assert!((loss - scanned[0]["fields"][0]["loss"].as_f64().unwrap()).abs() < 0.015, "{loss} {}", scanned[0]);
}

#[test]
fn a_loaded_model_survives_a_kill_and_can_be_rolled_back() {
    let site = Site::new();
    let [small, builtin] = checkpoints(&site);
    let daemon = site.start("-r -");
    assert!(refusal(&mut daemon.ask("model rollback")).contains("no earlier model"));
    assert_eq!(output_of(&mut daemon.ask("model load small")), format!("model {small} is serving\n"));
    drop(daemon);

    let mut daemon = site.start("-r -");
    let mut air = daemon.air();
    air.send(&refused(1));
    assert_eq!(daemon.alert_for(station(1)).model, small);
    assert_eq!(daemon.metric("airlint_model_info", &small), 1.0);
    let model = daemon.client().call(async |stub| stub.rollback_model(RollbackModelRequest {}).await).unwrap();
    assert_eq!((&model.id, model.previous.len()), (&builtin, 0));
    air.send(&refused(2));
    assert_eq!(daemon.alert_for(station(2)).model, builtin);

    daemon.client().load_model(&site.path("small")).unwrap();
    drop(daemon);
    site.write(&format!("airlint/models/{small}.safetensors"), "damaged");
    assert_eq!(serving(&site.start("-r -")), builtin);
}

#[test]
fn a_hangup_takes_the_configured_model_only_when_it_has_changed_and_is_sound() {
    let site = Site::with("model: current");
    let [small, large] = checkpoints(&site);
    fs::copy(site.path("large"), site.path("current")).unwrap();
    let daemon = site.start("-r -");
    let reload = |from: &str| {
        fs::copy(site.path(from), site.path("current")).unwrap();
        let before = site.read("log").matches("reloaded").count();
        daemon.process.signal("HUP");
        wait_until(|| site.read("log").matches("reloaded").count() > before);
        serving(&daemon)
    };
    assert_eq!(reload("half"), large);
    assert_eq!(reload("small"), small);
    daemon.client().load_model(&site.path("large")).unwrap();
    assert_eq!(reload("small"), large);
}

/// A replay sums in another order, which can tip the last digit.
#[derive(Debug)]
struct Score(f64);

impl PartialEq for Score {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 0.015
    }
}

#[test]
fn swaps_between_backbones_and_tokenizers_in_mid_join_leave_the_alert_as_it_would_have_been() {
    let site = Site::new();
    site.write("mamba2", Model::builtin().unwrap().checkpoint().to_bytes().unwrap());
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/gpt.safetensors"), site.path("gpt")).unwrap();
    SPELLED.iter().for_each(|(name, model)| _ = fs::copy(model, site.path(name)).unwrap());
    let mut daemon = site.start("-r -");
    let (mut air, mut sent) = (daemon.air(), 0.0);
    let mut alert_of = |number, models: [&str; 4]| {
        for (frame, model) in refused(number).chunks(1).zip(models) {
            daemon.client().load_model(&site.path(model)).unwrap();
            air.send(frame);
            sent += 1.0;
            wait_until(|| daemon.metric("airlint_frames_scored_total", "") == sent);
        }
        let Alert { cause, stage, severity, detected_by, score, summary, fields, model, .. } =
            daemon.alert_for(station(number));
        let bare = |field| Field { frame: None, loss: None, score: None, ..field };
        let fields: Vec<_> = fields.into_iter().map(bare).collect();
        ((cause, stage, severity, summary, detected_by), (model, Score(score.unwrap()), fields))
    };
    let (mamba2, gpt) = (alert_of(1, ["mamba2"; 4]), alert_of(2, ["gpt"; 4]));
    assert_eq!(alert_of(3, ["mamba2", "gpt", "gpt", "mamba2"]), mamba2);
    assert_eq!(alert_of(4, ["gpt", "mamba2", "mamba2", "gpt"]), gpt);
    assert!(mamba2.0 == gpt.0 && mamba2.0.0 == "ap_full" && mamba2.1 != gpt.1, "{mamba2:?} {gpt:?}");
    // These two are barely trained, so what surprises them in passing stays in the alert.
    for (number, models) in [(5, ["paper", "bytes", "paper", "mamba2"]), (6, ["mamba2", "bytes", "gpt", "paper"])] {
        let ((cause, ..), (.., fields)) = alert_of(number, models);
        assert!(cause == "ap_full" && fields[0].seen.as_deref() == Some("17"), "{fields:?}");
        assert_eq!(fields[0] == mamba2.1.2[0], models[3] == "mamba2");
    }
}
