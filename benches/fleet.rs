//! One real scorer and broker under many sensors, each of which plays the same captures from a place of its own.
//!
//! `cargo bench --bench fleet [-- SENSORS CAPTURE...]`. The default is 1,000 sensors on `$AIRLINT_CAPTURES/air`.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use airlint::capture::{self, Next, Packet, Source, Timestamp};
use airlint::serve::nats::batch::{self, Header};
use airlint::serve::nats::subject::Sender;
use airlint::serve::source::State;
use airlint::triage::{self, Clock, Triage};
use anyhow::{Context, Result, ensure};
use async_nats::jetstream;

/// The seconds of air that wait for the scorer when it starts, and those that then come in real time.
const BACKLOG: usize = 180;
const LIVE: usize = 30;
const SECOND: Duration = Duration::from_secs(1);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut given = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let sensors = given.next().map_or(Ok(1000), |sensors| sensors.parse())?;
    let mut paths: Vec<PathBuf> = given.map(PathBuf::from).collect();
    paths.extend(
        std::env::var_os("AIRLINT_CAPTURES").filter(|_| paths.is_empty()).map(|all| Path::new(&all).join("air")),
    );
    if paths.is_empty() {
        println!("skipped: name the sensors and a capture, or set AIRLINT_CAPTURES");
        return Ok(());
    }
    let tape = record(&paths)?;
    let folder = tempfile::tempdir()?;
    let [port, metrics] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()));
    let (url, metrics) = (port?.to_string(), metrics?.to_string());
    let mut server = Command::new("nats-server");
    let server = Process::spawn(server.args(["-js", "-a", "127.0.0.1", "-p", &url[10..], "-sd"]).arg(folder.path()))?;
    let mut run = Command::new(env!("CARGO_BIN_EXE_airlint"));
    run.args(["run", "--device", "cpu", "--grpc", "127.0.0.1:0", "--metrics", &metrics, "--nats", &url, "--data-dir"]);
    let scorer = Process::spawn(run.arg(folder.path().join("data")))?;
    wait(&metrics, "airlint_ready", 1).await?;
    drop(scorer);

    let fleet = Fleet { jetstream: jetstream::new(async_nats::connect(&url).await?), tape, sensors };
    for second in 0..BACKLOG {
        fleet.publish(second).await?;
    }
    let (started, scorer) = (Instant::now(), Process::spawn(&mut run)?);
    let scored = "airlint_fleet_batches_total{outcome=\"scored\"}";
    wait(&metrics, scored, sensors * BACKLOG).await?;
    let took = started.elapsed().as_secs_f64();
    let [tokens, joins] = [read(&metrics, "airlint_tokens_total").await?, read(&metrics, "airlint_joins_total").await?];
    let air = (sensors * BACKLOG) as f64;
    println!("a sensor brings {:.1} tokens/s and {:.2} attempts to join a minute", tokens / air, joins / air * 60.0);
    println!("{BACKLOG} s of {sensors} sensors took {took:.1} s, which is the pace of {:.0} sensors", air / took);

    let (started, before) = (tokio::time::Instant::now(), [scorer.usage()?.0, server.usage()?.0]);
    for second in 0..LIVE {
        fleet.publish(BACKLOG + second).await?;
        tokio::time::sleep_until(started + SECOND * (second as u32 + 1)).await;
    }
    wait(&metrics, scored, sensors * (BACKLOG + LIVE)).await?;
    let took = started.elapsed().as_secs_f64();
    println!("{LIVE} s more, in real time, took {took:.1} s");
    for ((name, process), before) in [("scorer", &scorer), ("broker", &server)].into_iter().zip(before) {
        let (cpu, peak) = process.usage()?;
        println!("  {name}: {:.0}% of a core, {peak} MB at its peak", (cpu - before) / took * 100.0);
    }
    let stored = fleet.jetstream.get_stream("AIRLINT_EVENTS").await?.cached_info().state.bytes;
    println!("the stream grows by {:.0} bytes/s a sensor", stored as f64 / (sensors * (BACKLOG + LIVE)) as f64);
    Ok(())
}

