//! More than the daemon can take.

use std::time::Duration;

use airlint::wire::build::{Draft, Pair};
use airlint::wire::{Kind, Mac};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::air::{AP, Healthy, refused, resumed, stalled, station};
use super::harness::{Site, wait_until};
use crate::support::tap::{Tap, isolate_network};

#[test]
fn a_million_addresses_fit_in_memory_and_hide_no_failed_join() {
    let (site, mut rng) = (Site::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut daemon = site.start("-r -");
    let (mut air, mut real) = (daemon.air(), refused(1).into_iter());
    for number in 0..1_000_000 {
        let mut made_up = Mac(rng.random());
        made_up.0[0] &= !1;
        air.queue(Duration::from_micros(20), &Pair { station: made_up, ap: AP }.up().auth(0, 1, 0)).unwrap();
        if number >= 500_000 && number % 5000 == 0 {
            air.send(real.next().as_slice());
        }
    }
    drop(air);
    daemon.wait_for_sources(&["finished"]);

    assert_eq!(daemon.metric("airlint_frames_total", ""), 1_000_004.0);
    assert!(daemon.metric("airlint_frames_dropped_total", "flood") > 990_000.0);
    let peak = daemon.megabytes("VmHWM");
    assert!(peak < 400, "{peak} MB");
    let mut alerts: Vec<_> = daemon.alerts().into_iter().map(|alert| (alert.cause, alert.station)).collect();
    alerts.sort();
    assert_eq!(alerts, [("ap_full".into(), Some(station(1).to_string())), ("flood".into(), None)]);
}

/// While the daemon is held still, `load` arrives, and behind it the frames that complete some slow joins.
fn losses_blame_no_station(load: &[Draft], reason: &str) {
    const LATER: u32 = 9999;
    if !isolate_network() {
        return;
    }
    let (site, mut tap, mut sent) = (Site::with("queue_events: 64"), Tap::monitor("mon0"), 0);
    let daemon = site.start("-i mon0");
    daemon.wait_for_sources(&["capturing"]);
    let mut deliver = |frames: &[Draft]| {
        daemon.process.signal("STOP");
        frames.iter().for_each(|frame| tap.send(&frame.radiotap()));
        daemon.process.signal("CONT");
        sent += frames.len();
        let kernel = || daemon.metric("airlint_frames_dropped_total", "kernel");
        wait_until(|| daemon.metric("airlint_frames_total", "") + kernel() == sent as f64);
        wait_until(|| daemon.metric("airlint_queue_depth", "") == 0.0);
    };
    deliver(&(0..3).flat_map(stalled).collect::<Vec<_>>());
    deliver(&load.iter().cloned().chain((0..3).flat_map(resumed)).collect::<Vec<_>>());
    assert!(daemon.metric("airlint_frames_dropped_total", reason) > 0.0);

    // By the time that this one has timed out, so has every join that lost its end.
    std::thread::sleep(Duration::from_millis(500));
    deliver(&stalled(LATER));
    let failed = || daemon.alerts().into_iter().filter(|alert| alert.cause != "unexpected");
    wait_until(|| failed().any(|alert| alert.station() == station(LATER).to_string()));
    assert_eq!(failed().count(), 1, "{:?}", failed().next_back());
}

#[test]
fn addresses_that_only_associate_push_out_no_refusal() {
    if !isolate_network() {
        return;
    }
    let (site, mut tap) = (Site::with("queue_events: 256"), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0");
    daemon.wait_for_sources(&["capturing"]);
    daemon.process.signal("STOP");
    for number in 1..=1500 {
        let frames = if number % 100 == 0 { refused(number) } else { stalled(number) };
        frames[..4].iter().for_each(|frame| tap.send(&frame.radiotap()));
    }
    daemon.process.signal("CONT");
    (1..=15).for_each(|hundreds| assert_eq!(daemon.alert_for(station(hundreds * 100)).cause, "ap_full"));
    assert_eq!(daemon.metric("airlint_frames_dropped_total", "overload_join"), 0.0);
}

#[test]
fn frames_that_the_kernel_drops_are_counted_and_blame_no_station() {
    losses_blame_no_station(&vec![Pair { station: station(100), ap: AP }.up().frame(Kind::Ack); 20_000], "kernel");
}

#[test]
fn frames_that_are_shed_are_counted_and_blame_no_station() {
    let healthy = Healthy::load();
    let joins = (100..400).flat_map(|number| healthy.joins(number..number + 1, AP)).map(|(_, frame)| frame);
    losses_blame_no_station(&joins.collect::<Vec<_>>(), "overload_join");
}
