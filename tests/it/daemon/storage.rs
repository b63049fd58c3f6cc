//! What is left after a crash, and on a full disk.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::air::{refused, station};
use super::harness::{Process, Site, free_address, grpcurl, json_values, wait_for, wait_until};
use crate::support::{output_of, skip};

#[test]
fn kills_at_random_moments_lose_nothing_delivered_and_watchers_resume_exactly() {
    let Some(grpcurl) = grpcurl() else { return };
    let (site, mut rng) = (Site::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let arguments = format!("-r - --grpc {}", free_address());
    let (mut delivered, mut follower) = (Vec::<Value>::new(), None);
    let revision = |change: &Value| change["revision"].as_str().unwrap().parse::<u64>().unwrap();
    for round in 0..8 {
        let mut daemon = site.start(&arguments);
        let mut air = daemon.air();
        follower.get_or_insert_with(|| {
            air.send(&refused(u32::MAX));
            daemon.alert_for(station(u32::MAX));
            let follower = Process::spawn(
                daemon.ask("alerts --follow --json").stdout(site.file("followed")).stderr(Stdio::null()),
            );
            wait_until(|| site.read("followed").ends_with('\n'));
            follower
        });
        let cursor = format!(r#"{{"after_revision": {}}}"#, delivered.last().map_or(0, revision));
        let mut watch = daemon.grpcurl(&grpcurl, "WatchAlerts", &cursor);
        let mut watcher = Process::spawn(watch.stdout(site.file("watched")).stderr(Stdio::null()));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut numbers = round << 20..;
                while air.try_send(&refused(numbers.next().unwrap())).is_ok() {
                    std::thread::sleep(Duration::from_millis(2));
                }
            });
            let daemon = daemon;
            wait_until(|| site.read("watched").contains(&station(round << 20).to_string()));
            std::thread::sleep(Duration::from_micros(rng.random_range(0..100_000)));
            drop(daemon);
        });
        watcher.exit();
        delivered.extend(json_values(&site.read("watched")));
    }

    let daemon = site.start(&arguments);
    let latest = daemon.status().store.unwrap().revision() as usize;
    let _watcher = Process::spawn(daemon.grpcurl(&grpcurl, "WatchAlerts", "{}").stdout(site.file("watched")));
    let stored = wait_for(|| Some(json_values(&site.read("watched"))).filter(|changes| changes.len() == latest));
    assert!(stored.iter().map(revision).eq(1..=latest as u64));
    assert!(stored.starts_with(&delivered));

    let key = |alert: &Value| ["id", "state", "summary"].map(|key| alert[key].clone());
    let followed = wait_for(|| {
        Some(json_values(&site.read("followed")))
            .filter(|all| all.last().map(key) == Some(key(&stored[latest - 1]["alert"])))
    });
    let since_first = stored[latest - followed.len()..].iter().map(|change| key(&change["alert"]));
    assert!(followed.iter().map(key).eq(since_first) && followed[0]["id"] == stored[0]["alert"]["id"]);
}

/// A small file system that only this thread and its children see.
struct Disk<'a>(&'a Site);

impl Disk<'_> {
    #[allow(unsafe_code)]
    fn mount(site: &Site) -> Option<Disk<'_>> {
        // SAFETY: `unshare` takes no pointer.
        if unsafe { libc::unshare(libc::CLONE_NEWNS) } != 0 {
            skip("this needs the privilege to make a mount namespace");
            return None;
        }
        output_of(Command::new("mount").args(["--make-rprivate", "/"]));
        fs::create_dir(site.data()).unwrap();
        output_of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(site.data()));
        Some(Disk(site))
    }

    fn fill(&self) {
        fs::write(self.0.data().join("filler"), vec![1; 4 << 20]).unwrap_err();
    }

    fn free(&self) {
        fs::remove_file(self.0.data().join("filler")).unwrap();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        Command::new("umount").arg(self.0.data()).status().ok();
    }
}

#[test]
fn a_full_disk_is_loud_stops_no_detection_and_is_caught_up_with() {
    let site = Site::new();
    let Some(disk) = Disk::mount(&site) else { return };
    // The disk fills under a running daemon, and then is full before one starts.
    for number in 0..2 {
        let mut daemon = site.start("-r -");
        let mut air = daemon.air();
        disk.fill();
        air.send(&refused(number));
        daemon.alert_for(station(number));
        daemon.wait_for_log("keeping them in memory");
        assert_eq!((daemon.metric("airlint_store_degraded", ""), daemon.get("/readyz").0), (1.0, 503));
        disk.free();
        wait_until(|| daemon.metric("airlint_store_degraded", "") == 0.0);
        daemon.stop();
        disk.fill();
    }
    assert_eq!(site.start("-r -").alerts().len(), 2);
}

#[test]
fn an_output_gets_after_a_crash_what_it_had_not_had() {
    let site = Site::with("outputs: {json_lines: out.d/alerts.jsonl}");
    fs::create_dir(site.path("out.d")).unwrap();
    let stations = || json_values(&site.read("out.d/alerts.jsonl")).into_iter().map(|alert| alert["station"].clone());
    let mut daemon = site.start("-r -");
    let mut air = daemon.air();
    air.send(&refused(1));
    wait_until(|| stations().count() == 1);
    fs::rename(site.path("out.d"), site.path("away")).unwrap();
    air.send(&refused(2));
    daemon.wait_for_log("output json_lines");
    drop(daemon);

    fs::rename(site.path("away"), site.path("out.d")).unwrap();
    site.start("-r -").stop();
    let changes = |number| stations().filter(|found| *found == station(number).to_string()).count();
    assert_eq!([changes(1), changes(2)], [2, 2]);
}
