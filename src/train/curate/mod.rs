//! From a pile of captures to a smaller, varied corpus with few beacons.

pub mod folder;
mod frames;
mod pick;
mod profile;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use self::frames::Census;
use self::pick::Choice;
use self::profile::Profile;
use crate::capture::{FileError, Unreadable};

/// MMR compares each capture that it keeps with all the others.
const MAX_CAPTURES: usize = 50_000;
/// Of a file's name, leaving room for a number and an extension.
const MAX_NAME_BYTES: usize = 200;

pub struct Curation {
    /// One for each capture, in the order given.
    pub entries: Vec<Entry>,
    pub clusters: Vec<Cluster>,
}

#[derive(Serialize)]
pub struct Entry {
    pub capture: String,
    /// Its name in the corpus, if it is kept.
    pub kept_as: Option<String>,
    pub why: String,
    /// From 1, the largest first.
    pub cluster: Option<usize>,
    pub frames: usize,
    pub beacons: usize,
    pub beacons_kept: usize,
    #[serde(skip)]
    source: (PathBuf, HashSet<u64>),
}

pub struct Cluster {
    pub captures: usize,
    pub kept: usize,
    pub most_typical: PathBuf,
}

impl Curation {
    /// Keeps `count` captures, or else a third of those that teach something. `progress` is called for each one read.
    pub fn new(captures: &[PathBuf], count: Option<usize>, progress: impl Fn()) -> Result<Self> {
        let given = captures.len();
        ensure!(given <= MAX_CAPTURES, "{given} captures are too many; curate at most {MAX_CAPTURES} at a time");
        let read = |capture: &PathBuf| {
            let is_pipe = capture == Path::new("-") || capture.exists() && !capture.is_file();
            ensure!(!is_pipe, "{capture:?} cannot be read twice: save its capture to a file first");
            progress();
            let is_wired = |error: &anyhow::Error| {
                matches!(error.downcast_ref(), Some(FileError { reason: Unreadable::NoWifi { .. }, .. }))
            };
            match Profile::read(capture) {
                Err(error) if is_wired(&error) => Ok(Default::default()),
                profile => Ok((profile?, Census::take(capture)?)),
            }
        };
        let (profiles, censuses): (Vec<_>, Vec<_>) = captures.iter().map(read).collect::<Result<_>>()?;
        let entry = |((capture, profile), census): ((&PathBuf, &Profile), &Census)| Entry {
            capture: capture.display().to_string(),
            kept_as: None,
            why: if profile.only_fails { "all its joins failed" } else { "it holds nothing that is scored" }.into(),
            cluster: None,
            frames: census.frames,
            beacons: census.beacons,
            beacons_kept: 0,
            source: (capture.clone(), HashSet::new()),
        };
        let mut entries: Vec<_> = captures.iter().zip(&profiles).zip(&censuses).map(entry).collect();

        let useful =
            Vec::from_iter((0..given).filter(|&at| !profiles[at].only_fails && !profiles[at].traits.is_empty()));
        ensure!(!useful.is_empty(), "these captures hold no healthy 802.11 traffic to learn from");
        let directions = profile::directions(&Vec::from_iter(useful.iter().map(|&at| &profiles[at])));
        let groups = pick::clusters(&directions)?;
        let choices = pick::pick(&directions, &groups, count.unwrap_or(useful.len().div_ceil(3)));
        for (&at, choice) in useful.iter().zip(&choices) {
            entries[at].why = why(choice, |other| &captures[useful[other]]);
        }
        let kept = Vec::from_iter(useful.iter().zip(&choices).filter(|(_, choice)| choice.kept).map(|(&at, _)| at));
        for (&at, beacons) in kept.iter().zip(frames::ration(&Vec::from_iter(kept.iter().map(|&at| &censuses[at])))) {
            let entry = &mut entries[at];
            (entry.kept_as, entry.beacons_kept, entry.source.1) =
                (Some(name(&captures[at], at)), beacons.len(), beacons);
        }
        let cluster = |(members, number): (&Vec<usize>, usize)| {
            members.iter().for_each(|&member| entries[useful[member]].cluster = Some(number));
            let leader = members.iter().find(|&&member| choices[member].leads).unwrap_or(&members[0]);
            let kept = members.iter().filter(|&&member| choices[member].kept).count();
            Cluster { captures: members.len(), kept, most_typical: captures[useful[*leader]].clone() }
        };
        let clusters = groups.iter().zip(1..).map(cluster).collect();
        Ok(Self { entries, clusters })
    }
}

fn why<'a>(choice: &Choice, capture: impl Fn(usize) -> &'a PathBuf) -> String {
    let nearest =
        choice.nearest.map(|(other, similarity)| format!("{:?} (similarity {similarity:.2})", capture(other)));
    match nearest {
        _ if choice.leads => "it is the most typical of its cluster".into(),
        Some(nearest) if choice.kept => format!("it added most; the nearest kept before it is {nearest}"),
        Some(nearest) => format!("the corpus has {nearest}"),
        None => "it came first".into(),
    }
}

/// It begins like the capture's own, because `train` can know a device by that.
fn name(capture: &Path, index: usize) -> String {
    let stem = capture.file_stem().unwrap_or_default().to_string_lossy();
    format!("{}.{}.pcapng", &stem[..stem.floor_char_boundary(MAX_NAME_BYTES)], index + 1)
}
