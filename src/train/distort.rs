//! A healthy join as a worse sensor would have heard it, at another site's pace.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::stream::{Digest, SILENCE};
use crate::triage::{Body, Event, FrameEvent, Side};
use crate::wire::build::{Draft, Pair, Payload, Sender};
use crate::wire::{Field, Framing, Kind};

/// How often each distortion is applied. They combine, and about half of all joins are left with none but their pace.
const LOSSY: f64 = 0.15;
const BURST_LOST: f64 = 0.1;
const ONE_SIDED: f64 = 0.12;
const BEGINS_LATE: f64 = 0.08;
const ENDS_EARLY: f64 = 0.15;
const FALSE_START: f64 = 0.12;
const QUITS: f64 = 0.15;
/// Many clients open EAP with an EAPOL-Start.
const PROMPTS: f64 = 0.3;
/// The chance that a frame is sent again, too late to count as a retransmission.
const REPEATED: f64 = 0.01;
/// Reasons for an ordinary disconnect: unspecified, no longer valid, leaving, idle, leaving.
const GOODBYES: [u16; 5] = [1, 2, 3, 4, 8];
const MAX_BURST: usize = 8;
const LOSS_RATES: [f64; 3] = [0.05, 0.15, 0.3];
const PACES: [f64; 6] = [0.3, 1.0, 1.0, 1.0, 3.0, 10.0];
/// The chance that one frame comes late, as from a sleepy client or a distant server, and by how much at most.
const DELAY: (f64, f64) = (0.02, 2.0);
/// The chance that a connection has been idle before it is steered or ended.
const IDLE: (f64, Duration) = (0.3, Duration::from_secs(20));
/// Longer gaps are protocol timers, which a slow site does not stretch.
const TIMER: Duration = Duration::from_millis(300);

/// The stream is told what a real sensor could know of the loss: sequence numbers skip, and a side goes unheard.
pub fn distort(events: &[Event], rng: &mut impl Rng) -> Vec<Event> {
    let events = &stumble(events, rng);
    let burst = rng.random_range(0..events.len());
    let burst = burst..burst + if rng.random_bool(BURST_LOST) { rng.random_range(2..=MAX_BURST) } else { 0 };
    let loss_rate = if rng.random_bool(LOSSY) { *LOSS_RATES.choose(rng).unwrap_or(&0.0) } else { 0.0 };
    let unheard = rng.random_bool(ONE_SIDED).then(|| any_side(rng));
    let first = if rng.random_bool(BEGINS_LATE) { rng.random_range(0..events.len()) } else { 0 };
    let last = if rng.random_bool(ENDS_EARLY) { rng.random_range(first..events.len()) } else { events.len() };
    let pace = *PACES.choose(rng).unwrap_or(&1.0);

    let (mut out, mut missed, mut spoke) = (Vec::new(), [0u16; 2], [false; 2]);
    let (mut was, mut clock) = (events[0].clock, events[0].clock);
    for (index, mut event) in events.iter().cloned().enumerate() {
        let gap = event.clock.since(std::mem::replace(&mut was, event.clock));
        let delay = if rng.random_bool(DELAY.0) { DELAY.1 * rng.random::<f64>().powi(2) } else { 0.0 };
        clock = clock + if gap < TIMER { gap.mul_f64(pace) } else { gap } + Duration::from_secs_f64(delay);
        if interrupts(&event) && rng.random_bool(IDLE.0) {
            clock = clock + IDLE.1;
        }
        event.clock = clock;
        if let Body::Station { from, hearing, .. } = &mut event.body {
            if !(first..=last).contains(&index)
                || burst.contains(&index)
                || unheard == Some(*from)
                || rng.random_bool(loss_rate)
            {
                missed[*from as usize] = missed[*from as usize].saturating_add(1);
                continue;
            }
            let missed = std::mem::take(&mut missed[*from as usize]);
            hearing.sequence_step = hearing.sequence_step.map(|step| step.saturating_add(missed));
            spoke[*from as usize] = true;
            if unheard.is_some() || first > 0 {
                [hearing.station_heard, hearing.ap_heard] = spoke;
            }
        }
        out.push(event);
    }
    listened_to(&out)
}

