//! Brokers that are set up otherwise than a fleet expects.

use airlint::serve::nats::subject::Sender;
use async_nats::jetstream::stream::{Config, RetentionPolicy};

use super::broker::Broker;
use super::ready;
use crate::daemon::access::certify;
use crate::daemon::air::{Air, refused, station};
use crate::daemon::harness::{Process, refusal, wait_until};
use crate::support::output_of;

#[test]
fn a_sensor_and_its_check_say_why_it_cannot_publish() {
    let Some(mut broker) = Broker::new(&["lobby"]) else { return };
    certify(&broker.site, "other", None);
    let home =
        broker.site_of("lobby", "sensor: {site: hq, name: lobby, shutdown_seconds: 1, sources: [{file: a.pcap}]}");
    Air::new(home.file("a.pcap")).send(&refused(1));
    assert!(refusal(&mut home.airlint("sensor -c airlint.yaml -r missing.pcap")).contains("missing.pcap"));
    for (name, expected) in [("lobby", "start a scorer"), ("cellar", "the broker says")] {
        let sensor = |more| home.airlint(&format!("sensor -c airlint.yaml --name {name} {more}"));
        assert!(refusal(&mut sensor("--check")).contains(expected));
        let mut sensor = Process::spawn(sensor("").stderr(home.file("log")));
        wait_until(|| home.read("log").contains(expected));
        sensor.signal("TERM");
        assert!(!sensor.exit().success() && home.read("log").contains("had not reached the broker"));
    }

    let site = broker.scorer();
    ready(&site, "").stop();
    let check = || home.airlint("sensor -c airlint.yaml --check");
    assert_eq!(output_of(&mut check()).matches("ok  ").count(), 3);
    assert_eq!(broker.messages("AIRLINT_EVENTS").len(), 0);
    for (from, to, expected) in
        [("user: lobby", "user: nobody", "authorization"), ("ca.pem", "other.pem", "certificate")]
    {
        home.write("wrong.yaml", home.read("airlint.yaml").replace(from, to));
        let said = refusal(&mut home.airlint("sensor -c wrong.yaml --check"));
        assert!(said.contains(expected) && !said.contains("sesame"), "{said}");
    }
    broker.change("events.*.hq.lobby", "events.*.hq.hall");
    let said = refusal(&mut check());
    assert!(said.contains("Violation for Publish") && said.contains("airlint.events.5.hq.lobby"), "{said}");
}

#[test]
fn a_scorer_and_its_check_refuse_a_broker_that_would_lose_batches() {
    let Some(mut broker) = Broker::new(&[""; 0]) else { return };
    let site = broker.scorer();
    let check = || site.airlint("check -c airlint.yaml");
    output_of(&mut check());
    let (name, subjects) = ("AIRLINT_EVENTS".into(), vec!["airlint.events.>".into()]);
    let stream = Config { name, subjects, retention: RetentionPolicy::Interest, ..Config::default() };
    broker.admin(async |jetstream| drop(jetstream.create_stream(stream).await.unwrap()));
    let scorer = site.start("");
    let both_say = |expected| {
        assert!(refusal(&mut check()).contains(expected));
        wait_until(|| scorer.get("/readyz").1.contains(expected));
    };
    both_say("retention policy `limits`");
    broker.change("jetstream {", "max_payload: 64KB\njetstream {");
    both_say("raise it to 131072");
    broker.change("max_payload: 64KB\njetstream {store_dir: store}", "");
    assert!(refusal(&mut check()).contains("turn it on"));
}

#[test]
fn a_scorer_keeps_to_a_brokers_limits_and_is_not_ready_while_it_takes_no_alerts() {
    let Some(mut broker) = Broker::new(&["lobby"]) else { return };
    let limits = "limits {max_request_batch: 4, max_ack_pending: 1000}, ";
    broker.change("jetstream {", &format!("max_payload: 128KB\njetstream {{{limits}"));
    let site = broker.scorer();
    let scorer = ready(&site, "");
    broker.admin(async |jetstream| {
        let config = jetstream.get_stream("AIRLINT_ALERTS").await.unwrap().cached_info().config.clone();
        jetstream.update_stream(Config { max_message_size: 1, ..config }).await.unwrap();
    });
    let (_home, mut sensor) = broker.sensor("lobby", "sources: [{file: '-'}]");
    Air::new(sensor.0.stdin.take().unwrap()).send(&refused(1));
    wait_until(|| scorer.get("/readyz").1.contains("takes no alerts"));

    broker.admin(async |jetstream| jetstream.delete_stream("AIRLINT_ALERTS").await.unwrap());
    wait_until(|| scorer.get("/readyz").0 == 200 && broker.consumer("lobby").ack_floor.stream_sequence > 0);
    assert_eq!(broker.incidents()[0]["station"], station(1).to_string());
}

#[test]
fn a_scorer_gives_way_to_one_whose_bookmark_it_cannot_read() {
    let Some(broker) = Broker::new(&[""; 0]) else { return };
    let (site, partition) = (broker.scorer(), Sender::new("hq", "lobby").unwrap().partition());
    let scorer = ready(&site, "");
    broker.publish([(format!("$KV.airlint_bookmarks.{partition}"), vec![u8::MAX])]);
    broker.admin(async |jetstream| {
        let events = jetstream.get_stream("AIRLINT_EVENTS").await.unwrap();
        events.delete_consumer(&format!("partition-{partition}")).await.unwrap();
    });
    wait_until(|| scorer.metric("airlint_fleet_partitions", "") == 31.0);
}
