//! `airlint train`, from scratch and from the built-in model, on the lab's recordings.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use airlint::capture::{Next, Record, Source, open_file, write_pcapng};
use serde_json::Value;

use crate::support::{airlint, output_of};

/// The recordings under `folder` whose names hold `part`.
pub fn recordings(folder: &str, part: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded").join(folder);
    let mut files = airlint::capture::capture_files(&[folder]).unwrap();
    files.retain(|file| file.file_name().unwrap().to_string_lossy().contains(part));
    files
}

/// What a command says on standard error, after checking whether it succeeds.
pub fn messages(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(i32::from(!succeeds)), "{messages}");
    messages
}

pub fn json_lines(command: &mut Command) -> Vec<Value> {
    output_of(command.arg("--json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn train(files: &[PathBuf], out: &Path, options: &str) -> Command {
    let mut command = airlint();
    command.arg("train").args(files).arg("--out").arg(out).args(["--device", "cpu"]).args(options.split_whitespace());
    command
}

fn scan(files: &[PathBuf], model: &Path) -> Vec<Value> {
    json_lines(airlint().arg("scan").args(files).arg("--model").arg(model))
}

#[test]
fn a_killed_training_goes_on_to_the_same_working_model() {
    let (folder, files) = (tempfile::tempdir().unwrap(), recordings("train", "join-"));
    let [unbroken, out, state] = ["unbroken", "model", "model.resume"].map(|name| folder.path().join(name));
    let options = "--preset tiny --steps 400";
    let log = messages(&mut train(&files, &unbroken, options), true);
    let losses = log.lines().filter(|line| line.starts_with("step")).filter_map(|line| line.rsplit(' ').next());
    let losses: Vec<f32> = losses.map(|loss| loss.parse().unwrap()).collect();
    assert!(losses[9] < losses[0] / 3.0, "{log}");
    let alerts = scan(&recordings("check", "full-psk-5"), &unbroken);
    assert!(alerts[0]["cause"] == "ap_full" && alerts[0]["detected_by"].to_string().contains("model"), "{alerts:?}");

    let mut child = train(&files, &out, options).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    log.find(|line| line.as_ref().unwrap().starts_with("step")).unwrap().unwrap();
    // A pause makes a save due in the middle of a run, however fast the machine is.
    let signal = |name| output_of(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id())));
    signal("STOP");
    assert!(messages(&mut train(&files, &out, options), false).contains("another training is writing it"));
    sleep(Duration::from_secs(3));
    signal("CONT");
    while !state.join("run-0").exists() && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let saved = fs::read(state.join("run-0")).unwrap();

    // It goes on with one core, which must make no difference.
    let (again, status) = (train(&files, &out, options), fs::read_to_string("/proc/self/status").unwrap());
    let core = status.split("Cpus_allowed_list:\t").nth(1).unwrap().split(['-', ',', '\n']).next().unwrap();
    let log =
        messages(Command::new("taskset").args(["-c", core]).arg(again.get_program()).args(again.get_args()), true);
    let last_step = log.lines().rfind(|line| line.starts_with("step")).unwrap();
    assert!(log.contains("resuming after step") && last_step.starts_with("step 800 of 800"), "{log}");
    assert!(fs::read(&out).unwrap() == fs::read(&unbroken).unwrap() && !state.exists());

    let mut damaged = saved.clone();
    damaged[saved.len() / 2] ^= 1;
    for (bytes, reason) in [(saved, "other captures, settings"), (damaged, "damaged")] {
        fs::create_dir(&state).unwrap();
        fs::write(state.join("run-0"), bytes).unwrap();
        let log = messages(&mut train(&files, &out, "--preset tiny --steps 2"), true);
        assert!(log.contains(reason) && log.contains("afresh") && !state.exists(), "{log}");
    }
}

