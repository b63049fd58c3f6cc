//! What one training step learns from.

use std::cmp::Reverse;

use anyhow::{Result, ensure};

use super::passage::{Passage, windows};
use super::{Shape, TokenId};

#[derive(Clone, Copy)]
pub enum Lesson<'a> {
    /// Every token is predicted from those before it.
    Episodes(&'a [&'a [TokenId]]),
    Exercises(&'a [Exercise]),
}

/// A window, and what the model is to say after some of its tokens: one that is masked there, or a label.
#[derive(Clone, Debug)]
pub struct Exercise {
    /// The last is only there to give the one before it a row.
    tokens: Vec<TokenId>,
    /// By row.
    answers: Vec<(usize, TokenId)>,
}

impl Exercise {
    /// Each answer comes with the index of the token that it follows.
    pub fn new(mut window: Vec<TokenId>, answers: impl IntoIterator<Item = (usize, TokenId)>) -> Self {
        window.push(TokenId::default());
        let answers: Vec<_> = answers.into_iter().map(|(index, token)| (index + 1, token)).collect();
        assert!(answers.is_sorted_by(|a, b| a.0 < b.0) && answers.iter().all(|&(row, _)| row < window.len()));
        Self { tokens: window, answers }
    }

    /// Each with the token that it follows.
    #[cfg(test)]
    pub fn answers(&self) -> impl ExactSizeIterator<Item = (TokenId, TokenId)> {
        self.answers.iter().map(|&(row, answer)| (self.tokens[row - 1], answer))
    }
}

impl<'a> Lesson<'a> {
    /// Its windows, the longest first, and how many tokens they predict.
    pub(super) fn passages(self, shape: &Shape, context: Option<usize>) -> Result<(Vec<Passage<'a>>, usize)> {
        let exercises = match self {
            Self::Episodes(episodes) => return Ok((windows(episodes, context), shape.check_episodes(episodes)?)),
            Self::Exercises(exercises) => exercises,
        };
        let mut passages = Vec::new();
        for Exercise { tokens, answers } in exercises.iter().filter(|exercise| !exercise.answers.is_empty()) {
            shape.check(tokens)?;
            answers.iter().try_for_each(|&(_, token)| shape.check(&[token]))?;
            ensure!(context.is_none_or(|context| tokens.len() <= context), "a window is longer than the context");
            passages.push(Passage { answers: Some(answers), ..Passage::of(tokens) });
        }
        passages.sort_by_key(|passage| Reverse(passage.tokens.len()));
        ensure!(!passages.is_empty(), "a training step needs at least one answer");
        Ok((passages, exercises.iter().map(|exercise| exercise.answers.len()).sum()))
    }
}