/// The events of each second, encoded, as the captures are played end to end until a sensor has a choice of starts.
fn record(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    let (mut triage, mut events, mut end) = (Triage::new(&triage::Settings::default()), Vec::new(), Timestamp::now());
    let (files, start) = (capture::capture_files(paths)?, end);
    while end.since(start).as_secs() < 2 * (BACKLOG + LIVE) as u64 {
        for path in &files {
            let (mut source, mut first, offset) = (capture::open_file(path)?, None, end + SECOND / 10);
            while let Next::Packet(packet) = source.next()? {
                end = offset + packet.time.since(*first.get_or_insert(packet.time));
                triage.packet(&Packet { time: end, ..packet }, &mut events);
            }
        }
        ensure!(end > start, "the captures are empty");
    }
    let mut tape = vec![Vec::new()];
    for event in events {
        tape.resize(tape.len().max(event.clock.since(Clock::default()).as_secs() as usize + 1), Vec::new());
        tape.last_mut().into_iter().for_each(|second| batch::append(second, event.clone()));
    }
    let (seconds, sizes) = (tape.len() as u64, tape.iter().map(|second| second.len() as u64));
    let (frames, bytes, most) = (triage.counts().frames / seconds, sizes.clone().sum::<u64>() / seconds, sizes.max());
    println!("{seconds} s of air: {frames} frames/s make {bytes} bytes/s of events, at most {}", most.unwrap_or(0));
    Ok(tape)
}

struct Fleet {
    jetstream: jetstream::Context,
    tape: Vec<Vec<u8>>,
    sensors: usize,
}

impl Fleet {
    /// A batch from each sensor. A real one sends fewer when the air is quiet.
    async fn publish(&self, second: usize) -> Result<()> {
        let mut receipts = Vec::new();
        for sensor in 0..self.sensors {
            let (number, state, totals) = (second as u64 + 1, State::Capturing, Default::default());
            let header = Header { run: 1, number, radio: None, file: None, state, is_last: false, totals };
            let events = &self.tape[sensor * (self.tape.len() - BACKLOG - LIVE) / self.sensors + second];
            let subject = Sender::new("campus", &format!("ap-{sensor}")).context("a name")?.events();
            receipts.push(self.jetstream.publish(subject, batch::encode(header, events).into()).await?);
            if receipts.len() == 1000 || sensor + 1 == self.sensors {
                for receipt in receipts.drain(..) {
                    receipt.await?;
                }
            }
        }
        Ok(())
    }
}

/// The sum of the series that begin with `name`.
async fn read(address: &str, name: &str) -> Result<f64> {
    let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build()?;
    let text = client.get(format!("http://{address}/metrics")).send().await?.text().await?;
    Ok(text
        .lines()
        .filter(|line| line.starts_with(name))
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum())
}

/// Until `name` has reached `value` and the detector has nothing left.
async fn wait(address: &str, name: &str, value: usize) -> Result<()> {
    let started = Instant::now();
    while read(address, name).await.unwrap_or(0.0) < value as f64 || read(address, "airlint_queue_depth").await? > 0.0 {
        ensure!(started.elapsed().as_secs() < 180, "{name} has not reached {value}");
        tokio::time::sleep(SECOND / 2).await;
    }
    Ok(())
}

struct Process(Child);

impl Process {
    fn spawn(command: &mut Command) -> Result<Process> {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        child.map(Process).with_context(|| format!("cannot run {:?}", command.get_program()))
    }

    /// Seconds of CPU so far, and the most megabytes that it has had.
    fn usage(&self) -> Result<(f64, u64)> {
        let [stat, status] = ["stat", "status"].map(|name| fs::read_to_string(format!("/proc/{}/{name}", self.0.id())));
        let ticks = stat?.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        let peak =
            status?.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
        Ok((ticks / 100.0, peak.context("no VmHWM")? / 1024))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
