//! Sensors and scorers, with a real broker.

pub mod broker;
mod misfits;
mod replay;

use std::path::PathBuf;
use std::time::Duration;

use airlint::wire::build::{self, Rsn};
use serde_json::Value;

use self::broker::Broker;
use super::air::{AP, Air, Healthy, recording, refused, resumed, stalled, station};
use super::harness::{Daemon, Site, get, json_values, metric, wait_for, wait_until};
use crate::support::{airlint, output_of};

pub fn ready<'a>(site: &'a Site, arguments: &str) -> Daemon<'a> {
    let scorer = site.start(arguments);
    wait_until(|| scorer.get("/readyz").0 == 200);
    scorer
}

pub fn metrics_address(sensor: &Site) -> String {
    wait_for(|| Some(sensor.read("log").split_once("http://")?.1.split_once('/')?.0.to_owned()))
}

fn batches(scorer: &Daemon, outcome: &str) -> usize {
    scorer.metric("airlint_fleet_batches_total", outcome) as usize
}

fn recordings() -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(recording("x").parent().unwrap()).sort_by_file_name().into_iter();
    all.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension().is_some_and(|end| end == "gz")).collect()
}

/// In every key but the three that name the sensor.
#[track_caller]
fn assert_like_scan(found: Vec<Value>, files: &[PathBuf]) {
    let plain = |alerts: Vec<Value>| {
        let lines = alerts.into_iter().map(|mut alert| {
            alert.as_object_mut().unwrap().retain(|key, _| !["id", "sensor", "site"].contains(&key.as_str()));
            serde_json::from_value::<airlint::serve::proto::Alert>(alert).map(|alert| format!("{alert:?}")).unwrap()
        });
        lines.collect::<Vec<_>>()
    };
    let (found, scanned) =
        (plain(found), plain(json_values(&output_of(airlint().args(["scan", "--json"]).args(files)))));
    let only = |these: &[String], those: &[String]| these.iter().find(|line| !those.contains(line)).cloned();
    assert_eq!((only(&found, &scanned), only(&scanned, &found), found.len()), (None, None, scanned.len()));
    assert!(found.len() * 2 > files.len());
}

#[test]
fn twenty_sensors_and_two_scorers_find_what_scan_finds_though_a_scorer_and_the_broker_die() {
    let names: Vec<_> = (0..20).map(|number| format!("s{number}")).collect();
    let (Some(mut broker), files) = (Broker::new(&names), recordings()) else { return };
    let start = |broker: &Broker, number: usize| {
        let sources = files.iter().skip(number).step_by(20).enumerate();
        let sources: String = sources.map(|(radio, path)| format!("{{name: r{radio}, file: {path:?}}},")).collect();
        broker.sensor(&names[number], &format!("sources: [{sources}]"))
    };
    let sites = [broker.scorer(), broker.scorer()];
    let (first, second) = (ready(&sites[0], "--share 1/2"), ready(&sites[1], "--share 2/2"));
    let mut sensors: Vec<_> = (0..8).map(|number| start(&broker, number)).collect();
    wait_until(|| batches(&first, "scored") > 0);
    drop(first);
    sensors.extend((8..14).map(|number| start(&broker, number)));
    let first = ready(&sites[0], "--share 1/2");
    broker.kill();
    sensors.extend((14..20).map(|number| start(&broker, number)));
    wait_until(|| second.get("/readyz").1.contains("broker") && sensors[19].0.read("log").contains("cannot reach"));
    broker.start();

    assert!(sensors.iter_mut().all(|(_, sensor)| sensor.exit().success()));
    let finished = |scorer: &Daemon| scorer.status().sources.iter().filter(|source| source.state == "finished").count();
    wait_until(|| finished(&first) + finished(&second) == files.len());
    assert!(finished(&first).min(finished(&second)) > files.len() / 5);
    assert!(sites.iter().all(|site| !site.read("log").contains("has lost batches")));
    let stored = [first, second].map(|scorer| (scorer.alerts().len(), scorer.stop()).0);
    let incidents = broker.incidents();
    assert_eq!(incidents.len(), stored[0] + stored[1]);
    for alert in &incidents {
        let at = files.iter().position(|path| alert["file"] == path.to_str().unwrap()).unwrap();
        assert!(alert["site"] == "hq" && alert["sensor"] == format!("s{}/r{}", at % 20, at / 20), "{alert}");
    }
    assert_like_scan(incidents, &files);
}

