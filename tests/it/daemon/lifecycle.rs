//! Starting, checking, reloading and stopping.

use std::process::Stdio;

use super::air::{Air, refused, station};
use super::harness::{Process, Site, json_values, refusal, wait_until};
use crate::support::output_of;

#[test]
fn a_file_is_shown_at_every_run_and_stored_once() {
    let site = Site::new();
    Air::new(site.file("full.pcap")).send(&refused(1));
    let stores = [(); 2].map(|()| {
        let daemon = site.start("-r full.pcap");
        daemon.wait_for_sources(&["finished"]);
        assert!(refusal(&mut site.run("-r full.pcap")).contains("another airlint is using the data folder"));
        let status = output_of(&mut daemon.ask("status"));
        assert!(
            status.contains("ready") && status.contains("full.pcap: finished, 4 frames seen, 4 scored"),
            "{status}"
        );
        let store = daemon.status().store.unwrap();
        daemon.stop();
        assert_eq!(site.read("out").matches("frame 4: wlan.fixed.status_code = 17").count(), 1);
        (store.alerts(), store.revision())
    });
    assert_eq!(stores, [(1, stores[0].1); 2]);
}

#[test]
fn a_stopped_daemon_leaves_one_whole_database_and_check_notices_its_damage() {
    let site = Site::new();
    Air::new(site.file("full.pcap")).send(&refused(1));
    let daemon = site.start("-r full.pcap");
    daemon.wait_for_sources(&["finished"]);
    daemon.stop();
    let database = site.data().join("alerts.db");
    std::fs::copy(&database, site.path("copy.db")).unwrap();
    let copy = rusqlite::Connection::open(site.path("copy.db")).unwrap();
    assert_eq!(copy.query_row("SELECT cause FROM alerts", [], |row| row.get::<_, String>(0)).unwrap(), "ap_full");

    output_of(&mut site.airlint("check -r full.pcap"));
    std::fs::remove_file(database.with_extension("db-wal")).ok();
    std::fs::write(database, [0x5a; 8192]).unwrap();
    assert!(refusal(&mut site.airlint("check -r full.pcap")).contains("move a damaged file aside"));
}

#[test]
fn check_reports_every_fault_and_leaves_nothing_behind() {
    let site =
        Site::with("model: airlint.yaml, sources: [{file: full.pcap, filter: nonsense}], outputs: {alertmanager: [x]}");
    Air::new(site.file("full.pcap")).send(&refused(1));
    let report = refusal(&mut site.airlint("check -c airlint.yaml"));
    for expected in ["cannot load the model", "man pcap-filter", "takes URLs", "3 of 5 checks failed"] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(output_of(&mut site.airlint("check -r full.pcap -r -")).matches("ok  ").count(), 6);
    assert!(!site.data().exists());
    site.configure("sorces: []");
    assert!(refusal(&mut site.run("-r -")).contains("unknown field `sorces`"));
}

#[test]
fn a_hangup_changes_sources_and_detection_but_a_broken_file_changes_nothing() {
    let site = Site::with("sources: [{file: '-'}]");
    Air::new(site.file("full.pcap")).send(&[refused(2), refused(3)].concat());
    let mut daemon = site.start("");
    let mut air = daemon.air();
    site.write("airlint.yaml", "daemon: [");
    daemon.process.signal("HUP");
    daemon.wait_for_log("not reloaded");
    air.send(&refused(1));
    daemon.alert_for(station(1));

    let sources = "sources: [{file: '-'}, {file: full.pcap}], pseudonyms: true";
    site.write("airlint.yaml", format!("daemon: {{{sources}}}\ndetect: {{mute_stations: ['{}']}}", station(2)));
    daemon.process.signal("HUP");
    daemon.wait_for_sources(&["capturing", "finished"]);
    daemon.wait_for_log("daemon.pseudonyms has changed, which takes effect at the next start");
    let alerts: Vec<_> = daemon.alerts().into_iter().map(|alert| (alert.station.unwrap(), alert.state)).collect();
    assert!(alerts.len() == 2 && alerts.contains(&(station(1).to_string(), "open".into())), "{alerts:?}");
    daemon.alert_for(station(3));

    site.configure("sources: [{file: late.pcap}]");
    daemon.process.signal("HUP");
    daemon.wait_for_sources(&["down"]);
    assert!(!daemon.get("/metrics").1.contains("full.pcap"));
    Air::new(site.file("written")).send(&refused(4));
    std::fs::rename(site.path("written"), site.path("late.pcap")).unwrap();
    daemon.alert_for(station(4));
}

#[test]
fn an_output_that_nobody_reads_stops_neither_detection_nor_the_shutdown() {
    let site = Site::with("shutdown_seconds: 1, outputs: {json_lines: alerts.jsonl}");
    Air::new(site.file("full.pcap")).send(&(0..500).flat_map(refused).collect::<Vec<_>>());
    let mut daemon = Process::spawn(site.run("-r full.pcap").stdout(Stdio::piped()).stderr(site.file("log")));
    wait_until(|| site.read("log").contains("finished"));
    daemon.signal("TERM");
    assert!(daemon.exit().success() && site.read("log").contains("given up"));
    let is_last = |alert: &&serde_json::Value| {
        alert["state"] == "closed" && alert["cause"] == "ap_full" && alert["station"].is_string()
    };
    assert_eq!(json_values(&site.read("alerts.jsonl")).iter().filter(is_last).count(), 500);
}

#[test]
fn model_show_counts_the_parameters_of_a_checkpoint_and_of_a_preset() {
    let site = Site::new();
    let parameters = |what| {
        json_values(&output_of(&mut site.airlint(&format!("model show --json {what}"))))[0]["parameters"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(parameters(""), parameters("--preset default"));
    assert!(parameters("--preset tiny") < parameters(""));
}
