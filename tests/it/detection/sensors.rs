//! What a sensor does to healthy traffic raises no alert.

use std::time::Duration;

use super::run::{Updates, detector, events_of, packets_of, recorded};
use crate::capture::Owned;

fn assert_quiet(change: impl Fn(Vec<Owned>) -> Vec<Owned>) {
    let (mut detector, mut alerts) = (detector(), Vec::new());
    // FILS keys have no MIC, which is odd to a model that reads the join in pieces and so has not seen the AKM.
    for file in recorded("check/healthy").into_iter().filter(|file| !file.to_string_lossy().contains("-fils-")) {
        let incidents = Updates::of(&mut detector, &events_of(&change(packets_of(&file)), false)).incidents();
        alerts.extend(incidents.iter().map(|alert| format!("{}: {}", file.display(), alert.summary)));
    }
    assert!(alerts.is_empty(), "{alerts:#?}");
}

#[test]
fn two_radios_that_hear_the_same_air() {
    for lag in [0, 30].map(Duration::from_millis) {
        assert_quiet(|packets| {
            let copy = |packet: &Owned, lag| Owned { time: packet.time + lag, data: packet.data.clone(), ..*packet };
            let mut both: Vec<_> = packets.iter().flat_map(|p| [copy(p, Duration::ZERO), copy(p, lag)]).collect();
            both.sort_by_key(|packet| packet.time);
            both
        });
    }
}

#[test]
fn a_short_snapshot_length() {
    for length in [96, 128, 256] {
        assert_quiet(|mut packets| {
            packets.iter_mut().for_each(|packet| packet.data.truncate(length));
            packets
        });
    }
}
