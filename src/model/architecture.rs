//! Which backbone a model has, and so which parameters.

use std::convert::identity;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ends::Ends;
use super::mamba2::Block;
use super::weights::Parameter;
use super::{Mamba2Config, Shape};

pub(super) const MAX_PARAMETERS: usize = 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "backbone", rename_all = "snake_case")]
pub enum Architecture {
    Mamba2(Mamba2Config),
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

    pub(super) fn layout(&self, shape: &Shape) -> Result<Vec<Parameter>> {
        let Self::Mamba2(config) = self;
        config.validate()?;
        shape.validate()?;
        let mut layout: Vec<_> = Ends::new(config.width, shape, identity).each().into_iter().cloned().collect();
        for layer in 0..config.layers {
            layout.extend(Block::new(config, layer, identity).each().into_iter().cloned());
        }
        let count: usize = layout.iter().map(Parameter::len).sum();
        ensure!(count <= MAX_PARAMETERS, "the model has {count} parameters; the limit is {MAX_PARAMETERS}");
        Ok(layout)
    }
}
