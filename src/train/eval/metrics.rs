//! The figures of a classifier, as scikit-learn defines them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::figures::ratio;

/// How many labels the best and the worst F1 are averaged over.
const EXTREMES: usize = 3;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Rates {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

/// Over the labels that are true or predicted at least once. A rate of nothing is 0.
#[derive(Debug, Serialize)]
pub struct Metrics {
    pub labels: Vec<String>,
    /// A row for each true label, and a column for each predicted one.
    pub confusion: Vec<Vec<usize>>,
    pub each: Vec<Rates>,
    #[serde(rename = "macro")]
    pub unweighted: Rates,
    pub weighted: Rates,
    /// `None` if there is only one label.
    pub kappa: Option<f64>,
    pub top_3_f1: f64,
    pub bottom_3_f1: f64,
}

impl Metrics {
    /// `counts` says how often each pair of a true and a predicted label came.
    pub fn new(counts: &BTreeMap<[String; 2], usize>) -> Self {
        let labels = Vec::from_iter(BTreeSet::from_iter(counts.keys().flatten().cloned()));
        let count = |truth: &String, said: &String| counts.get(&[truth.clone(), said.clone()]).copied().unwrap_or(0);
        let row = |truth| labels.iter().map(|said| count(truth, said)).collect();
        let confusion: Vec<Vec<_>> = labels.iter().map(row).collect();

        let all = || 0..labels.len();
        let right = |label: usize| confusion[label][label] as f64;
        let actual = |label: usize| confusion[label].iter().sum::<usize>() as f64;
        let said = |label: usize| confusion.iter().map(|row| row[label]).sum::<usize>() as f64;
        let rates = |label| Rates {
            precision: ratio(right(label), said(label)).unwrap_or(0.0),
            recall: ratio(right(label), actual(label)).unwrap_or(0.0),
            f1: 2.0 * right(label) / (said(label) + actual(label)),
        };
        let each: Vec<_> = all().map(rates).collect();
        let average = |weight: &dyn Fn(usize) -> f64| {
            let mean = |of: fn(&Rates) -> f64| {
                let sum = all().map(|label| weight(label) * of(&each[label])).sum();
                ratio(sum, all().map(weight).sum()).unwrap_or(0.0)
            };
            Rates { precision: mean(|it| it.precision), recall: mean(|it| it.recall), f1: mean(|it| it.f1) }
        };
        let (unweighted, weighted) = (average(&|_| 1.0), average(&actual));

        let total: f64 = all().map(actual).sum();
        let by_chance: f64 = all().map(|label| actual(label) * said(label)).sum();
        let kappa = ratio(total * all().map(right).sum::<f64>() - by_chance, total * total - by_chance);

        let mut f1: Vec<_> = each.iter().map(|rates| rates.f1).collect();
        f1.sort_unstable_by(f64::total_cmp);
        let few = EXTREMES.min(f1.len());
        let [bottom_3_f1, top_3_f1] =
            [&f1[..few], &f1[f1.len() - few..]].map(|f1| ratio(f1.iter().sum(), few as f64).unwrap_or(0.0));
        Self { labels, confusion, each, unweighted, weighted, kappa, top_3_f1, bottom_3_f1 }
    }
}
