//! The paper's two large models at full size. These take minutes and 12 GB: `make test-slow` runs them.

use std::fs;
use std::time::Instant;

use airlint::detect::{Meta, Model};
use airlint::model::{Checkpoint, Network, Shape, tensor_scorer};
use airlint::train::fit::{Recipe, Trainer};
use airlint::train::{Estimate, Preset};
use serde_json::{Value, json};
use tch::Device;

use super::{losses, mean, random_tokens};
use crate::support::{airlint, output_of};

/// The built-in model's, so that a capture can be scored, with made-up fields that bring it to `classes`.
fn padded_meta(classes: usize) -> Meta {
    let Checkpoint { mut meta, shape, .. } = Model::builtin().unwrap().checkpoint().clone();
    let mut fields = serde_json::to_value(&meta.vocabulary).unwrap();
    let missing = classes - shape.total_classes();
    let added = missing.div_ceil(250);
    for count in (0..added).map(|field| (missing + field) / added) {
        // Every field has two classes beside those listed.
        fields.as_array_mut().unwrap().push(json!({"name": "padding", "classes": Vec::from_iter(2..count)}));
        meta.calibration.value_allowance.push(0.0);
    }
    Meta { vocabulary: serde_json::from_value(fields).unwrap(), ..meta }
}

fn peak_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() * 1024
}

fn step_save_load_and_score(name: &str) {
    let preset = Preset::named(name).unwrap();
    let meta = padded_meta(preset.usual_shape().unwrap().total_classes());
    let Preset { architecture, recipe, .. } = preset;
    let shape = Shape::new(meta.vocabulary.class_counts());
    assert_eq!(shape.total_classes(), 69_842);
    // Forgets the peak so far.
    fs::write("/proc/self/clear_refs", "5").unwrap();

    let (tokens, threads) = (random_tokens(&shape, 1024), 2);
    let network = Network::new(&architecture, &shape, Device::Cpu, 0).unwrap();
    let mut trainer = Trainer::new(network, Recipe { threads, ..recipe }).unwrap();
    let probe = |trainer: &Trainer| mean(&losses(&mut *tensor_scorer(trainer.network(), 1), &tokens[..64]));
    let (before, start) = (probe(&trainer), Instant::now());
    trainer.step(&[&tokens]).unwrap();
    let (took, after, peak) = (start.elapsed(), probe(&trainer), peak_bytes());
    println!("{name}: the step took {took:.0?} and {peak} bytes, and brought the loss from {before} to {after}");
    assert!(after < before - 0.01);
    assert!(peak < Estimate::of(&architecture, &shape, Device::Cpu, threads).unwrap().host);

    let weights = trainer.network().weights();
    drop(trainer);
    // Not in /tmp, which may be memory.
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    Checkpoint { architecture, shape, weights, meta }.save(file.path()).unwrap();
    {
        let Checkpoint::<Value> { architecture, shape, weights, .. } = Checkpoint::load(file.path()).unwrap();
        let mut fused = airlint::model::scorer(&architecture, &shape, &weights, Device::Cpu, 1).unwrap();
        assert!((mean(&losses(&mut *fused, &tokens[..64])) - after).abs() < 1e-3);
    }

    let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/ap-full.pcap");
    let alerts = output_of(airlint().args(["scan", "--json", capture, "--model"]).arg(file.path()));
    let mut alerts = alerts.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let alert = alerts.find(|alert| alert["cause"] == "ap_full").unwrap();
    assert!(alert["fields"][0]["loss"].as_f64().unwrap() > 0.0, "{alert}");
}

#[test]
#[ignore = "slow"]
fn plume_deep_takes_a_step_saves_loads_and_scores() {
    step_save_load_and_score("plume-deep");
}

#[test]
#[ignore = "slow"]
fn plume_mamba_takes_a_step_saves_loads_and_scores() {
    step_save_load_and_score("plume-mamba");
}
