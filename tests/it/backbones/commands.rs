//! Presets and the GPT, as a user meets them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{airlint, output_of};

fn in_project(arguments: &str) -> Command {
    let mut command = airlint();
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments.split(' '));
    command
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&output_of(command)).unwrap()
}

#[test]
fn the_presets_have_the_papers_sizes() {
    for (name, millions, tokenizer) in [
        ("plume-1", 140.0, "paper"),
        ("plume-deep", 467.0, "paper"),
        ("plume-mamba", 447.0, "paper"),
        ("netssm", 170.0, "bytes"),
        ("byte-gpt", 346.0, "bytes"),
        ("shallow-4k", 450.0, "paper"),
        ("shallow-8k", 450.0, "paper"),
    ] {
        let preset = json(in_project("model show --json --preset").arg(name));
        let ratio = preset["parameters"].as_f64().unwrap() / (millions * 1e6);
        assert!((ratio - 1.0).abs() < 0.04, "{name}: {preset}");
        assert!(preset["tokenizer"] == tokenizer && preset["architecture"]["tied"] == true, "{name}: {preset}");
    }
}

#[test]
fn what_cannot_be_trained_is_refused_before_any_capture_is_read() {
    let folder = tempfile::tempdir().unwrap();
    for (preset, reason) in [
        ("tokenizer: words", "expected one of `fields`, `paper`, `bytes`"),
        ("architecture: {backbone: gpt, layers: 2, width: 32, heads: 3, context: 64}", "must divide"),
        ("architecture: {backbone: gpt, layers: 2, width: 32, heads: 2, context: 1}", "`context` is 1"),
        ("architecture: {backbone: gpt, layers: 64, width: 4096, heads: 2, context: 64}", "parameters; the limit is"),
        // Hundreds of threads, each with gigabytes of activations.
        ("architecture: {backbone: gpt, layers: 64, width: 96, heads: 2, context: 65536}", "TB of memory, and"),
    ] {
        let path = folder.path().join("preset.yaml");
        fs::write(&path, format!("{preset}\nrecipe: {{threads: 200}}\ntokens_per_step: 9\ncalibration_runs: 1"))
            .unwrap();
        let mut train = in_project("train no-such-captures --device cpu --preset");
        let output = train.arg(path).arg("--out").arg(folder.path().join("model")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(reason), "{preset}: {said}");
    }
}

#[test]
fn a_gpt_is_trained_fitted_to_a_site_and_finds_a_fault() {
    let folder = tempfile::tempdir().unwrap();
    let [preset, first, fitted] = ["preset.yaml", "first", "fitted"].map(|name| folder.path().join(name));
    // The context is shorter than a join, so that training, rehearsal and scoring all go from window to window.
    let architecture = "architecture: {backbone: gpt, layers: 2, width: 32, heads: 2, context: 128, tied: true}";
    let recipe = "recipe: {steps: 200, learning_rate: 0.01, warmup: 20}\ntokens_per_step: 600\ncalibration_runs: 1";
    fs::write(&preset, format!("{architecture}\n{recipe}")).unwrap();
    let lab = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded/train").read_dir().unwrap();
    let mut joins: Vec<_> = lab.map(|entry| entry.unwrap().path()).collect();
    joins.retain(|path| path.to_string_lossy().contains("/join-"));
    joins.sort();

    output_of(in_project("train --preset").arg(&preset).arg("--out").arg(&first).args(&joins));
    output_of(in_project("train --steps 10 --from").arg(&first).arg("--out").arg(&fitted).args(&joins));
    for model in [first, fitted] {
        let shown = json(in_project("model show --json").arg(&model));
        assert_eq!(shown["architecture"]["backbone"], "gpt");
        // An untrained model loses about 6 nats a token.
        assert!(shown["provenance"]["held_out_loss"].as_f64().unwrap() < 1.0, "{shown}");
        let alerts = output_of(in_project("scan --json tests/samples/ap-full.pcap --model").arg(&model));
        let mut alerts = alerts.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let status = &alerts.find(|alert| alert["cause"] == "ap_full").unwrap()["fields"][0];
        assert!(status["expected"][0]["value"] == "0" && status["loss"].as_f64().unwrap() > 3.0, "{status}");
    }
}
