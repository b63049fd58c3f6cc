//! Interfaces, pipes and UDP, and how they fail.

use std::fs::File;
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::Duration;

use airlint::wire::build::{self, Draft};

use super::air::{AP, Air, refused, stalled, station};
use super::harness::{Process, Site, grpcurl, json_values, refusal, wait_for, wait_until};
use crate::support::output_of;
use crate::support::tap::{Tap, ip, isolate_network};

fn transmit(tap: &mut Tap, frames: &[Draft]) {
    frames.iter().for_each(|frame| tap.send(&frame.radiotap()));
}

#[test]
fn a_failed_join_on_a_live_interface_reaches_a_watcher_and_the_counter() {
    let Some(grpcurl) = grpcurl().filter(|_| isolate_network()) else { return };
    let (site, mut tap) = (Site::new(), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0");
    daemon.wait_for_sources(&["capturing"]);
    let _watcher = Process::spawn(
        daemon.grpcurl(&grpcurl, "WatchAlerts", "{}").stdout(site.file("watched")).stderr(Stdio::null()),
    );
    assert_eq!(daemon.metric("airlint_alerts_total", ""), 0.0);

    transmit(&mut tap, &refused(1));
    let alert = &wait_for(|| json_values(&site.read("watched")).into_iter().next())["alert"];
    assert_eq!([&alert["cause"], &alert["sensor"], &alert["station"]], ["ap_full", "mon0", &station(1).to_string()]);
    assert_eq!([&alert["fields"][0]["name"], &alert["fields"][0]["seen"]], ["wlan.fixed.status_code", "17"]);
    assert_eq!(daemon.metric("airlint_alerts_total", "ap_full"), 1.0);
    wait_until(|| daemon.metric("airlint_frames_total", "mon0") == 4.0);
    assert_eq!(daemon.metric("airlint_frames_scored_total", "mon0"), 4.0);

    // The interface is silent, and the watcher is still there.
    daemon.stop();
    assert!(!site.read("log").contains("given up"));
    wait_until(|| json_values(&site.read("watched")).last().unwrap()["alert"]["state"] == "closed");
}

#[test]
fn an_interface_that_is_missing_removed_or_down_is_captured_again_and_stops_no_other() {
    if !isolate_network() {
        return;
    }
    let (site, mut steady) = (Site::new(), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0 -i mon1");
    for round in 0..2 {
        daemon.wait_for_sources(&["capturing", "down"]);
        assert_eq!(daemon.get("/readyz").0, 503);
        transmit(&mut steady, &refused(round));
        assert_eq!(daemon.alert_for(station(round)).sensor, "mon0");

        let mut tap = Tap::monitor("mon1");
        daemon.wait_for_sources(&["capturing", "capturing"]);
        assert_eq!(daemon.get("/readyz").0, 200);
        transmit(&mut tap, &refused(10 + round));
        assert_eq!(daemon.alert_for(station(10 + round)).sensor, "mon1");
    }
    ip(&["link", "set", "mon0", "down"]);
    wait_until(|| daemon.get("/readyz").1.contains("ip link set mon0 up"));
    ip(&["link", "set", "mon0", "up"]);
    daemon.wait_for_sources(&["capturing", "down"]);
    transmit(&mut steady, &refused(20));
    daemon.alert_for(station(20));
}

#[test]
fn a_deaf_interface_shows_until_it_hears_again() {
    if !isolate_network() {
        return;
    }
    let (site, mut tap) = (Site::with("deaf_after_seconds: 1"), Tap::monitor("mon0"));
    let daemon = site.start("-i mon0");
    daemon.wait_for_log("hears no frames");
    daemon.wait_for_sources(&["deaf"]);
    assert_eq!(daemon.metric("airlint_source_state", "deaf"), 1.0);
    assert!(matches!(daemon.get("/readyz"), (503, why) if why.contains("mon0 is deaf")));
    assert_eq!(daemon.get("/healthz").0, 200);
    wait_until(|| {
        transmit(&mut tap, &[build::beacon(AP, "office")]);
        daemon.get("/readyz").0 == 200
    });
}

#[test]
fn a_lone_source_that_cannot_work_ends_the_run_with_the_fix() {
    let site = Site::new();
    assert!(refusal(&mut site.run("")).contains("pass -i INTERFACE or -r FILE"));
    assert!(refusal(&mut site.run("-r missing.pcap")).contains("airlint: missing.pcap: No such file"));
    let text = File::open(site.path("airlint.yaml")).unwrap();
    assert!(refusal(site.run("-r -").stdin(text)).contains("not a pcap or pcapng capture"));
    if isolate_network() {
        let _tap = Tap::monitor("mon0");
        assert!(refusal(&mut site.run("-i mon0 -f nonsense")).contains("man pcap-filter"));
        let run = site.run("-i mon0");
        let mut unprivileged = Command::new("setpriv");
        unprivileged
            .args(["--bounding-set=-net_raw", "--inh-caps=-net_raw"])
            .arg(run.get_program())
            .args(run.get_args());
        assert!(refusal(unprivileged.args(["--data-dir", "data"]).current_dir(site.path(""))).contains("setcap"));
    }
}

#[test]
fn udp_takes_only_listed_senders() {
    const TZSP: [u8; 5] = [1, 0, 0, 18, 1];
    let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let site = Site::with(&format!(
        "sources: [{{name: ap, udp: {{listen: '{address}', format: tzsp, senders: [127.0.0.1]}}}}]"
    ));
    let daemon = site.start("");
    daemon.wait_for_sources(&["capturing"]);
    for (number, from) in [(1, "127.0.0.2:0"), (2, "127.0.0.1:0")] {
        for frame in refused(number) {
            UdpSocket::bind(from).unwrap().send_to(&[&TZSP[..], &frame.0].concat(), address).unwrap();
        }
    }
    assert_eq!(daemon.alert_for(station(2)).sensor, "ap");
    wait_until(|| daemon.metric("airlint_frames_dropped_total", "unlisted_sender") == 4.0);
    assert_eq!(daemon.alerts().len(), 1);
}

#[test]
fn a_named_pipe_takes_one_writer_after_another_through_its_filter() {
    let site = Site::with(&format!("sources: [{{file: pipe, filter: 'not wlan host {}'}}]", station(9)));
    output_of(Command::new("mkfifo").arg(site.path("pipe")));
    let daemon = site.start("");
    for number in 1..=2 {
        Air::new(site.file("pipe")).send(&[refused(9), refused(number)].concat());
        daemon.alert_for(station(number));
        wait_until(|| daemon.metric("airlint_source_reopens_total", "") == f64::from(number));
    }
    assert_eq!(daemon.alerts().len(), 2);
}

#[test]
fn a_quiet_pipe_times_a_join_out_but_a_clock_that_is_set_does_not() {
    let site = Site::new();
    let mut daemon = site.start("-r -");
    let (mut air, beacon) = (daemon.air(), [build::beacon(AP, "office")]);
    daemon.wait_for_sources(&["capturing"]);
    for _ in 0..15 {
        std::thread::sleep(Duration::from_millis(100));
        air.time = airlint::capture::Timestamp::now();
        air.send(&beacon);
    }
    air.send(&stalled(1));
    air.time = air.time + Duration::from_secs(3600);
    air.send(&[&beacon[..], &stalled(2)].concat());
    assert_eq!(daemon.alert_for(station(2)).cause, "eapol_timeout");
    assert!(
        !daemon.alerts().iter().any(|alert| alert.station() == station(1).to_string() && alert.cause != "unexpected")
    );
}
