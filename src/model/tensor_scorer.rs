//! Stateful scoring through the tensor form, on any device. A whole batch is queued there before any result is read.

use std::cmp::Reverse;

use anyhow::Result;
use tch::{Kind, Tensor};

use super::architecture::Backbone;
use super::backprop::Pieces;
use super::batch::{ALTERNATIVES, Run};
use super::ends::{Ends, Prediction};
use super::gated::Mixer;
use super::gpt::{self, Past};
use super::graph::{Graph, Pass};
use super::passage::{Passage, Progress, passes};
use super::{Array, Batch, Expectation, GptConfig, Loss, Network, Release, Scorer, Scores, Slot};

/// Padded tokens in one pass. It bounds both the memory in use and the work lost to padding.
const PASS_TOKENS: usize = 1024;
/// A GPU needs passes this many times as large to be kept busy, and has the memory for them.
const GPU_SCALE: usize = 8;

pub(super) struct TensorScorer {
    graph: Graph,
    slots: usize,
    pass_tokens: usize,
    /// Tokens whose logits are held together.
    predictions: usize,
    memories: Memories,
}

/// What is kept of each slot up to the highest in use. The tensors are on the network's device.
#[derive(Default)]
struct Memories {
    progress: Vec<Progress>,
    /// A recurrence's, `[slots, layers, _]`.
    states: Option<Tensor>,
    /// Attention's, each `[layers, 2, heads, capacity, channels]`.
    caches: Vec<Option<Tensor>>,
}

/// The results of a batch so far, still on the device, a tensor for each piece.
#[derive(Default)]
struct Results {
    /// Each row's index in its batch.
    places: Vec<usize>,
    losses: Vec<Tensor>,
    /// `[n, 2, alternatives]` of the fields and of the values: the likeliest classes, and their log-probabilities.
    likeliest: [Vec<Tensor>; 2],
}

impl TensorScorer {
    pub fn new(network: &Network, slots: usize) -> Self {
        let scale = if network.device().is_cuda() { GPU_SCALE } else { 1 };
        let predictions = scale * Pieces::new(network.architecture(), network.shape()).predictions;
        Self {
            graph: network.graph(),
            slots,
            pass_tokens: scale * PASS_TOKENS,
            predictions,
            memories: Memories::default(),
        }
    }

    fn pass(&mut self, batch: &Batch, runs: &[Run], explains: bool, results: &mut Results) -> Result<()> {
        let Self { graph, memories, .. } = self;
        let tokens = |run: &Run| run.start..run.start + run.len;
        let progress = |run: &Run| memories.progress[run.slot.index()];
        let passage = |run| Passage { previous: progress(run).previous, ..Passage::of(&batch.tokens()[tokens(run)]) };
        let pass = graph.pass(&Vec::from_iter(runs.iter().map(passage)), runs.iter().map(|run| progress(run).read));
        let x = match &graph.backbone {
            Backbone::Mamba2 { config, blocks } => {
                let forward = |layer: usize, x: &_, memory: &_| blocks[layer].forward(config, x, &pass.lengths, memory);
                memories.recur([config.layers, config.memory().iter().sum()], &graph.ends, runs, &pass, forward)?
            }
            Backbone::Gpt { config, blocks, .. } => {
                let forward = |layer: usize, x: &_, pasts: &[_]| blocks[layer].forward(config, x, Some(pasts));
                memories.attend(config, blocks[0].qkv.weight.kind(), runs, &pass, forward)?
            }
            Backbone::Gated { design, blocks } => match &design.mixer {
                Mixer::Attention(config) => {
                    let forward =
                        |layer: usize, x: &_, pasts: &[_]| blocks[layer].attend(design, config, x, Some(pasts));
                    memories.attend(config, blocks[0].mix.weight.kind(), runs, &pass, forward)?
                }
                Mixer::Mlgru => {
                    let forward = |layer: usize, x: &_, state: &_| blocks[layer].recur(design, x, &pass.lengths, state);
                    memories.recur([design.layers, design.width], &graph.ends, runs, &pass, forward)?
                }
            },
        };
        for run in runs {
            let progress = &mut memories.progress[run.slot.index()];
            *progress = Progress { previous: Some(batch.tokens()[tokens(run).end - 1]), read: progress.read + run.len };
        }

        results.places.extend(runs.iter().flat_map(tokens));
        let hidden = pass.hidden(&x).split(self.predictions as i64, 0);
        for (hidden, targets) in hidden.iter().zip(pass.targets.chunks(self.predictions)) {
            let Prediction { fields, values, losses } = graph.ends.predict(&graph.shape, hidden, targets);
            results.losses.push(losses);
            for (kept, odds) in results.likeliest.iter_mut().zip([fields, values]).filter(|_| explains) {
                let (odds, classes) = odds.topk(odds.size()[1].min(ALTERNATIVES as i64), 1, true, true);
                kept.push(Tensor::stack(&[classes.to_kind(Kind::Float), odds], 1));
            }
        }
        Ok(())
    }

