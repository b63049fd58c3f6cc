//! Transformer++, the ternary models, and exercises.

use super::*;

const TRANSFORMER: TransformerConfig = TransformerConfig { layers: 2, width: 64, heads: 2, hidden: 48, context: 16 };
const TERNARY: [Architecture; 2] = [
    Architecture::Bitnet(TRANSFORMER),
    Architecture::MatmulFree(MatmulFreeConfig { layers: 2, width: 32, hidden: 48 }),
];

/// Norms are summed in another order in each form, so now and then an input rounds to the next of its 255 levels. The
/// streams are short enough for that to be rare: `error` must mostly be as small as without rounding.
fn assert_alike_but_for_rounding(error: impl Fn(&mut Case) -> f64) {
    for architecture in TERNARY {
        let error = |seed| {
            let mut case = Case::new(architecture.clone(), seed);
            case.streams.iter_mut().zip([20, 5, 3, 1]).for_each(|(stream, len)| stream.truncate(len));
            error(&mut case)
        };
        let errors: Vec<_> = (0..12).map(error).collect();
        let exact = errors.iter().filter(|&&error| error < 1e-4).count();
        assert!(exact >= 6 && errors.iter().all(|&error| error < 0.3), "{architecture:?}: {errors:?}");
    }
}

fn worst(actual: &[Loss], expected: &[Loss]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    actual.iter().zip(expected).map(|(a, e)| f64::from(a.total() - e.total()).abs()).fold(0.0, f64::max)
}

/// How far the kernels' loss and gradient are from autograd's, in the parameter where that is furthest.
fn gradient_error(case: &Case, lesson: Lesson) -> f64 {
    let (expected_loss, expected) = case.network().gradient_of(lesson).unwrap();
    let mut errors = Vec::new();
    for set in instruction_sets(&case.architecture) {
        let mut fused = FusedGradient::new(&case.architecture, &case.shape, 2);
        fused.instruction_set = set;
        let (loss, gradient) = fused.gradient_of(&case.weights, lesson).unwrap();
        errors.push(f64::from(loss - expected_loss).abs());
        for ((_, actual), expected) in gradient.iter().zip(&expected) {
            let error = (actual.to_tensor(Device::Cpu) - expected).norm() / (expected.norm() + 1e-2);
            errors.push(error.double_value(&[]));
        }
    }
    errors.into_iter().fold(0.0, f64::max)
}

#[test]
fn every_form_of_transformer_pp_scores_and_learns_alike() {
    // For the widest vectors, for narrower ones, and for none.
    for (width, hidden, context) in [(64, 48, 160), (32, 24, 40), (12, 7, 9)] {
        let config = TransformerConfig { width, hidden, context, ..TRANSFORMER };
        let mut case = Case::new(Architecture::TransformerPp(config), width as u64);
        let expected = case.forward();
        for mut scorer in case.scorers().into_iter().chain(case.scorers_within(0)) {
            assert_close(&case.in_pieces(&mut *scorer, 30), &expected);
        }
        assert_same_gradient(&case, 2);
    }
}

#[test]
fn ternary_scoring_in_pieces_equals_the_training_form() {
    assert_alike_but_for_rounding(|case| {
        let (expected, scorers) = (case.forward(), case.scorers());
        scorers.into_iter().map(|mut scorer| worst(&case.in_pieces(&mut *scorer, 7), &expected)).fold(0.0, f64::max)
    });
}

#[test]
fn the_fused_ternary_gradient_equals_autograd() {
    assert_alike_but_for_rounding(|case| gradient_error(case, Lesson::Episodes(&case.episodes())));
}

#[test]
fn a_settled_model_scores_alike_and_is_stored_in_two_bits_a_weight() {
    assert_alike_but_for_rounding(|case| {
        let Case { architecture, shape, weights, .. } = &*case;
        let saved =
            |weights| Checkpoint { architecture: architecture.clone(), shape: shape.clone(), weights, meta: () };
        let [latent, settled] = [weights.clone(), weights.clone().settled()].map(saved);
        let bytes = [&latent, &settled].map(|checkpoint| checkpoint.to_bytes().unwrap());
        assert_eq!(Checkpoint::from_bytes(&bytes[0]).unwrap(), latent);
        assert_eq!(Checkpoint::from_bytes(&bytes[1]).unwrap(), settled);
        let (before, after) = (architecture.linear_weights() * 4, architecture.linear_weights() / 4);
        assert!(bytes[1].len().abs_diff(bytes[0].len() - before + after) < 1000);

        let expected = case.forward();
        case.weights = settled.weights;
        worst(&case.forward(), &expected)
    });
}

#[test]
fn an_exercise_costs_what_its_answers_cost_the_reader() {
    for architecture in [Architecture::default(), Architecture::Gpt(GPT), {
        Architecture::TransformerPp(TransformerConfig { context: 200, ..TRANSFORMER })
    }] {
        let case = Case::new(architecture, 2);
        let mut reader = Reader::new(&case.architecture, &case.shape, &case.weights).unwrap();
        let (window, mut answers, mut expected) = (case.streams.concat(), Vec::new(), 0.0);
        for index in [0, window.len() / 2, window.len() - 1] {
            let (value, probability) = reader.answer(&window[..=index], 0).unwrap();
            let answer = TokenId { field: 0, value };
            let streams = vec![[&window[..=index], &[answer]].concat()];
            let loss = *Case { streams, ..Case::new(case.architecture.clone(), 2) }.forward().last().unwrap();
            assert!((loss.value + probability.ln()).abs() < 1e-4);
            answers.push((index, answer));
            expected += loss.total() / 3.0;
        }
        let exercises = [Exercise::new(window[..2].into(), []), Exercise::new(window, answers)];
        let (loss, _) = case.network().gradient_of(Lesson::Exercises(&exercises)).unwrap();
        assert!((loss - expected).abs() < 1e-4, "{loss} {expected}");
        assert!(gradient_error(&case, Lesson::Exercises(&exercises)) < 1e-2);
    }
}
