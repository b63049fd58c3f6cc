//! Clusters directions with HDBSCAN, and picks among them by maximal marginal relevance (MMR).

use std::cmp::Reverse;

use anyhow::Result;
use hdbscan::{Hdbscan, HdbscanHyperParams, NnAlgorithm};

use super::profile::{similarity, unit};

const MIN_CLUSTER: usize = 5;
/// HDBSCAN takes quadratic time. Past this many distinct directions, the others go with their nearest.
const MAX_CLUSTERED: usize = 2000;
/// MMR's weight for being typical of one's cluster. The rest is for being unlike all that is kept.
const TYPICAL: f32 = 0.3;

/// The members of each cluster, the largest cluster first. A direction may be in none.
pub(super) fn clusters(directions: &[Vec<f32>]) -> Result<Vec<Vec<usize>>> {
    // Copies would be infinitely dense, and each pile of them a cluster.
    let mut sample: Vec<_> = directions.iter().collect();
    sample.sort_by_cached_key(|direction| Vec::from_iter(direction.iter().map(|part| part.to_bits())));
    sample.dedup();
    if sample.len() < 2 * MIN_CLUSTER {
        return Ok(Vec::new());
    }
    let sample: Vec<_> = sample.iter().step_by(sample.len().div_ceil(MAX_CLUSTERED)).map(|&it| it.clone()).collect();
    let settings = HdbscanHyperParams::builder().min_cluster_size(MIN_CLUSTER).nn_algorithm(NnAlgorithm::BruteForce);
    let labels = Hdbscan::new(&sample, settings.build()).cluster()?;
    let mut clusters = vec![Vec::new(); sample.len()];
    for (index, direction) in directions.iter().enumerate() {
        let nearest = highest(0..sample.len(), |at| similarity(direction, &sample[at]));
        if let Some(label) = nearest.and_then(|nearest| usize::try_from(labels[nearest]).ok()) {
            clusters[label].push(index);
        }
    }
    clusters.retain(|members| !members.is_empty());
    // The library's numbering follows the order of a hash table.
    clusters.sort_by_key(|members| (Reverse(members.len()), members[0]));
    Ok(clusters)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    pub kept: bool,
    /// It is the most typical of its cluster.
    pub leads: bool,
    /// The most similar of those kept, and how similar. For one that is kept itself, of those kept before it.
    pub nearest: Option<(usize, f32)>,
}

/// Keeps the most typical of each cluster, and then whichever adds most, until `count` are kept.
pub(super) fn pick(directions: &[Vec<f32>], clusters: &[Vec<usize>], count: usize) -> Vec<Choice> {
    // One that is in no cluster is typical of itself.
    let (mut typical, mut leaders) = (vec![1.0; directions.len()], Vec::new());
    for members in clusters {
        let sum = |axis| members.iter().map(|&member| directions[member][axis]).sum();
        let centre = unit((0..directions[0].len()).map(sum).collect());
        members.iter().for_each(|&member| typical[member] = similarity(&directions[member], &centre));
        leaders.extend(highest(members.iter().copied(), |member| typical[member]));
    }
    let mut choices = vec![Choice::default(); directions.len()];
    for turn in 0..count {
        let redundant = |at: usize| choices[at].nearest.map_or(0.0, |(_, similarity)| similarity);
        let relevance = |at: usize| match redundant(at) {
            // However typical, a copy adds nothing.
            0.9999.. => f32::MIN,
            redundant => TYPICAL * typical[at] - (1.0 - TYPICAL) * redundant,
        };
        let best = || highest((0..choices.len()).filter(|&at| !choices[at].kept), relevance);
        let Some(next) = leaders.get(turn).copied().or_else(best) else { break };
        choices[next] = Choice { kept: true, leads: turn < leaders.len(), ..choices[next] };
        for (choice, direction) in choices.iter_mut().zip(directions).filter(|(choice, _)| !choice.kept) {
            let similarity = similarity(direction, &directions[next]);
            if choice.nearest.is_none_or(|(_, so_far)| similarity > so_far) {
                choice.nearest = Some((next, similarity));
            }
        }
    }
    choices
}

/// The first of them, in a tie.
fn highest(among: impl Iterator<Item = usize>, value: impl Fn(usize) -> f32) -> Option<usize> {
    among.map(|at| (at, value(at))).min_by(|a, b| b.1.total_cmp(&a.1)).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_cluster_and_every_loner_is_kept_before_any_copy() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut near = |axis| unit((0..16).map(|at| f32::from(at == axis) + rng.random_range(-0.05..0.05)).collect());
        let mut directions = Vec::from_iter([[0; 20], [0; 20], [1; 20], [2; 20]].concat().into_iter().map(&mut near));
        directions.extend(vec![directions[0].clone(); 100]);
        directions.extend([near(7), near(8)]);

        let clusters = clusters(&directions).unwrap();
        let axis = |at: usize| highest(0..16, |axis| directions[at][axis]).unwrap();
        assert_eq!(Vec::from_iter(clusters.iter().map(|members| axis(members[0]))), [0, 1, 2]);
        let kept = |count| {
            let choices = pick(&directions, &clusters, count);
            Vec::from_iter((0..directions.len()).filter(|&at| choices[at].kept))
        };
        assert_eq!(Vec::from_iter(kept(5).into_iter().map(axis)), [0, 1, 2, 7, 8]);
        assert_eq!(kept(82), Vec::from_iter((0..80).chain([180, 181])));
        assert_eq!(kept(1000).len(), directions.len());
    }
}
