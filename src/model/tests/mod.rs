//! The forms of the model agree with each other, for any shape and any grouping of tokens.

mod bounds;
mod crew;
mod gated;
mod reuse;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::fused::{FusedScorer, instruction_sets};
use super::passage::Passage;
use super::*;

struct Case {
    architecture: Architecture,
    shape: Shape,
    weights: Weights,
    streams: Vec<Vec<TokenId>>,
    rng: Xoshiro256PlusPlus,
}

/// Sizes in multiples of 16, 8 or 1, so that each instruction set meets shapes of its own. Contexts are both shorter
/// and longer than the streams.
fn architectures() -> impl Strategy<Value = Architecture> {
    let unit = prop::sample::select(vec![16, 16, 8, 1]);
    let context = || prop_oneof![2..=9usize, 10..=160usize];
    let mamba2 = (1..=3usize, 1..=3usize, 1..=5usize, prop::option::weighted(0.3, context()));
    let backbone = prop::result::maybe_ok(mamba2, context());
    (unit, 1..=3usize, 1..=3usize, 1..=3usize, any::<bool>(), backbone).prop_map(
        |(unit, layers, heads, head, tied, backbone)| {
            let (width, head) = (unit * head * heads, unit * head);
            match backbone {
                Ok((expand, state, conv, context)) => {
                    let state = unit * state;
                    Architecture::Mamba2(Mamba2Config { layers, width, expand, state, head, conv, context, tied })
                }
                Err(context) => Architecture::Gpt(GptConfig { layers, width, heads, context, tied }),
            }
        },
    )
}

const GPT: GptConfig = GptConfig { layers: 4, width: 32, heads: 2, context: 512, tied: false };

fn cases(cases: u32) -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    ProptestConfig { cases, rng_seed, failure_persistence, max_shrink_iters: 20, ..Default::default() }
}

impl Case {
    fn new(architecture: Architecture, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let shape = Shape::new((0..rng.random_range(1..70)).map(|_| rng.random_range(1..40)).collect());
        Self::shaped(architecture, shape, seed, rng)
    }

    fn shaped(architecture: Architecture, shape: Shape, seed: u64, mut rng: Xoshiro256PlusPlus) -> Self {
        // Initial norms and biases are all alike, and steps small, which would hide a wrong index or a wrong scan.
        let shake = |(name, array): (&str, &Array)| {
            let reach = if name.ends_with("dt_bias") { 4.0 } else { 0.2 };
            let values = array.values.iter().map(|value| value + rng.random_range(-reach..reach)).collect();
            (name.into(), Array { dims: array.dims.clone(), values })
        };
        let weights = Weights::random(&architecture, &shape, seed).unwrap().iter().map(shake).collect();
        let mut streams = Vec::new();
        for longest in [150, 40, 4, 2] {
            let stream = (0..rng.random_range(1..longest)).map(|_| {
                let field = rng.random_range(0..shape.fields());
                TokenId { field: field as u16, value: rng.random_range(0..shape.classes()[field]) }
            });
            streams.push(stream.collect());
        }
        Self { architecture, shape, weights, streams, rng }
    }

    fn network(&self) -> Network {
        tch::set_num_threads(1);
        Network::from_weights(&self.architecture, &self.shape, &self.weights, Device::Cpu).unwrap()
    }

    fn episodes(&self) -> Vec<&[TokenId]> {
        self.streams.iter().map(Vec::as_slice).chain([&[][..]]).collect()
    }

    fn fused(&self, set: pulp::Arch) -> FusedScorer {
        FusedScorer::new(&self.architecture, &self.shape, &self.weights, 20, set).unwrap()
    }

    /// The tensor form, then the fused form on each instruction set.
    fn scorers_within(&self, budget: usize) -> Vec<Box<dyn Scorer>> {
        let Self { architecture, shape, .. } = self;
        let tensor = bounded(TensorScorer::new(&self.network(), 20), architecture, shape, 20, budget);
        let fused = |set| bounded(self.fused(set), architecture, shape, 20, budget);
        [tensor].into_iter().chain(instruction_sets(architecture).into_iter().map(fused)).collect()
    }

    fn scorers(&self) -> Vec<Box<dyn Scorer>> {
        self.scorers_within(usize::MAX)
    }

