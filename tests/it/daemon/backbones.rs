//! Every backbone of the study as the daemon's scorer.

use airlint::detect::Model;
use airlint::model::Weights;
use airlint::train::Preset;

use super::air::{Air, refused, station};
use super::harness::{Site, json_values, wait_until};
use crate::support::output_of;

#[test]
fn each_backbone_swaps_in_during_a_join_and_scores_it_as_scan_does() {
    let site = Site::new();
    let mut daemon = site.start("-r -");
    let (mut air, mut sent) = (daemon.air(), 0.0);
    for (name, number) in ["transformer-pp", "bitnet", "matmul-free"].into_iter().zip(1..) {
        let mut checkpoint = Model::builtin().unwrap().checkpoint().clone();
        checkpoint.architecture = Preset::named(name).unwrap().architecture;
        checkpoint.weights = Weights::random(&checkpoint.architecture, &checkpoint.shape, 1).unwrap().settled();
        checkpoint.save(site.path(name)).unwrap();
        let join = refused(number);
        Air::new(site.file("join.pcap")).send(&join);
        let scanned = json_values(&output_of(site.airlint("scan --json join.pcap --model").arg(name))).remove(0);

        air.send(&join[..3]);
        wait_until(|| daemon.metric("airlint_frames_scored_total", "") == sent + 3.0);
        daemon.client().load_model(&site.path(name)).unwrap();
        air.send(&join[3..]);
        sent += join.len() as f64;
        let alert = daemon.alert_for(station(number));
        assert_eq!((alert.cause.as_str(), scanned["model"].as_str()), ("ap_full", Some(alert.model.as_str())));
        let (loss, expected) = (alert.fields[0].loss(), scanned["fields"][0]["loss"].as_f64().unwrap());
        assert!(loss > 1.0 && (loss - expected).abs() < 0.015, "{name}: {loss} {expected}");
    }
}
