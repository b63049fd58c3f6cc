//! The calls that read.

use std::process::{Command, Stdio};
use std::time::Duration;

use airlint::serve::proto::{ListAlertsRequest, ListStationsRequest, WatchAlertsRequest};
use serde_json::Value;

use super::air::{AP, recording, refused, station};
use super::harness::{Process, Site, grpcurl, json_values, refusal, wait_until};
use crate::support::{has_tool, output_of};

/// JSON for protocol buffers writes 64-bit numbers as text.
fn comparable(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), comparable(value))).collect(),
        Value::Array(list) => list.iter().map(comparable).collect(),
        Value::Number(number) => number.as_f64().unwrap().to_string().into(),
        other => other.clone(),
    }
}

#[test]
fn grpc_the_client_and_scan_give_the_same_alert_and_its_evidence_opens_in_wireshark() {
    let Some(grpcurl) = grpcurl().filter(|_| has_tool("tshark")) else { return };
    let site = Site::new();
    std::fs::copy(recording("ap_full/full-psk-5415"), site.path("full.pcap")).unwrap();
    let scanned = json_values(&output_of(&mut site.airlint("scan --json full.pcap")));
    let mut daemon = site.start("-r full.pcap -r -");
    let mut air = daemon.air();
    daemon.wait_for_sources(&["finished", "capturing"]);
    let list = ["-plaintext", "-emit-defaults", &daemon.grpc, "airlint.v1.Airlint/ListAlerts"];
    let listed = || json_values(&output_of(Command::new(&grpcurl).args(list))).remove(0)["alerts"].take();
    assert_eq!(comparable(&listed()), comparable(&scanned.clone().into()));

    let id = scanned[0]["id"].as_str().unwrap();
    assert_eq!(
        json_values(&output_of(&mut daemon.ask(&format!("alerts {id} --json --evidence join.pcapng")))),
        scanned
    );
    let tshark = |filter: &str| {
        let fields = ["-T", "fields", "-e", "wlan.fixed.status_code", "-e", "frame.comment", "-Y", filter, "-r"];
        output_of(Command::new("tshark").args(fields).arg(site.path("join.pcapng")))
    };
    let flagged = tshark("frame.comment");
    assert!(
        flagged.starts_with("0x0011\tairlint ap_full") && flagged.contains("wlan.fixed.status_code = 17"),
        "{flagged}"
    );
    assert_eq!(tshark("_ws.malformed"), "");

    let health = ["-plaintext", &daemon.grpc, "grpc.health.v1.Health/Check"];
    assert!(output_of(Command::new(&grpcurl).args(health)).contains("SERVING"));
    for (method, request, expected) in [
        ("ListAlerts", r#"{"cause": "ap_ful"}"#, "expected one of `bad_password`"),
        ("ListAlerts", r#"{"station": "' OR 1=1 --"}"#, "is not a MAC address"),
        ("ListAlerts", r#"{"page_token": "x"}"#, "InvalidArgument"),
        ("GetAlert", r#"{"id": "%"}"#, "NotFound"),
        ("WatchAlerts", r#"{"after_revision": "18446744073709551615"}"#, "OutOfRange"),
    ] {
        let error = refusal(&mut daemon.grpcurl(&grpcurl, method, request));
        assert!(error.contains(expected), "{error}");
    }

    air.send(&refused(1));
    daemon.alert_for(station(1));
    let live = listed().as_array().unwrap().iter().find(|alert| alert["sensor"] == "stdin").unwrap().clone();
    assert_eq!(live.get("file"), Some(&Value::Null));
}

#[test]
fn alerts_and_stations_come_filtered_and_in_pages() {
    let site = Site::new();
    let mut daemon = site.start("-r -");
    let (mut air, mut client, mut times) = (daemon.air(), daemon.client(), Vec::new());
    for number in 0..4 {
        times.push(air.time);
        air.send(&refused(number));
        air.time = air.time + Duration::from_millis(10);
    }
    daemon.alert_for(station(3));
    let stations = |numbers: &[u32]| numbers.iter().map(|&number| station(number).to_string()).collect::<Vec<_>>();

    let mut request = ListAlertsRequest { page_size: 3, cause: "ap_full".into(), ..ListAlertsRequest::default() };
    for expected in [&[3, 2, 1][..], &[0]] {
        let page = client.call(async |stub| stub.list_alerts(request.clone()).await).unwrap();
        assert_eq!(page.alerts.iter().map(|alert| alert.station()).collect::<Vec<_>>(), stations(expected));
        request.page_token = page.next_page_token;
    }
    assert_eq!(request.page_token, "");
    let mut request = ListStationsRequest { page_size: 2, bssid: AP.to_string(), ..ListStationsRequest::default() };
    for expected in [[0, 1], [2, 3]] {
        let page = client.call(async |stub| stub.list_stations(request.clone()).await).unwrap();
        assert_eq!(page.stations.iter().map(|found| &*found.station).collect::<Vec<_>>(), stations(&expected));
        assert_eq!(page.stations[0].source, "stdin");
        request.page_token = page.next_page_token;
    }
    assert_eq!(request.page_token, "");

    for (filters, expected) in [
        (format!("--since {} --until {}", times[1], times[3]), &[1, 2][..]),
        (format!("--since 1d --bssid {AP} --severity error --limit 2"), &[2, 3]),
        (format!("--station {}", station(2)), &[2]),
        ("--until 1h".into(), &[]),
    ] {
        let alerts = json_values(&output_of(&mut daemon.ask(&format!("alerts --json --cause ap_full {filters}"))));
        assert_eq!(
            alerts.iter().map(|alert| alert["station"].as_str().unwrap()).collect::<Vec<_>>(),
            stations(expected)
        );
    }
}

#[test]
fn a_stalled_watcher_holds_up_neither_the_others_nor_the_shutdown() {
    const STATIONS: u32 = 3000;
    let site = Site::new();
    let mut daemon = site.start("-r -");
    let (mut air, mut stalled) = (daemon.air(), daemon.client());
    let _unread = stalled.call(async |stub| stub.watch_alerts(WatchAlertsRequest::default()).await).unwrap();
    air.send(&refused(0));
    daemon.alert_for(station(0));
    let _follower = Process::spawn(daemon.ask("alerts -f --json").stdout(site.file("followed")).stderr(Stdio::null()));
    wait_until(|| !site.read("followed").is_empty());
    (1..=STATIONS).for_each(|number| air.send(&refused(number)));
    wait_until(|| site.read("followed").contains(&station(STATIONS).to_string()));
    // More than the flow control of HTTP/2 lets through unread.
    assert!(site.read("followed").len() > 3 << 20);
    daemon.stop();
    assert!(!site.read("log").contains("given up"));
}
