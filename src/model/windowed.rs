//! Scoring with a limited context and a memory budget, around a scorer that knows neither.
//!
//! Each slot's window of tokens is kept, which is cheap. What the inner scorer makes of it, a key-value cache or a
//! state, can then be dropped at any time and rebuilt by replay.

use std::collections::HashSet;

use anyhow::Result;
use hashlink::LinkedHashMap;

use super::passage::overlap;
use super::{Architecture, Batch, Expectation, Scorer, Scores, Shape, Slot, TokenId};

/// A scorer that can give back a slot's memory.
pub(super) trait Release: Scorer {
    /// The slot's next run must be fresh.
    fn release(&mut self, slot: Slot);
}

pub(super) struct Windowed<S> {
    inner: S,
    architecture: Architecture,
    shape: Shape,
    context: usize,
    slots: usize,
    /// Bytes for all caches. Only a single cache can exceed it.
    budget: usize,
    /// For each slot up to the highest in use.
    windows: Vec<Vec<TokenId>>,
    /// The one used longest ago is first.
    caches: LinkedHashMap<Slot, Cache>,
    used: usize,
    /// Inner slots that were given back. They are reused first, so that the inner scorer has few.
    free: Vec<Slot>,
    pending: Pending,
    /// The slots of the batch in hand whose turn is yet to come.
    waiting: HashSet<Slot>,
}

#[derive(Clone, Copy)]
struct Cache {
    /// In the inner scorer.
    slot: Slot,
    /// The most that it has held, since the inner scorer keeps that room.
    bytes: usize,
    /// If not, it is only room, which is quicker to fill again than new memory is.
    holds_window: bool,
}

/// The inner scorer's next batch.
#[derive(Default)]
struct Pending {
    batch: Batch,
    /// The outer slots in it.
    slots: HashSet<Slot>,
    /// For each of its runs, how many of the first tokens are replayed.
    replayed: Vec<usize>,
    scores: Scores,
}

impl<S: Release> Windowed<S> {
    pub fn new(
        inner: S,
        architecture: &Architecture,
        shape: &Shape,
        context: usize,
        slots: usize,
        budget: usize,
    ) -> Self {
        Self {
            inner,
            architecture: architecture.clone(),
            shape: shape.clone(),
            context,
            slots,
            budget,
            windows: Vec::new(),
            caches: LinkedHashMap::new(),
            used: 0,
            free: Vec::new(),
            pending: Pending::default(),
            waiting: HashSet::new(),
        }
    }

    /// Queues tokens that fit in the slot's window, after the window itself if it is not cached.
    fn queue(&mut self, slot: Slot, tokens: &[TokenId], explain_above: f32, out: &mut Scores) -> Result<()> {
        let cached = self.caches.to_back(&slot).copied();
        let (room, goes_on) = cached.map_or((0, false), |cache| (cache.bytes, cache.holds_window));
        let bytes = self.architecture.memory_bytes(self.windows[slot.index()].len() + tokens.len()).max(room);
        while self.used + bytes - room > self.budget
            && let Some(other) = self.least_needed(slot)
        {
            self.evict(other, explain_above, out)?;
        }
        let unused = || self.free.pop().unwrap_or(Slot(self.caches.len() as u32));
        let cache = Cache { slot: cached.map_or_else(unused, |cache| cache.slot), bytes, holds_window: true };
        self.caches.insert(slot, cache);
        self.used += bytes - room;

        let window = &mut self.windows[slot.index()];
        let replayed = if goes_on { 0 } else { window.len() };
        window.extend_from_slice(tokens);
        self.pending.batch.push(cache.slot, !goes_on, &window[window.len() - tokens.len() - replayed..]);
        self.pending.replayed.push(replayed);
        self.pending.slots.insert(slot);
        Ok(())
    }

    /// The cache used longest ago, but not one that this batch still needs. Streams that take turns would otherwise
    /// each evict the next.
    fn least_needed(&self, spared: Slot) -> Option<Slot> {
        let others = || self.caches.keys().copied().filter(move |&slot| slot != spared);
        others().find(|slot| !self.waiting.contains(slot)).or_else(|| others().next_back())
    }

    /// Empties a slot's cache, once what is queued for it has been scored.
    fn restart(&mut self, slot: Slot, explain_above: f32, out: &mut Scores) -> Result<()> {
        if self.pending.slots.contains(&slot) {
            self.flush(explain_above, out)?;
        }
        if let Some(cache) = self.caches.get_mut(&slot) {
            cache.holds_window = false;
        }
        Ok(())
    }

    /// Gives up its room too.
    fn evict(&mut self, slot: Slot, explain_above: f32, out: &mut Scores) -> Result<()> {
        self.restart(slot, explain_above, out)?;
        if let Some(cache) = self.caches.remove(&slot) {
            self.inner.release(cache.slot);
            self.free.push(cache.slot);
            self.used -= cache.bytes;
        }
        Ok(())
    }

    /// Scores what is queued, and appends the results for the tokens that are new.
    fn flush(&mut self, explain_above: f32, out: &mut Scores) -> Result<()> {
        let Pending { batch, slots, replayed, scores } = &mut self.pending;
        let result = self.inner.score(batch, explain_above, scores).map(|()| {
            let mut expectations = scores.expectations.drain(..).peekable();
            for (run, replayed) in batch.runs().iter().zip(&*replayed) {
                let new = run.start + replayed..run.start + run.len;
                while let Some(expectation) = expectations.next_if(|expectation| expectation.token < new.end) {
                    if let Some(offset) = expectation.token.checked_sub(new.start) {
                        out.expectations.push(Expectation { token: out.losses.len() + offset, ..expectation });
                    }
                }
                out.losses.extend_from_slice(&scores.losses[new]);
            }
        });
        batch.clear();
        slots.clear();
        replayed.clear();
        result
    }
}

impl<S: Release> Scorer for Windowed<S> {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        let needed = batch.check(&self.shape, self.slots)?.max(self.windows.len());
        self.windows.resize(needed, Vec::new());
        out.reset(0);
        self.waiting = batch.runs().iter().filter(|run| !run.fresh).map(|run| run.slot).collect();
        for run in batch.runs() {
            let index = run.slot.index();
            self.waiting.remove(&run.slot);
            if run.fresh {
                self.restart(run.slot, explain_above, out)?;
                self.windows[index].clear();
            }
            let mut tokens = &batch.tokens()[run.start..][..run.len];
            while !tokens.is_empty() {
                if self.windows[index].len() == self.context {
                    self.restart(run.slot, explain_above, out)?;
                    self.windows[index].drain(..self.context - overlap(self.context));
                }
                let (now, later) = tokens.split_at(tokens.len().min(self.context - self.windows[index].len()));
                self.queue(run.slot, now, explain_above, out)?;
                tokens = later;
            }
        }
        self.flush(explain_above, out)
    }
}
