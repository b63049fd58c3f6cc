//! A whole model in tensor form: embedding, backbone and head.

use std::collections::BTreeMap;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::graph::Graph;
use super::{Architecture, Array, Shape, Weights};

pub struct Network {
    architecture: Architecture,
    shape: Shape,
    device: Device,
    parameters: BTreeMap<String, Tensor>,
    /// The precision of the large matrix products and of attention.
    products: Kind,
}

impl Network {
    /// An untrained model.
    pub fn new(architecture: &Architecture, shape: &Shape, device: Device, seed: u64) -> Result<Self> {
        Self::from_weights(architecture, shape, &Weights::random(architecture, shape, seed)?, device)
    }

    pub fn from_weights(architecture: &Architecture, shape: &Shape, weights: &Weights, device: Device) -> Result<Self> {
        weights.check(architecture, shape)?;
        let parameters = weights.iter().map(|(name, array)| (name.into(), array.to_tensor(device))).collect();
        let network = Self {
            architecture: architecture.clone(),
            shape: shape.clone(),
            device,
            parameters,
            products: Kind::Float,
        };
        Ok(if device.is_cuda() && architecture.is_large(shape) { network.in_bf16() } else { network })
    }

    /// Multiplies in bf16. Weights, gradients, the residual stream, norms, Mamba-2's state and the loss stay f32.
    pub fn in_bf16(self) -> Self {
        Self { products: Kind::BFloat16, ..self }
    }

    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn device(&self) -> Device {
        self.device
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

    pub(super) fn graph(&self) -> Graph {
        self.graph_of(|name| self.parameters[name].shallow_clone())
    }

    /// With the tensors that `find` gives in place of its own.
    pub(super) fn graph_of(&self, find: impl Fn(&str) -> Tensor) -> Graph {
        Graph::new(&self.architecture, &self.shape, self.products, find)
    }
}
