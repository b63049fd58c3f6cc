//! More than the daemon can take.

use std::time::Duration;

use airlint::wire::Mac;
use airlint::wire::build::Pair;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::air::{AP, Healthy, refused, stalled, station};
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

#[test]
fn frames_that_we_lose_are_counted_and_blame_no_station() {
    if !isolate_network() {
        return;
    }
    let (site, mut tap, healthy) = (Site::with("queue_events: 64"), Tap::monitor("mon0"), Healthy::load());
    // Frames at this speed look odd to the model, whether or not any is lost.
    let daemon = site.start("-i mon0 --mute-field airlint.gap_ms");
    daemon.wait_for_sources(&["capturing"]);
    let beacons = healthy.beacons(AP);
    beacons.iter().for_each(|frame| tap.send(&frame.radiotap()));
    let mut sent = beacons.len() as u32;
    let mut burst = |numbers: std::ops::Range<u32>| {
        for (_, frame) in numbers.flat_map(|number| healthy.joins(number..number + 1, AP)) {
            tap.send(&frame.radiotap());
            sent += 1;
        }
    };
    burst(0..300);
    daemon.process.signal("STOP");
    burst(300..1500);
    daemon.process.signal("CONT");
    let kernel = || daemon.metric("airlint_frames_dropped_total", "kernel");
    wait_until(|| daemon.metric("airlint_frames_total", "") + kernel() == f64::from(sent));
    assert!(kernel() > 0.0 && daemon.metric("airlint_frames_dropped_total", "overload_join") > 0.0);
    wait_until(|| daemon.metric("airlint_queue_depth", "") == 0.0);

    // By the time that this one has timed out, so has every join that lost its end.
    stalled(9999).iter().for_each(|frame| tap.send(&frame.radiotap()));
    wait_until(|| daemon.alerts().iter().any(|alert| alert.cause == "eapol_timeout"));
    let blamed: Vec<_> =
        daemon.alerts().into_iter().filter(|alert| alert.station() != station(9999).to_string()).collect();
    assert_eq!(blamed.first(), None, "of {}", blamed.len());
}
