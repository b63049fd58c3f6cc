//! The forms of the model agree with each other, for any shape and any grouping of tokens.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::fused::{FusedScorer, instruction_sets};
use super::*;

struct Case {
    architecture: Architecture,
    shape: Shape,
    weights: Weights,
    streams: Vec<Vec<TokenId>>,
    rng: Xoshiro256PlusPlus,
}

/// Sizes in multiples of 16, 8 or 1, so that each instruction set meets shapes of its own.
fn configs() -> impl Strategy<Value = Mamba2Config> {
    let unit = prop::sample::select(vec![16, 16, 8, 1]);
    (unit, 1..=3usize, 1..=3usize, 1..=3usize, 1..=3usize, 1..=3usize, 1..=5usize).prop_map(
        |(unit, layers, heads, expand, state, head, conv)| Mamba2Config {
            layers,
            width: unit * head * heads,
            expand,
            state: unit * state,
            head: unit * head,
            conv,
        },
    )
}

impl Case {
    fn new(config: Mamba2Config, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let architecture = Architecture::Mamba2(config);
        let shape = Shape::new((0..rng.random_range(1..70)).map(|_| rng.random_range(1..40)).collect());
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

    fn instruction_sets(&self) -> Vec<pulp::Arch> {
        let Architecture::Mamba2(config) = &self.architecture;
        instruction_sets(config)
    }

    /// The tensor form, then the fused form on each instruction set.
    fn scorers(&self) -> Vec<Box<dyn Scorer>> {
        let mut scorers: Vec<Box<dyn Scorer>> = vec![Box::new(TensorScorer::new(self.network(), 20))];
        for set in self.instruction_sets() {
            scorers.push(Box::new(FusedScorer::new(&self.architecture, &self.shape, &self.weights, 20, set).unwrap()));
        }
        scorers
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
    let episodes: Vec<_> = case.streams.iter().map(Vec::as_slice).chain([&[][..]]).collect();
    let (expected_loss, expected) = case.network().gradient(&episodes).unwrap();
    for set in case.instruction_sets() {
        let mut fused = FusedGradient::new(&case.architecture, &case.shape, threads);
        fused.instruction_set = set;
        // Buffers that an earlier step has used.
        fused.compute(&case.weights, &[&case.streams.concat()]).unwrap();
        let (loss, gradient) = fused.compute(&case.weights, &episodes).unwrap();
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
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 20, ..Default::default()
    })]

    #[test]
    fn chunked_stepwise_and_fused_agree(config in configs(), seed: u64) {
        let mut case = Case::new(config, seed);
        let mut scorers = case.scorers();
        let chunked = case.whole(&mut *scorers[0], f32::INFINITY).losses;
        for (form, scorer) in scorers.iter_mut().enumerate() {
            let whole = case.whole(&mut **scorer, f32::INFINITY).losses;
            assert_close(&whole, &chunked);
            for longest_piece in [1, 5, 70] {
                let pieces = case.in_pieces(&mut **scorer, longest_piece);
                assert_close(&pieces, &chunked);
                prop_assert!(form == 0 || pieces == whole, "grouping changed a fused loss");
            }
        }
    }

    #[test]
    fn expectations_are_the_likeliest_classes_of_surprising_tokens(config in configs(), seed: u64) {
        let case = Case::new(config, seed);
        let tokens = case.streams.concat();
        for mut scorer in case.scorers() {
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
    fn the_fused_gradient_equals_autograd(config in configs(), seed: u64, threads in 1..=5usize) {
        assert_same_gradient(&Case::new(config, seed), threads);
    }
}

#[test]
fn rounding_does_not_build_up_over_a_long_episode() {
    let mut case = Case::new(Mamba2Config::default(), 3);
    case.streams = vec![case.streams.concat().into_iter().cycle().take(1500).collect()];
    let losses: Vec<_> =
        case.scorers().iter_mut().map(|scorer| case.whole(&mut **scorer, f32::INFINITY).losses).collect();
    losses[1..].iter().for_each(|fused| assert_close(fused, &losses[0]));
    assert_same_gradient(&case, 1);
}

#[test]
fn a_refused_batch_changes_no_slot() {
    let case = Case::new(Mamba2Config::default(), 7);
    let stream = [TokenId::default(); 6];
    let unknown_class = TokenId { field: 0, value: case.shape.classes()[0] };
    let unknown_field = TokenId { field: case.shape.fields() as u16, value: 0 };
    for mut scorer in case.scorers() {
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

const SMALL: Mamba2Config = Mamba2Config { layers: 2, width: 16, expand: 2, state: 16, head: 16, conv: 3 };

fn losses_of(architecture: &Architecture, shape: &Shape, weights: &Weights, tokens: &[TokenId]) -> Vec<Loss> {
    let (mut batch, mut scores) = (Batch::default(), Scores::default());
    batch.push(Slot(0), true, tokens);
    scorer(architecture, shape, weights, Device::Cpu, 1).unwrap().score(&batch, f32::INFINITY, &mut scores).unwrap();
    scores.losses
}

#[test]
fn grown_weights_keep_what_was_learned_and_a_new_class_starts_as_its_like() {
    let Case { architecture, shape: old, weights, streams, .. } = Case::new(SMALL, 1);
    let mut classes = [old.classes(), &[3]].concat();
    classes[0] += 1;
    let (new, like) = (Shape::new(classes), TokenId { field: 0, value: 0 });
    let grown = weights.grown(&architecture, [&old, &new], |_| like, 0).unwrap();
    let before = [&[like], &streams[0][..]].concat();
    let after = [&[TokenId { value: old.classes()[0], ..like }], &streams[0][..]].concat();
    let losses = losses_of(&architecture, &new, &grown, &after);
    for ((token, was), is) in before.iter().zip(losses_of(&architecture, &old, &weights, &before)).zip(losses) {
        // A new choice takes a share of the odds, and nothing else changes.
        assert!((0.0..0.5).contains(&(is.field - was.field + 1e-5)), "{was:?} {is:?}");
        assert!(token.field == 0 || is.value == was.value, "{was:?} {is:?}");
    }
}

#[test]
fn samples_follow_the_odds_that_the_scorer_gives() {
    struct Pairs;
    impl Grammar for Pairs {
        fn allows(&self, token: TokenId) -> bool {
            token != TokenId { field: 1, value: 1 }
        }

        fn ends(&self, episode: &[TokenId], _: &mut impl rand::Rng) -> bool {
            episode.len() == 2
        }
    }
    let (architecture, shape) = (Architecture::Mamba2(SMALL), Shape::new(vec![2, 2]));
    let weights = Weights::random(&architecture, &shape, 3).unwrap();
    let drawn = sample(&architecture, &shape, &weights, &Pairs, 80_000, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (drawn, tokens) = (drawn.unwrap(), [(0, 0), (0, 1), (1, 0)].map(|(field, value)| TokenId { field, value }));
    for pair in tokens.iter().flat_map(|&first| tokens.map(|second| [first, second])) {
        let losses = losses_of(&architecture, &shape, &weights, &pair);
        let nats =
            pair.iter().zip(losses).map(|(token, loss)| if token.field == 1 { loss.field } else { loss.total() });
        let share = drawn.iter().filter(|episode| **episode == pair).count() as f32 / drawn.len() as f32;
        assert!((share - (-nats.sum::<f32>()).exp()).abs() < 0.01, "{pair:?}: {share}");
    }
}
