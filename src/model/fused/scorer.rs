//! Stateful scoring of ragged batches, a tile of rows through all layers at a time.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use pulp::{Arch, Simd, WithSimd};

use super::crew::{Crew, Relay, Share, lock};
use super::ends::Logits;
use super::matrix::Matrix;
use super::{Model, Segment, Work};
use crate::model::passage::Progress;
use crate::model::{Architecture, Batch, Expectation, Release, Scorer, Scores, Shape, Slot, TokenId, Weights};

pub struct FusedScorer {
    instruction_set: Arch,
    model: Model,
    pub(in crate::model) crew: Crew,
    slots: usize,
    /// For each slot up to the highest in use; without rows until it is used itself.
    memories: Vec<Mutex<Matrix>>,
    progress: Vec<Progress>,
    /// One for each thread that has been needed.
    buffers: Vec<Buffers>,
}

#[derive(Default)]
struct Buffers {
    segments: Vec<Segment>,
    work: Work,
    logits: Logits,
}

impl FusedScorer {
    /// It works on one thread.
    pub fn new(
        architecture: &Architecture,
        shape: &Shape,
        weights: &Weights,
        slots: usize,
        instruction_set: Arch,
    ) -> Result<Self> {
        weights.check(architecture, shape)?;
        let (model, crew) = (Model::frozen(architecture, shape, weights), Crew::new(architecture, shape)?);
        let (memories, progress, buffers) = Default::default();
        Ok(Self { instruction_set, model, crew, slots, memories, progress, buffers })
    }

    /// Notes the batch's tokens as read. Returns what the model reads before each, and the runs that have any.
    fn admit(&mut self, batch: &Batch) -> (Vec<Option<TokenId>>, Vec<Segment>) {
        let (mut inputs, mut runs) = (Vec::with_capacity(batch.tokens().len()), Vec::new());
        for run in batch.runs() {
            let (stream, rows) = (run.slot.index(), run.start..run.start + run.len);
            let Progress { mut previous, read } = if run.fresh { Progress::default() } else { self.progress[stream] };
            inputs.extend(batch.tokens()[rows.clone()].iter().map(|&token| previous.replace(token)));
            self.progress[stream] = Progress { previous, read: read + run.len };
            runs.extend((run.len > 0).then_some(Segment { rows, stream, position: read }));
        }
        (inputs, runs)
    }
}

impl Scorer for FusedScorer {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        let needed = batch.check(&self.model.shape, self.slots)?.max(self.progress.len());
        self.memories.resize_with(needed, Mutex::default);
        self.progress.resize(needed, Progress::default());
        out.reset(batch.tokens().len());
        let (inputs, runs) = self.admit(batch);
        let Self { instruction_set, model, crew, memories, buffers, .. } = self;
        let job = &Job { model, crew, inputs: &inputs, targets: batch.tokens(), runs: &runs, explain_above };

        let shares = crew.deal(&runs, memories, &mut out.losses);
        let threads = crew.threads_for(inputs.len()).min(shares.len()).max(1);
        buffers.resize_with(buffers.len().max(threads), Buffers::default);
        // Shares are taken in order, so the one that a share waits for is always under way.
        let shares = Mutex::new(shares.into_iter());
        let work = |buffers: &mut Buffers| {
            let each = std::iter::from_fn(|| lock(&shares).next());
            Vec::from_iter(each.flat_map(|share| instruction_set.dispatch(Task { job, share, buffers })))
        };
        let (own, others) = buffers[..threads].split_first_mut().expect("there is a thread");
        thread::scope(|scope| {
            let others: Vec<_> = others.iter_mut().map(|buffers| scope.spawn(|| work(buffers))).collect();
            out.expectations.extend(work(own));
            out.expectations.extend(others.into_iter().flat_map(|thread| thread.join().expect("a kernel panicked")));
        });
        out.expectations.sort_by_key(|expectation| expectation.token);
        Ok(())
    }
}

impl Release for FusedScorer {
    fn release(&mut self, slot: Slot) {
        self.memories[slot.index()] = Mutex::default();
    }
}

/// One batch, as all threads see it.
struct Job<'a> {
    model: &'a Model,
    crew: &'a Crew,
    inputs: &'a [Option<TokenId>],
    targets: &'a [TokenId],
    runs: &'a [Segment],
    explain_above: f32,
}

impl Job<'_> {
    /// Finds the parts of the runs that lie in `tile`, and readies the memory of those that begin there.
    fn segments(&self, tile: &Range<usize>, relay: &Relay, segments: &mut Vec<Segment>) {
        let first = self.runs.partition_point(|run| run.rows.end <= tile.start);
        segments.clear();
        for run in self.runs[first..].iter().take_while(|run| run.rows.start < tile.end) {
            let (start, end) = (run.rows.start.max(tile.start), run.rows.end.min(tile.end));
            if start == run.rows.start {
                self.model.prepare(&mut lock(&relay.memories[run.stream]), run.position, run.rows.len());
            }
            let position = run.position + start - run.rows.start;
            segments.push(Segment { rows: start - tile.start..end - tile.start, stream: run.stream, position });
        }
    }
}

struct Task<'a, 'b> {
    job: &'a Job<'a>,
    share: Share<'b>,
    buffers: &'a mut Buffers,
}

impl WithSimd for Task<'_, '_> {
    type Output = Vec<Expectation>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { job, share: Share { mut start, losses, mut relay }, buffers } = self;
        let (Buffers { segments, work, logits }, mut expectations) = (buffers, Vec::new());
        for losses in losses.chunks_mut(job.crew.tile_for(losses.len())) {
            let tile = start..start + losses.len();
            let targets = &job.targets[tile.clone()];
            job.segments(&tile, &relay, segments);
            job.model.advance(simd, &job.inputs[tile.clone()], segments, &mut relay, work);
            job.model.predict(simd, &work.x, targets, logits);
            losses.copy_from_slice(&logits.losses);
            for row in (0..losses.len()).filter(|&row| losses[row].total() >= job.explain_above) {
                expectations.push(job.model.expectation(logits, row, targets[row], start + row));
            }
            start = tile.end;
        }
        expectations
    }
}
