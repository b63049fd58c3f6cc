//! Runs the scenarios in `cases/`. A blank line ends each, and its lines are:
//!
//! ```text
//! # What it shows
//! $ flags for scan
//! the script
//! => [bss|channel] cause stage severity xCOUNT [recovered] first-field its-value
//! ~> words in the summary of that alert
//! ```
//!
//! It must raise exactly the alerts that it lists, each citing the next frame marked `*`. `_` stands for any word.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use airlint::detect::{Alert, Cause};
use airlint::stream::{Streams, Symptom};
use airlint::wire::build::Pair;

use super::air::{self, Air};
use super::run::{Updates, detector, scan};
use super::script::play;

#[derive(Default)]
pub struct Case {
    title: String,
    flags: String,
    pub air: Air,
    /// Each alert, and words of its summary.
    expected: Vec<(String, String)>,
}

pub fn load(topic: &str) -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/detection/cases");
    let text = fs::read_to_string(folder.join(topic).with_extension("txt")).unwrap();
    let parse = |block: &str| {
        let (mut case, mut script) = (Case::default(), String::new());
        for line in block.lines() {
            match line.split_once(' ') {
                Some(("#", title)) => case.title += title,
                Some(("$", flags)) => case.flags += flags,
                Some(("=>", alert)) => case.expected.push((alert.into(), String::new())),
                Some(("~>", words)) => case.expected.last_mut().unwrap().1 += words,
                _ => script += &format!("{line} "),
            }
        }
        case.air = play(&script);
        assert_eq!(case.air.cited.len(), case.expected.len(), "{}: mark one frame for each alert", case.title);
        case
    };
    text.split("\n\n").map(parse).collect()
}

fn describe(alert: &Alert) -> String {
    let subject = alert.station.map_or(alert.bssid.map_or("channel ", |_| "bss "), |_| "");
    let (cause, stage, severity) = (alert.cause.name(), alert.stage.name(), alert.severity.name());
    let (recovered, first) = (if alert.recovered { " recovered" } else { "" }, &alert.fields[0]);
    format!("{subject}{cause} {stage} {severity} x{}{recovered} {} {}", alert.count, first.name, first.seen)
}

fn fits(alert: &Alert, (pattern, summary): &(String, String), &(frame, link): &(u64, Pair)) -> bool {
    let description = describe(alert);
    let (words, wanted): (Vec<_>, Vec<_>) = (description.split(' ').collect(), pattern.split(' ').collect());
    words.len() == wanted.len()
        && words.iter().zip(wanted).all(|(&word, wanted)| wanted == "_" || word == wanted)
        && alert.summary.contains(summary)
        && alert.fields[0].frame == Some(frame)
        && alert.station.is_none_or(|station| station == link.station)
        && alert.bssid.is_none_or(|bssid| bssid == link.ap)
}

impl Case {
    fn complaint(&self, alerts: &[&Alert]) -> Option<String> {
        let wanted = || self.expected.iter().zip(&self.air.cited);
        let is_raised = |(expected, cited)| alerts.iter().any(|alert| fits(alert, expected, cited));
        if alerts.len() == self.expected.len() && wanted().all(is_raised) {
            return None;
        }
        let mut lines = vec![format!("# {} ({} alerts)", self.title, alerts.len())];
        lines.extend(wanted().map(|((alert, words), (frame, _))| format!("  wanted {alert} @{frame} {words}")));
        lines.extend(alerts.iter().take(6).map(|alert| {
            let (frame, score) = (alert.fields[0].frame.unwrap_or_default(), alert.score);
            format!("  raised {} @{frame} score {score} {}", describe(alert), alert.summary)
        }));
        Some(lines.join("\n"))
    }
}

/// All the cases with the same flags go through one `scan`. No file can tell of a loss, so those take the library.
fn check(topic: &str) {
    let (cases, folder) = (load(topic), tempfile::tempdir().unwrap());
    let path = |index: usize| folder.path().join(format!("{index}.pcapng")).display().to_string();
    let (mut runs, mut alerts) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (index, case) in cases.iter().enumerate() {
        if case.air.losses.is_empty() {
            air::write(path(index).as_ref(), &case.air.packets);
            runs.entry(&case.flags).or_default().push(path(index));
        } else {
            let incidents = Updates::of(&mut detector(), &case.air.events()).incidents();
            alerts.extend(incidents.into_iter().map(|alert| Alert { file: Some(path(index)), ..alert }));
        }
    }
    for (flags, files) in runs {
        alerts.extend(scan::<Alert>(&flags.split_whitespace().collect::<Vec<_>>(), &files));
    }
    let raised = |index| alerts.iter().filter(|alert| alert.file == Some(path(index))).collect::<Vec<_>>();
    let complaints: Vec<_> = cases.iter().enumerate().filter_map(|(at, case)| case.complaint(&raised(at))).collect();
    assert!(complaints.is_empty(), "{} of {} cases:\n{}", complaints.len(), cases.len(), complaints.join("\n"));
}

macro_rules! topics {
    ($($topic:ident),+) => {
        const TOPICS: &[&str] = &[$(stringify!($topic)),+];
        $(#[test]
        fn $topic() {
            check(stringify!($topic));
        })+
    };
}

topics!(failures, healthy, incidents, networks, floods, settings);

#[test]
fn cover_every_cause_and_symptom() {
    let cases: Vec<_> = TOPICS.iter().flat_map(|topic| load(topic)).collect();
    let words: BTreeSet<_> = cases.iter().flat_map(|case| &case.expected).flat_map(|(a, _)| a.split(' ')).collect();
    assert_eq!(Cause::ALL.iter().find(|cause| !words.contains(cause.name())), None);

    let mut moments = Vec::new();
    for case in load("failures") {
        let mut streams = Streams::default();
        case.air.events().iter().for_each(|event| streams.accept(event, &mut moments));
    }
    // A new symptom does not compile until it has a number here.
    let number = |symptom| match symptom {
        Symptom::Refused { .. } => 0,
        Symptom::ConfirmIgnored { .. } => 1,
        Symptom::M2Rejected { .. } => 2,
        Symptom::Unanswered { .. } => 3,
        Symptom::NoFirstKey => 4,
        Symptom::ParametersRejected { .. } => 5,
        Symptom::Broken => 6,
        Symptom::EapRejected { .. } => 7,
        Symptom::NoCommonMethod => 8,
        Symptom::TlsAborted { .. } => 9,
        Symptom::ServerSilent => 10,
        Symptom::NoOffer { .. } => 11,
        Symptom::LeaseRefused { .. } => 12,
        Symptom::Dropped { .. } => 13,
        Symptom::Forgotten { .. } => 14,
        Symptom::Flapping { .. } => 15,
        Symptom::Ignored { .. } => 16,
        Symptom::Dismissed { .. } => 17,
        Symptom::Abandoned { .. } => 18,
        Symptom::M4Ignored { .. } => 19,
        Symptom::LeaseDeclined { .. } => 20,
    };
    let shown = moments.iter().filter_map(|moment| Some(number(moment.outcome.failure.as_ref()?.symptom)));
    assert_eq!(shown.collect::<BTreeSet<_>>(), (0..=20).collect());
}
