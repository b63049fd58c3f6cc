//! The frames that a model expects next in a station's stream, beside those that came.

mod text;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

use super::corpus::Recorder;
use crate::detect::{Model, token_id};
use crate::model::{Checkpoint, Generator, TokenId};
use crate::stream::Moment;
use crate::token::{Id, MAX_MOMENT_TOKENS, Reading};
use crate::triage::{self, Body};
use crate::wire::Mac;

#[derive(Serialize)]
pub struct Forecast {
    /// The last frame that the model was given.
    pub after: u64,
    pub frames: Vec<Pair>,
    pub tokens: usize,
    /// Without reading the frames given.
    pub tokens_per_second: f64,
}

#[derive(Serialize)]
pub struct Pair {
    /// The number of the frame that came. A silence has none.
    pub frame: Option<u64>,
    pub predicted: Vec<Reading>,
    /// Empty once the episode has ended.
    pub came: Vec<Reading>,
}

impl Forecast {
    /// The model reads the episode up to the frame `after`, or else the station's first frame, and then only itself.
    pub fn new(model: &Model, capture: &Path, station: Mac, after: Option<u64>, frames: usize) -> Result<Self> {
        let mut recorder = Recorder::default();
        triage::read_files(&[capture.into()], &triage::Settings::default(), |event| {
            match &event.body {
                Body::Station { link, .. } if link.station != station => {}
                Body::Beacon { .. } | Body::Summary(_) => {}
                _ => recorder.read(&event),
            }
            Ok(())
        })?;
        let number = |moment: &Moment| moment.frame().filter(|_| moment.is_frame()).map(|frame| frame.number);
        let places = recorder.episodes.iter().flat_map(|episode| {
            episode.moments.iter().enumerate().filter_map(move |(at, moment)| Some((number(moment)?, episode, at)))
        });
        let place = match after {
            Some(after) => places.filter(|place| place.0 <= after).max_by_key(|place| place.0),
            None => places.min_by_key(|place| place.0),
        };
        let (after, episode, at) = place.with_context(|| {
            let before = after.map(|after| format!(" up to frame {after}")).unwrap_or_default();
            format!("nothing of {station} was scored{before}; `airlint scan --links` lists the capture's stations")
        })?;

        let encoder = model.encoder();
        let real = encoder.episode(episode);
        let prompt: Vec<_> = real[..=at].iter().flatten().map(|input| token_id(input.id)).collect();
        let mut generator = generator(model, &prompt)?;
        let (start, mut predicted, mut tokens) = (Instant::now(), vec![Vec::new(); frames], 0);
        let mut next = || {
            tokens += 1;
            let TokenId { field, value } = generator.next_token();
            Id { field, class: value }
        };
        let mut id = next();
        for frame in &mut predicted {
            while frame.is_empty() || !encoder.begins_moment(id) && frame.len() < MAX_MOMENT_TOKENS {
                frame.push(std::mem::replace(&mut id, next()));
            }
        }
        let tokens_per_second = tokens as f64 / start.elapsed().as_secs_f64();
        let pair = |(predicted, at): (&Vec<Id>, usize)| Pair {
            frame: episode.moments.get(at).and_then(number),
            predicted: encoder.decode(predicted),
            came: real.get(at).map(|inputs| encoder.decode_heard(inputs)).unwrap_or_default(),
        };
        Ok(Self { after, frames: predicted.iter().zip(at + 1..).map(pair).collect(), tokens, tokens_per_second })
    }
}

pub(super) fn generator(model: &Model, prompt: &[TokenId]) -> Result<Generator> {
    let Checkpoint { architecture, shape, weights, .. } = model.checkpoint();
    Generator::new(architecture, shape, weights, prompt)
}
