//! The number of links, of watchers, and of a sensor's sources.

use airlint::serve::client::Client;
use airlint::serve::nats::batch::{self, Header};
use airlint::serve::nats::subject::Sender;
use airlint::serve::proto::WatchAlertsRequest;
use airlint::serve::source::State;
use airlint::token::Layout;
use airlint::wire::Mac;
use airlint::wire::build::{Pair, RADIOTAP};

use super::{cap, capped, untrained};
use crate::daemon::fleet::broker::Broker;
use crate::daemon::fleet::ready;
use crate::daemon::harness::{Site, wait_until};
use crate::dissect::samples::PAIR;
use crate::support::pcapng;

#[test]
fn a_scan_says_when_it_forgot_links_past_the_limit() {
    let join = |number: u16| {
        let [high, low] = number.to_be_bytes();
        let up = Pair { station: Mac([2, 0, 0, 0, high, low]), ..PAIR }.up();
        [up.auth(0, 1, 0).sequence(1).radiotap(), up.assoc_request().sequence(2).radiotap()]
    };
    let site = Site::new();
    site.write("input", pcapng(RADIOTAP, &Vec::from_iter((0..=16_384).flat_map(join))));
    site.write("model", untrained(Layout::Fields));
    let output = capped(&site, "scan --json --model model input").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("the quietest were forgotten"), "{said}");
}

#[test]
fn a_watcher_past_the_limit_is_refused_until_another_leaves() {
    let site = Site::new();
    let daemon = site.start("-r -");
    cap(&daemon, 256);
    let watch = |client: &mut Client| client.call(async |stub| stub.watch_alerts(WatchAlertsRequest::default()).await);
    let mut connections = Vec::from_iter((0..4).map(|_| {
        let mut client = daemon.client();
        (Vec::from_iter((0..64).map(|_| watch(&mut client).unwrap())), client)
    }));
    let mut late = daemon.client();
    let error = watch(&mut late).unwrap_err().to_string();
    assert!(error.contains("256 watchers"), "{error}");
    connections.pop();
    wait_until(|| watch(&mut late).is_ok());
}

#[test]
fn a_scorer_refuses_the_sources_of_a_sensor_past_the_limit() {
    let Some(broker) = Broker::new(&[""; 0]) else { return };
    let site = broker.scorer();
    let scorer = ready(&site, "");
    cap(&scorer, 256);
    broker.publish((0..20).map(|radio| {
        let (radio, state, totals) = (Some(format!("mon{radio}")), State::Capturing, Default::default());
        let header = Header { run: 1, number: 1, radio, file: None, state, is_last: false, totals };
        (Sender::new("hq", "lobby").unwrap().events(), batch::encode(header, &[]))
    }));
    wait_until(|| scorer.metric("airlint_fleet_batches_total", "refused") == 4.0);
    scorer.wait_for_log("its sensor has 16 other sources");
    assert_eq!(scorer.status().sources.len(), 16);
}
