//! What bounds a model's memory changes no result, and bf16 changes it little.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tch::Tensor;

use super::*;
use crate::model::backprop::Pieces;

/// The distance between two gradients, as a share of the second.
fn deviation(actual: &[Tensor], expected: &[Tensor]) -> f64 {
    let flat = |parts: &[Tensor]| Tensor::cat(&Vec::from_iter(parts.iter().map(|part| part.flatten(0, -1))), 0);
    ((flat(actual) - flat(expected)).norm() / flat(expected).norm()).double_value(&[])
}

/// Counts what a scorer is given.
struct Watched {
    inner: FusedScorer,
    architecture: Architecture,
    /// The tokens that each slot holds, and the most that it has held.
    cached: HashMap<Slot, (usize, usize)>,
    /// All tokens scored, and the most bytes that were cached at once.
    tally: Arc<Mutex<(usize, usize)>>,
}

impl Scorer for Watched {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        for run in batch.runs() {
            let (held, most) = self.cached.entry(run.slot).or_default();
            *held = run.len + if run.fresh { 0 } else { *held };
            *most = *held.max(most);
        }
        let bytes: usize = self.cached.values().map(|&(_, most)| self.architecture.memory_bytes(most)).sum();
        let mut tally = self.tally.lock().unwrap();
        *tally = (tally.0 + batch.tokens().len(), tally.1.max(bytes));
        self.inner.score(batch, explain_above, out)
    }
}

impl Release for Watched {
    fn release(&mut self, slot: Slot) {
        self.cached.remove(&slot);
        self.inner.release(slot);
    }
}

#[test]
fn caches_stay_within_the_budget_and_only_eviction_scores_a_token_twice() {
    let mut case = Case::new(Architecture::Gpt(GPT), 1);
    case.streams = vec![case.streams.concat().into_iter().cycle().take(100).collect(); 5];
    let each = case.architecture.memory_bytes(100);
    let mut tally_within = |budget| {
        let (tally, architecture) = (Arc::default(), case.architecture.clone());
        let inner = case.fused(instruction_sets(&architecture)[0]);
        let watched = Watched { inner, architecture, cached: HashMap::new(), tally: Arc::clone(&tally) };
        case.in_pieces(&mut *bounded(watched, &case.architecture, &case.shape, 20, budget), 30);
        *tally.lock().unwrap()
    };
    assert_eq!(tally_within(5 * each), (500, 5 * each));
    let (tokens, bytes) = tally_within(2 * each);
    assert!(tokens > 500 && bytes <= 2 * each, "{tokens} tokens, {bytes} bytes");
}

#[test]
fn streams_that_take_turns_replay_only_the_caches_that_do_not_fit() {
    let case = Case::new(Architecture::Gpt(GPT), 1);
    let (tally, architecture) = (Arc::default(), case.architecture.clone());
    let (inner, budget) = (case.fused(instruction_sets(&architecture)[0]), 4 * architecture.memory_bytes(8));
    let watched = Watched { inner, architecture, cached: HashMap::new(), tally: Arc::clone(&tally) };
    let mut scorer = bounded(watched, &case.architecture, &case.shape, 5, budget);
    for fresh in [true, false] {
        let mut batch = Batch::default();
        (0..5).for_each(|slot| batch.push(Slot(slot), fresh, &[TokenId { field: 0, value: 0 }; 4]));
        scorer.score(&batch, f32::INFINITY, &mut Scores::default()).unwrap();
    }
    // The first stream was evicted for the fifth, and takes the room of that one in turn.
    assert_eq!(*tally.lock().unwrap(), (5 * 8 + 2 * 4, budget));
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn a_gradient_in_pieces_equals_the_whole(
        architecture in architectures(), seed: u64, tokens in 1..200usize, predictions in 1..50usize, recompute: bool
    ) {
        let case = Case::new(architecture, seed);
        let gradient = |pieces| case.network().gradient_in(pieces, Lesson::Episodes(&case.episodes())).unwrap();
        let (expected_loss, expected) = gradient(Pieces { tokens: 1 << 20, predictions: 1 << 20, recompute: false });
        let (loss, actual) = gradient(Pieces { tokens, predictions, recompute });
        prop_assert!((loss - expected_loss).abs() < 1e-5 && deviation(&actual, &expected) < 1e-5);
    }
}

#[test]
fn bf16_rounds_but_follows_f32_in_scoring_and_in_training() {
    let mamba2 = Mamba2Config { tied: true, ..Mamba2Config::default() };
    for architecture in [Architecture::Mamba2(mamba2), Architecture::Gpt(GptConfig { tied: true, ..GPT })] {
        let mut case = Case::new(architecture, 5);
        let (network, expected) = (case.network().in_bf16(), case.forward());
        let losses = case.in_pieces(&mut *tensor_scorer(&network, 20), 30);
        let errors = losses.iter().zip(&expected).map(|(actual, expected)| (actual.total() - expected.total()).abs());
        let worst = errors.fold(0.0, f32::max);
        assert!((1e-4..0.1).contains(&worst), "{:?}: a loss is off by {worst}", case.architecture);

        let pieces = Pieces { tokens: 64, predictions: 16, recompute: true };
        let (_, gradient) = network.gradient_in(pieces, Lesson::Episodes(&case.episodes())).unwrap();
        assert!(gradient.iter().all(|part| part.kind() == tch::Kind::Float));
        let off = deviation(&gradient, &case.network().gradient(&case.episodes()).unwrap().1);
        assert!((1e-4..0.05).contains(&off), "{:?}: the gradient is off by {off}", case.architecture);
    }
}

#[test]
fn a_flat_vocabulary_keeps_its_size_in_as_few_fields_as_hold_it() {
    for (tokens, classes) in [(256, vec![256]), (65_535, vec![65_535]), (69_843, vec![34_921, 34_922])] {
        assert_eq!(Shape::flat(tokens).classes(), classes);
    }
}
