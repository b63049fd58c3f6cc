//! Stateful scoring through the tensor form, on any device.

use std::cmp::Reverse;

use anyhow::Result;
use tch::Tensor;

use super::batch::Run;
use super::network::Passage;
use super::{Array, Batch, Expectation, Loss, Network, Scorer, Scores, TokenId};

/// Padded tokens in one pass. It bounds both the memory in use and the work lost to padding.
const PASS_TOKENS: usize = 1024;

pub struct TensorScorer {
    network: Network,
    slots: usize,
    /// A row for each slot up to the highest in use, on the network's device.
    memory: Tensor,
    /// Each slot's last token, which its memory does not include yet. Without one, its memory counts as empty.
    previous: Vec<Option<TokenId>>,
}

impl TensorScorer {
    pub fn new(network: Network, slots: usize) -> Self {
        Self { memory: network.empty_memory(0), network, slots, previous: Vec::new() }
    }

    fn grow(&mut self, needed: usize) {
        if needed > self.previous.len() {
            let size = needed.next_power_of_two().min(self.slots);
            self.memory = Tensor::cat(&[&self.memory, &self.network.empty_memory(size - self.previous.len())], 0);
            self.previous.resize(size, None);
        }
    }

    fn pass(&mut self, batch: &Batch, runs: &[Run], explain_above: f32, out: &mut Scores) -> Result<()> {
        let device = self.network.device();
        let tokens = |run: &Run| run.start..run.start + run.len;
        let passages: Vec<_> = (runs.iter())
            .map(|run| Passage { previous: self.previous[run.slot.index()], tokens: &batch.tokens()[tokens(run)] })
            .collect();
        let slots = Tensor::from_slice(&Vec::from_iter(runs.iter().map(|run| i64::from(run.slot.0)))).to_device(device);
        let fresh = Tensor::from_slice(&Vec::from_iter(passages.iter().map(|passage| passage.previous.is_none())));
        let memory = self.memory.index_select(0, &slots).masked_fill(&fresh.to_device(device).view([-1, 1, 1]), 0);

        let (prediction, memory) = self.network.forward(&passages, &memory);
        let _ = self.memory.f_index_copy_(0, &slots, &memory)?;
        for (run, passage) in runs.iter().zip(passages) {
            self.previous[run.slot.index()] = passage.tokens.last().copied();
        }

        let losses = Array::from_tensor(&prediction.losses).values;
        let (mut rows, mut surprising) = (Vec::new(), Vec::new());
        for (row, token) in runs.iter().flat_map(tokens).enumerate() {
            out.losses[token] = Loss { field: losses[2 * row], value: losses[2 * row + 1] };
            if out.losses[token].total() >= explain_above {
                rows.push(row as i64);
                surprising.push(token);
            }
        }
        if !rows.is_empty() {
            let shape = self.network.shape();
            let rows = Tensor::from_slice(&rows).to_device(device);
            let fields = Array::from_tensor(&prediction.fields.index_select(0, &rows)).values;
            let values = Array::from_tensor(&prediction.values.index_select(0, &rows)).values;
            let logits = fields.chunks(shape.fields()).zip(values.chunks(shape.widest()));
            for (token, (fields, values)) in surprising.into_iter().zip(logits) {
                let classes = shape.span(batch.tokens()[token].field).len();
                out.expectations.push(Expectation::new(token, fields, &values[..classes]));
            }
        }
        Ok(())
    }
}

impl Scorer for TensorScorer {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        let _no_grad = tch::no_grad_guard();
        self.grow(batch.check(self.network.shape(), self.slots)?);
        out.reset(batch.tokens().len());
        for run in batch.runs().iter().filter(|run| run.fresh) {
            self.previous[run.slot.index()] = None;
        }
        let mut runs: Vec<_> = batch.runs().iter().copied().filter(|run| run.len > 0).collect();
        runs.sort_by_key(|run| Reverse(run.len));
        let mut rest = &runs[..];
        while let Some(longest) = rest.first() {
            let (pass, later) = rest.split_at((PASS_TOKENS / longest.len).clamp(1, rest.len()));
            self.pass(batch, pass, explain_above, out)?;
            rest = later;
        }
        out.expectations.sort_by_key(|expectation| expectation.token);
        Ok(())
    }
}