/// A station may get part of the way and begin again, and either side may say something twice or hang up.
fn stumble(events: &[Event], rng: &mut impl Rng) -> Vec<Event> {
    let start = if rng.random_bool(FALSE_START) { rng.random_range(0..events.len().min(16)) } else { 0 };
    let (mut out, mut later) = (Vec::with_capacity(events.len()), Duration::ZERO);
    for (index, event) in events[..start].iter().chain(events).enumerate() {
        if index == start && start > 0 {
            later += events[start - 1].clock.since(events[0].clock) + SILENCE.mul_f64(1.5 * rng.random::<f64>());
        }
        out.push(Event { clock: event.clock + later, ..event.clone() });
        if matches!(event.body, Body::Station { .. }) && rng.random_bool(REPEATED) {
            later += Duration::from_secs_f64(rng.random());
            out.push(Event { clock: event.clock + later, ..event.clone() });
        }
    }
    if rng.random_bool(PROMPTS)
        && let Some(at) = out.iter().position(asks_identity)
        && let Some(start) = in_place_of(&out[at], Side::Station, |sender| sender.data(Payload::eapol(1, &[])))
    {
        out.insert(at + rng.random_range(0..2), start);
    }
    if rng.random_bool(QUITS) {
        out.truncate(rng.random_range(1..=2 * out.len()));
        out.extend(out.last().and_then(|last| hang_up(last, rng)));
    }
    out
}

fn hang_up(last: &Event, rng: &mut impl Rng) -> Option<Event> {
    let (from, reason, kind) = (any_side(rng), *GOODBYES.choose(rng)?, rng.random::<bool>());
    let event = in_place_of(last, from, |sender| if kind { sender.deauth(reason) } else { sender.disassoc(reason) })?;
    Some(Event { clock: last.clock + Duration::from_secs_f64(rng.random()), ..event })
}

/// Another frame on the same link at the same time.
fn in_place_of(event: &Event, from: Side, build: impl FnOnce(Sender) -> Draft) -> Option<Event> {
    let Body::Station { link, hearing, frame, .. } = &event.body else { return None };
    let pair = Pair { station: link.station, ap: link.bssid };
    let bytes = build(if from == Side::Station { pair.up() } else { pair.down() }).0.into();
    let frame = FrameEvent { bytes, framing: Framing::default(), fault: None, ..**frame }.into();
    Some(Event { body: Body::Station { link: *link, from, hearing: hearing.clone(), frame }, ..*event })
}

fn any_side(rng: &mut impl Rng) -> Side {
    if rng.random() { Side::Station } else { Side::Ap }
}

fn asks_identity(event: &Event) -> bool {
    matches!(&event.body, Body::Station { from: Side::Ap, frame, .. } if Digest::of(frame).uint(Field::EapType) == Some(1))
}

fn interrupts(event: &Event) -> bool {
    let Body::Station { frame, .. } = &event.body else { return false };
    frame.frame().is_some_and(|frame| matches!(frame.kind(), Kind::Action | Kind::Deauth | Kind::Disassoc))
}

/// Adds the beacons and the time that make each long gap, and the end, a silence.
pub fn listened_to(events: &[Event]) -> Vec<Event> {
    let mut out = Vec::with_capacity(events.len() + 8);
    for (index, event) in events.iter().enumerate() {
        out.push(event.clone());
        if let Body::Station { link, .. } = event.body
            && events.get(index + 1).is_none_or(|next| next.clock.since(event.clock) >= SILENCE)
        {
            let after = |seconds| Event {
                clock: event.clock + Duration::from_secs(seconds),
                body: Body::Heard(link.bssid),
                ..*event
            };
            out.extend((1..=SILENCE.as_secs()).map(after));
        }
    }
    out
}
