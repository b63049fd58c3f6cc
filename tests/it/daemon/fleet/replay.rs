//! Batches that the test publishes itself, so that it chooses where a scorer stops and what goes wrong on the way.

use std::path::{Path, PathBuf};
use std::time::Duration;

use airlint::capture::Timestamp;
use airlint::serve::nats::batch::{self, Header};
use airlint::serve::nats::subject::Sender;
use airlint::serve::source::State;
use airlint::triage;
use airlint::wire::build::{self, Draft};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::broker::Broker;
use super::{assert_like_scan, batches, ready, recordings};
use crate::daemon::air::{AP, Air, refused, resumed, stalled, station};
use crate::daemon::harness::{Site, wait_until};

type Batch = (String, Vec<u8>);

/// What a sensor would publish of a capture, in batches of `size` events.
fn publish_as(sensor: &str, path: &Path, size: usize) -> Vec<Batch> {
    let mut events = Vec::new();
    let each = |event| {
        events.push(event);
        Ok(())
    };
    triage::read_files(&[path.into()], &triage::Settings::default(), each).unwrap();
    let count = events.len().div_ceil(size) as u64;
    let batches = events.chunks(size).zip(1..).map(|(events, number)| {
        let (mut bytes, file, is_last) = (Vec::new(), Some(path.display().to_string()), number == count);
        events.iter().for_each(|event| batch::append(&mut bytes, event.clone()));
        let state = if is_last { State::Finished } else { State::Capturing };
        let header = Header { run: 1, number, radio: None, file, state, is_last, totals: Default::default() };
        (Sender::new("hq", sensor).unwrap().events(), batch::encode(header, &bytes))
    });
    batches.collect()
}

/// Each part is followed by that many seconds of beacons.
fn capture(site: &Site, name: &str, start: Timestamp, parts: &[(Vec<Draft>, u32)]) -> PathBuf {
    let mut air = Air::new(site.file(name));
    air.time = start;
    for (frames, seconds) in parts {
        air.send(frames);
        air.play((1..=*seconds).map(|second| (Duration::from_secs(second.into()), build::beacon(AP, "office"))));
    }
    site.path(name)
}

#[test]
fn wherever_a_scorer_stops_dies_or_is_replaced_the_incidents_are_those_of_scan() {
    let (Some(broker), mut rng) = (Broker::new(&[""; 0]), Xoshiro256PlusPlus::seed_from_u64(1)) else { return };
    // An incident and a crowd that outlast any replay.
    let chronic: Vec<_> = (0..24)
        .map(|turn| ([refused(1), refused(10 + turn)].concat(), [9, 9, 9, 9, 9, 290][turn as usize % 6]))
        .collect();
    let mut files = vec![capture(&broker.site, "chronic.pcap", Timestamp::now(), &chronic)];
    files.extend(recordings().into_iter().filter(|path| !path.parent().unwrap().ends_with("bss_changed")));
    let mut acts: [Vec<Batch>; 4] = Default::default();
    for (number, path) in files.iter().enumerate() {
        let batches = publish_as(&format!("s{number}"), path, if number == 0 { 40 } else { 12 });
        let mut cuts = [(); 3].map(|()| rng.random_range(0..batches.len()));
        cuts.sort_unstable();
        for (at, batch) in batches.into_iter().enumerate() {
            acts[cuts.partition_point(|&cut| cut <= at)].push(batch);
        }
    }
    let [first, second, third, fourth] = acts;
    let (site, other) = (broker.scorer(), broker.scorer());
    let scorer = ready(&site, "");
    broker.publish(first.clone());
    wait_until(|| batches(&scorer, "scored") == first.len());
    scorer.stop();

    let scorer = ready(&site, "");
    broker.publish(second.clone());
    wait_until(|| batches(&scorer, "scored") == second.len());
    drop(scorer);
    broker.publish(third);

    let (replaced, successor) = (ready(&site, ""), ready(&other, ""));
    broker.publish(fourth);
    wait_until(|| replaced.metric("airlint_fleet_partitions", "") == 0.0);
    assert!(replaced.get("/readyz").1.contains("give each its own --share"));
    successor.wait_for_sources(&vec!["finished"; files.len()]);
    assert_eq!(batches(&successor, "missing"), 0);
    successor.stop();
    assert_like_scan(broker.incidents(), &files);
}

