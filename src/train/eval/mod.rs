//! How well the product and each of its parts do on labelled captures.

mod comparison;
mod figures;
mod labels;
mod metrics;
mod sheet;
mod table;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

pub use self::comparison::Comparison;
pub use self::figures::Figures;
use self::figures::{Verdict, ratio};
pub(super) use self::labels::{Label, names_captures};
pub use self::metrics::Metrics;
pub(super) use self::sheet::{Sheet, Text, fold};
use self::trial::{Trial, Witness, addresses};
use crate::detect::classifier::HEALTHY;
use crate::detect::{self, Detector, Engine, Finder};
use crate::triage;

/// An alarm on such a link is neither right nor wrong.
pub(super) const EITHER: &str = "either";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The incidents of `scan`.
    Product,
    /// A stream's score reaches the threshold.
    Model,
    /// The incidents that the protocol shows.
    Protocol,
    /// Like `Model`, by the mean loss of a frame.
    FrameMean,
    /// Like `Model`, with counts in place of the network.
    Ngram,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub model: String,
    pub methods: Vec<Method>,
    pub healthy: Category,
    pub faults: BTreeMap<String, Category>,
    pub all_faults: Category,
    pub air: Option<Air>,
}

#[derive(Debug, Serialize)]
pub struct Category {
    pub links: usize,
    #[serde(flatten)]
    pub figures: BTreeMap<Method, Figures>,
}

#[derive(Debug, Serialize)]
pub struct Air {
    pub seconds: f64,
    /// Alarms on what has no label.
    pub false_alarms: BTreeMap<Method, usize>,
    pub false_alarms_per_hour: BTreeMap<Method, Option<f64>>,
}

/// The captures to judge, each with its labels.
#[derive(Debug)]
pub struct Cases {
    labels: BTreeMap<PathBuf, Vec<Label>>,
    air: BTreeSet<PathBuf>,
}

/// The detectors to compare.
pub struct Panel {
    detectors: Vec<Detector>,
    settings: detect::Settings,
}

impl Label {
    fn is_healthy(&self) -> bool {
        self.category == HEALTHY
    }
}

impl Cases {
    pub fn read(label_files: &[PathBuf], air: &[PathBuf]) -> Result<Cases> {
        let find = |path: &PathBuf| path.canonicalize().with_context(|| format!("cannot find the capture {path:?}"));
        let air: BTreeSet<_> = air.iter().map(find).collect::<Result<_>>()?;
        let mut labels: BTreeMap<_, Vec<Label>> = air.iter().map(|path| (path.clone(), Vec::new())).collect();
        for file in label_files {
            for label in labels::read(file)? {
                let others = labels.entry(label.capture.clone()).or_default();
                if let Some(twin) = others.iter().find(|it| (it.station, it.bssid) == (label.station, label.bssid)) {
                    bail!("{}: this link already has a label, at {}; keep one", label.place, twin.place);
                }
                others.push(label);
            }
        }
        Ok(Cases { labels, air })
    }

    pub fn captures(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.labels.keys().map(PathBuf::as_path)
    }

    /// Each capture with its labels, and whether it was given as ordinary air.
    pub(super) fn each(&self) -> impl Iterator<Item = (&Path, &[Label], bool)> {
        self.labels.iter().map(|(path, labels)| (path.as_path(), labels.as_slice(), self.air.contains(path)))
    }
}

/// A model that is judged on what it was fitted to looks better than it is. A copy counts as the same file.
pub fn check_apart<'a>(judged: impl Iterator<Item = &'a Path>, training: &[PathBuf]) -> Result<()> {
    let judged = judged.map(fingerprint).collect::<Result<BTreeSet<_>>>()?;
    for path in training {
        ensure!(!judged.contains(&fingerprint(path)?), "{path:?} is both learnt from and judged; keep it out of one");
    }
    Ok(())
}

pub(super) fn fingerprint(file: &Path) -> Result<[u8; 32]> {
    let hash = || anyhow::Ok(*blake3::Hasher::new().update_reader(std::fs::File::open(file)?)?.finalize().as_bytes());
    hash().with_context(|| format!("cannot read {file:?}"))
}

impl Panel {
    pub fn new(engine: Engine, baseline: Option<Engine>, settings: &detect::Settings) -> Panel {
        let detector = |engine| Detector::new(engine, settings.clone()).explaining_all();
        Panel { detectors: [engine].into_iter().chain(baseline).map(detector).collect(), settings: settings.clone() }
    }