#[test]
fn what_cannot_work_is_refused_before_training() {
    let (folder, files) = (tempfile::tempdir().unwrap(), recordings("train", "join-"));
    let (out, preset) = (folder.path().join("model"), folder.path().join("preset.yaml"));
    fs::write(&preset, "{recipe: {stepz: 3}, tokens_per_step: 9, calibration_runs: 1}").unwrap();
    for (files, out, options, reason) in [
        (&files[..8], &*out, "", "too little to learn from"),
        (&files[..2], &out, "--from default", "fitting a model to a site needs 5"),
        (&files, &out, "--from nothing.safetensors", "cannot load the model"),
        (&files, &out, "--preset huge", "neither a preset (default, site, tiny,"),
        (&files, &out, &format!("--preset {}", preset.display()), "unknown field `stepz`"),
        (&files, &out, "--preset /dev/zero", "larger than 1 MiB"),
        (&files, &out, "--preset site", "add --from default"),
        (&files, &out, "--steps 0", "at least 1"),
        (&files, folder.path(), "", "it is a folder"),
        (&files, &preset, "", "remove this file, or name another"),
        (&files, &out.join("model"), "", "its folder does not exist"),
    ] {
        let log = messages(&mut train(files, out, options), false);
        assert!(log.contains(reason) && !log.contains("loss"), "{log}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_preset_is_described_with_its_size() {
    let size =
        |name| json_lines(airlint().args(["model", "show", "--preset", name]))[0]["parameters"].as_u64().unwrap();
    assert_eq!(json_lines(airlint().args(["model", "show"]))[0]["parameters"], size("default"));
    assert!(size("tiny") * 3 < size("default"));
}

/// Copies of `files` in which each association request sets these of its capability bits.
fn with_capability(bits: u16, files: &[PathBuf], folder: &Path) -> Vec<PathBuf> {
    let edit = |file: &PathBuf| {
        let (mut source, mut packets) = (open_file(file).unwrap(), Vec::new());
        while let Next::Packet(packet) = source.next().unwrap() {
            let (mut data, header) = (packet.data.to_vec(), usize::from(packet.data[2]));
            if matches!(data[header], 0x00 | 0x20) {
                data[header + 24..].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
            }
            packets.push((packet.time, data));
        }
        let path = folder.join(format!("{bits}-{}.pcapng", file.file_name().unwrap().display()));
        let records = packets.iter().map(|(time, data)| Record::new(*time, data));
        write_pcapng(fs::File::create(&path).unwrap(), 127, records).unwrap();
        path
    };
    files.iter().map(edit).collect()
}

#[test]
fn fitting_learns_a_site_s_habit_but_not_its_failures_and_forgets_nothing() {
    const HABIT: u16 = 0x4000;
    const IBSS: u16 = 0x0002;
    let folder = tempfile::tempdir().unwrap();
    let (out, default) = (folder.path().join("model"), Path::new("default"));
    let failures = [recordings("check", "wrong-psk"), recordings("check", "full-psk")].concat();
    let site = [recordings("train", "join-psk-"), recordings("train", "crowd-psk-"), failures].concat();
    let log =
        messages(&mut train(&with_capability(HABIT, &site, folder.path()), &out, "--from default --steps 100"), true);
    assert!(!log.contains("failure: 0"), "{log}");

    let strangers = recordings("check/healthy", "join-psk");
    let habitual = with_capability(HABIT, &strangers, folder.path());
    assert_eq!((scan(&habitual, default).len(), scan(&habitual, &out)), (strangers.len(), vec![]));
    let odd = scan(&with_capability(HABIT | IBSS, &strangers, folder.path()), &out);
    let fields: Vec<_> = odd.iter().map(|alert| alert["fields"][0]["name"].as_str().unwrap()).collect();
    assert_eq!(fields, vec!["wlan.fixed.capabilities.ibss"; strangers.len()]);

    let healthy = recordings("check/healthy", "");
    assert!(scan(&healthy, &out).len() <= scan(&healthy, default).len());
    let found = |model| {
        let alerts = scan(&recordings("check", ""), model);
        alerts.iter().filter(|alert| alert["detected_by"].to_string().contains("model")).count()
    };
    assert!(found(&out) * 20 >= found(default) * 19);
    let [base, fitted] =
        [default, &out].map(|model| json_lines(airlint().args(["model", "show"]).arg(model)).remove(0));
    assert_eq!((&fitted["provenance"]["base"], &fitted["threshold"]), (&base["id"], &base["threshold"]));
}
