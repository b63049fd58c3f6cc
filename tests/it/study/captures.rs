//! Classifiers of captures.

use std::process::Command;

use super::{CAUSES, Folder, assert_like_scikit_learn, labels};
use crate::support::{has_tool, output_of};
use crate::train::{json_lines, messages, recordings};

#[test]
fn a_site_teaches_its_own_causes_and_eval_counts_what_classify_says() {
    let (folder, check) = (Folder::new(), labels("check"));
    folder.write("causes", &*CAUSES);
    folder.write("check.tsv", &check);
    let report = json_lines(&mut folder.airlint("eval check.tsv --classifier causes")).remove(0);
    assert!(report["classifiers"][0]["macro"]["f1"].as_f64().unwrap() > 0.8, "{report}");

    let rows = Vec::from_iter(check.lines().skip(1).map(|row| Vec::from_iter(row.split('\t'))));
    let said = json_lines(folder.airlint("classify --classifier causes").args(rows.iter().map(|row| row[0])));
    let pair = |row: &Vec<&str>| {
        let said = said.iter().find(|it| it["file"] == row[0] && it["station"] == row[1]).unwrap();
        [row[3].to_lowercase().replace(' ', "_"), said["label"].as_str().unwrap().into()]
    };
    assert_like_scikit_learn(&[(rows.iter().map(pair).collect(), report["classifiers"][0].clone())]);

    let text = output_of(folder.airlint("scan --classifier causes").args(recordings("check", "deny-psk")));
    assert!(text.contains("refused") && text.contains("label: lobby_ban ("), "{text}");
    assert!(messages(&mut folder.airlint("scan --model causes check.tsv"), false).contains("it is a classifier"));
}

#[test]
fn a_study_compares_four_backbones_on_captures_and_on_their_export() {
    let folder = Folder::new();
    folder.write("study.tsv", labels("study"));
    folder.write("check.tsv", labels("check"));
    let quick = "--pretrain-steps 2 --steps 3 --batch 4 --window 64";
    let study = |kind: &str| folder.airlint(&format!("study study.{kind} --test check.{kind} --out {kind} {quick}"));
    let report = json_lines(study("tsv").args(["--scope", "channel"])).remove(0);
    let names = ["transformer-pp", "bitnet", "mamba-2", "matmul-free"];
    assert!(report["classifiers"].as_array().unwrap().iter().map(|it| &it["name"]).eq(names.iter()));
    let bytes = |index: usize| report["classifiers"][index]["file_bytes"].as_u64().unwrap();
    assert_eq!(bytes(1), folder.path("tsv/bitnet.safetensors").metadata().unwrap().len());
    assert!(bytes(1) < bytes(0) / 2);
    // What is already there is not taught again.
    assert!(!messages(study("tsv").args(["--scope", "channel"]), true).contains("step"));
    assert!(messages(study("tsv").args(["--test", "study.tsv"]), false).contains("both learnt from and judged"));

    if has_tool("tshark") {
        let mut export = Command::new("python3");
        export.current_dir(&folder.0).env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab"));
        output_of(export.args(["-Bm", "wifilab.export", "study.tsv=study.csv", "check.tsv=check.csv"]));
        let text = output_of(&mut study("csv"));
        assert!(text.starts_with(&format!("check.csv: {} cases", report["cases"])), "{text}");
        assert!(text.contains("Cohen's kappa") && text.lines().all(|line| line.len() <= 80), "{text}");
    }
}

#[test]
fn what_cannot_be_taught_is_refused_with_the_reason() {
    let (folder, study) = (Folder::new(), labels("study"));
    let rows = Vec::from_iter(study.lines());
    folder.write("one.tsv", rows[..2].join("\n"));
    folder.write("absent.tsv", rows[..2].join("\n").replace(rows[1].split('\t').nth(1).unwrap(), "02:00:00:00:00:01"));
    folder.write("short.tsv", "path\tstation\tlabel\na.pcap\t02:00:00:00:00:01\tfault\n");
    for (arguments, reason) in [
        ("one.tsv --out it", "needs two labels"),
        ("absent.tsv --out it", "line 2"),
        ("short.tsv --out it", "must name the columns path, station, bssid, label"),
        ("one.tsv --out no/it", "its folder does not exist"),
        ("one.tsv --out it --preset bitnet --window 1024", "takes 16 to 1023"),
        ("one.tsv --out it --batch 0", "--batch is 0"),
    ] {
        let said = messages(&mut folder.airlint(&format!("teach {arguments}")), false);
        assert!(said.contains(reason), "{said}");
    }
}
