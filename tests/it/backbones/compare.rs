//! `airlint compare`, with models that train in a moment.

use std::fs;
use std::path::Path;

use airlint::train::compare::Study;
use serde_json::Value;

use super::simple_joins;
use crate::support::{airlint, output_of};
use crate::train::{json_lines, messages};

const STUDY: &str = "recipe: {steps: 20, learning_rate: 0.02, warmup: 2}
tokens_per_step: 300
models:
  - {name: ours, architecture: &small {backbone: gpt, layers: 1, width: 16, heads: 1, context: 64}}
  - {name: raw, tokenizer: bytes, architecture: *small}";

#[test]
fn a_comparison_reports_what_eval_does_and_trains_again_only_what_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let [study, labels, out] = ["study.yaml", "labels.tsv", "out"].map(|name| folder.path().join(name));
    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded/check");
    let all = fs::read_to_string(check.join("labels.tsv")).unwrap();
    let rows = all.lines().filter(|row| row.starts_with("ap_full/closed") || row.starts_with("healthy/join-psk"));
    let rows = rows.map(|row| format!("\n{}/{row}", check.display()));
    fs::write(&labels, rows.fold(all.lines().next().unwrap().to_string(), |table, row| table + &row)).unwrap();
    let compare = |text: &str| {
        fs::write(&study, text).unwrap();
        let mut command = airlint();
        command.arg("compare").arg(&study).args(simple_joins()).args(["--seeds", "2", "--labels"]).arg(&labels);
        command.arg("--out").arg(&out);
        command
    };

    let tables = output_of(&mut compare(STUDY));
    let rows: Value = serde_json::from_slice(&fs::read(out.join("all.json")).unwrap()).unwrap();
    let (first, second) = (&rows[1]["trials"][0], &rows[1]["trials"][1]);
    let eval =
        json_lines(airlint().arg("eval").arg(&labels).arg("--model").arg(out.join("raw-1.safetensors"))).remove(0);
    assert!(second["prediction"] == eval["healthy"]["model"] && first["prediction"] != second["prediction"]);
    assert_eq!(second["auroc_by_frame_mean"], eval["all_faults"]["frame_mean"]["auroc"]);
    let loss = |trial: &Value| trial["prediction"]["loss"].as_f64().unwrap();
    let row = tables.lines().find(|line| line.starts_with("| raw")).unwrap();
    assert!(row.contains(&format!("| {:.3}", (loss(first) + loss(second)) / 2.0)), "{tables}");
    assert_eq!(fs::read_to_string(out.join("plot.svg")).unwrap().matches("<circle").count(), 4 * 2 * 2);

    let written = || {
        ["ours-0", "raw-0"].map(|name| out.join(format!("{name}.safetensors")).metadata().unwrap().modified().unwrap())
    };
    let before = written();
    output_of(&mut compare(&STUDY.replace("tokenizer: bytes", "tokenizer: fields")));
    assert!(written()[0] == before[0] && written()[1] != before[1]);
    for (name, reason) in [("../raw", "may hold only the letters"), ("OURS", "two models are named")] {
        assert!(messages(&mut compare(&STUDY.replace("raw", name)), false).contains(reason));
    }
}

#[test]
fn the_built_in_studies_can_be_read() {
    assert_eq!(["tokenizers", "depth"].map(|name| Study::named(name).unwrap().presets().len()), [6, 2]);
}
