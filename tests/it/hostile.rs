//! Input past each limit of `docs/security.md`, given to the real binary under a cap on memory and CPU time.

mod api;
mod captures;
mod checkpoints;
mod streams;

use std::process::Command;

use airlint::detect::{Meta, Model};
use airlint::model::{Architecture, Checkpoint, Mamba2Config, Shape, Weights};
use airlint::token::{Encoder, Layout};
use serde_json::json;

use crate::daemon::harness::{Daemon, Site, refusal};
use crate::support::output_of;

/// The limit is on writable memory, since libtorch alone maps more than this to read and run.
const CAPS: [&str; 2] = ["--data=402653184", "--cpu=10"];

fn capped(site: &Site, arguments: &str) -> Command {
    let mut command = Command::new("prlimit");
    command.args(CAPS).arg(env!("CARGO_BIN_EXE_airlint")).args(arguments.split_whitespace());
    // Each thread's stack counts as memory, so the number of cores must not decide how many there are.
    command.current_dir(site.path("")).env("OMP_NUM_THREADS", "1");
    command
}

/// It gets `megabytes` beyond what it has.
fn cap(daemon: &Daemon, megabytes: u64) {
    let data = format!("--data={}", (daemon.megabytes("VmData") + megabytes) << 20);
    output_of(Command::new("prlimit").args([&data, "--cpu=30", "--pid", &daemon.process.0.id().to_string()]));
}

/// So small that the time goes to the code around it.
fn untrained(tokenizer: Layout) -> Vec<u8> {
    let lexicon = (tokenizer != Layout::Fields).then(|| json!({"tokenizer": tokenizer, "words": ["<frame>", "<end>"]}));
    let lexicon = lexicon.map(|lexicon| serde_json::from_value(lexicon).unwrap());
    let meta = Meta { lexicon, ..Model::builtin().unwrap().checkpoint().meta.clone() };
    let shape = Shape::new(Encoder { vocabulary: &meta.vocabulary, lexicon: meta.lexicon.as_ref() }.class_counts());
    let config = Mamba2Config { layers: 1, width: 4, expand: 1, state: 2, head: 2, conv: 2, ..Default::default() };
    let architecture = Architecture::Mamba2(config);
    let weights = Weights::random(&architecture, &shape, 1).unwrap();
    Checkpoint { architecture, shape, weights, meta }.to_bytes().unwrap()
}

/// The file `input` is refused in one line, and not by a signal.
#[track_caller]
fn assert_refused(site: &Site, arguments: &str, reason: &str) {
    let output = capped(site, arguments).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{reason}: {said}");
    assert!(said.contains(reason) && said.contains("input") && said.lines().count() == 1, "{reason}: {said}");
}

#[test]
fn settings_that_are_endless_deep_or_multiplied_by_aliases_are_refused() {
    let site = Site::new();
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let laughs = format!("a0: &a0 [x]\n{}", String::from_iter((1..20).map(level)));
    for (text, reason) in [(" ".repeat((1 << 20) + 1), "1 MiB"), ("[".repeat(10_000), "sequence"), (laughs, "a0")] {
        site.write("input", text);
        assert_refused(&site, "check -c input", reason);
    }
    assert!(refusal(&mut capped(&site, "check -c /dev/zero")).contains("1 MiB"));
}
