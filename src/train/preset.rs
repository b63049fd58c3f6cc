//! A model's size and how to train it, under a name.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::corpus::FOLDS;
use super::fit::Recipe;
use crate::detect::Model;
use crate::model::{Architecture, Shape};
use crate::token::Layout;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    #[serde(default)]
    pub tokenizer: Layout,
    /// A model that is fitted to a site keeps its own.
    #[serde(default)]
    pub architecture: Architecture,
    pub recipe: Recipe,
    pub tokens_per_step: usize,
    /// Further models, each trained without a fifth of the devices and measured on those. More give a surer
    /// calibration, and each takes as long as the model itself.
    pub calibration_runs: usize,
    /// Without it the last calibration run makes the model, which saves a run but never learns a fifth of the devices.
    #[serde(default = "yes")]
    pub final_run: bool,
}

impl Preset {
    /// A built-in preset, or else a YAML file of the same form.
    pub fn named(name: &str) -> Result<Preset> {
        let text = built_in_or_file("preset", PRESETS, name)?;
        let preset: Preset = serde_yaml::from_str(&text).with_context(|| format!("cannot read the preset {name:?}"))?;
        preset.validate()?;
        Ok(preset)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let tokens = self.tokens_per_step;
        ensure!(
            (1..=MAX_TOKENS_PER_STEP).contains(&tokens),
            "`tokens_per_step` must be from 1 to {MAX_TOKENS_PER_STEP}"
        );
        ensure!((1..=FOLDS).contains(&self.calibration_runs), "`calibration_runs` must be from 1 to {FOLDS}");
        self.recipe.validate()
    }

    /// The vocabulary that it is sized with before there is a corpus: the built-in model's, or the paper's.
    pub fn usual_shape(&self) -> Result<Shape> {
        Ok(match self.tokenizer {
            Layout::Fields => Model::builtin()?.checkpoint().shape.clone(),
            Layout::Paper => Shape::flat(PAPER_TOKENS),
            Layout::Bytes => Shape::flat(256),
        })
    }

    /// The models that a training makes: those for calibration, and then the real one.
    pub fn runs(&self) -> usize {
        self.calibration_runs + usize::from(self.final_run)
    }
}

fn yes() -> bool {
    true
}

pub(super) fn built_in_or_file(what: &str, built_in: &[(&str, &str)], name: &str) -> Result<String> {
    match built_in.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some(&(_, text)) => Ok(text.into()),
        None => crate::text::read(name.as_ref()).with_context(|| {
            let names = Vec::from_iter(built_in.iter().map(|&(name, _)| name)).join(", ");
            format!("{name:?} is neither a {what} ({names}) nor a readable file")
        }),
    }
}
