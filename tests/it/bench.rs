//! `airlint bench` does the work that it times. No speed is asserted.

use serde_json::Value;

use crate::support::{airlint, has_tool, output_of};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/ap-full.pcap");

/// The names of the readings of each figure.
fn readings(arguments: &str) -> Vec<Vec<String>> {
    let mut bench = airlint();
    bench.args(["bench", "--json", "--rounds", "1", "--air", SAMPLE, "--frames", "2000"]).args(arguments.split(' '));
    let lines = output_of(&mut bench).lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let name = |reading: &Value| {
        assert!(reading["value"].as_f64().unwrap() > 0.0, "{reading}");
        reading["name"].as_str().unwrap().to_owned()
    };
    lines.iter().filter_map(|line| Some(line["readings"].as_array()?.iter().map(name).collect())).collect()
}

#[test]
fn frames_are_timed_beside_tshark() {
    if has_tool("tshark") {
        let (alone, both) = (&["airlint"][..], &["airlint", "tshark -T fields"][..]);
        assert_eq!(readings("dissect scan joins"), [alone, both, alone, alone]);
    }
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let empty = tempfile::tempdir().unwrap();
    for (row, remedy) in [("scan", "pass --air"), ("train", "deploy/setup.sh bench")] {
        let output = airlint().args(["bench", row, "--peers-dir"]).arg(empty.path()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(remedy), "{said}");
    }
}

#[test]
#[ignore = "slow, and needs `deploy/setup.sh bench`"]
fn the_peers_give_our_losses() {
    let all = ["airlint", "limit", "llama.cpp", "transformers, eager"];
    assert_eq!(readings("mamba gpt --peers llama-cpp,eager"), [all; 6]);
}

#[test]
#[ignore = "slow, and needs 8 GB of memory"]
fn the_gpu_path_is_right_in_bf16_at_full_size() {
    assert_eq!(readings("gpu --device cpu --peers none").len(), 7);
}
