//! What a sensor does to healthy traffic raises no alert.

use super::run::{Updates, detector, events_of, mpdu, packets_of, recorded};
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
fn a_filter_that_keeps_only_management_frames() {
    assert_quiet(|mut packets| {
        packets.retain(|packet| mpdu(packet).unwrap().frame.kind().is_management());
        packets
    });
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
