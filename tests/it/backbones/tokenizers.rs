//! Models with the paper's tokenizer and with bytes, through the commands.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use airlint::detect::{Detector, Engine, Model, Observer, Origin, Scored, Settings};
use airlint::model::DeviceChoice;
use airlint::triage;
use serde_json::Value;

use super::generate::sides;
use super::{SAMPLE, STATION, simple_joins};
use crate::support::{airlint, output_of};
use crate::train::{json_lines, messages, recordings};

fn trained(tokenizer: &str, steps: &str, out: &Path) -> PathBuf {
    let preset = tempfile::NamedTempFile::new().unwrap();
    let architecture =
        "{backbone: mamba2, layers: 1, width: 32, expand: 2, state: 16, head: 16, conv: 4, context: 256}";
    let recipe = "recipe: {learning_rate: 0.02}\ntokens_per_step: 400\ncalibration_runs: 1\nfinal_run: false";
    fs::write(&preset, format!("tokenizer: {tokenizer}\narchitecture: {architecture}\n{recipe}")).unwrap();
    let mut train = airlint();
    train.args(["train", "--device", "cpu", "--steps", steps, "--preset"]).arg(preset.path());
    output_of(train.arg("--out").arg(out).args(simple_joins()));
    out.into()
}

/// Each tokenizer, and a model that has it.
pub static SPELLED: LazyLock<[(&str, PathBuf); 2]> = LazyLock::new(|| {
    let out = |name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    ["paper", "bytes"].map(|name| (name, trained(name, "300", &out(name))))
});

#[test]
fn the_checkpoint_selects_the_tokenizer_and_a_loss_is_traced_to_its_field() {
    for ((tokenizer, model), expected) in SPELLED.iter().zip(["0", "byte 0x00"]) {
        let shown = json_lines(airlint().args(["model", "show"]).arg(model)).remove(0);
        let density = &shown["provenance"]["density"];
        assert!(shown["tokenizer"] == *tokenizer && density["tokens_per_frame"].as_f64() > Some(60.0), "{shown}");
        assert!((2.0..9.0).contains(&density["entropy"].as_f64().unwrap()), "{shown}");

        let alerts = json_lines(airlint().args(["scan", SAMPLE, "--model"]).arg(model));
        let status = &alerts.iter().find(|alert| alert["cause"] == "ap_full").unwrap()["fields"][0];
        assert!(status["name"] == "wlan.fixed.status_code" && status["seen"] == "17", "{status}");
        assert!(status["loss"].as_f64() > Some(4.0) && status["expected"][0]["value"] == expected, "{status}");

        let frames = json_lines(airlint().args(["explain", SAMPLE, "--station", STATION, "--model"]).arg(model));
        let is_status = |field: &&Value| field["name"] == status["name"];
        assert_eq!(Vec::from_iter(frames[1]["fields"].as_array().unwrap().iter().filter(is_status)), [status]);

        let generate = ["generate", SAMPLE, "--station", STATION, "--frames", "1", "--model"];
        let next = sides(&json_lines(airlint().args(generate).arg(model))[0]["frames"][0]);
        assert!(next[1].contains(&("wlan.fixed.status_code".into(), "17".into())) && !next[0].is_empty(), "{next:?}");

        let mut fit = airlint();
        fit.args(["train", SAMPLE, "--out", "unwritten", "--from"]).arg(model);
        assert!(messages(&mut fit, false).contains("only a model with `tokenizer: fields`"));
    }
}

#[derive(Default)]
struct Losses(Vec<Vec<f32>>);

impl Observer for Losses {
    fn scored(&mut self, scored: &Scored) {
        self.0.push(scored.tokens.iter().flat_map(|judged| judged.pieces()).map(|piece| piece.loss.total()).collect());
    }
}

#[test]
fn a_model_that_is_swapped_in_gives_the_losses_that_it_would_have_given_all_along() {
    let models = [&SPELLED[0].1, &SPELLED[1].1].map(|path| Arc::new(Model::load(path).unwrap()));
    let engine = |index: usize| Engine::new(models[index].clone(), DeviceChoice::Cpu).unwrap();
    let losses = |model_for: &dyn Fn(usize) -> usize| {
        let (mut detector, mut losses) = (Detector::new(engine(model_for(0)), Settings::default()), Losses::default());
        let (source, mut current, mut which) = (detector.open(Origin::default()), model_for(0), Vec::new());
        triage::read_files(&recordings("check", "join-psk-2955"), &triage::Settings::default(), |event| {
            if model_for(losses.0.len()) != current {
                current = model_for(losses.0.len());
                detector.swap(engine(current));
            }
            detector.push(source, &event);
            detector.flush(&mut losses)?;
            which.resize(losses.0.len(), current);
            Ok(())
        })
        .unwrap();
        (losses.0, which)
    };
    let (steady, (swapped, which)) = ([losses(&|_| 0).0, losses(&|_| 1).0], losses(&|moment| moment % 2));
    assert!(which.chunk_by(|a, b| a == b).count() > 8 && steady[0] != steady[1]);
    for (moment, (losses, model)) in swapped.iter().zip(which).enumerate() {
        assert_eq!(*losses, steady[model][moment], "moment {moment}");
    }
}

#[test]
fn the_key_that_hides_secrets_changes_no_model_and_no_score() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| trained("bytes", "3", &folder.path().join(name)));
    assert!(fs::read(&first).unwrap() == fs::read(second).unwrap());
    let links = || {
        output_of(
            airlint()
                .args(["scan", "--links", "--json", "--score", "frame-mean", "--model"])
                .arg(&first)
                .args(recordings("check", "join-psk-2955")),
        )
    };
    assert!(links().contains("score") && links() == links());
}
