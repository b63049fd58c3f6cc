//! No input panics the path from frames to alerts, or makes it grow without end.

use airlint::capture::Timestamp;
use airlint::detect::{Alert, Observer, Origin};
use airlint::report::text;
use airlint::triage::{Settings, Triage};
use airlint::wire::Radio;
use airlint::wire::build::{Draft, RADIOTAP};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::run::{Updates, borrowed, detector, events_of, mpdu, packets_of, recorded};
use super::script::Player;
use crate::capture::Owned;
use crate::dissect::samples;

/// The checksum is made anew, so that the damage gets past triage.
fn mutated(frame: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = frame.to_vec();
    for _ in 0..rng.random_range(0..4) {
        let at = rng.random_range(..=bytes.len());
        match (rng.random_range(0..8), bytes.get_mut(at)) {
            (0, _) => bytes.truncate(at),
            (1, _) | (_, None) => bytes.extend((0..rng.random_range(1..600)).map(|_| rng.random::<u8>())),
            (2, _) => rng.fill(&mut bytes[at..]),
            (3, Some(byte)) => *byte = [0, 0xff][rng.random_range(0..2)],
            (_, Some(byte)) => *byte ^= 1 << rng.random_range(0..8),
        }
    }
    let mhz = if rng.random_bool(0.9) { 2437 } else { rng.random() };
    Draft(bytes).radiotap_at(Radio { mhz: Some(mhz), dbm: Some(rng.random()) })
}

#[test]
fn mutated_frames_at_any_time_give_well_formed_alerts() {
    let (mut detector, mut rng, mut alerts) = (detector(), StdRng::seed_from_u64(4), 0);
    let frames_of = |packets: Vec<Owned>| packets.iter().map(|one| mpdu(one).unwrap().frame.bytes().into()).collect();
    let real = recorded("check").into_iter().map(|file| frames_of(packets_of(&file)));
    let built: Vec<Vec<u8>> = samples::frames().into_iter().map(|draft| draft.0).collect();
    for (index, frames) in real.chain(std::iter::repeat_n(built, 30)).enumerate() {
        let (mut time, mut packets) = (Timestamp(0), Vec::new());
        for (frame, number) in frames.iter().take(400).zip(1..) {
            time.0 = match rng.random_range(0..400) {
                0 => [i64::MIN, i64::MAX, rng.random()][rng.random_range(0..3)],
                1..10 => time.0.saturating_add(rng.random_range(-9_000_000_000..40_000_000_000)),
                _ => time.0.saturating_add(rng.random_range(0..50_000_000)),
            };
            let data = mutated(frame, &mut rng);
            let wire_len = data.len() + 50 * usize::from(rng.random_bool(0.05));
            packets.push(Owned { number, time, link_type: RADIOTAP, wire_len, data });
        }
        for alert in Updates::of(&mut detector, &events_of(&packets, index % 20 == 0)).0 {
            let cited = alert.fields[0].frame.unwrap();
            assert!(alert.score.is_finite() && (1..=packets.len() as u64).contains(&cited), "{alert:#?}");
            assert!(text::alert(&alert).contains(alert.cause.name()));
            serde_json::from_str::<Alert>(&serde_json::to_string(&alert).unwrap()).unwrap();
            alerts += 1;
        }
    }
    assert!(alerts > 100, "only {alerts} alerts");
}

struct Discard;

impl Observer for Discard {}

/// Each wave has more refused stations, made-up addresses and BSSIDs than any table holds. All come too fast to expire.
#[test]
fn a_second_wave_of_addresses_takes_the_place_of_the_first() {
    let (mut player, mut triage, mut detector) = (Player::default(), Triage::new(&Settings::default()), detector());
    let source = detector.open(Origin::default());
    let [first, second] = [(); 2].map(|()| {
        player.play("pace-us:2 ap:0 17000x( next data data auth:17 )");
        player.play("ap:1 66000x( next auth ) 9000x( next made-up-beacon )");
        let (packets, mut events) = (std::mem::take(&mut player.air.packets), Vec::new());
        let growth = allocation_counter::measure(|| {
            for chunk in packets.chunks(256) {
                chunk.iter().for_each(|packet| triage.packet(&borrowed(packet), &mut events));
                events.drain(..).for_each(|event| detector.push(source, &event));
                detector.flush(&mut Discard).unwrap();
            }
        });
        growth.bytes_current
    });
    eprintln!("the first wave took {} MB, the second {} MB more", first >> 20, second >> 20);
    assert!(second < first / 8 && first < 256 << 20, "{first} bytes, then {second} more");
    assert!(triage.counts().evicted > 0 && detector.stations().count() < 17_000);
}