#[test]
fn a_sensor_that_is_cut_off_keeps_to_its_buffer_counts_its_losses_and_blames_no_station() {
    let Some(mut broker) = Broker::new(&["lobby"]) else { return };
    let (site, healthy) = (broker.scorer(), Healthy::load());
    let scorer = ready(&site, "");
    broker.kill();
    let (home, mut sensor) = broker.sensor("lobby", "buffer_megabytes: 1, sources: [{file: '-'}]");
    let address = metrics_address(&home);
    let mut air = Air::new(sensor.0.stdin.take().unwrap());
    air.send(&[refused(1), stalled(2)].concat());
    let joins = (100..1000).flat_map(|number| healthy.joins(number..number + 1, AP));
    joins.for_each(|(_, frame)| air.queue(Duration::from_micros(50), &frame).unwrap());
    air.send(&resumed(2));
    wait_until(|| metric(&address, "airlint_frames_total", "") == air.frames as f64);
    let (buffered, dropped) = (
        metric(&address, "airlint_sensor_buffer_bytes", ""),
        metric(&address, "airlint_frames_dropped_total", "overload_join"),
    );
    assert_eq!(metric(&address, "airlint_sensor_buffer_limit_bytes", "stdin"), 1_048_576.0);
    // An event is let in while there is any room, so the last may stick out.
    assert!((1_040_000.0..1_049_600.0).contains(&buffered) && dropped > 0.0, "{buffered} {dropped}");
    assert!(get(&address, "/readyz").unwrap().1.contains("cannot reach the broker"));

    broker.start();
    wait_until(|| metric(&address, "airlint_sensor_buffer_bytes", "") < 1000.0);
    // From here its clock plainly keeps no pace, so the silence below is not taken for a clock being set.
    air.queue(Duration::from_secs(600), &build::beacon(AP, "office")).unwrap();
    air.send(&stalled(3));
    air.play((1..20).map(|half| (Duration::from_millis(500) * half, build::beacon(AP, "office"))));
    drop(air);
    assert!(sensor.exit().success());
    scorer.wait_for_sources(&["finished"]);
    assert_eq!(scorer.metric("airlint_frames_dropped_total", "overload_join\",source=\"hq/lobby"), dropped);
    let failed = scorer.alerts().into_iter().filter(|alert| !["unexpected", "bss_changed"].contains(&&*alert.cause));
    assert_eq!(failed.map(|alert| alert.station.unwrap()).collect::<Vec<_>>(), [3, 1].map(|n| station(n).to_string()));
}

#[test]
fn a_restarted_scorer_sees_a_change_to_a_bss_whose_last_beacon_it_has_acknowledged() {
    let Some(broker) = Broker::new(&["lobby"]) else { return };
    let site = broker.scorer();
    let scorer = ready(&site, "");
    let (_home, mut sensor) = broker.sensor("lobby", "sources: [{file: '-'}]");
    let mut air = Air::new(sensor.0.stdin.take().unwrap());
    air.send(&vec![build::beacon(AP, "office").with(Rsn::psk().element()); 3]);
    wait_until(|| batches(&scorer, "scored") > 0 && scorer.metric("airlint_tokens_total", "") > 0.0);
    scorer.stop();
    assert!(broker.consumer("lobby").ack_floor.stream_sequence > 0);

    let scorer = ready(&site, "");
    air.send(&vec![build::beacon(AP, "office"); 3]);
    let alert = wait_for(|| scorer.alerts().pop());
    assert_eq!([&alert.cause, alert.site(), &alert.sensor], ["bss_changed", "hq", "lobby"]);
    assert!(output_of(&mut scorer.ask("alerts")).contains("sensor lobby at hq"));
}
