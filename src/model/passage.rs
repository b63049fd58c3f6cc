//! The pieces in which a model reads episodes.

use std::cmp::Reverse;

use super::TokenId;

/// Consecutive tokens of one stream, at least one.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    /// The token before them, if the window began earlier.
    pub previous: Option<TokenId>,
    pub tokens: &'a [TokenId],
    /// How many of the first tokens are only read, because the window before has predicted them.
    pub repeated: usize,
    /// With them, only these rows predict, and not their own tokens but these.
    pub answers: Option<&'a [(usize, TokenId)]>,
}

impl<'a> Passage<'a> {
    /// The start of a stream.
    pub fn of(tokens: &'a [TokenId]) -> Self {
        Self { previous: None, tokens, repeated: 0, answers: None }
    }

    /// The rows that predict, and what each should.
    pub fn targets(&self) -> (Vec<usize>, Vec<TokenId>) {
        match self.answers {
            Some(answers) => answers.iter().copied().unzip(),
            None => self.tokens.iter().copied().enumerate().skip(self.repeated).unzip(),
        }
    }

    /// What the model reads before each token.
    pub fn inputs(&self) -> impl Iterator<Item = Option<TokenId>> {
        [self.previous].into_iter().chain(self.tokens.iter().copied().map(Some)).take(self.tokens.len())
    }
}

/// How far a scorer has come in one stream.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The last token, which the stream's memory does not include yet.
    pub previous: Option<TokenId>,
    /// How many tokens it has scored. With none, the memory counts as empty.
    pub read: usize,
}

/// How many of a full window's last tokens the next window begins with.
pub(super) fn overlap(context: usize) -> usize {
    context / 2
}

/// The tokens of an episode so far that its next token is predicted from.
pub(super) fn open_window(episode: &[TokenId], context: usize) -> &[TokenId] {
    let stride = context - overlap(context);
    &episode[episode.len().checked_sub(context).map_or(0, |past| (past / stride + 1) * stride)..]
}

/// Whole episodes as windows of at most `context` tokens that predict each token once, the longest first.
pub(super) fn windows<'a>(episodes: &[&'a [TokenId]], context: Option<usize>) -> Vec<Passage<'a>> {
    let (context, mut windows) = (context.unwrap_or(usize::MAX), Vec::new());
    for &episode in episodes {
        let (mut rest, mut repeated) = (episode, 0);
        while rest.len() > context {
            windows.push(Passage { repeated, ..Passage::of(&rest[..context]) });
            repeated = overlap(context);
            rest = &rest[context - repeated..];
        }
        windows.extend((!rest.is_empty()).then_some(Passage { repeated, ..Passage::of(rest) }));
    }
    windows.sort_by_key(|window| Reverse(window.tokens.len()));
    windows
}

/// Splits items that come longest first into passes of at most `tokens` with their padding, or else of one item.
pub(super) fn passes<T>(mut items: &[T], tokens: usize, len: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let fitting = tokens / len(items.first()?);
        items.split_off(..fitting.clamp(1, items.len()))
    })
}