#[test]
fn a_scorer_acknowledges_only_what_no_open_episode_needs() {
    let Some(broker) = Broker::new(&[""; 0]) else { return };
    let path = capture(&broker.site, "a.pcap", Timestamp::now(), &[(refused(1), 200), (stalled(2), 10)]);
    let sent = publish_as("lobby", &path, 1);
    let is_frame = |(_, bytes): &Batch| matches!(batch::decode(bytes).unwrap().1[0].body, triage::Body::Station { .. });
    let frames: Vec<_> = (0..sent.len()).filter(|&at| is_frame(&sent[at])).collect();
    let (joins, stalls) = (frames[4], frames[frames.len() - 1] + 1);
    let site = broker.scorer();
    let scorer = ready(&site, "");
    broker.publish(sent[..stalls].to_vec());
    wait_until(|| batches(&scorer, "scored") == stalls && broker.consumer("lobby").num_ack_pending == stalls - joins);
    drop(scorer);

    let scorer = ready(&site, "");
    broker.publish(sent[stalls..].to_vec());
    assert_eq!(scorer.alert_for(station(2)).cause, "eapol_timeout");
    wait_until(|| broker.consumer("lobby").num_ack_pending == 0);
    assert_eq!(scorer.metric("airlint_alerts_total", ""), 1.0);
    scorer.stop();
    assert_like_scan(broker.incidents(), &[path]);
}

#[test]
fn skewed_clocks_a_backlog_repeats_gaps_and_rubbish_time_no_join_out() {
    let Some(broker) = Broker::new(&[""; 0]) else { return };
    let year = |year: i64| Timestamp((year - 1970) * 31_557_600_000_000_000);
    let slow = |sensor: &str, start| {
        let parts = [(stalled(1), 3), (resumed(1), 20)];
        publish_as(sensor, &capture(&broker.site, sensor, start, &parts), 1)
    };
    let (behind, ahead, mut lossy) = (slow("behind", year(1971)), slow("ahead", year(2090)), slow("lossy", year(2027)));
    let is_answer = |(_, bytes): &Batch| matches!(&batch::decode(bytes).unwrap().1[0].body, triage::Body::Station { frame, .. } if frame.number > 7);
    let pause = behind.iter().position(is_answer).unwrap();
    lossy.retain(|batch| !is_answer(batch));
    let witness = capture(&broker.site, "witness", year(2027), &[(stalled(2), 600)]);
    let subject = &behind[0].0;
    let rubbish = [
        (subject.clone(), vec![1, 255, 255]),
        (subject.clone(), vec![1; 200_000]),
        (format!("{subject}.x"), behind[0].1.clone()),
    ];

    let site = broker.scorer();
    let scorer = ready(&site, "");
    broker
        .publish([&behind[..pause], &ahead[..pause], &rubbish, &publish_as("witness", &witness, 100), &lossy].concat());
    scorer.alert_for(station(2));
    scorer.process.signal("STOP");
    broker.publish([&ahead[pause - 2..], &behind[pause..]].concat());
    scorer.process.signal("CONT");
    scorer.wait_for_sources(&["finished"; 4]);
    assert_eq!(["repeated", "missing", "refused"].map(|outcome| batches(&scorer, outcome)), [2, 3, 3]);
    assert_eq!(scorer.metric("airlint_joins_total", "joined"), 2.0);
    let failed = scorer.alerts().into_iter().filter(|alert| alert.cause != "unexpected");
    assert_eq!(
        failed.map(|alert| (alert.sensor, alert.cause)).collect::<Vec<_>>(),
        [("witness".into(), "eapol_timeout".into())]
    );
}