    /// The losses of the streams from plain forward passes, one for each window, with no cache, state or padding.
    fn forward(&self) -> Vec<Loss> {
        let (graph, context) = (self.network().graph(), self.architecture.context().unwrap_or(1 << 20));
        let mut losses = Vec::new();
        for stream in &self.streams {
            let mut done = 0;
            while done < stream.len() {
                let start = done.saturating_sub(context / 2);
                let tokens = &stream[start..stream.len().min(start + context)];
                let pass = graph.pass(&[Passage::of(tokens)], [0].into_iter());
                let layers = 0..self.architecture.layers();
                let x = layers.fold(pass.embedded.shallow_clone(), |x, layer| graph.layer(layer, &x, &pass));
                let all = Array::from_tensor(&graph.ends.predict(&self.shape, &x.get(0), tokens).losses).values;
                losses.extend(all.as_chunks().0[done - start..].iter().map(|&[field, value]| Loss { field, value }));
                done = start + tokens.len();
            }
        }
        losses
    }

    /// Every stream at once, each from its start.
    fn whole(&self, scorer: &mut dyn Scorer, explain_above: f32) -> Scores {
        let (mut batch, mut scores) = (Batch::default(), Scores::default());
        for (index, stream) in self.streams.iter().enumerate() {
            batch.push(Slot(3 * index as u32), true, stream);
        }
        scorer.score(&batch, explain_above, &mut scores).unwrap();
        scores
    }

    /// The same losses, from batches that hold random pieces, even empty ones, of random streams.
    fn in_pieces(&mut self, scorer: &mut dyn Scorer, longest_piece: usize) -> Vec<Loss> {
        let mut losses = vec![Vec::new(); self.streams.len()];
        let mut begun = vec![false; self.streams.len()];
        let (mut batch, mut scores) = (Batch::default(), Scores::default());
        while losses.iter().zip(&self.streams).any(|(done, stream)| done.len() < stream.len()) {
            batch.clear();
            let mut owners = Vec::new();
            for (index, stream) in self.streams.iter().enumerate().rev() {
                if self.rng.random_bool(0.8) {
                    let rest = &stream[losses[index].len()..];
                    let piece = &rest[..rest.len().min(self.rng.random_range(0..=longest_piece))];
                    batch.push(Slot(3 * index as u32), !std::mem::replace(&mut begun[index], true), piece);
                    owners.extend(piece.iter().map(|_| index));
                }
            }
            scorer.score(&batch, f32::INFINITY, &mut scores).unwrap();
            assert_eq!((scores.losses.len(), scores.expectations.len()), (owners.len(), 0));
            owners.into_iter().zip(&scores.losses).for_each(|(index, &loss)| losses[index].push(loss));
        }
        losses.concat()
    }
}

fn assert_close(actual: &[Loss], expected: &[Loss]) {
    assert_eq!(actual.len(), expected.len());
    for (token, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a.field - e.field).abs() < 1e-4 && (a.value - e.value).abs() < 1e-4, "token {token}: {a:?}, {e:?}");
    }
}

