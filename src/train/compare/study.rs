//! The models that a comparison trains, and the recipe that they share.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::model::Architecture;
use crate::token::Layout;
use crate::train::Preset;
use crate::train::fit::Recipe;
use crate::train::preset::built_in_or_file;

const STUDIES: &[(&str, &str)] = &[
    ("tokenizers", include_str!("../../../config/comparisons/tokenizers.yaml")),
    ("depth", include_str!("../../../config/comparisons/depth.yaml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    recipe: Recipe,
    tokens_per_step: usize,
    models: Vec<Entrant>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entrant {
    name: String,
    #[serde(default)]
    tokenizer: Layout,
    architecture: Architecture,
}

impl Study {
    /// A built-in study, or else a YAML file of the same form.
    pub fn named(name: &str) -> Result<Study> {
        let read = |study: Study| {
            ensure!(!study.models.is_empty(), "it has no `models`");
            for (at, (name, preset)) in study.presets().enumerate() {
                // It becomes a file's name, and a cell of a table.
                let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
                ensure!(is_plain, "the name {name:?} may hold only the letters a to z, digits and -");
                let is_taken = study.models[..at].iter().any(|other| other.name.eq_ignore_ascii_case(name));
                ensure!(!is_taken, "two models are named {name:?}");
                preset.validate()?;
            }
            Ok(study)
        };
        let study = serde_yaml::from_str(&built_in_or_file("study", STUDIES, name)?).map_err(Into::into);
        study.and_then(read).with_context(|| format!("cannot read the study {name:?}"))
    }

    /// Each model takes one run, without a fifth of the devices, on which it is then calibrated.
    pub fn presets(&self) -> impl ExactSizeIterator<Item = (&str, Preset)> {
        self.models.iter().map(|Entrant { name, tokenizer, architecture }| {
            let preset = Preset {
                tokenizer: *tokenizer,
                architecture: architecture.clone(),
                recipe: self.recipe,
                tokens_per_step: self.tokens_per_step,
                calibration_runs: 1,
                final_run: false,
            };
            (name.as_str(), preset)
        })
    }
}
