//! The two backbones: against transformers, at the paper's sizes, and through the program's commands.

mod commands;
mod full_size;
mod peers;

use airlint::model::{Batch, Scorer, Scores, Shape, Slot, TokenId};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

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
