//! How threads share a batch. No result depends on it.
//!
//! A small model's threads take whole streams. A large one's take a tile each, so that even one stream keeps them all
//! busy: a tile needs the one before it only where a layer reads the stream's memory, and follows it layer by layer.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;

use super::matrix::Matrix;
use super::{Memories, Segment};
use crate::model::{Architecture, Loss, Shape};

/// Rows in a tile: enough to repay fetching the weights, from a cache or from memory, and otherwise few.
pub(super) const TILE: usize = 64;
const LARGE_TILE: usize = 256;
/// Rows that a product holds in registers.
const STRIP: usize = 8;
/// Rows times parameters that repay starting a thread, which is about half a millisecond of work.
const THREAD_WORK: usize = 48_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Crew {
    pub threads: usize,
    /// The fewest rows that are worth a thread.
    pub thread_rows: usize,
    pub tile: usize,
    pub splits_streams: bool,
}

/// Consecutive rows of a batch, for one thread.
pub(super) struct Share<'a> {
    pub start: usize,
    pub losses: &'a mut [Loss],
    pub relay: Relay<'a>,
}

/// A share's way to the memories of its streams. Only a share of one tile is ever joined to its neighbours.
pub(super) struct Relay<'a> {
    pub memories: &'a [Mutex<Matrix>],
    rows: usize,
    /// A message for each layer that the earlier part of the first stream has passed.
    earlier: Option<Receiver<()>>,
    later: Option<Sender<()>>,
}

impl Crew {
    pub(super) fn new(architecture: &Architecture, shape: &Shape) -> Result<Self> {
        let (large, thread_rows) = (architecture.is_large(shape), THREAD_WORK / architecture.parameters(shape)?);
        let tile = if large { LARGE_TILE } else { TILE };
        Ok(Self { threads: 1, thread_rows: thread_rows.max(STRIP), tile, splits_streams: large })
    }

    pub(super) fn threads_for(&self, rows: usize) -> usize {
        (rows / self.thread_rows).clamp(1, self.threads)
    }

    /// The size that cuts `rows` into as few tiles as possible, and those evenly.
    pub(super) fn tile_for(&self, rows: usize) -> usize {
        rows.div_ceil(rows.div_ceil(self.tile)).next_multiple_of(STRIP)
    }

    /// `runs` cover the rows of `losses`, in order.
    pub(super) fn deal<'a>(
        &self,
        runs: &[Segment],
        memories: &'a [Mutex<Matrix>],
        mut losses: &'a mut [Loss],
    ) -> Vec<Share<'a>> {
        let (total, threads) = (losses.len(), self.threads_for(losses.len()));
        let (mut shares, mut start, mut earlier) = (Vec::new(), 0, None);
        let end_of_run = |end| runs[runs.partition_point(|run| run.rows.end < end)].rows.end;
        while start < total {
            let end = match (threads, self.splits_streams) {
                (1, _) => total,
                (_, true) => total.min(start + self.tile_for(total.div_ceil(threads))),
                // Ever smaller, so that the threads finish together.
                (_, false) => end_of_run(total.min(start + ((total - start) / (2 * threads)).max(self.tile / 2))),
            };
            let (later, next) = (end_of_run(end) > end).then(mpsc::channel).unzip();
            let relay = Relay { memories, rows: end - start, earlier: std::mem::replace(&mut earlier, next), later };
            shares.push(Share { start, losses: losses.split_off_mut(..end - start).expect("the rows exist"), relay });
            start = end;
        }
        shares
    }
}

impl Memories for Relay<'_> {
    fn with(&mut self, segment: &Segment, work: impl FnOnce(&mut Matrix)) {
        if let (0, Some(earlier)) = (segment.rows.start, &self.earlier) {
            earlier.recv().expect("a kernel panicked");
        }
        work(&mut lock(&self.memories[segment.stream]));
        if let (true, Some(later)) = (segment.rows.end == self.rows, &self.later) {
            later.send(()).expect("a kernel panicked");
        }
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a kernel panicked")
}
