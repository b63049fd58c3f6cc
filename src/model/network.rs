//! A whole model in tensor form: embedding, backbone and head.

use std::collections::BTreeMap;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::ends::{Ends, Prediction};
use super::mamba2::Block;
use super::weights::Parameter;
use super::{Architecture, Array, Shape, TokenId, Weights};

pub struct Network {
    architecture: Architecture,
    shape: Shape,
    /// The same tensors as in `ends` and `blocks`, by name.
    parameters: BTreeMap<String, Tensor>,
    ends: Ends<Tensor>,
    blocks: Vec<Block<Tensor>>,
}

/// Consecutive tokens of one stream, at least one.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    /// The token before them, if the episode began earlier.
    pub previous: Option<TokenId>,
    pub tokens: &'a [TokenId],
}

impl Passage<'_> {
    /// What the model reads before each token.
    pub fn inputs(&self) -> impl Iterator<Item = Option<TokenId>> {
        [self.previous].into_iter().chain(self.tokens.iter().copied().map(Some)).take(self.tokens.len())
    }
}

impl Network {
    /// An untrained model.
    pub fn new(architecture: &Architecture, shape: &Shape, device: Device, seed: u64) -> Result<Self> {
        Self::from_weights(architecture, shape, &Weights::random(architecture, shape, seed)?, device)
    }

    pub fn from_weights(architecture: &Architecture, shape: &Shape, weights: &Weights, device: Device) -> Result<Self> {
        weights.check(architecture, shape)?;
        let parameters: BTreeMap<String, Tensor> = weights
            .iter()
            .map(|(name, array)| (name.into(), array.to_tensor(device).set_requires_grad(true)))
            .collect();
        let find = |parameter: Parameter| parameters[&parameter.name].shallow_clone();
        let Architecture::Mamba2(config) = architecture;
        let ends = Ends::new(config.width, shape, find);
        let blocks = (0..config.layers).map(|layer| Block::new(config, layer, find)).collect();
        Ok(Self { architecture: architecture.clone(), shape: shape.clone(), parameters, ends, blocks })
    }

    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn device(&self) -> Device {
        self.ends.start.device()
    }

    /// How many numbers it learns.
    pub fn parameters(&self) -> usize {
        self.parameters.values().map(Tensor::numel).sum()
    }

    /// In order of name, like [`Weights::iter`].
    pub fn tensors(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.parameters.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    pub fn weights(&self) -> Weights {
        self.tensors().map(|(name, tensor)| (name.into(), Array::from_tensor(tensor))).collect()
    }

    /// The mean loss of a token in these whole episodes, and its gradient for each of [`Self::tensors`].
    pub fn gradient(&self, episodes: &[&[TokenId]]) -> Result<(f32, Vec<Tensor>)> {
        let tokens = self.shape.check_episodes(episodes)?;
        let passages: Vec<_> = (episodes.iter().filter(|tokens| !tokens.is_empty()))
            .map(|&tokens| Passage { previous: None, tokens })
            .collect();
        let (prediction, _) = self.forward(&passages, &self.empty_memory(passages.len()));
        let loss = prediction.losses.sum(None) / tokens as f64;
        let gradient = Tensor::f_run_backward(&[&loss], &Vec::from_iter(self.parameters.values()), false, false)?;
        Ok((loss.f_double_value(&[])? as f32, gradient))
    }

    /// The memory of streams that have yet to begin, `[streams, layers, _]`.
    pub(super) fn empty_memory(&self, streams: usize) -> Tensor {
        let Architecture::Mamba2(config) = &self.architecture;
        let size = [streams, config.layers, config.memory().iter().sum()];
        Tensor::zeros(size.map(|size| size as i64), (Kind::Float, self.device()))
    }

    /// Predicts every token of the passages, in order, and returns the streams' memory after them.
    pub(super) fn forward(&self, passages: &[Passage], memory: &Tensor) -> (Prediction, Tensor) {
        let Architecture::Mamba2(config) = &self.architecture;
        let longest = passages.iter().map(|passage| passage.tokens.len()).max().unwrap_or(0);
        let (mut inputs, mut targets, mut unpadded) = (Vec::new(), Vec::new(), Vec::new());
        for passage in passages {
            let start = inputs.len();
            inputs.extend(passage.inputs());
            unpadded.extend(start..inputs.len());
            inputs.resize(start + longest, None);
            targets.extend_from_slice(passage.tokens);
        }
        let lengths = self.ends.indices(passages, |passage| passage.tokens.len());

        let mut x = self.ends.embed(&self.shape, &inputs).unflatten(0, [-1, longest as i64]); // [b, t, width]
        let mut after = Vec::new();
        for (block, memory) in self.blocks.iter().zip(memory.unbind(1)) {
            let [output, memory] = block.forward(config, &x, &lengths, &memory);
            x = output;
            after.push(memory);
        }
        let hidden = x.flatten(0, 1).index_select(0, &self.ends.indices(&unpadded, |row| row));
        (self.ends.predict(&self.shape, &hidden, &targets), Tensor::stack(&after, 1))
    }
}
