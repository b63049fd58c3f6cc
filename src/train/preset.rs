//! A model's size and how to train it, under a name.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::corpus::FOLDS;
use super::fit::Recipe;
use crate::detect::Model;
use crate::model::{Architecture, Shape};

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../config/presets/", $name, ".yaml")))),*]
    };
}
const PRESETS: &[(&str, &str)] = presets![
    "default",
    "site",
    "tiny",
    "gpt",
    "transformer-pp",
    "bitnet",
    "matmul-free",
    "plume-1",
    "plume-deep",
    "plume-mamba",
    "netssm",
    "byte-gpt",
    "shallow-4k",
    "shallow-8k"
];
/// The tokens of the PLUME paper's protocol tokenizer.
const PAPER_TOKENS: usize = 69_842;
const MAX_TOKENS_PER_STEP: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tokenizer {
    /// A token for each field and its value.
    #[default]
    Fields,
    /// The PLUME paper's: a token for a field's name, and then tokens for its value.
    Paper,
    Bytes,
}

impl Tokenizer {
    /// The vocabulary that a preset is sized with before there is a corpus: the built-in model's, or the paper's.
    pub fn usual_shape(self) -> Result<Shape> {
        Ok(match self {
            Self::Fields => Model::builtin()?.checkpoint().shape.clone(),
            Self::Paper => Shape::flat(PAPER_TOKENS),
            Self::Bytes => Shape::flat(256),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    #[serde(default)]
    pub tokenizer: Tokenizer,
    /// A model that is fitted to a site keeps its own.
    #[serde(default)]
    pub architecture: Architecture,
    pub recipe: Recipe,
    pub tokens_per_step: usize,
    /// Further models, each trained without a fifth of the devices and measured on those. More give a surer
    /// calibration, and each takes as long as the model itself.
    pub calibration_runs: usize,
}

impl Preset {
    /// A built-in preset, or else a YAML file of the same form.
    pub fn named(name: &str) -> Result<Preset> {
        let text = match PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some(&(_, text)) => text.into(),
            None => std::fs::read_to_string(name).with_context(|| {
                format!(
                    "{name:?} is neither a preset ({}) nor a readable file",
                    Vec::from_iter(PRESETS.iter().map(|&(name, _)| name)).join(", ")
                )
            })?,
        };
        let preset: Preset = serde_yaml::from_str(&text).with_context(|| format!("cannot read the preset {name:?}"))?;
        let tokens = preset.tokens_per_step;
        ensure!(
            (1..=MAX_TOKENS_PER_STEP).contains(&tokens),
            "`tokens_per_step` must be from 1 to {MAX_TOKENS_PER_STEP}"
        );
        ensure!((1..=FOLDS).contains(&preset.calibration_runs), "`calibration_runs` must be from 1 to {FOLDS}");
        preset.recipe.validate()?;
        Ok(preset)
    }

    /// The models that a training makes: those for calibration, and then the real one.
    pub fn runs(&self) -> usize {
        self.calibration_runs + 1
    }
}
