//! Causal attention from a key-value cache, forward and backward, a few queries at a time.

use std::ops::Range;

use pulp::Simd;

use super::Segment;
use super::lanes::{Vectors, prefetch, vectorised};
use super::matrix::{LINE, Matrix, Rows};
use super::product::strided;
use crate::model::GptConfig;
use crate::model::gpt::capacity;

/// Queries done together: few, so that their weights stay in the first cache and little is lost to the mask.
const QUERIES: usize = 16;
/// The most numbers of a layer's cache that are fetched ahead. More would push out what is in use.
const AHEAD: usize = 32 << 10;

/// Where things lie in a cache's row, which is one layer's. First come the keys, a row for each channel, so that the
/// product with the queries runs along the tokens. Then come each head's values, a row for each token.
#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    head: usize,
    capacity: usize,
}

impl Layout {
    fn of(config: &GptConfig, cache: &Matrix) -> Self {
        let capacity = cache.columns() / (2 * config.width);
        Self { width: config.width, head: config.head(), capacity }
    }

    fn len(self) -> usize {
        self.values(self.width)
    }

    #[inline(always)]
    fn keys(self, channel: usize) -> usize {
        channel * self.capacity
    }

    /// Of the head that begins with `channel`.
    #[inline(always)]
    fn values(self, channel: usize) -> usize {
        self.keys(self.width) + channel * self.capacity
    }

    /// The first channel of each head.
    fn heads(self) -> impl Iterator<Item = usize> {
        (0..self.width).step_by(self.head)
    }
}

/// Makes room for `new` tokens in a cache that holds `held`.
pub(super) fn reserve(config: &GptConfig, cache: &mut Matrix, held: usize, new: usize) {
    let from = Layout::of(config, cache);
    if held + new <= from.capacity {
        return;
    }
    let to = Layout { capacity: capacity(held + new), ..from };
    let old = std::mem::replace(cache, Matrix::zeros(config.layers, to.len()));
    for layer in 0..old.rows() {
        let mut copy =
            |from, to, len| cache.row_mut(layer)[to..][..len].copy_from_slice(&old.row(layer)[from..][..len]);
        (0..to.width).for_each(|channel| copy(from.keys(channel), to.keys(channel), held));
        to.heads().for_each(|channel| copy(from.values(channel), to.values(channel), held * to.head));
    }
}

/// One layer's attention over one segment. `qkv` has each row's queries, then its keys, then its values.
#[derive(Clone, Copy)]
pub(super) struct Attention<'a, S> {
    pub simd: S,
    pub config: GptConfig,
    pub layer: usize,
    pub segment: &'a Segment,
    pub qkv: &'a Matrix,
}

/// Buffers of the backward pass.
#[derive(Default)]
pub(super) struct Scratch {
    weights: Matrix,
    d_weights: Matrix,
    /// A row for each channel.
    values: Matrix,
}

