//! A capture as a classifier's lines, and where in them each station's fault shows.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::path::Path;

use anyhow::Result;

use crate::detect::classifier::{Frames, Layout, Scope, Track};
use crate::stream::{Moment, StreamKey, Symptom};
use crate::token::{Id, Token, Tokenizer};
use crate::triage::{self, Event};
use crate::wire::Mac;

pub struct Heard {
    pub track: Track,
    pub stations: BTreeMap<Mac, Trail>,
}

/// One station's part of a capture.
#[derive(Default)]
pub struct Trail {
    pub lines: Vec<usize>,
    /// The frame of each line.
    frames: Vec<u64>,
    /// The lines at which the protocol shows a failure.
    failures: Vec<(usize, Discriminant<Symptom>)>,
}

pub(super) fn events(path: &Path) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    triage::read_files(&[path.into()], &triage::Settings::default(), |event| {
        events.push(event);
        Ok(())
    })?;
    Ok(events)
}

impl Heard {
    pub fn read(path: &Path, frames: &Frames, scope: Scope) -> Result<Heard> {
        Ok(Heard::of(&events(path)?, frames, scope))
    }

    pub(super) fn of(events: &[Event], frames: &Frames, scope: Scope) -> Heard {
        Heard::redrawn(events, frames, scope, |_, _, _, id| id)
    }

    /// `redraw` gets each token with its moment and the kind of that.
    pub(super) fn redrawn(
        events: &[Event],
        frames: &Frames,
        scope: Scope,
        mut redraw: impl FnMut(&Moment, &'static str, &Token, Id) -> Id,
    ) -> Heard {
        let (mut tokenizer, mut lines, mut stations) = (Tokenizer::default(), Vec::new(), BTreeMap::<_, Trail>::new());
        for event in events {
            tokenizer.read(event, |moment, tokens| {
                let line = frames.line(&moment, &tokens, |token, id| redraw(&moment, Token::step(&tokens), token, id));
                if let StreamKey::Station(link) = moment.key {
                    let trail = stations.entry(link.station).or_default();
                    if let Some(frame) = moment.frame().filter(|_| line.is_some()) {
                        trail.lines.push(lines.len());
                        trail.frames.push(frame.number);
                    }
                    let failure = moment.outcome.failure.map(|failure| discriminant(&failure.symptom));
                    trail.failures.extend(trail.lines.last().copied().zip(failure));
                }
                lines.extend(line);
            });
        }
        stations.retain(|_, trail| !trail.lines.is_empty());
        Heard { track: Track::new(scope, lines), stations }
    }
}

impl Trail {
    fn line_of(&self, frame: Option<u64>) -> Option<usize> {
        self.frames.iter().position(|&number| Some(number) == frame).map(|at| self.lines[at])
    }

    /// What tells that a distorted copy still shows the same thing.
    pub(super) fn evidence(&self, frame: Option<u64>) -> (bool, Option<Discriminant<Symptom>>) {
        (self.line_of(frame).is_some(), self.failures.first().map(|&(_, symptom)| symptom))
    }

    /// The lines whose windows hold the fault: its labelled frame, or a failure. If neither is known, the last line.
    pub(super) fn showing(&self, frame: Option<u64>, track: &Track, layout: &Layout) -> Vec<usize> {
        let mut marks = Vec::from_iter(self.failures.iter().map(|&(line, _)| line).chain(self.line_of(frame)));
        if marks.is_empty() {
            return self.lines[self.lines.len() - 1..].into();
        }
        marks.sort_unstable();
        let latest = |end| marks[..marks.partition_point(|&mark| mark <= end)].last();
        self.lines
            .iter()
            .copied()
            .filter(|&end| latest(end).is_some_and(|&mark| track.window(layout, end).1 <= mark))
            .collect()
    }
}