    /// Copies back the losses, and then the alternatives of the tokens that were surprising.
    fn fetch(&self, batch: &Batch, results: Results, explain_above: f32, out: &mut Scores) {
        let (Graph { shape, ends, .. }, Results { places, losses, likeliest }) = (&self.graph, results);
        let losses = Array::from_tensor(&Tensor::cat(&losses, 0)).values;
        for (&place, &[field, value]) in places.iter().zip(losses.as_chunks().0) {
            out.losses[place] = Loss { field, value };
        }
        let mut rows =
            Vec::from_iter((0..places.len()).filter(|&row| out.losses[places[row]].total() >= explain_above));
        if rows.is_empty() || likeliest[0].is_empty() {
            return;
        }
        rows.sort_by_key(|&row| places[row]);
        let selected = ends.indices(&rows, |row| row);
        let [fields, values] =
            likeliest.map(|kept| Array::from_tensor(&Tensor::cat(&kept, 0).index_select(0, &selected)));
        let listed = |array: &Array, index: usize, most: usize| {
            let count = array.dims[2];
            let (classes, odds) = array.values[2 * count * index..].split_at(count);
            classes.iter().zip(odds).take(most).map(|(&class, odds)| (class as u16, odds.exp())).collect()
        };
        for (index, token) in rows.into_iter().map(|row| places[row]).enumerate() {
            let classes = shape.span(batch.tokens()[token].field).len();
            let (fields, values) = (listed(&fields, index, ALTERNATIVES), listed(&values, index, classes));
            out.expectations.push(Expectation { token, fields, values });
        }
    }
}

impl Memories {
    /// All layers of a recurrent backbone, each with a state of `size`. Returns the last one's output.
    fn recur(
        &mut self,
        [layers, size]: [usize; 2],
        ends: &Ends<Tensor>,
        runs: &[Run],
        pass: &Pass,
        forward: impl Fn(usize, &Tensor, &Tensor) -> [Tensor; 2],
    ) -> Result<Tensor> {
        let (mut x, device) = (pass.embedded.shallow_clone(), pass.embedded.device());
        let size = [self.progress.len(), layers, size];
        let states = grown(&mut self.states, &size, 0, (Kind::Float, device))?;
        let slots = ends.indices(runs, |run| run.slot.index());
        let fresh = ends.indices(runs, |run| self.progress[run.slot.index()].read).eq(0);
        let before = states.index_select(0, &slots).masked_fill(&fresh.view([-1, 1, 1]), 0);
        let mut after = Vec::new();
        for (layer, memory) in before.unbind(1).iter().enumerate() {
            let [output, memory] = forward(layer, &x, memory);
            x = output;
            after.push(memory);
        }
        let _ = states.f_index_copy_(0, &slots, &Tensor::stack(&after, 1))?;
        Ok(x)
    }

    /// All layers of a backbone that attends in the precision `kind`. Returns the last one's output.
    fn attend(
        &mut self,
        config: &GptConfig,
        kind: Kind,
        runs: &[Run],
        pass: &Pass,
        forward: impl Fn(usize, &Tensor, &[Past]) -> Tensor,
    ) -> Result<Tensor> {
        let (mut x, mut streams) = (pass.embedded.shallow_clone(), Vec::new());
        for run in runs {
            let held = self.progress[run.slot.index()].read;
            let size = [config.layers, 2, config.heads, gpt::capacity(held + run.len), config.head()];
            let cache = grown(&mut self.caches[run.slot.index()], &size, 3, (kind, x.device()))?;
            streams.push(Past { cache: cache.shallow_clone(), held: held as i64, new: run.len as i64 });
        }
        for layer in 0..config.layers {
            let pasts: Vec<_> =
                streams.iter().map(|past| Past { cache: past.cache.get(layer as i64), ..*past }).collect();
            x = forward(layer, &x, &pasts);
        }
        Ok(x)
    }
}

/// The tensor in `place`, first made or lengthened with zeros if it is shorter than `size` along `dim`.
fn grown<'a>(
    place: &'a mut Option<Tensor>,
    size: &[usize],
    dim: usize,
    options: (Kind, tch::Device),
) -> Result<&'a mut Tensor> {
    let size: Vec<_> = size.iter().map(|&size| size as i64).collect();
    if place.as_ref().is_none_or(|tensor| tensor.size()[dim] < size[dim]) {
        let larger = Tensor::f_zeros(size, options)?;
        if let Some(old) = place {
            larger.narrow(dim as i64, 0, old.size()[dim]).copy_(old);
        }
        *place = Some(larger);
    }
    Ok(place.as_mut().expect("it was just made"))
}

impl Scorer for TensorScorer {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        let (needed, Memories { progress, caches, .. }) =
            (batch.check(&self.graph.shape, self.slots)?, &mut self.memories);
        if needed > progress.len() {
            progress.resize(needed.next_power_of_two().min(self.slots), Progress::default());
            caches.resize_with(progress.len(), || None);
        }
        for run in batch.runs().iter().filter(|run| run.fresh) {
            progress[run.slot.index()] = Progress::default();
        }
        out.reset(batch.tokens().len());
        let mut runs: Vec<_> = batch.runs().iter().copied().filter(|run| run.len > 0).collect();
        runs.sort_by_key(|run| Reverse(run.len));
        let (mut results, explains) = (Results::default(), explain_above < f32::INFINITY);
        for runs in passes(&runs, self.pass_tokens, |run| run.len) {
            self.pass(batch, runs, explains, &mut results)?;
        }
        if !runs.is_empty() {
            self.fetch(batch, results, explain_above, out);
        }
        Ok(())
    }
}

impl Release for TensorScorer {
    /// A state stays, for the next stream in its slot.
    fn release(&mut self, slot: Slot) {
        self.memories.caches[slot.index()] = None;
    }
}
