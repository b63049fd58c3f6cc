//! The PLUME family: backbones, tokenizers, curation, generation and comparisons.

mod commands;
mod compare;
mod curate;
mod full_size;
mod generate;
mod peers;
mod spelling;
pub mod tokenizers;

use std::path::PathBuf;

use airlint::model::{Batch, Scorer, Scores, Shape, Slot, TokenId};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::train::recordings;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/ap-full.pcap");
/// The station that it refuses.
const STATION: &str = "32:5e:36:0b:2b:b0";

/// Short joins of just enough devices to train on.
fn simple_joins() -> Vec<PathBuf> {
    ["join-open", "join-psk", "join-pmf"].into_iter().flat_map(|part| recordings("train", part)).collect()
}

fn random_tokens(shape: &Shape, count: usize) -> Vec<TokenId> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let token = |_| {
        let field = rng.random_range(0..shape.fields());
        TokenId { field: field as u16, value: rng.random_range(0..shape.classes()[field]) }
    };
    (0..count).map(token).collect()
}

/// Of one episode, scored a frame's worth of tokens at a time.
fn losses(scorer: &mut dyn Scorer, episode: &[TokenId]) -> Vec<f32> {
    let (mut losses, mut scores) = (Vec::new(), Scores::default());
    for tokens in episode.chunks(37) {
        let mut batch = Batch::default();
        batch.push(Slot(0), losses.is_empty(), tokens);
        scorer.score(&batch, f32::INFINITY, &mut scores).unwrap();
        losses.extend(scores.losses.iter().map(|loss| loss.total()));
    }
    losses
}

fn mean(losses: &[f32]) -> f32 {
    losses.iter().sum::<f32>() / losses.len() as f32
}
