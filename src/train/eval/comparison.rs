//! Classifiers side by side on one test set: the table of Pletzer and Mottok, with latency and size.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::Metrics;
use crate::detect::classifier::{Classification, Classifier};
use crate::model::Objective;
use crate::train::teach::Selection;
use crate::wire::plain;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub test: String,
    pub cases: usize,
    /// The cases of each label that the classifiers were not taught.
    pub left_out: BTreeMap<String, usize>,
    pub classifiers: Vec<Assessment>,
}

#[derive(Debug, Serialize)]
pub struct Assessment {
    pub name: String,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// For one window on one core.
    pub latency_ms: Percentiles,
    pub parameters: usize,
    pub file_bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
}

impl Comparison {
    /// The classifiers must have been taught one syllabus. `progress` is called for each case and classifier.
    pub fn new(
        name: &str,
        test: &Selection,
        classifiers: &mut [(String, Classifier)],
        progress: impl Fn(),
    ) -> Result<Self> {
        let checkpoint = classifiers[0].1.checkpoint().clone();
        let (mut questions, mut left_out) = (test.questions(&checkpoint.meta)?, BTreeMap::<_, usize>::new());
        for untaught in
            questions.cases.extract_if(.., |case| !checkpoint.meta.labels.iter().any(|it| **it == *case.label))
        {
            *left_out.entry(untaught.label.to_string()).or_default() += 1;
        }
        let known = checkpoint.meta.labels.join(", ");
        ensure!(!questions.cases.is_empty(), "{name:?} has none of the labels that were taught: {known}");

        let assess = |(name, classifier): &mut (String, Classifier)| {
            let (mut counts, mut times) = (BTreeMap::<_, usize>::new(), Vec::new());
            for case in &questions.cases {
                let timed = |read: &mut dyn FnMut() -> Result<Classification>| {
                    let start = Instant::now();
                    read().inspect(|_| times.push(start.elapsed()))
                };
                let said = classifier.search(&questions.tracks[case.track], &case.lines, timed)?;
                *counts.entry([case.label.to_string(), said.label]).or_default() += 1;
                progress();
            }
            times.sort_unstable();
            let [p50, p90, p99] =
                [50, 90, 99].map(|share| times[(times.len() * share).div_ceil(100) - 1].as_secs_f64() * 1e3);
            let checkpoint = classifier.checkpoint();
            Ok(Assessment {
                name: name.clone(),
                metrics: Metrics::new(&counts),
                latency_ms: Percentiles { p50, p90, p99 },
                parameters: checkpoint.architecture.parameters(&checkpoint.shape)?,
                file_bytes: checkpoint.to_bytes_for(Objective::Classification)?.len(),
            })
        };
        let classifiers = classifiers.iter_mut().map(assess).collect::<Result<_>>()?;
        Ok(Self { test: name.into(), cases: questions.cases.len(), left_out, classifiers })
    }
}

/// Its title, its value, and the decimals of that.
type Figure = (&'static str, fn(&Assessment) -> Option<f64>, usize);

const FIGURES: [Figure; 14] = [
    ("Macro recall", |it| Some(it.metrics.unweighted.recall), 4),
    ("Macro precision", |it| Some(it.metrics.unweighted.precision), 4),
    ("Macro F1", |it| Some(it.metrics.unweighted.f1), 4),
    ("Weighted recall", |it| Some(it.metrics.weighted.recall), 4),
    ("Weighted precision", |it| Some(it.metrics.weighted.precision), 4),
    ("Weighted F1", |it| Some(it.metrics.weighted.f1), 4),
    ("Cohen's kappa", |it| it.metrics.kappa, 4),
    ("Top 3 F1", |it| Some(it.metrics.top_3_f1), 4),
    ("Bottom 3 F1", |it| Some(it.metrics.bottom_3_f1), 4),
    ("Latency p50, ms", |it| Some(it.latency_ms.p50), 2),
    ("Latency p90, ms", |it| Some(it.latency_ms.p90), 2),
    ("Latency p99, ms", |it| Some(it.latency_ms.p99), 2),
    ("Parameters", |it| Some(it.parameters as f64), 0),
    ("File, kB", |it| Some(it.file_bytes as f64 / 1e3), 0),
];

impl Display for Comparison {
    /// Of the confusion matrices it shows that of the highest macro F1.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}: {} cases", plain(&self.test), self.cases)?;
        if !self.left_out.is_empty() {
            let each = Vec::from_iter(self.left_out.iter().map(|(label, count)| format!("{count} {label}")));
            writeln!(f, "left out, as their labels were not taught: {}", each.join(", "))?;
        }
        write!(f, "\n{:19}", "")?;
        self.classifiers.iter().try_for_each(|it| write!(f, " {:>14.14}", plain(&it.name)))?;
        for (title, value, decimals) in FIGURES {
            write!(f, "\n{title:19}")?;
            let cell = |it| value(it).map_or("-".into(), |value| format!("{value:.decimals$}"));
            self.classifiers.iter().try_for_each(|it| write!(f, " {:>14}", cell(it)))?;
        }
        let by_f1 = |a: &&Assessment, b: &&Assessment| b.metrics.unweighted.f1.total_cmp(&a.metrics.unweighted.f1);
        let Some(Assessment { name, metrics, .. }) = self.classifiers.iter().min_by(by_f1) else { return Ok(()) };
        writeln!(f, "\n\n{}: a row for each true label, a column for each predicted one\n", plain(name))?;
        let Metrics { labels, confusion, each, .. } = metrics;
        let width = confusion.iter().flatten().fold(labels.len(), |most, &count| most.max(count)).to_string().len();
        let names = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
        write!(f, "{:width$} {:names$} {:>6}", "", "", "F1")?;
        (1..=labels.len()).try_for_each(|number| write!(f, " {number:width$}"))?;
        for (((label, row), rates), number) in labels.iter().zip(confusion).zip(each).zip(1..) {
            write!(f, "\n{number:width$} {label:names$} {:.4}", rates.f1)?;
            let cell = |&count: &usize| if count == 0 { ".".into() } else { count.to_string() };
            row.iter().try_for_each(|count| write!(f, " {:>width$}", cell(count)))?;
        }
        writeln!(f)
    }
}
