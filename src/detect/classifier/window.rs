//! Lines, which are frames or rows, and the windows in which a classifier reads them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Architecture, TokenId};

const WINDOWS: std::ops::RangeInclusive<usize> = 16..=4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// One station's frames, or one flow's rows
    #[default]
    Station,
    /// All that was heard, not split into flows
    Channel,
}

/// A station or a flow. The model learns only whether two lines have the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner(pub u64);

#[derive(Clone, Debug, Hash)]
pub struct Line {
    pub owner: Owner,
    pub channel: Option<u8>,
    pub tokens: Box<[TokenId]>,
}

/// The lines that share windows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Of(Owner),
    Channel(Option<u8>),
}

impl Scope {
    pub(super) fn lane(self, owner: Owner, channel: Option<u8>) -> Lane {
        match self {
            Self::Station => Lane::Of(owner),
            Self::Channel => Lane::Channel(channel),
        }
    }
}

/// How a window is written: each line after a mark that says whose it is, and at the end a question.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The field of the marks. That of the labels follows.
    marks: u16,
    window: usize,
}

#[derive(Clone, Copy)]
enum Mark {
    Mask,
    Question,
    Own,
    Other,
}

impl Layout {
    pub(super) const MARKS: u16 = Mark::Other as u16 + 1;

    pub(super) fn new(marks: u16, window: usize) -> Self {
        Self { marks, window }
    }

    pub fn check(window: usize, architecture: &Architecture) -> Result<()> {
        let (least, most) = (WINDOWS.start(), architecture.context().map_or(usize::MAX, |context| context - 1));
        let most = most.min(*WINDOWS.end());
        ensure!((*least..=most).contains(&window), "the window is {window} tokens; this model takes {least} to {most}");
        Ok(())
    }

    fn mark(self, mark: Mark) -> TokenId {
        TokenId { field: self.marks, value: mark as u16 }
    }

    pub fn mask(self) -> TokenId {
        self.mark(Mark::Mask)
    }

    pub fn label(self, index: u16) -> TokenId {
        TokenId { field: self.marks.wrapping_add(1), value: index }
    }

    /// As many whole lines as fit, and how many that is. They are given latest first. Only the latest is ever cut.
    pub(super) fn write<'a>(self, lines: impl Iterator<Item = &'a Line>) -> (Vec<TokenId>, usize) {
        let (mut backwards, mut count, mut subject) = (vec![self.mark(Mark::Question)], 0, None);
        for Line { owner, tokens, .. } in lines {
            let tokens = &tokens[..tokens.len().min(self.window - 2)];
            if backwards.len() + tokens.len() >= self.window {
                break;
            }
            backwards.extend(tokens.iter().rev());
            backwards.push(self.mark(if *subject.get_or_insert(owner) == owner { Mark::Own } else { Mark::Other }));
            count += 1;
        }
        backwards.reverse();
        (backwards, count)
    }
}

/// The lines of one recording. No window reaches outside it.
#[derive(Hash)]
pub struct Track {
    /// Each with the one before it in its lane.
    lines: Vec<(Line, Option<u32>)>,
}

impl Track {
    pub fn new(scope: Scope, lines: impl IntoIterator<Item = Line>) -> Self {
        let mut latest = HashMap::new();
        let link = |(line, index): (Line, u32)| {
            let previous = latest.insert(scope.lane(line.owner, line.channel), index);
            (line, previous)
        };
        Self { lines: lines.into_iter().zip(0..).map(link).collect() }
    }

    /// The window that ends with the line `last`, and its first line.
    pub fn window(&self, layout: &Layout, last: usize) -> (Vec<TokenId>, usize) {
        let mut lane = std::iter::successors(Some(last), |&line| self.lines[line].1.map(|previous| previous as usize));
        let (tokens, count) = layout.write(lane.clone().map(|line| &self.lines[line].0));
        (tokens, lane.nth(count - 1).unwrap_or(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_holds_the_whole_lines_of_its_lane_that_fit() {
        let line = |(owner, channel, len): (u64, u8, usize)| Line {
            owner: Owner(owner),
            channel: Some(channel),
            tokens: vec![TokenId { field: 0, value: 10 * owner as u16 }; len].into(),
        };
        let lines = [(1, 1, 9), (1, 1, 1), (2, 1, 2), (3, 6, 1), (1, 1, 1)].map(line);
        let window = |scope, last| {
            let (tokens, first) = Track::new(scope, lines.clone()).window(&Layout::new(1, 8), last);
            (Vec::from_iter(tokens.iter().map(|token| token.value)), first)
        };
        assert_eq!(window(Scope::Station, 4), (vec![2, 10, 2, 10, 1], 1));
        assert_eq!(window(Scope::Channel, 4), (vec![2, 10, 3, 20, 20, 2, 10, 1], 1));
        assert_eq!(window(Scope::Channel, 0), (vec![2, 10, 10, 10, 10, 10, 10, 1], 0));
    }
}
