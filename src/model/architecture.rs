//! Which backbone a model has, and so which parameters.

use std::convert::identity;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ends::Ends;
use super::gated::{self, Design, Mixer};
use super::weights::Parameter;
use super::{GptConfig, Mamba2Config, MatmulFreeConfig, Shape, TransformerConfig, gpt, mamba2};

pub(super) const MAX_PARAMETERS: usize = 1_000_000_000;
const LARGE_PARAMETERS: usize = 20_000_000;
const MAX_CONTEXT: usize = 1 << 16;
/// Without a context no state can be dropped and rebuilt, so every open episode keeps one.
const MAX_STATE_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "backbone", rename_all = "snake_case")]
pub enum Architecture {
    Mamba2(Mamba2Config),
    Gpt(GptConfig),
    TransformerPp(TransformerConfig),
    Bitnet(TransformerConfig),
    MatmulFree(MatmulFreeConfig),
}

/// Architectures that are built from the same block.
#[derive(Clone, Copy)]
pub(super) enum Family {
    Mamba2(Mamba2Config),
    Gpt(GptConfig),
    Gated(Design),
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

    /// How many numbers the blocks' projections hold.
    pub fn linear_weights(&self) -> usize {
        let backbone = Backbone::new(self, |parameter| match parameter.is_projection() || parameter.is_ternary() {
            true => parameter.len(),
            false => 0,
        });
        backbone.each().into_iter().sum()
    }

    pub fn is_ternary(&self) -> bool {
        matches!(self.family(), Family::Gated(Design { ternary: true, .. }))
    }

    pub(super) fn family(&self) -> Family {
        match *self {
            Self::Mamba2(config) => Family::Mamba2(config),
            Self::Gpt(config) => Family::Gpt(config),
            Self::TransformerPp(config) => Family::Gated(config.design(false)),
            Self::Bitnet(config) => Family::Gated(config.design(true)),
            Self::MatmulFree(config) => Family::Gated(config.design()),
        }
    }

    pub fn layers(&self) -> usize {
        let (Family::Mamba2(Mamba2Config { layers, .. })
        | Family::Gpt(GptConfig { layers, .. })
        | Family::Gated(Design { layers, .. })) = self.family();
        layers
    }

    pub fn width(&self) -> usize {
        let (Family::Mamba2(Mamba2Config { width, .. })
        | Family::Gpt(GptConfig { width, .. })
        | Family::Gated(Design { width, .. })) = self.family();
        width
    }

    /// The most tokens that the model reads in one piece, if there is a limit.
    pub fn context(&self) -> Option<usize> {
        match self.family() {
            Family::Mamba2(config) => config.context,
            Family::Gpt(config) | Family::Gated(Design { mixer: Mixer::Attention(config), .. }) => Some(config.context),
            Family::Gated(_) => None,
        }
    }

    pub(super) fn is_tied(&self) -> bool {
        matches!(self, Self::Mamba2(Mamba2Config { tied: true, .. }) | Self::Gpt(GptConfig { tied: true, .. }))
    }

    pub(super) fn layout(&self, shape: &Shape) -> Result<Vec<Parameter>> {
        match self.family() {
            Family::Mamba2(config) => config.validate()?,
            Family::Gpt(config) => config.validate()?,
            Family::Gated(design) => design.validate()?,
        }
        if let Some(context) = self.context() {
            ensure!((2..=MAX_CONTEXT).contains(&context), "`context` is {context}; it must be from 2 to {MAX_CONTEXT}");
        }
        shape.validate()?;
        let (ends, backbone) = (Ends::new(self, shape, identity), Backbone::new(self, identity));
        let layout: Vec<_> = ends.each().chain(backbone.each()).cloned().collect();
        let count: usize = layout.iter().map(Parameter::len).sum();
        ensure!(count <= MAX_PARAMETERS, "the model has {count} parameters; the limit is {MAX_PARAMETERS}");
        let state = self.memory_bytes(0);
        ensure!(
            self.context().is_some() || state <= MAX_STATE_BYTES,
            "the model keeps {state} bytes of state for each stream; without a `context` the limit is {MAX_STATE_BYTES}"
        );
        Ok(layout)
    }
}

/// What lies between the ends. Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) enum Backbone<T> {
    Mamba2 { config: Mamba2Config, blocks: Vec<mamba2::Block<T>> },
    Gpt { config: GptConfig, positions: T, blocks: Vec<gpt::Block<T>> },
    Gated { design: Design, blocks: Vec<gated::Block<T>> },
}

impl<T> Backbone<T> {
    pub fn new(architecture: &Architecture, make: impl Fn(Parameter) -> T) -> Self {
        let layers = 0..architecture.layers();
        match architecture.family() {
            Family::Mamba2(config) => {
                Self::Mamba2 { config, blocks: layers.map(|layer| mamba2::Block::new(&config, layer, &make)).collect() }
            }
            Family::Gated(design) => {
                Self::Gated { design, blocks: layers.map(|layer| gated::Block::new(&design, layer, &make)).collect() }
            }
            Family::Gpt(config) => Self::Gpt {
                config,
                positions: make(config.positions()),
                blocks: layers.map(|layer| gpt::Block::new(&config, layer, &make)).collect(),
            },
        }
    }

    pub fn each(&self) -> Vec<&T> {
        match self {
            Self::Mamba2 { blocks, .. } => blocks.iter().flat_map(mamba2::Block::each).collect(),
            Self::Gated { blocks, .. } => blocks.iter().flat_map(gated::Block::each).collect(),
            Self::Gpt { positions, blocks, .. } => {
                blocks.iter().flat_map(gpt::Block::each).chain([positions]).collect()
            }
        }
    }
}
