//! The windows of each training step: rare labels oversampled, and in the first stage tokens masked.

use rand::seq::{IndexedRandom, index};
use rand::{Rng, RngExt};

use super::dataset::{Example, Examples};
use crate::detect::classifier::{Layout, Syllabus};
use crate::model::Exercise;

const MASKED: f64 = 0.15;
/// How often a label is drawn first, so that all are alike. The other draws go by the data's own shares, because the
/// commonest label is also the most varied.
const BALANCED: f64 = 0.75;
/// How often a case is read as it was recorded, if it has distorted copies.
const RECORDED: f64 = 0.25;
/// How often the window is a case's last.
const LAST: f64 = 0.4;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Masks,
    Labels,
}

pub(super) struct Drill {
    examples: Examples,
    layout: Layout,
    /// The cases of each label, and the label of each case.
    cases: Vec<Vec<usize>>,
    labels: Vec<u16>,
}

impl Drill {
    pub fn new(examples: Examples, syllabus: &Syllabus) -> Self {
        let index = |copies: &Vec<Example>| syllabus.labels.partition_point(|label| **label < *copies[0].label) as u16;
        let labels: Vec<_> = examples.cases.iter().map(index).collect();
        let mut cases = vec![Vec::new(); syllabus.labels.len()];
        labels.iter().enumerate().for_each(|(case, &label)| cases[usize::from(label)].push(case));
        Self { examples, layout: syllabus.layout(), cases, labels }
    }

    pub fn cases(&self) -> usize {
        self.labels.len()
    }

    pub fn exercise(&self, stage: Stage, rng: &mut impl Rng) -> Exercise {
        let case = self.draw(stage, rng);
        let copies = &self.examples.cases[case];
        let copy = &copies[if rng.random_bool(RECORDED) { 0 } else { rng.random_range(0..copies.len()) }];
        let ends = &copy.lines;
        let end = ends[if rng.random_bool(LAST) { ends.len() - 1 } else { rng.random_range(0..ends.len()) }];
        let (mut window, _) = self.examples.tracks[copy.track].window(&self.layout, end);
        let question = window.len() - 1;
        let answers = match stage {
            Stage::Labels => vec![(question, self.layout.label(self.labels[case]))],
            Stage::Masks => {
                let mut places = index::sample(rng, question, (question as f64 * MASKED).ceil() as usize).into_vec();
                places.sort_unstable();
                places.into_iter().map(|at| (at, std::mem::replace(&mut window[at], self.layout.mask()))).collect()
            }
        };
        Exercise::new(window, answers)
    }

    /// The first stage is blind to labels.
    fn draw(&self, stage: Stage, rng: &mut impl Rng) -> usize {
        let balanced = matches!(stage, Stage::Labels) && rng.random_bool(BALANCED);
        let case = balanced.then(|| self.cases.choose(rng)?.choose(rng)).flatten();
        case.copied().unwrap_or_else(|| rng.random_range(0..self.cases()))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;
    use crate::detect::classifier::{Cells, Encoding, Line, Owner, Scope, Track};
    use crate::model::TokenId;

    #[test]
    fn masks_hide_15_percent_and_only_the_second_stage_oversamples() {
        let syllabus = Syllabus {
            labels: vec!["common".into(), "rare".into()],
            encoding: Encoding::Cells(Cells::learn(Vec::new(), std::iter::empty(), false)),
            scope: Scope::Station,
            window: 256,
            provenance: Default::default(),
        };
        // Each case is one line of 99 tokens, which are all its own number.
        let line = |value| Line { owner: Owner(0), channel: None, tokens: [TokenId { field: 0, value }; 99].into() };
        let case =
            |track: usize| vec![Example { label: syllabus.labels[track / 99].as_str().into(), track, lines: vec![0] }];
        let tracks = (0..100).map(|value| Track::new(Scope::Station, [line(value)])).collect();
        let drill = Drill::new(Examples { tracks, cases: (0..100).map(case).collect() }, &syllabus);

        let (layout, mut rng) = (syllabus.layout(), Xoshiro256PlusPlus::seed_from_u64(1));
        let mut draw =
            |stage| Vec::from_iter((0..1000).map(|_| Vec::from_iter(drill.exercise(stage, &mut rng).answers())));
        let (masks, labels) = (draw(Stage::Masks), draw(Stage::Labels));
        assert!(masks.iter().all(|answers| answers.len() == 15));
        assert!(masks.iter().flatten().all(|&(read, answer)| read == layout.mask() && answer != read));
        assert!(masks.iter().filter(|answers| answers[14].1.value == 99).count() < 30);
        let rare = labels.iter().filter(|answers| answers[0].1 == layout.label(1)).count();
        assert!((320..440).contains(&rare), "{rare}");
    }
}
