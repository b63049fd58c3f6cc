//! A checkpoint, with the vocabulary and calibration that make its losses mean something.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Calibration, Settings};
use crate::model::{Checkpoint, TokenId};
use crate::token::{Encoder, Id, Lexicon, Vocabulary};

static BUILTIN: &[u8] = include_bytes!("../../models/default.safetensors");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub vocabulary: Vocabulary,
    /// Only a model with the paper's tokenizer or with bytes has one, and it says which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lexicon: Option<Lexicon>,
    pub calibration: Calibration,
    /// How it was made. Only people read this.
    pub provenance: Value,
}

#[derive(Clone, Debug)]
pub struct Model {
    checkpoint: Checkpoint<Meta>,
    id: String,
}

impl Model {
    pub fn builtin() -> Result<Model> {
        Self::from_bytes(BUILTIN).context("cannot load the built-in model")
    }

    pub fn load(path: &Path) -> Result<Model> {
        Self::new(Checkpoint::load(path)?).with_context(|| format!("cannot load the model {path:?}"))
    }

    /// The built-in model for no path, or for the word `default`.
    pub fn named(path: Option<&Path>) -> Result<Model> {
        path.filter(|&path| path != "default").map_or_else(Self::builtin, Self::load)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
        Self::new(Checkpoint::from_bytes(bytes)?)
    }

    pub fn new(checkpoint: Checkpoint<Meta>) -> Result<Model> {
        let Meta { vocabulary, lexicon, calibration, .. } = &checkpoint.meta;
        let classes = Encoder { vocabulary, lexicon: lexicon.as_ref() }.class_counts();
        ensure!(classes == checkpoint.shape.classes(), "its vocabulary does not fit its weights");
        calibration.validate(vocabulary.class_counts().len())?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&serde_json::to_vec(&(vocabulary, calibration))?);
        if let Some(lexicon) = lexicon {
            hasher.update(&serde_json::to_vec(lexicon)?);
        }
        for (_, array) in checkpoint.weights.iter() {
            hasher.update(bytemuck::cast_slice(array.values()));
        }
        Ok(Model { id: hasher.finalize().to_hex()[..12].into(), checkpoint })
    }

    /// A hash of all that decides its scores.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn checkpoint(&self) -> &Checkpoint<Meta> {
        &self.checkpoint
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        &self.checkpoint.meta.vocabulary
    }

    pub fn encoder(&self) -> Encoder<'_> {
        Encoder { vocabulary: self.vocabulary(), lexicon: self.checkpoint.meta.lexicon.as_ref() }
    }

    pub fn calibration(&self) -> &Calibration {
        &self.checkpoint.meta.calibration
    }

    pub fn describe(&self) -> Value {
        let Checkpoint { architecture, shape, weights, meta } = &self.checkpoint;
        let Settings { score, false_alarm_rate, .. } = Settings::default();
        json!({
            "id": self.id,
            "tokenizer": self.encoder().layout(),
            "architecture": architecture,
            "parameters": weights.iter().map(|(_, array)| array.values().len()).sum::<usize>(),
            "fields": shape.fields(),
            "classes": shape.total_classes(),
            "threshold": meta.calibration.threshold(score, false_alarm_rate),
            "provenance": meta.provenance,
        })
    }
}

pub fn token_id(id: Id) -> TokenId {
    TokenId { field: id.field, value: id.class }
}
