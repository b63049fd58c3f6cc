//! `airlint scan` against `tshark -T fields`, each as a whole process, on the same capture.
//!
//! `cargo bench --bench scan [-- FILE]`. Without a file, it repeats `$AIRLINT_CAPTURES/air` to a million frames.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use airlint::capture::{self, Next, Record, Source, Timestamp};
use airlint::wire::build::RADIOTAP;
use anyhow::{Context, Result, ensure};

const FRAMES: usize = 1_000_000;
const GOAL: f64 = 10.0;
const TSHARK_FIELDS: [&str; 3] = ["wlan.fc.type_subtype", "wlan.sa", "wlan.fixed.status_code"];
const START: Timestamp = Timestamp(1_800_000_000_000_000_000);
/// Between the end of one file and the start of the next.
const PAUSE: Duration = Duration::from_secs(1);

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let given = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let file = match (given, std::env::var_os("AIRLINT_CAPTURES")) {
        (Some(file), _) => file.into(),
        (None, Some(captures)) => repeat(Path::new(&captures).join("air"), folder.path().join("air.pcapng"))?,
        (None, None) => {
            println!("skipped: name a capture, or set AIRLINT_CAPTURES");
            return Ok(());
        }
    };
    println!("{}: {} MB", file.display(), fs::metadata(&file)?.len() / 1_000_000);

    let scan = || Run::of(Command::new(env!("CARGO_BIN_EXE_airlint")).args(["scan", "--device", "cpu"]).arg(&file));
    let mut scans = [scan()?, scan()?, scan()?];
    scans.sort_by(|a, b| a.wall.total_cmp(&b.wall));
    let [_, ours, _] = scans;
    let fields = TSHARK_FIELDS.iter().flat_map(|field| ["-e", field]);
    let theirs = Run::of(Command::new("tshark").args(["-n", "-T", "fields"]).args(fields).arg("-r").arg(&file))?;

    let frames = theirs.output.stdout.iter().filter(|&&byte| byte == b'\n').count();
    let totals = String::from_utf8_lossy(&ours.output.stderr).lines().last().unwrap_or_default().to_owned();
    ensure!(totals.contains(&format!("frames seen: {frames},")), "tshark read {frames} frames, but scan says {totals}");
    println!("tshark printed {frames} lines; scan says {totals}\n");
    for (name, Run { wall, cpu, .. }) in [("airlint scan, median of 3", &ours), ("tshark -T fields, once", &theirs)] {
        println!("{name:<26} {wall:6.2} s, {cpu:6.2} s of CPU, {:9.0} frames/s", frames as f64 / wall);
    }
    let (wall, cpu) = (theirs.wall / ours.wall, theirs.cpu / ours.cpu);
    println!("\nscan is {wall:.1} times as fast by the clock, and {cpu:.1} times by CPU time. The goal is {GOAL}.");
    Ok(())
}

/// Writes the radiotap packets under `folder` to `out`, one file after another, over and over.
fn repeat(folder: PathBuf, out: PathBuf) -> Result<PathBuf> {
    let (mut packets, mut length) = (Vec::new(), Duration::ZERO);
    for file in capture::capture_files(&[folder])? {
        let (mut source, mut first, start) = (capture::open_file(&file)?, None, length + PAUSE);
        while let Next::Packet(packet) = source.next()? {
            if packet.link_type == RADIOTAP {
                let at = start + packet.time.since(*first.get_or_insert(packet.time));
                length = length.max(at);
                packets.push((at, packet.data.to_vec(), packet.wire_len));
            }
        }
    }
    ensure!(!packets.is_empty(), "the folder holds no radiotap packets");
    let round = |round: u32| {
        let start = START + length * round;
        packets.iter().map(move |(at, data, wire_len)| Record { wire_len: *wire_len, ..Record::new(start + *at, data) })
    };
    capture::write_pcapng(BufWriter::new(File::create(&out)?), RADIOTAP, (0..).flat_map(round).take(FRAMES))?;
    Ok(out)
}

/// Times are in seconds.
struct Run {
    wall: f64,
    cpu: f64,
    output: Output,
}

impl Run {
    fn of(command: &mut Command) -> Result<Run> {
        let (started, cpu_before) = (Instant::now(), children_cpu()?);
        let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Run { wall: started.elapsed().as_secs_f64(), cpu: children_cpu()? - cpu_before, output })
    }
}

/// The user and system time of all finished children, which Linux gives in hundredths of a second.
fn children_cpu() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    after_name.split_whitespace().skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}
