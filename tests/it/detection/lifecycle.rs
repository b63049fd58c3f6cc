//! The updates that an incident sends over its life.

use airlint::detect::{Alert, Cause, Finder};

use super::air::ap;
use super::run::{Updates, detector};
use super::script::play;

fn updates(script: &str) -> Vec<Alert> {
    Updates::of(&mut detector(), &play(script).events()).0
}

/// The updates of a script's one incident, without those that add only evidence.
fn life(script: &str) -> Vec<String> {
    let updates = updates(script);
    assert!(updates.iter().all(|alert| alert.id == updates[0].id), "{updates:#?}");
    let describe = |alert: &Alert| {
        let recovered = if alert.recovered { " recovered" } else { "" };
        format!("{} {} x{}{recovered}", alert.state.name(), alert.severity.name(), alert.count)
    };
    let mut life: Vec<_> = updates.iter().map(describe).collect();
    life.dedup();
    life
}

#[test]
fn a_note_rises_with_repeats_then_recovers_and_closes() {
    assert_eq!(
        life("sae 3x( auth auth:0 assoc assoc:53 1s ) admit-sae keys data 6s"),
        ["open info x1", "open info x2", "open error x3", "open warning x3 recovered", "closed warning x3 recovered"]
    );
}

#[test]
fn a_note_rises_with_time_alone() {
    assert_eq!(life("auth auth:0 assoc assoc:30 8s"), ["open info x1", "closed info x1"]);
    assert_eq!(life("auth auth:0 assoc assoc:30 12s"), ["open info x1", "open error x1", "closed error x1"]);
}

#[test]
fn an_incident_closes_after_five_quiet_minutes() {
    let incidents = |pause| {
        let events = play(&format!("auth auth:17 {pause} auth auth:17")).events();
        Updates::of(&mut detector(), &events).incidents().iter().map(|alert| alert.count).collect::<Vec<_>>()
    };
    assert_eq!((incidents("280s"), incidents("340s")), (vec![2], vec![1, 1]));
}

#[test]
fn model_and_protocol_both_get_the_credit_for_a_refusal() {
    let alert = updates("1s auth auth:0 assoc assoc:17").remove(0);
    assert_eq!(alert.detected_by, [Finder::Model, Finder::Protocol]);
    assert_eq!(alert.fields[0].expected[0].value, "0");
    assert!(alert.score >= detector().threshold());
}

#[test]
fn many_stations_that_fail_alike_add_one_alert_for_their_bss() {
    let summed_up = |script| {
        let incidents = Updates::of(&mut detector(), &play(script).events()).incidents();
        let (bss, stations): (Vec<_>, Vec<_>) = incidents.into_iter().partition(|alert| alert.station.is_none());
        assert!(bss.iter().all(|alert| (alert.cause, alert.bssid) == (Cause::ApFull, Some(ap(0)))), "{bss:#?}");
        (stations.len(), bss.iter().map(|alert| alert.stations.unwrap()).collect::<Vec<_>>())
    };
    assert_eq!(summed_up("8x( next auth auth:0 assoc assoc:17 1s )"), (8, vec![8]));
    assert_eq!(summed_up("200x( next auth auth:0 assoc assoc:17 ) 6s"), (200, vec![200]));
    assert_eq!(summed_up("8x( next auth auth:0 assoc assoc:17 20s )"), (8, vec![]));
    assert_eq!(summed_up("4x( next auth auth:17 1s ) 4x( next auth auth:1 1s )"), (8, vec![]));
}
