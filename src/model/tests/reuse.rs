//! What fitting a model to a site needs of it: a vocabulary that grows, and samples of what it has learned.

use super::*;

/// The GPT's context is so short that its third token opens a new window.
const SMALL: [Architecture; 2] = [
    Architecture::Mamba2(Mamba2Config {
        layers: 2,
        width: 16,
        expand: 2,
        state: 16,
        head: 16,
        conv: 3,
        context: None,
        tied: false,
    }),
    Architecture::Gpt(GptConfig { layers: 2, width: 16, heads: 1, context: 2, tied: true }),
];

fn losses_of(architecture: &Architecture, shape: &Shape, weights: &Weights, tokens: &[TokenId]) -> Vec<Loss> {
    let (mut batch, mut scores) = (Batch::default(), Scores::default());
    batch.push(Slot(0), true, tokens);
    scorer(architecture, shape, weights, Device::Cpu, 1).unwrap().score(&batch, f32::INFINITY, &mut scores).unwrap();
    scores.losses
}

#[test]
fn grown_weights_keep_what_was_learned_and_a_new_class_starts_as_its_like() {
    SMALL.into_iter().for_each(assert_growth_keeps);
}

fn assert_growth_keeps(architecture: Architecture) {
    let Case { architecture, shape: old, weights, streams, .. } = Case::new(architecture, 1);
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
    SMALL.into_iter().for_each(assert_samples_follow);
}

fn assert_samples_follow(architecture: Architecture) {
    struct Triples;
    impl Grammar for Triples {
        fn allows(&self, token: TokenId) -> bool {
            token != TokenId { field: 1, value: 1 }
        }

        fn ends(&self, episode: &[TokenId], _: &mut impl rand::Rng) -> bool {
            episode.len() == 3
        }
    }
    let shape = Shape::new(vec![2, 2]);
    let weights = Weights::random(&architecture, &shape, 3).unwrap();
    let drawn = sample(&architecture, &shape, &weights, &Triples, 120_000, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (drawn, tokens) = (drawn.unwrap(), [(0, 0), (0, 1), (1, 0)].map(|(field, value)| TokenId { field, value }));
    for triple in (0..27).map(|index| [1, 3, 9].map(|place| tokens[index / place % 3])) {
        let losses = losses_of(&architecture, &shape, &weights, &triple);
        let nats =
            triple.iter().zip(losses).map(|(token, loss)| if token.field == 1 { loss.field } else { loss.total() });
        let share = drawn.iter().filter(|episode| **episode == triple).count() as f32 / drawn.len() as f32;
        assert!((share - (-nats.sum::<f32>()).exp()).abs() < 0.01, "{triple:?}: {share}");
    }
}
