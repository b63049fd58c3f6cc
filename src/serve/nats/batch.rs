//! A batch on the wire: a version byte, a header, then events to its end, all in postcard.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::serve::meters::Totals;
use crate::serve::source::State;
use crate::triage::{Body, Event};
use crate::wire::plain;

/// postcard does not describe itself, so any change to [`Header`] or [`Event`] needs a new version.
const VERSION: u8 = 1;
/// A sensor begins another batch when its events have this many bytes.
pub const FULL: usize = 64 << 10;
const MAX_BYTES: usize = 2 * FULL;
/// The longest MPDU of any 802.11 amendment.
const MAX_FRAME: usize = 11_454;
const MAX_TEXT: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// Random, and new each time that the sensor starts, as its clock does.
    pub run: u64,
    /// Counts the batches of a run from 1, which shows a repeat and a gap.
    pub number: u64,
    /// The source's name, if the sensor has several.
    pub radio: Option<String>,
    pub file: Option<String>,
    pub state: State,
    pub is_last: bool,
    pub totals: Totals,
}

impl Header {
    /// Text goes on to logs, labels and terminals.
    fn tidy(mut self) -> Header {
        let error = if let State::Down { error, .. } = &mut self.state { Some(error) } else { None };
        for text in [self.radio.as_mut(), self.file.as_mut(), error].into_iter().flatten() {
            *text = plain(text);
            text.truncate(text.floor_char_boundary(MAX_TEXT));
        }
        self
    }
}

/// Cuts a frame that no radio could have sent, so that [`decode`] takes every event of triage.
pub fn append(events: &mut Vec<u8>, mut event: Event) {
    if let Body::Station { frame, .. } | Body::Beacon { frame, .. } | Body::Routine(frame) = &mut event.body
        && frame.bytes.len() > MAX_FRAME
    {
        let frame = Arc::make_mut(frame);
        (frame.bytes, frame.framing.cut) = (frame.bytes[..MAX_FRAME].into(), true);
    }
    postcard::to_io(&event, events).expect("an event has no part that postcard refuses");
}

/// What [`append`] adds at most.
pub fn size(event: &Event) -> usize {
    postcard::serialize_with_flavor(event, postcard::ser_flavors::Size::default()).unwrap_or_default()
}

pub fn encode(header: Header, events: &[u8]) -> Vec<u8> {
    let header = postcard::to_stdvec(&header.tidy()).expect("a header has no part that postcard refuses");
    [&[VERSION], &header[..], events].concat()
}

/// The size is checked first, and nothing in a batch is compressed, so the work and the result are bounded too.
pub fn decode(bytes: &[u8]) -> Result<(Header, Vec<Event>)> {
    ensure!(bytes.len() <= MAX_BYTES, "it has more than {MAX_BYTES} bytes");
    let (header, mut rest) = match bytes {
        [VERSION, rest @ ..] => postcard::take_from_bytes::<Header>(rest)?,
        [version, ..] => bail!("it has format {version}, and this airlint reads {VERSION}: run one release on both"),
        [] => bail!("it is empty"),
    };
    let mut events = Vec::new();
    while !rest.is_empty() {
        let event;
        (event, rest) = postcard::take_from_bytes(rest)?;
        ensure!(is_possible(&event), "it holds an event that no sensor makes");
        events.push(event);
    }
    Ok((header.tidy(), events))
}

