//! What only large models and batches reach: threads, long sums, and fields of many classes.

use super::*;
use crate::model::fused::Crew;

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn threads_and_tiles_change_no_score(
        architecture in architectures(), seed: u64, threads in 2..=5usize, strips in 1..=4usize, splits_streams: bool
    ) {
        let mut case = Case::new(architecture, seed);
        let scorer = |crew: Option<Crew>| {
            let mut fused = case.fused(instruction_sets(&case.architecture)[0]);
            fused.crew = crew.unwrap_or(fused.crew);
            bounded(fused, &case.architecture, &case.shape, 20, usize::MAX)
        };
        let crew = Crew { threads, thread_rows: 1, tile: 8 * strips, splits_streams };
        let (mut alone, mut shared) = (scorer(None), scorer(Some(crew)));
        let expected = case.whole(&mut *alone, 6.0);
        prop_assert_eq!(&case.whole(&mut *shared, 6.0), &expected);
        prop_assert_eq!(case.in_pieces(&mut *shared, 50), expected.losses);
    }
}

#[test]
fn wide_fields_and_long_sums_give_the_losses_of_a_forward_pass() {
    let architecture = Architecture::Gpt(GptConfig { layers: 1, width: 112, heads: 7, ..GPT });
    for classes in [vec![333], vec![130, 5, 290, 128]] {
        let mut case = Case::shaped(architecture.clone(), Shape::new(classes), 1, Xoshiro256PlusPlus::seed_from_u64(2));
        let expected = case.forward();
        for scorer in &mut case.scorers()[1..] {
            let whole = case.whole(&mut **scorer, f32::INFINITY).losses;
            assert_close(&whole, &expected);
            assert_eq!(case.in_pieces(&mut **scorer, 9), whole);
        }
    }
}
