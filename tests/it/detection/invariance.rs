//! Alerts and scores depend on a source's events alone, not on how the work was batched.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use airlint::detect::{Alert, Detector, Observer, Origin, Scored, SourceId};
use airlint::triage::Event;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::cases;
use super::run::{Updates, detector, engine, events_of, packets_of, recorded};
use super::script::play;

/// Sums are taken in another order when a batch has another shape.
const TOLERANCE: f32 = 0.01;
const ROUNDS: usize = 8;

static SOURCES: LazyLock<Vec<Vec<Event>>> = LazyLock::new(|| {
    let composed = ["failures", "incidents", "networks"].into_iter().flat_map(cases::load);
    let real = recorded("check").into_iter().step_by(8).map(|file| events_of(&packets_of(&file), false));
    composed.map(|case| case.air.events()).chain(real).collect()
});

/// Each source alone, scored in one go.
static UNDISTURBED: LazyLock<Log> = LazyLock::new(|| {
    let (mut detector, mut log) = (detector(), Log::default());
    for (source, events) in open_all(&mut detector) {
        events.iter().for_each(|event| detector.push(source, event));
        detector.close(source, &mut log).unwrap();
    }
    log
});

#[derive(Default)]
struct Log {
    /// By sensor: each update, without the numbers that the tolerance applies to.
    alerts: BTreeMap<String, Vec<Alert>>,
    /// The loss of every token, then the score, of each moment.
    numbers: BTreeMap<SourceId, Vec<f32>>,
}

impl Observer for Log {
    fn alert(&mut self, alert: &Alert) {
        let mut alert = Alert { score: 0.0, ..alert.clone() };
        alert.fields.truncate(1);
        (alert.fields[0].loss, alert.fields[0].score, alert.fields[0].expected) = Default::default();
        self.alerts.entry(alert.sensor.clone()).or_default().push(alert);
    }

    fn scored(&mut self, scored: &Scored) {
        let losses = scored.tokens.iter().map(|judged| judged.loss.total());
        self.numbers.entry(scored.source).or_default().extend(losses.chain([scored.score]));
    }
}

fn open_all(detector: &mut Detector) -> Vec<(SourceId, &'static [Event])> {
    let origin = |index: usize| Origin { sensor: index.to_string(), ..Origin::default() };
    SOURCES.iter().enumerate().map(|(index, events)| (detector.open(origin(index)), &events[..])).collect()
}

/// Feeds all sources to one detector, cut at random frames, with `each_event` and `each_round` in between.
fn assert_unchanged(
    mut each_event: impl FnMut(&mut Detector, &mut Log),
    mut each_round: impl FnMut(&mut Detector, &mut Log),
) {
    let (mut detector, mut log, mut rng) = (detector(), Log::default(), StdRng::seed_from_u64(1));
    let mut sources = open_all(&mut detector);
    for rounds_left in (1..=ROUNDS).rev() {
        for (source, events) in &mut sources {
            let frames: Vec<_> = (0..events.len()).filter(|&at| events[at].is_join()).collect();
            let cut = frames.get(rng.random_range(..=2 * frames.len() / rounds_left)).filter(|_| rounds_left > 1);
            for event in events.split_off(..cut.map_or(events.len(), |at| at + 1)).unwrap() {
                detector.push(*source, event);
                each_event(&mut detector, &mut log);
            }
        }
        each_round(&mut detector, &mut log);
    }
    sources.iter().for_each(|&(source, _)| detector.close(source, &mut log).unwrap());

    assert!(UNDISTURBED.alerts.len() > 50 && log.alerts.len() == UNDISTURBED.alerts.len());
    for (sensor, alerts) in &UNDISTURBED.alerts {
        assert!(*alerts == log.alerts[sensor], "source {sensor} sends other updates");
    }
    for (source, numbers) in &UNDISTURBED.numbers {
        assert_eq!(numbers.len(), log.numbers[source].len(), "{source:?}");
        let error = numbers.iter().zip(&log.numbers[source]).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
        assert!(error.unwrap() < TOLERANCE, "{source:?} is off by {error:?}");
    }
}

#[test]
fn whenever_the_queue_is_flushed() {
    for share in [1.0, 0.05, 0.0] {
        let mut rng = StdRng::seed_from_u64(2);
        let sometimes = |detector: &mut Detector, log: &mut Log| {
            if rng.random_bool(share) {
                detector.flush(log).unwrap();
            }
        };
        assert_unchanged(sometimes, |_, _| {});
    }
}

#[test]
fn whenever_the_model_is_swapped_for_itself() {
    let mut rng = StdRng::seed_from_u64(3);
    let leaving_some_queued = |detector: &mut Detector, log: &mut Log| {
        if rng.random_bool(0.002) {
            detector.flush(log).unwrap();
        }
    };
    assert_unchanged(leaving_some_queued, |detector, _| detector.swap(engine()));
}

#[test]
fn whenever_a_crowd_takes_every_state_slot() {
    let crowd = play("pace-us:10 2500x( next data data )").events();
    let push_in = |detector: &mut Detector, log: &mut Log| {
        detector.flush(log).unwrap();
        Updates::of(detector, &crowd);
    };
    assert_unchanged(|_, _| {}, push_in);
}
