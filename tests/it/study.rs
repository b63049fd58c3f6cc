//! `teach`, `classify`, `study` and `eval --classifier`, on small models.

mod captures;
mod tables;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use airlint::train::eval::Metrics;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{airlint, output_of, skip};

pub const TAUGHT: [&str; 4] = ["ap_full", "healthy", "lobby_ban", "rejected_temporarily"];

/// Some rows of a labels file of the lab, with `refused` under a name of the site's own.
pub fn labels(folder: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded").join(folder);
    let text = std::fs::read_to_string(folder.join("labels.tsv")).unwrap().replace("\trefused\t", "\tLobby ban\t");
    let is_taught = |row: &&str| TAUGHT.contains(&&*row.split('\t').nth(3).unwrap().to_lowercase().replace(' ', "_"));
    let rows = text.lines().skip(1).filter(is_taught).enumerate();
    let rows = rows.filter(|(index, row)| !row.contains("healthy") || index % 4 == 0);
    rows.fold(format!("{}\n", text.lines().next().unwrap()), |all, (_, row)| {
        all + &format!("{}/{row}\n", folder.display())
    })
}

/// A classifier of the labels above.
pub static CAUSES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = Folder::new();
    folder.write("labels.tsv", labels("study"));
    output_of(&mut folder.airlint("teach labels.tsv --preset tiny --pretrain-steps 20 --steps 250 --batch 8 --out it"));
    std::fs::read(folder.path("it")).unwrap()
});

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn airlint(&self, arguments: &str) -> Command {
        let mut command = airlint();
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }
}

/// Checks figures against scikit-learn's, which gets only the pairs of a true and a predicted label.
fn assert_like_scikit_learn(cases: &[(Vec<[String; 2]>, Value)]) {
    // Debian's packages are for Debian's Python.
    let mut python = Command::new("/usr/bin/python3");
    let python = python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/wifilab/reference_metrics.py"));
    let has_it = "import importlib.util as it; assert it.find_spec('sklearn')";
    if !Command::new(python.get_program()).args(["-c", has_it]).output().is_ok_and(|it| it.status.success()) {
        return skip("scikit-learn is not installed; `deploy/setup.sh test` installs it");
    }
    let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let pairs = json!(Vec::from_iter(cases.iter().map(|(pairs, _)| pairs)));
    child.stdin.take().unwrap().write_all(pairs.to_string().as_bytes()).unwrap();
    let expected: Vec<BTreeMap<String, Value>> =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(expected.len(), cases.len());
    for ((_, actual), expected) in cases.iter().zip(expected) {
        for (pointer, expected) in expected {
            let actual = actual.pointer(&pointer).unwrap();
            let is_close = actual.as_f64().zip(expected.as_f64()).is_some_and(|(a, e)| (a - e).abs() < 1e-12);
            assert!(is_close || *actual == expected, "{pointer}: {actual}, but scikit-learn says {expected}");
        }
    }
}

#[test]
fn the_metrics_are_those_of_scikit_learn() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let case = |_| {
        let (labels, skill, count) = (rng.random_range(1..8), rng.random::<f64>(), rng.random_range(1..60));
        let pair = |_| {
            let truth = rng.random_range(0..labels);
            [truth, if rng.random_bool(skill) { truth } else { rng.random_range(0..=labels) }]
                .map(|label| label.to_string())
        };
        let (pairs, mut counts) = (Vec::from_iter((0..count).map(pair)), BTreeMap::new());
        pairs.iter().for_each(|pair| *counts.entry(pair.clone()).or_default() += 1);
        (pairs, json!(Metrics::new(&counts)))
    };
    assert_like_scikit_learn(&Vec::from_iter((0..40).map(case)));
}
