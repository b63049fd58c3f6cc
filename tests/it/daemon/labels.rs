//! A classifier's labels on the daemon's alerts.

use super::air::recording;
use super::harness::{Site, json_values, refusal, wait_until};
use crate::study::CAUSES;
use crate::support::output_of;

#[test]
fn alerts_carry_the_label_and_confidence_that_scan_gives() {
    let site = Site::new();
    site.write("causes", &*CAUSES);
    site.write("deny.pcap.gz", std::fs::read(recording("refused/deny-psk-6365")).unwrap());
    let scanned = json_values(&output_of(&mut site.airlint("scan --json --classifier causes deny.pcap.gz"))).remove(0);
    assert!(json_values(&output_of(&mut site.airlint("scan --json deny.pcap.gz")))[0].get("label").is_none());

    let daemon = site.start("-r deny.pcap.gz --classifier causes");
    daemon.wait_for_sources(&["finished"]);
    let alert = daemon.alerts().remove(0);
    assert_eq!((alert.cause.as_str(), alert.label()), ("refused", "lobby_ban"));
    assert!(alert.confidence() > 0.5 && alert.confidence == scanned["confidence"].as_f64(), "{alert:?}");

    site.write("causes", &CAUSES[..CAUSES.len() / 2]);
    daemon.process.signal("HUP");
    wait_until(|| site.read("log").contains("not reloaded"));
    assert!(refusal(&mut site.airlint("scan --classifier causes deny.pcap.gz")).contains("truncated"));
}