impl<S: Simd> Attention<'_, S> {
    /// Adds the segment's keys and values to `cache`, and writes its rows of `out`.
    pub fn forward(self, cache: &mut Matrix, weights: &mut Matrix, out: &mut Matrix) {
        let (layout, head) = (Layout::of(&self.config, cache), self.config.head());
        self.fetch_next_layer(layout, cache);
        let cache = cache.row_mut(self.layer);
        self.remember(layout, cache);
        for channel in layout.heads() {
            let values = Rows { values: &cache[layout.values(channel)..], stride: head };
            for rows in self.groups() {
                let seen = self.weigh(layout, cache, channel, rows.clone(), weights);
                let out = out.corner_mut(rows.start, channel);
                strided(self.simd, [rows.len(), seen, head], weights.corner(0, 0).into(), values, out, false);
            }
        }
    }

    /// Adds to `d_qkv`, for a segment that is a whole window. The weights are computed again, not kept.
    pub fn backward(self, cache: &Matrix, d_out: &Matrix, d_qkv: &mut Matrix, scratch: &mut Scratch) {
        let (Self { simd, qkv, .. }, Scratch { weights, d_weights, values }) = (self, scratch);
        let layout @ Layout { width, head, .. } = Layout::of(&self.config, cache);
        values.resize(width, self.config.context);
        transpose(qkv, self.segment.rows.clone(), 2 * width..3 * width, values.corner_mut(0, 0));
        for channel in layout.heads() {
            let (key, value) = (width + channel, 2 * width + channel);
            for rows in self.groups() {
                let seen = self.weigh(layout, cache.row(self.layer), channel, rows.clone(), weights);
                let (count, queries, d_out) =
                    (rows.len(), qkv.corner(rows.start, channel), d_out.corner(rows.start, channel));
                d_weights.resize(count, self.config.context);
                strided(
                    simd,
                    [count, head, seen],
                    d_out.into(),
                    values.corner(channel, 0),
                    d_weights.corner_mut(0, 0),
                    false,
                );
                self.unweigh(weights, seen, d_weights);

                let (weights, d_scores) = (weights.corner(0, 0), d_weights.corner(0, 0));
                strided(simd, [seen, count, head], weights.transposed(), d_out, d_qkv.corner_mut(0, value), true);
                strided(simd, [seen, count, head], d_scores.transposed(), queries, d_qkv.corner_mut(0, key), true);
                let d_queries = d_qkv.corner_mut(rows.start, channel);
                strided(simd, [count, seen, head], d_scores.into(), qkv.corner(0, key), d_queries, true);
            }
        }
    }

    fn groups(self) -> impl Iterator<Item = Range<usize>> {
        let Range { start, end } = self.segment.rows;
        (start..end).step_by(QUERIES).map(move |first| first..end.min(first + QUERIES))
    }

    /// How many tokens the query in `row` sees, its own among them.
    #[inline(always)]
    fn sees(self, row: usize) -> usize {
        self.segment.position + row - self.segment.rows.start + 1
    }

    #[inline(always)]
    fn scale(self) -> f32 {
        (self.config.head() as f32).sqrt().recip()
    }

    /// The caches of many streams lie in main memory, and are read in pieces too short for the CPU to foresee.
    fn fetch_next_layer(self, layout: Layout, cache: &Matrix) {
        let seen = self.sees(self.segment.rows.end - 1);
        if self.layer + 1 < cache.rows() && 2 * layout.width * seen <= AHEAD {
            let next = cache.row(self.layer + 1);
            let fetch = |start: usize, len| next[start..][..len].iter().step_by(LINE).for_each(|it| prefetch(it));
            (0..layout.width).for_each(|channel| fetch(layout.keys(channel), seen));
            layout.heads().for_each(|channel| fetch(layout.values(channel), seen * layout.head));
        }
    }

    fn remember(self, layout: Layout, cache: &mut [f32]) {
        let (Layout { width, head, .. }, &Segment { ref rows, position, .. }) = (layout, self.segment);
        let keys = Rows { values: &mut cache[position..], stride: layout.keys(1) };
        transpose(self.qkv, rows.clone(), width..2 * width, keys);
        let simd = self.simd;
        vectorised!(simd, {
            for channel in layout.heads() {
                let values = cache[layout.values(channel) + position * head..].chunks_exact_mut(head);
                for (row, to) in rows.clone().zip(values) {
                    let from = &self.qkv.row(row)[2 * width + channel..][..head];
                    simd.steps(0..head).for_each(|at| simd.load(from, at).store(to, at));
                }
            }
        });
    }

    /// The softmax of one head's queries in `rows`, zero where masked. Returns how many tokens the last one sees.
    fn weigh(self, layout: Layout, cache: &[f32], channel: usize, rows: Range<usize>, weights: &mut Matrix) -> usize {
        let (simd, seen, scale) = (self.simd, self.sees(rows.end - 1), self.scale());
        let (queries, keys) = (self.qkv.corner(rows.start, channel), &cache[layout.keys(channel)..]);
        weights.resize(rows.len(), self.config.context);
        let keys = Rows { values: keys, stride: layout.keys(1) };
        strided(simd, [rows.len(), layout.head, seen], queries.into(), keys, weights.corner_mut(0, 0), false);
        vectorised!(simd, {
            let padded = seen.next_multiple_of(S::F32_LANES);
            for (index, row) in rows.enumerate() {
                let (scores, sees) = (&mut weights.row_mut(index)[..padded], self.sees(row));
                let (mut highest, mut sum) = (simd.splat(f32::NEG_INFINITY), simd.splat(0.0));
                for at in simd.steps(0..sees) {
                    highest = highest.max(simd.load(scores, at).first(sees - at, f32::NEG_INFINITY));
                }
                let shift = simd.splat(-scale * highest.highest());
                for at in simd.steps(0..padded) {
                    let weight = simd.load(scores, at).mul_add(simd.splat(scale), shift).exp();
                    let weight = weight.first(sees.saturating_sub(at), 0.0);
                    weight.store(scores, at);
                    sum = sum + weight;
                }
                let share = simd.splat(sum.sum().recip());
                for at in simd.steps(0..sees) {
                    (simd.load(scores, at) * share).store(scores, at);
                }
            }
        });
        seen
    }

    /// Turns `d` from the gradient of the weights into that of the products of queries and keys.
    fn unweigh(self, weights: &Matrix, seen: usize, d: &mut Matrix) {
        let (simd, scale) = (self.simd, self.scale());
        vectorised!(simd, {
            for row in 0..weights.rows() {
                let (weights, d) = (weights.row(row), d.row_mut(row));
                let mean = simd.splat(simd.dot(weights, d, seen));
                for at in simd.steps(0..seen) {
                    ((simd.load(d, at) - mean) * simd.load(weights, at) * simd.splat(scale)).store(d, at);
                }
            }
        });
    }
}

fn transpose(from: &Matrix, rows: Range<usize>, columns: Range<usize>, to: Rows<&mut [f32]>) {
    for (column, to) in columns.zip(to.values.chunks_mut(to.stride)) {
        let from = from.corner(rows.start, column);
        to[..rows.len()].iter_mut().zip(from.values.iter().step_by(from.stride)).for_each(|(to, from)| *to = *from);
    }
}
