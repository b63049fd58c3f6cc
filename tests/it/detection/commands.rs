//! What `scan` and `explain` read and print.

use std::fs::{self, File};
use std::path::PathBuf;

use airlint::detect::{Alert, Cause};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::air::{self, Air, ap, station};
use super::run::{json_lines, scan};
use super::script::{Player, play};
use crate::support::{airlint, output_of};

const REFUSED: &str = "1s auth auth:0 assoc *assoc:17 1s";

fn saved(air: &Air, name: &str) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join(name);
    air::write(&path, &air.packets);
    (folder, path)
}

#[test]
fn the_bundled_sample_shows_a_full_ap() {
    let text = output_of(airlint().args(["scan", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/ap-full.pcap")]));
    assert!(text.starts_with("error ap_full") && text.contains("frame 18: wlan.fixed.status_code = 17"), "{text}");
}

#[test]
fn an_alert_says_who_where_and_when() {
    let (_folder, path) = saved(&play(&format!("dbm:-61 {REFUSED}")), "lobby.pcapng");
    let [alert] = &scan::<Value>(&[], &[&path])[..] else { panic!("not one alert") };
    let expected = json!({
        "file": path, "time": "2027-01-15T08:00:01.008Z", "station": station(0), "bssid": ap(0), "ssid": "office",
        "radio": {"channel": 6, "station_dbm": -61, "ap_dbm": -61, "retry_share": 0.0, "heard": "both"},
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&alert[key], value, "{key}");
    }
}

#[test]
fn an_id_is_the_same_on_every_reading_and_differs_between_incidents() {
    let (_folder, path) = saved(&play("auth auth:17 next auth auth:17 auth auth:1 400s auth auth:1"), "a.pcapng");
    let ids = |alerts: Vec<Alert>| alerts.into_iter().map(|alert| alert.id).collect::<Vec<_>>();
    let piped = output_of(airlint().args(["scan", "--json", "-"]).stdin(File::open(&path).unwrap()));
    let piped: Vec<Alert> = json_lines(&piped);
    assert_eq!(piped[0].file.as_deref(), Some("-"));
    let mut from_file = ids(scan(&[], &[path]));
    assert_eq!(ids(piped), from_file);
    from_file.sort();
    from_file.dedup();
    assert_eq!(from_file.len(), 4);
}

#[test]
fn merged_files_are_one_capture_in_order_of_time() {
    let air = play("admit m1 m2 1s *m1 m2 2x( 1s m1 m2 ) 1s deauth:15 6s");
    let folder = tempdir().unwrap();
    let files = ["station.pcapng", "ap.pcapng"].map(|name| folder.path().join(name));
    let from_station = |packet: &&_| super::run::mpdu(packet).unwrap().frame.transmitter() == Some(station(0));
    let (up, down): (Vec<_>, Vec<_>) = air.packets.iter().partition(from_station);
    let cited = down.iter().position(|packet| packet.number == air.cited[0].0).unwrap() as u64 + 1;
    air::write(&files[0], up);
    air::write(&files[1], down);

    let causes = |alerts: &[Alert]| alerts.iter().map(|alert| alert.cause).collect::<Vec<_>>();
    assert_eq!(causes(&scan(&[], &files)), [Cause::HandshakeFailed; 2]);
    let merged = scan(&["--merge"], &files);
    assert_eq!(causes(&merged), [Cause::BadPassword]);
    assert_eq!((merged[0].file.as_deref(), merged[0].fields[0].frame), (files[1].to_str(), Some(cited)));
}

#[test]
fn links_lists_every_link_with_its_highest_score() {
    let (_folder, path) = saved(&play(&format!("join next {REFUSED} ap:1 join")), "a.pcapng");
    let links: Vec<Value> = scan(&["--links"], &[&path]);
    let ends: Vec<_> = links.iter().map(|link| json!([link["file"], link["station"], link["bssid"]])).collect();
    assert_eq!(ends, [(0, 0), (1, 0), (1, 1)].map(|(from, to)| json!([path, station(from), ap(to)])));
    let [healthy, refused, _] = [0, 1, 2].map(|at| links[at]["score"].as_f64().unwrap());
    assert!(0.0 <= healthy && healthy < refused, "{links:?}");
}

#[test]
fn frames_seen_and_frames_scored_are_told_apart() {
    let air = play("1s join 20x( data ap-data )");
    let (_folder, path) = saved(&air, "a.pcapng");
    let totals = |flags: &[&str]| {
        String::from_utf8(airlint().arg("scan").args(flags).arg(&path).output().unwrap().stderr).unwrap()
    };
    let (seen, join_and_first_data, beacon) = (air.packets.len(), 10, 1);
    let line = |scored| format!("joins completed: 1, frames seen: {seen}, frames scored: {scored}\n");
    let (news, all) = (totals(&[]), totals(&["--all-frames"]));
    assert!(news.ends_with(&line(join_and_first_data + beacon)), "{news}");
    assert!(all.ends_with(&line(seen)), "{all}");
}

#[test]
fn an_unreadable_file_does_not_hide_the_others() {
    let (folder, path) = saved(&play(REFUSED), "b.pcapng");
    let text = folder.path().join("a.txt");
    fs::write(&text, "no capture").unwrap();
    let output = airlint().args(["scan", "--json"]).args([text, path]).output().unwrap();
    assert_eq!(json_lines::<Alert>(&String::from_utf8(output.stdout).unwrap()).len(), 1);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("a.txt"));
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let (_folder, path) = saved(&play(REFUSED), "a.pcapng");
    for (flag, complaint) in [("--false-alarm-rate=NaN", "give a share"), ("--mute-field=wlan.nope", "no field has")] {
        let output = airlint().args(["scan", flag]).arg(&path).output().unwrap();
        assert!(!output.status.success() && String::from_utf8(output.stderr).unwrap().contains(complaint), "{flag}");
    }
}

#[test]
fn explain_shows_one_station_field_by_field() {
    let air = play(&format!("next join sta:0 {REFUSED}"));
    let (_folder, path) = saved(&air, "a.pcapng");
    let explain = |number| {
        let mut command = airlint();
        command.arg("explain").arg(&path).args(["--station", &station(number).to_string()]);
        command
    };
    let frames: Vec<Value> = json_lines(&output_of(explain(0).arg("--json")));
    let steps: Vec<_> = frames.iter().map(|frame| &frame["fields"][0]["seen"]).collect();
    assert_eq!(steps, ["auth_request", "auth_response", "assoc_request", "assoc_response"]);
    assert_eq!((&frames[3]["frame"], &frames[3]["cause"]), (&json!(air.cited[0].0), &json!("ap_full")));

    let text = output_of(&mut explain(0));
    let marked = text.lines().find(|line| line.starts_with('!')).unwrap_or_default();
    assert!(marked.contains("wlan.fixed.status_code") && marked.contains("expected 0"), "{text}");

    let absent = explain(9).output().unwrap();
    assert!(!absent.status.success() && String::from_utf8(absent.stderr).unwrap().contains("--links"));
}

#[test]
fn the_frame_mean_is_the_mean_of_the_losses_that_explain_shows() {
    let (_folder, path) = saved(&play(REFUSED), "a.pcapng");
    let flags = ["--json", "--score", "frame-mean", "--station", &station(0).to_string()];
    let refusal: Value = json_lines(&output_of(airlint().arg("explain").arg(&path).args(flags))).pop().unwrap();
    let losses: Vec<_> =
        refusal["fields"].as_array().unwrap().iter().map(|one| one["loss"].as_f64().unwrap()).collect();
    let mean = losses.iter().sum::<f64>() / losses.len() as f64;
    assert!(mean > 0.1 && (refusal["score"].as_f64().unwrap() - mean).abs() < 0.01, "{refusal}");
}

#[test]
fn hostile_names_stay_text() {
    let mut player = Player::default();
    player.network().ssid = b"a\x1b]0;x\x07\r\n\xc2\x9b2J\xe2\x80\xae\xff\"".into();
    player.play(REFUSED);
    let (folder, path) = saved(&player.air, "b\x1b]0;x\x07\r\u{9b}2J.pcapng");
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 9);
    fs::write(&path, bytes).unwrap();
    let missing = folder.path().join("c\x1b]0;x\x07\r");

    for flags in [&[][..], &["--links"]] {
        // With colours forced, nothing strips escape sequences on the way out.
        let output = airlint().env("CLICOLOR_FORCE", "1").arg("scan").args(flags).args([&path, &missing]).output();
        let text = output.map(|output| String::from_utf8([output.stdout, output.stderr].concat()).unwrap()).unwrap();
        assert!(text.contains("2J") && text.contains("middle of a packet"), "{text:?}");
        assert!(!text.contains("\x1b]") && !text.contains(['\x07', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    let alerts: Vec<Alert> = scan(&[], &[&path]);
    assert_eq!(alerts[0].ssid.as_deref(), Some(r#"a\u{1b}]0;x\u{7}\r\n\u{9b}2J\u{202e}\xff""#));
    assert_eq!(alerts[0].file.as_deref(), path.to_str());
}
