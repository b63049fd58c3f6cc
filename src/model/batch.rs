//! What goes into a scorer, and what comes out.

use anyhow::{Result, bail, ensure};

use super::{Shape, TokenId};

/// How many alternatives an expectation lists.
pub(super) const ALTERNATIVES: usize = 5;

/// Where a scorer keeps the state of one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The next tokens of any number of streams.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    tokens: Vec<TokenId>,
    runs: Vec<Run>,
}

/// One stream's share of a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub slot: Slot,
    pub fresh: bool,
    pub start: usize,
    pub len: usize,
}

impl Batch {
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.runs.clear();
    }

    /// Continues the stream in `slot`, or starts one there if `fresh`. A slot appears at most once a batch.
    pub fn push(&mut self, slot: Slot, fresh: bool, tokens: &[TokenId]) {
        self.runs.push(Run { slot, fresh, start: self.tokens.len(), len: tokens.len() });
        self.tokens.extend_from_slice(tokens);
    }

    /// In the order pushed, which is the order of their losses.
    pub fn tokens(&self) -> &[TokenId] {
        &self.tokens
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Checks tokens and slots, and returns how many slots it takes to include the highest.
    pub(super) fn check(&self, shape: &Shape, slots: usize) -> Result<usize> {
        shape.check(&self.tokens)?;
        let mut used: Vec<_> = self.runs.iter().map(|run| run.slot.index()).collect();
        used.sort_unstable();
        if let Some(pair) = used.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("slot {} appears twice in one batch", pair[0]);
        }
        let Some(&highest) = used.last() else { return Ok(0) };
        ensure!(highest < slots, "slot {highest} is past the scorer's {slots} slots");
        Ok(highest + 1)
    }
}

/// A token's surprise, in nats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    /// -ln p(field | past)
    pub field: f32,
    /// -ln p(value | field, past)
    pub value: f32,
}

impl Loss {
    pub fn total(self) -> f32 {
        self.field + self.value
    }
}

/// What the model expected in a token's place: at most five alternatives with their probabilities, likeliest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// The token's index in its batch.
    pub token: usize,
    pub fields: Vec<(u16, f32)>,
    /// Classes of the field that did come.
    pub values: Vec<(u16, f32)>,
}

impl Expectation {
    /// From logits, which need not be normalised.
    pub(super) fn new(token: usize, fields: &[f32], values: &[f32]) -> Self {
        Self { token, fields: likeliest(fields), values: likeliest(values) }
    }
}

fn likeliest(logits: &[f32]) -> Vec<(u16, f32)> {
    let mut best: Vec<(u16, f32)> = Vec::with_capacity(ALTERNATIVES + 1);
    for (class, &logit) in logits.iter().enumerate() {
        if best.get(ALTERNATIVES - 1).is_none_or(|&(_, least)| logit > least) {
            best.insert(best.partition_point(|&(_, other)| other >= logit), (class as u16, logit));
            best.truncate(ALTERNATIVES);
        }
    }
    let highest = best[0].1;
    let sum: f32 = logits.iter().map(|logit| (logit - highest).exp()).sum();
    best.iter_mut().for_each(|(_, logit)| *logit = (*logit - highest).exp() / sum);
    best
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores {
    /// One for each token of the batch.
    pub losses: Vec<Loss>,
    /// In order of token.
    pub expectations: Vec<Expectation>,
}

impl Scores {
    pub(super) fn reset(&mut self, tokens: usize) {
        self.losses.clear();
        self.losses.resize(tokens, Loss::default());
        self.expectations.clear();
    }
}
