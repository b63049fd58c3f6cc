//! What must not come out of a daemon.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use airlint::serve::proto::GetAlertRequest;
use airlint::wire::Mac;

use super::air::recording;
use super::fleet::broker::Broker;
use super::fleet::ready;
use super::harness::{Daemon, Process, Site, grpcurl, json_values, wait_until};
use crate::support::{has_tool, output_of};

const CAPTURES: [&str; 5] = [
    "bad_password/wrong-psk-5847",
    "bad_password/wrong-peap-6696",
    "bad_password/wrong-sae-5770",
    "invalid_pmkid/flush-sae-8709",
    "invalid_pmkid/no_key_holder-fteap-8472",
];

const SECRETS: [&str; 8] = [
    "wlan_rsna_eapol.keydes.nonce",
    "wlan_rsna_eapol.keydes.mic",
    "wlan.pmkid.akms",
    "wlan.rsn.ie.pmkid",
    "wlan.ft.snonce",
    "wlan.fixed.scalar",
    "wlan.fixed.confirm",
    "eap.identity",
];

fn start(site: &Site) -> Daemon<'_> {
    let mut arguments = String::new();
    for (number, name) in CAPTURES.iter().enumerate() {
        fs::copy(recording(name), site.path(&format!("{number}.pcap"))).unwrap();
        arguments += &format!(" -r {number}.pcap");
    }
    let daemon = site.start(&arguments);
    daemon.wait_for_sources(&["finished"; CAPTURES.len()]);
    daemon
}

/// Each value that tshark finds for `field` in the captures.
fn values(site: &Site, fields: &[&str]) -> Vec<BTreeSet<String>> {
    output_of(Command::new("mergecap").arg("-w").arg(site.path("merged")).args(CAPTURES.map(recording)));
    let mut tshark = Command::new("tshark");
    tshark.args(["-T", "fields", "-r"]).arg(site.path("merged")).args(fields.iter().flat_map(|field| ["-e", field]));
    let table = output_of(&mut tshark);
    let column = |at| table.lines().flat_map(move |row| row.split('\t').nth(at).unwrap().split(',')).map(str::to_owned);
    (0..fields.len()).map(|at| column(at).filter(|value| value.contains(|c| c != '0')).collect()).collect()
}

/// Every reply, output, log and stored file.
fn all_that_it_tells(site: &Site, daemon: &Daemon, grpcurl: &Path) -> Vec<u8> {
    let (mut client, alerts, revision) = (daemon.client(), daemon.alerts(), daemon.status().store.unwrap().revision());
    assert!(alerts.len() >= CAPTURES.len());
    let _watcher = Process::spawn(daemon.grpcurl(grpcurl, "WatchAlerts", "{}").stdout(site.file("watched")));
    wait_until(|| {
        ["watched", "alerts.jsonl"].iter().all(|name| json_values(&site.read(name)).len() as u64 == revision)
    });
    let mut told = daemon.get("/metrics").1.into_bytes();
    for method in ["ListAlerts", "ListStations", "GetStatus"] {
        told.extend(output_of(&mut daemon.grpcurl(grpcurl, method, "{}")).bytes());
    }
    for id in alerts.into_iter().map(|alert| alert.id) {
        told.extend(client.call(async |stub| stub.get_evidence(GetAlertRequest { id }).await).unwrap().pcapng);
    }
    let stored = walkdir::WalkDir::new(site.data()).into_iter().map(|entry| entry.unwrap().into_path());
    for path in stored
        .filter(|path| path.is_file())
        .chain(["out", "log", "watched", "alerts.jsonl"].map(|name| site.path(name)))
    {
        told.extend(fs::read(path).unwrap());
    }
    told
}

/// Whether `value` is there as text or, if it is hex, as bytes.
fn holds(haystack: &[u8], value: &str) -> bool {
    let digits = value.replace(':', "");
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (0..digits.len()).step_by(2).map(byte).collect();
    let finds = |needle: &[u8]| haystack.windows(needle.len()).any(|window| window[0] == needle[0] && window == needle);
    finds(value.as_bytes()) || finds(digits.as_bytes()) || bytes.is_some_and(|bytes| finds(&bytes))
}

fn assert_no_secret(site: &Site, told: &[u8]) {
    for (field, secrets) in SECRETS.iter().zip(values(site, &SECRETS)) {
        let input = fs::read(site.path("merged")).unwrap();
        assert!(!secrets.is_empty() && secrets.iter().all(|secret| holds(&input, secret)), "{field}");
        assert_eq!(secrets.iter().find(|secret| holds(told, secret)), None, "{field}");
    }
}

#[test]
fn no_nonce_mic_pmkid_or_identity_comes_out() {
    let Some(grpcurl) = grpcurl().filter(|_| has_tool("tshark")) else { return };
    let site = Site::with("outputs: {json_lines: alerts.jsonl}");
    let daemon = start(&site);
    assert_no_secret(&site, &all_that_it_tells(&site, &daemon, &grpcurl));
}

#[test]
fn no_secret_leaves_a_sensor() {
    let Some(broker) = Broker::new(&["lobby"]).filter(|_| has_tool("tshark")) else { return };
    let site = broker.scorer();
    let _scorer = ready(&site, "");
    let sources = CAPTURES.map(|name| format!("{{file: {:?}}}", recording(name))).join(",");
    let (_home, mut sensor) = broker.sensor("lobby", &format!("sources: [{sources}]"));
    assert!(sensor.exit().success());
    let told = broker.messages("AIRLINT_EVENTS").into_iter().flat_map(|message| message.payload).collect::<Vec<_>>();
    assert!(values(&site, &["wlan.bssid"])[0].iter().any(|bssid| holds(&told, bssid)));
    assert_no_secret(&site, &told);
}

#[test]
fn with_pseudonyms_no_station_address_comes_out_and_only_the_owner_can_look_one_up() {
    let Some(grpcurl) = grpcurl() else { return };
    let site = Site::with("pseudonyms: true, outputs: {json_lines: alerts.jsonl}");
    let daemon = start(&site);
    let told = all_that_it_tells(&site, &daemon, &grpcurl);
    let real = json_values(&output_of(site.airlint("scan --json").args(CAPTURES.map(recording))));
    for alert in &real {
        let [station, bssid, id] = ["station", "bssid", "id"].map(|key| alert[key].as_str().unwrap());
        assert!(!holds(&told, station) && !holds(&told, id) && holds(&told, bssid), "{alert}");
    }

    let station: Mac = real[0]["station"].as_str().unwrap().parse().unwrap();
    let found = json_values(&output_of(&mut daemon.ask(&format!("alerts --json --station {station}"))));
    assert_eq!(found[0]["bssid"], real[0]["bssid"]);
    let asked = |station: &str| {
        output_of(&mut daemon.grpcurl(&grpcurl, "ListAlerts", &format!(r#"{{"station": "{station}"}}"#)))
    };
    assert!(
        !asked(&station.to_string()).contains("cause")
            && asked(found[0]["station"].as_str().unwrap()).contains("cause")
    );

    let before = daemon.alerts();
    daemon.stop();
    assert_eq!(start(&site).alerts(), before);
}
