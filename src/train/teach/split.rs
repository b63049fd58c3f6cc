//! Holds about a fifth of each label out of training, in whole groups where it can.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::dataset::Case;

const PARTS: usize = 5;
/// Where a label is cut, one case in this many is on neither side, so that the windows on both sides differ.
const GAP: usize = 20;

pub(super) struct Split<'a> {
    pub training: Vec<&'a Case>,
    pub test: Vec<&'a Case>,
    /// The labels of which no whole group could be spared. Their last cases are tested.
    pub cut: Vec<&'a str>,
}

pub(super) fn split(cases: &[Case], seed: u64) -> Split<'_> {
    let (mut groups, mut totals) = (BTreeMap::<_, BTreeMap<&str, usize>>::new(), BTreeMap::<&str, usize>::new());
    for case in cases {
        *groups.entry(case.group).or_default().entry(&case.label).or_default() += 1;
        *totals.entry(&case.label).or_default() += 1;
    }
    let mut groups = Vec::from_iter(groups);
    groups.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));

    let mut held = BTreeMap::from_iter(totals.keys().map(|&label| (label, 0)));
    let mut held_groups = BTreeSet::new();
    for (group, counts) in groups {
        let is_wanted = counts.keys().any(|label| held[label] * PARTS < totals[label]);
        if is_wanted && counts.iter().all(|(label, count)| 2 * (held[label] + count) <= totals[label]) {
            counts.into_iter().for_each(|(label, count)| *held.entry(label).or_default() += count);
            held_groups.insert(group);
        }
    }

    let mut left = totals.clone();
    left.retain(|label, &mut total| held[label] == 0 && total >= PARTS);
    let mut split = Split { training: Vec::new(), test: Vec::new(), cut: left.keys().copied().collect() };
    for case in cases {
        let total = totals[&*case.label];
        match left.get_mut(&*case.label).map(|left| std::mem::replace(left, *left - 1)) {
            Some(left) if left <= total / PARTS => split.test.push(case),
            Some(left) if left <= total / PARTS + total / GAP => {}
            _ if held_groups.contains(&case.group) => split.test.push(case),
            _ => split.training.push(case),
        }
    }
    split
}

#[test]
fn groups_stay_whole_unless_a_label_has_only_one() {
    let rows = (0..20).flat_map(|group| vec![(["a", "b"][group % 2], group); 10]).chain(vec![("lone", 20); 100]);
    let case = |(index, (label, group)): (_, (&str, _))| Case { label: label.into(), recording: group, index, group };
    let cases: Vec<_> = rows.enumerate().map(case).collect();
    let mut tested = BTreeSet::new();
    for seed in 0..5 {
        let Split { training, test, cut } = split(&cases, seed);
        let groups = |cases: &[&Case]| BTreeSet::from_iter(cases.iter().map(|case| case.group));
        assert_eq!((Vec::from_iter(&groups(&training) & &groups(&test)), cut), (vec![20], vec!["lone"]));
        assert_eq!(["a", "b", "lone"].map(|label| test.iter().filter(|case| *case.label == *label).count()), [20; 3]);
        assert_eq!((training.last().unwrap().index, test[40].index), (274, 280));
        tested.insert(groups(&test));
    }
    assert!(tested.len() > 1);
}