fn is_possible(event: &Event) -> bool {
    let fits = |ssid: &Option<Arc<[u8]>>| ssid.as_ref().is_none_or(|ssid| ssid.len() <= u8::MAX.into());
    match &event.body {
        Body::Station { hearing, frame, .. } => {
            frame.bytes.len() <= MAX_FRAME && fits(&hearing.ssid) && (0.0..=1.0).contains(&hearing.retry_share)
        }
        Body::Beacon { frame, .. } | Body::Routine(frame) => frame.bytes.len() <= MAX_FRAME,
        Body::Summary(summary) => fits(&summary.ssid),
        Body::Heard(_) | Body::Loss(_) | Body::Tick | Body::End => true,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::capture::Timestamp;
    use crate::triage::{Clock, FrameEvent, Hearing, Link, Side, Summary};
    use crate::wire::{Framing, Layer, Mac};

    fn header() -> Header {
        let (state, totals) = (State::Down { error: "gone".into(), hopeless: false }, Totals::default());
        Header { run: 7, number: 1, radio: Some("mon0".into()), file: None, state, is_last: true, totals }
    }

    /// One of each kind.
    fn events(frame_len: usize, retry_share: f32) -> Vec<Event> {
        let (time, bssid) = (Timestamp(1_798_881_243_120_999_999), Mac([2, 0, 0, 0, 0, 2]));
        let frame = Arc::new(FrameEvent {
            file: 0,
            number: 28,
            time,
            mhz: Some(5180),
            channel: Some(36),
            dbm: Some(-61),
            bytes: vec![0xb0; frame_len].into(),
            framing: Framing::default(),
            snapped: false,
            fault: Layer::ALL.last().copied(),
        });
        let hearing = Hearing { ssid: Some(b"office"[..].into()), retry_share, ..Hearing::default() };
        let link = Link { station: Mac([2, 0, 0, 0, 0, 1]), bssid };
        let bodies = [
            Body::Station { link, from: Side::Ap, hearing, frame: frame.clone() },
            Body::Beacon { bssid, twin: true, frame: frame.clone() },
            Body::Routine(frame),
            Body::Heard(bssid),
            Body::Summary(Summary { requests: 60, ..Summary::default() }),
            Body::Loss(3),
            Body::Tick,
            Body::End,
        ];
        bodies.map(|body| Event { time, clock: Clock::default() + Duration::from_nanos(1_500_000_001), body }).into()
    }

    fn batch(header: Header, events: Vec<Event>) -> Vec<u8> {
        let mut bytes = Vec::new();
        events.into_iter().for_each(|event| append(&mut bytes, event));
        encode(header, &bytes)
    }

    #[test]
    fn a_batch_comes_back_to_the_nanosecond_and_its_layout_is_that_of_its_version() {
        let bytes = batch(header(), events(30, 0.25));
        assert_eq!(decode(&bytes).unwrap(), (header(), events(30, 0.25)));
        assert_eq!((VERSION, crc32fast::hash(&bytes)), (1, 0xed2ae3bc), "the layout has changed: raise VERSION");
    }

    #[test]
    fn what_no_sensor_sends_is_refused_and_text_is_made_plain() {
        let mut oversized = encode(header(), &[]);
        oversized.extend(postcard::to_stdvec(&events(MAX_FRAME + 1, 0.0)[2]).unwrap());
        for (bytes, expected) in [
            (vec![], "empty"),
            (vec![VERSION + 1, 0], "run one release"),
            (vec![VERSION; MAX_BYTES + 1], "more than"),
            (batch(header(), events(30, f32::NAN)), "no sensor makes"),
            (oversized, "no sensor makes"),
        ] {
            assert!(decode(&bytes).unwrap_err().to_string().contains(expected), "{expected}");
        }
        let hostile = Header { radio: Some("\x1b[2J".repeat(1000)), ..header() };
        let radio = decode(&[vec![VERSION], postcard::to_stdvec(&hostile).unwrap()].concat()).unwrap().0.radio.unwrap();
        assert!(radio.len() <= MAX_TEXT && radio.starts_with("\u{fffd}[2J"));
        assert_eq!(decode(&batch(header(), events(1 << 18, 0.0))).unwrap().1.len(), 8);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_batch_is_refused_or_can_be_read(edits in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
            let mut bytes = batch(header(), events(30, 0.25));
            for (at, byte) in edits {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            if let Ok((header, events)) = decode(&bytes) {
                let mut tokenizer = crate::token::Tokenizer::default();
                events.iter().for_each(|event| tokenizer.read(event, |_, _| {}));
                prop_assert_eq!(decode(&batch(header.clone(), events.clone())).unwrap(), (header, events));
            }
        }
    }
}
