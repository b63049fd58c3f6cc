//! Named arrays in plain memory, which, unlike tensors, threads can share.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tch::{Device, Tensor};

use super::ends::Ends;
use super::{Architecture, Shape, TokenId, bitlinear};

/// Row-major. A projection is `[inputs, outputs]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub(super) dims: Vec<usize>,
    pub(super) values: Vec<f32>,
}

impl Array {
    pub fn from_tensor(tensor: &Tensor) -> Self {
        let count = tensor.numel();
        let mut values = vec![0.0; count];
        tensor.copy_data(&mut values, count);
        Self { dims: tensor.size().into_iter().map(|size| size as usize).collect(), values }
    }

    pub fn to_tensor(&self, device: Device) -> Tensor {
        let dims: Vec<_> = self.dims.iter().map(|&size| size as i64).collect();
        Tensor::from_slice(&self.values).view(&dims[..]).to_device(device)
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights(BTreeMap<String, Array>);

impl Weights {
    /// The weights of an untrained model. They depend on the seed alone, not on the device.
    pub fn random(architecture: &Architecture, shape: &Shape, seed: u64) -> Result<Self> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let draw = |parameter: Parameter| {
            let values = (0..parameter.len()).map(|index| parameter.initial(index, rng.random())).collect();
            (parameter.name, Array { dims: parameter.dims, values })
        };
        Ok(architecture.layout(shape)?.into_iter().map(draw).collect())
    }

    /// For a vocabulary that has grown from `old` to `new`. A new class of an old field starts as a copy of the class
    /// that `like` gives for it, and a new field as in an untrained model.
    pub fn grown(
        &self,
        architecture: &Architecture,
        [old, new]: [&Shape; 2],
        like: impl Fn(TokenId) -> TokenId,
        seed: u64,
    ) -> Result<Self> {
        self.check(architecture, old)?;
        let kept = old.fields() <= new.fields() && old.classes().iter().zip(new.classes()).all(|(old, new)| old <= new);
        ensure!(kept, "a vocabulary cannot shrink");
        let mut grown = Self::random(architecture, new, seed)?;
        let ends = Ends::new(architecture, new, |parameter| parameter.name);
        for (name, to) in &mut grown.0 {
            let from = &self.0[name];
            if [&ends.value_embedding, ends.value_head(), &ends.value_bias].contains(&name) {
                let row = to.values.len() / new.total_classes();
                for (field, &count) in (0..=u16::MAX).zip(old.classes()) {
                    for token in (0..new.classes()[usize::from(field)]).map(|value| TokenId { field, value }) {
                        let source = old.class(if token.value < count { token } else { like(token) });
                        to.values[new.class(token) * row..][..row].copy_from_slice(&from.values[source * row..][..row]);
                    }
                }
            } else {
                // New fields come last, whether they are rows or columns.
                let [to_row, from_row] = [&*to, from].map(|array| array.dims[array.dims.len() - 1]);
                for (to, from) in to.values.chunks_mut(to_row).zip(from.values.chunks(from_row)) {
                    to[..from_row].copy_from_slice(from);
                }
            }
        }
        Ok(grown)
    }

    /// In order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.0.iter().map(|(name, array)| (name.as_str(), array))
    }

    pub(super) fn into_arrays(self) -> impl Iterator<Item = (String, Array)> {
        self.0.into_iter()
    }

    /// Panics on a parameter that [`Self::check`] would have found missing.
    pub(super) fn of(&self, parameter: &Parameter) -> &Array {
        &self.0[&parameter.name]
    }

    /// Checks that these are exactly the parameters of such a model, and all finite.
    pub fn check(&self, architecture: &Architecture, shape: &Shape) -> Result<()> {
        let layout = architecture.layout(shape)?;
        for Parameter { name, dims, .. } in &layout {
            let array = self.0.get(name).with_context(|| format!("tensor {name:?} is missing"))?;
            ensure!(array.dims == *dims, "tensor {name:?} has shape {:?}, but the model needs {dims:?}", array.dims);
            let finite = array.values.iter().fold(true, |finite, value| finite & value.is_finite());
            ensure!(finite, "tensor {name:?} holds NaN or infinity");
        }
        if let Some(name) = self.0.keys().find(|&name| layout.iter().all(|parameter| parameter.name != *name)) {
            bail!("tensor {name:?} is no part of the model");
        }
        Ok(())
    }
}

impl FromIterator<(String, Array)> for Weights {
    fn from_iter<I: IntoIterator<Item = (String, Array)>>(arrays: I) -> Self {
        Self(arrays.into_iter().collect())
    }
}

impl Extend<(String, Array)> for Weights {
    fn extend<I: IntoIterator<Item = (String, Array)>>(&mut self, arrays: I) {
        self.0.extend(arrays);
    }
}

/// The description of one array of a model.
#[derive(Clone)]
pub(super) struct Parameter {
    pub name: String,
    pub dims: Vec<usize>,
    pub init: Init,
}

impl Parameter {
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether it is the matrix of one of a block's floating-point products.
    pub fn is_projection(&self) -> bool {
        self.name.ends_with("_proj")
    }

    pub fn is_ternary(&self) -> bool {
        self.name.ends_with(bitlinear::SUFFIX)
    }

    /// The first value of its number `index`, given a number that is uniform between 0 and 1.
    fn initial(&self, index: usize, uniform: f32) -> f32 {
        match self.init {
            Init::Constant(value) => value,
            Init::Within(bound) => (2.0 * uniform - 1.0) * bound,
            Init::Quantile(quantile) => quantile(uniform),
            Init::Waves(amplitude) => {
                let (rows, columns) = (self.dims[0] as f32, self.dims[1]);
                let (row, column) = (index / columns, index % columns);
                let angle = row as f32 / rows.powf((column / 2 * 2) as f32 / columns as f32);
                amplitude * if column % 2 == 0 { angle.sin() } else { angle.cos() }
            }
        }
    }
}

/// A distribution of initial values.
#[derive(Clone, Copy)]
pub(super) enum Init {
    Constant(f32),
    /// Uniform within this distance of zero.
    Within(f32),
    /// A function of a number that is uniform between 0 and 1.
    Quantile(fn(f32) -> f32),
    /// Sines and cosines of this amplitude down the columns of a matrix, slower from pair to pair.
    Waves(f32),
}

impl Init {
    /// PyTorch's default for a layer that sums this many inputs.
    pub fn fan_in(inputs: usize) -> Self {
        Self::Within((inputs as f32).sqrt().recip())
    }
}