    pub fn judge(mut self, cases: &Cases, settings: &triage::Settings, progress: impl Fn()) -> Result<Report> {
        let mut verdicts = BTreeMap::<Method, Vec<(&Label, Verdict)>>::new();
        let (mut false_alarms, mut seconds) = (BTreeMap::<Method, usize>::new(), 0.0);
        for (capture, labels) in &cases.labels {
            let heard = trial::hear(capture, settings, &self.settings, &mut self.detectors);
            let (witnesses, length) = match labels.first() {
                Some(label) => heard.with_context(|| label.place.clone())?,
                None => heard?,
            };
            labels.iter().try_for_each(|label| check_present(label, &witnesses[0].alone.trial))?;
            let is_air = cases.air.contains(capture);
            seconds += if is_air { length.as_secs_f64() } else { 0.0 };
            for (method, trial) in trials(witnesses) {
                let names_causes = matches!(method, Method::Product | Method::Protocol);
                let judged = labels.iter().filter(|label| label.category != EITHER);
                verdicts
                    .entry(method)
                    .or_default()
                    .extend(judged.map(|it| (it, Verdict::new(it, &trial, names_causes))));
                let unlabelled = trial.alarms.iter().filter(|alarm| {
                    let is_its = |it: &Label| {
                        it.station == alarm.station && (it.station.is_some() || Some(it.bssid) == alarm.bssid)
                    };
                    is_air && !labels.iter().any(is_its)
                });
                *false_alarms.entry(method).or_default() += unlabelled.count();
            }
            progress();
        }
        let names: BTreeSet<_> = verdicts.values().flatten().map(|(label, _)| label.category.as_str()).collect();
        let fault = |name: &str| (name.to_string(), category(&verdicts, false, |label| label.category == name));
        let per_hour = |(&method, &count): (&Method, &usize)| (method, ratio(count as f64, seconds / 3600.0));
        let false_alarms_per_hour = false_alarms.iter().map(per_hour).collect();
        Ok(Report {
            model: self.detectors[0].model().id().into(),
            methods: verdicts.keys().copied().collect(),
            healthy: category(&verdicts, true, Label::is_healthy),
            faults: names.into_iter().filter(|&name| name != HEALTHY).map(fault).collect(),
            all_faults: category(&verdicts, false, |label| !label.is_healthy()),
            air: (!cases.air.is_empty()).then_some(Air { seconds, false_alarms, false_alarms_per_hour }),
        })
    }
}

fn check_present(label: &Label, trial: &Trial) -> Result<()> {
    let is_it = |(station, bssid)| bssid == Some(label.bssid) && (label.station.is_none() || station == label.station);
    let what = label.station.map_or("BSS".into(), |station| format!("link from {station} to"));
    ensure!(
        trial.streams.keys().map(|&key| addresses(key)).any(is_it),
        "{}: {:?} holds no {what} {}; `airlint scan --links` lists its links",
        label.place,
        label.capture,
        label.bssid
    );
    Ok(())
}

/// The witnesses are in the order of the panel's detectors.
fn trials(witnesses: Vec<Witness>) -> Vec<(Method, Trial)> {
    let product = Trial { alarms: witnesses[0].incidents(None), streams: witnesses[0].alone.trial.streams.clone() };
    let protocol = Trial { alarms: witnesses[0].incidents(Some(Finder::Protocol)), streams: BTreeMap::new() };
    let alone = witnesses.into_iter().flat_map(|witness| [witness.alone.trial, witness.by_mean.trial]);
    let alone = [Method::Model, Method::FrameMean, Method::Ngram].into_iter().zip(alone);
    [(Method::Product, product), (Method::Protocol, protocol)].into_iter().chain(alone).collect()
}

fn category(
    verdicts: &BTreeMap<Method, Vec<(&Label, Verdict)>>,
    healthy: bool,
    has: impl Fn(&Label) -> bool,
) -> Category {
    let mut category = Category { links: 0, figures: BTreeMap::new() };
    for (&method, verdicts) in verdicts {
        let those = |has: &dyn Fn(&Label) -> bool| {
            verdicts.iter().filter(|(label, _)| has(label)).map(|(_, verdict)| verdict).collect::<Vec<_>>()
        };
        let links = those(&has);
        let figures =
            if healthy { Figures::of_healthy(&links) } else { Figures::of_faults(&links, &those(&Label::is_healthy)) };
        category.links = links.len();
        category.figures.insert(method, figures);
    }
    category
}