fn assert_same_gradient(case: &Case, threads: usize) {
    let episodes = case.episodes();
    let (expected_loss, expected) = case.network().gradient(&episodes).unwrap();
    let losses = case.forward();
    assert!((expected_loss - losses.iter().map(|loss| loss.total()).sum::<f32>() / losses.len() as f32).abs() < 1e-4);
    for set in instruction_sets(&case.architecture) {
        let mut fused = FusedGradient::new(&case.architecture, &case.shape, threads);
        fused.instruction_set = set;
        // Buffers that an earlier step has used.
        fused.gradient_of(&case.weights, Lesson::Episodes(&[&case.streams.concat()])).unwrap();
        let (loss, gradient) = fused.gradient_of(&case.weights, Lesson::Episodes(&episodes)).unwrap();
        assert!((loss - expected_loss).abs() < 1e-4);
        for ((name, actual), expected) in gradient.iter().zip(&expected) {
            let error = (actual.to_tensor(Device::Cpu) - expected).norm().double_value(&[]);
            let size = expected.norm().double_value(&[]);
            // The decay's gradient is a difference of long sums.
            let tolerance = if name.ends_with("a_log") || name.ends_with("dt_bias") { 1e-2 } else { 1e-4 };
            assert!(error <= tolerance * size + 1e-6, "{name} on {set:?}: off by {error} of {size}");
        }
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn scoring_in_any_pieces_under_any_budget_equals_a_forward_pass(architecture in architectures(), seed: u64) {
        let mut case = Case::new(architecture, seed);
        let (expected, mut fused) = (case.forward(), None);
        // No eviction, some, and one at every change of stream.
        for (budget, longest_piece) in [(usize::MAX, 1), (2 * case.architecture.memory_bytes(20), 70), (0, 5)] {
            for (form, scorer) in case.scorers_within(budget).iter_mut().enumerate() {
                for losses in [case.whole(&mut **scorer, f32::INFINITY).losses, case.in_pieces(&mut **scorer, longest_piece)] {
                    assert_close(&losses, &expected);
                    prop_assert!(form != 1 || *fused.get_or_insert(losses.clone()) == losses, "a fused loss changed");
                }
            }
        }
    }

    #[test]
    fn expectations_are_the_likeliest_classes_of_surprising_tokens(architecture in architectures(), seed: u64) {
        let case = Case::new(architecture, seed);
        let tokens = case.streams.concat();
        for mut scorer in case.scorers_within(0) {
            let threshold = case.whole(&mut *scorer, f32::INFINITY).losses[0].total();
            let Scores { losses, expectations } = case.whole(&mut *scorer, threshold);
            let surprising = (0..tokens.len()).filter(|&token| losses[token].total() >= threshold);
            prop_assert!(expectations.iter().map(|expectation| expectation.token).eq(surprising));
            for Expectation { token, fields, values } in expectations {
                let (TokenId { field, value }, loss) = (tokens[token], losses[token]);
                let sides = [
                    (fields, case.shape.fields(), field, loss.field),
                    (values, case.shape.span(field).len(), value, loss.value),
                ];
                for (listed, classes, seen, loss) in sides {
                    prop_assert_eq!(listed.len(), classes.min(5));
                    prop_assert!(listed.is_sorted_by(|a, b| a.1 >= b.1));
                    match listed.iter().find(|(class, _)| *class == seen) {
                        Some((_, p)) => prop_assert!((p.ln() + loss).abs() < 1e-4),
                        None => prop_assert!(listed[4].1.ln() + loss > -1e-4),
                    }
                }
            }
        }
    }

    #[test]
    fn the_fused_gradient_equals_autograd(architecture in architectures(), seed: u64, threads in 1..=5usize) {
        assert_same_gradient(&Case::new(architecture, seed), threads);
    }
}

#[test]
fn rounding_does_not_build_up_over_a_long_episode() {
    for architecture in [Architecture::default(), Architecture::Gpt(GPT)] {
        let mut case = Case::new(architecture, 3);
        case.streams = vec![case.streams.concat().into_iter().cycle().take(1500).collect()];
        let expected = case.forward();
        for mut scorer in case.scorers() {
            assert_close(&case.whole(&mut *scorer, f32::INFINITY).losses, &expected);
        }
        assert_same_gradient(&case, 1);
    }
}

#[test]
fn a_refused_batch_changes_no_slot() {
    let [case, gpt] = [Architecture::default(), Architecture::Gpt(GPT)].map(|architecture| Case::new(architecture, 7));
    let stream = [TokenId::default(); 6];
    let unknown_class = TokenId { field: 0, value: case.shape.classes()[0] };
    let unknown_field = TokenId { field: case.shape.fields() as u16, value: 0 };
    for mut scorer in case.scorers().into_iter().chain(gpt.scorers()) {
        let mut score = |runs: &[(u32, bool, &[TokenId])]| {
            let (mut batch, mut scores) = (Batch::default(), Scores::default());
            runs.iter().for_each(|&(slot, fresh, tokens)| batch.push(Slot(slot), fresh, tokens));
            scorer.score(&batch, f32::INFINITY, &mut scores).map(|()| scores.losses)
        };
        let expected = score(&[(1, true, &stream)]).unwrap();
        score(&[(0, false, &stream[..3])]).unwrap();
        for (bad, reason) in [
            ((0, false, &stream[..]), "twice"),
            ((20, true, &stream), "past the scorer's 20 slots"),
            ((2, true, &[unknown_class]), "not in the model's vocabulary"),
            ((2, true, &[unknown_field]), "not in the model's vocabulary"),
        ] {
            let error = score(&[(0, true, &stream), bad]).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
        assert_close(&score(&[(0, false, &stream[3..])]).unwrap(), &expected[3..]);
    }
}

#[test]
fn cuda_is_never_a_silent_fall_back() {
    assert_eq!(DeviceChoice::Cpu.resolve().unwrap(), Device::Cpu);
    match (DeviceChoice::Auto.resolve().unwrap(), DeviceChoice::Cuda.resolve()) {
        (Device::Cpu, cuda) => assert!(cuda.unwrap_err().to_string().contains("choose the device `cpu`")),
        (auto, cuda) => assert_eq!(cuda.unwrap(), auto),
    }
}
