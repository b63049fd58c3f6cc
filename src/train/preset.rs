//! A model's size and how to train it, under a name.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::corpus::FOLDS;
use super::fit::Recipe;
use crate::model::Architecture;

const PRESETS: [(&str, &str); 3] = [
    ("default", include_str!("../../config/presets/default.yaml")),
    ("site", include_str!("../../config/presets/site.yaml")),
    ("tiny", include_str!("../../config/presets/tiny.yaml")),
];
const MAX_TOKENS_PER_STEP: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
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
                    PRESETS.map(|(name, _)| name).join(", ")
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
