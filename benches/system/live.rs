//! The daemon on a monitor interface: drops and latency under a flood of ordinary air, and its cost when idle.

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use airlint::bench::{Air, Figure};
use airlint::wire::Mac;
use airlint::wire::build::Pair;
use anyhow::{Context, Result};

use crate::air::{association, station};
use crate::harness::{Daemon, Site};
use crate::support::shared_captures;
use crate::support::tap::{Tap, isolate_network};

const RATE: u32 = 50_000;
const FRAMES: u32 = 10 * RATE;
/// After this many frames of the air, an AP refuses a station.
const REFUSAL_EVERY: u32 = 1000;
const IDLE: Duration = Duration::from_secs(5);

pub fn busy() -> Result<()> {
    let Some(captures) = shared_captures().filter(|_| isolate_network()) else { return Ok(()) };
    let air = Air::read(&[captures.join("air")], FRAMES as usize)?;
    let (site, mut tap) = (Site::new(), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0");
    daemon.wait_for_sources(&["capturing"]);
    let (mut client, (arrived, arrivals)) = (daemon.client(), mpsc::channel());
    thread::spawn(move || client.follow(0, |change| Ok(arrived.send((Instant::now(), change.alert))?)));

    let (mut refused, mut sent, began) = (HashMap::new(), FRAMES, Instant::now());
    for (packet, number) in air.repeated().zip(1..=FRAMES) {
        thread::sleep((Duration::from_secs(1) / RATE * number).saturating_sub(began.elapsed()));
        tap.send(packet.data);
        if number % REFUSAL_EVERY == 0 {
            // Each through an AP of its own, or their alerts would be joined into one.
            let [_, _, a, b, c, d] = station(number).0;
            let pair = Pair { station: station(number), ap: Mac([2, 0xaa, a, b, c, d]) };
            for frame in association(pair, 17) {
                refused.insert(pair.station.to_string(), Instant::now());
                tap.send(&frame.radiotap());
                sent += 1;
            }
        }
    }
    let (rate, mut delays) = (f64::from(sent) / began.elapsed().as_secs_f64(), Vec::new());
    while !refused.is_empty() {
        let (at, alert) = arrivals.recv_timeout(Duration::from_secs(5)).context("a refusal raised no alert")?;
        let since = alert.filter(|alert| alert.cause == "ap_full").and_then(|alert| refused.remove(alert.station()));
        delays.extend(since.map(|since| 1e3 * (at - since).as_secs_f64()));
    }
    delays.sort_by(f64::total_cmp);

    // The counters follow the frames by a tick.
    thread::sleep(Duration::from_millis(500));
    let shed = daemon.metric("airlint_frames_dropped_total", "overload");
    let lost = f64::from(sent) - daemon.metric("airlint_frames_total", "") + shed;
    println!(
        "{}",
        Figure::new(format!("Live capture at {rate:.0} frames/s: lost of {sent}"), lost, "frames").at_most(0.0)
    );
    let [median, p99] = [50, 99].map(|percent| delays[(delays.len() * percent).div_ceil(100) - 1]);
    let case = format!("From frame to gRPC alert, p99 of {} (median {median:.2} ms)", delays.len());
    println!("{}", Figure::new(case, p99, "ms").at_most(10.0));
    Ok(())
}

pub fn idle() -> Result<()> {
    if !isolate_network() {
        return Ok(());
    }
    let (site, _tap) = (Site::new(), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0");
    daemon.wait_for_sources(&["capturing"]);
    let before = cpu_seconds(&daemon)?;
    thread::sleep(IDLE);
    let share = 100.0 * (cpu_seconds(&daemon)? - before) / IDLE.as_secs_f64();
    println!("{}", Figure::new("Idle daemon: CPU", share, "% of a core").at_most(1.0));
    println!(
        "{}",
        Figure::new("Idle daemon: resident memory", (daemon.megabytes("VmRSS") << 20) as f64 / 1e6, "MB")
            .at_most(200.0)
    );
    Ok(())
}

fn cpu_seconds(daemon: &Daemon) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{}/task", daemon.process.0.id()))?;
    let nanoseconds = threads.map(|thread| {
        let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
        anyhow::Ok(stat.split(' ').next().unwrap_or_default().parse::<f64>()?)
    });
    Ok(nanoseconds.sum::<Result<f64>>()? / 1e9)
}
