//! Which backbone a model has, and so which parameters.

use std::convert::identity;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ends::Ends;
use super::weights::Parameter;
use super::{GptConfig, Mamba2Config, Shape, gpt, mamba2};

pub(super) const MAX_PARAMETERS: usize = 1_000_000_000;
const LARGE_PARAMETERS: usize = 20_000_000;
const MAX_CONTEXT: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "backbone", rename_all = "snake_case")]
pub enum Architecture {
    Mamba2(Mamba2Config),
    Gpt(GptConfig),
}

impl Default for Architecture {
    fn default() -> Self {
        Self::Mamba2(Mamba2Config::default())
    }
}

impl Architecture {
    /// Refuses an architecture or a vocabulary past the limits, before any memory goes to it.
    pub fn validate(&self, shape: &Shape) -> Result<()> {
        self.layout(shape).map(drop)
    }

    /// How many numbers a model of this architecture learns.
    pub fn parameters(&self, shape: &Shape) -> Result<usize> {
        Ok(self.layout(shape)?.iter().map(Parameter::len).sum())
    }

    /// A large model is trained with memory spared before time, and multiplies in bf16 on a GPU.
    pub fn is_large(&self, shape: &Shape) -> bool {
        self.parameters(shape).is_ok_and(|count| count >= LARGE_PARAMETERS)
    }

    pub fn layers(&self) -> usize {
        let (Self::Mamba2(Mamba2Config { layers, .. }) | Self::Gpt(GptConfig { layers, .. })) = self;
        *layers
    }

    pub fn width(&self) -> usize {
        let (Self::Mamba2(Mamba2Config { width, .. }) | Self::Gpt(GptConfig { width, .. })) = self;
        *width
    }

    /// The most tokens that the model reads in one piece, if there is a limit.
    pub fn context(&self) -> Option<usize> {
        match self {
            Self::Mamba2(config) => config.context,
            Self::Gpt(config) => Some(config.context),
        }
    }

    pub(super) fn is_tied(&self) -> bool {
        let (Self::Mamba2(Mamba2Config { tied, .. }) | Self::Gpt(GptConfig { tied, .. })) = self;
        *tied
    }

    pub(super) fn layout(&self, shape: &Shape) -> Result<Vec<Parameter>> {
        match self {
            Self::Mamba2(config) => config.validate()?,
            Self::Gpt(config) => config.validate()?,
        }
        if let Some(context) = self.context() {
            ensure!((2..=MAX_CONTEXT).contains(&context), "`context` is {context}; it must be from 2 to {MAX_CONTEXT}");
        }
        shape.validate()?;
        let (ends, backbone) = (Ends::new(self, shape, identity), Backbone::new(self, identity));
        let layout: Vec<_> = ends.each().chain(backbone.each()).cloned().collect();
        let count: usize = layout.iter().map(Parameter::len).sum();
        ensure!(count <= MAX_PARAMETERS, "the model has {count} parameters; the limit is {MAX_PARAMETERS}");
        Ok(layout)
    }
}

/// What lies between the ends. Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) enum Backbone<T> {
    Mamba2 { config: Mamba2Config, blocks: Vec<mamba2::Block<T>> },
    Gpt { config: GptConfig, positions: T, blocks: Vec<gpt::Block<T>> },
}

impl<T> Backbone<T> {
    pub fn new(architecture: &Architecture, make: impl Fn(Parameter) -> T) -> Self {
        let layers = 0..architecture.layers();
        match *architecture {
            Architecture::Mamba2(config) => {
                Self::Mamba2 { config, blocks: layers.map(|layer| mamba2::Block::new(&config, layer, &make)).collect() }
            }
            Architecture::Gpt(config) => Self::Gpt {
                config,
                positions: make(config.positions()),
                blocks: layers.map(|layer| gpt::Block::new(&config, layer, &make)).collect(),
            },
        }
    }

    pub fn each(&self) -> Vec<&T> {
        match self {
            Self::Mamba2 { blocks, .. } => blocks.iter().flat_map(mamba2::Block::each).collect(),
            Self::Gpt { positions, blocks, .. } => {
                blocks.iter().flat_map(gpt::Block::each).chain([positions]).collect()
            }
        }
    }
}
