//! Labelled captures. A case is a station in one of them.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::dataset::{Case, Example, Examples, Questions};
use super::heard::{Heard, events};
use crate::detect::classifier::{Frames, HEALTHY, Scope, Syllabus};
use crate::stream::StreamKey;
use crate::token::{Name, Tokenizer};
use crate::train::blur::Blur;
use crate::train::corpus::episodes;
use crate::train::distort::{distort, listened_to};
use crate::train::eval::{Cases, EITHER, Label};
use crate::triage::{Body, Event};
use crate::wire::{Field, Mac};

/// Distorted copies of each capture.
const COPIES: usize = 32;
/// The share of the copies whose devices are also made into others.
const BLURRED: f64 = 0.6;

pub(super) struct Captures {
    recordings: Vec<Recording>,
    /// Labels of a BSS, and those that say `either`.
    left_out: usize,
}

struct Recording {
    path: PathBuf,
    events: Vec<Event>,
    /// Each with the frame at which its label says that the fault shows.
    stations: Vec<(Mac, Option<u64>)>,
}

impl Captures {
    pub fn read(label_files: &[PathBuf], healthy: &[PathBuf], progress: impl Fn()) -> Result<(Captures, Vec<Case>)> {
        let (mut captures, mut cases) = (Captures { recordings: Vec::new(), left_out: 0 }, Vec::new());
        let (labelled, mut groups) = (Cases::read(label_files, healthy)?, HashMap::new());
        for (path, labels, is_healthy) in labelled.each() {
            let events =
                events(path).with_context(|| labels.first().map_or("--healthy".into(), |it| it.place.clone()))?;
            let mut stations = BTreeMap::<Mac, (Option<&Label>, Vec<Event>)>::new();
            for event in &events {
                if let Body::Station { link, .. } = event.body {
                    stations.entry(link.station).or_default().1.push(event.clone());
                }
            }
            for label in labels {
                captures.left_out += usize::from(label.station.is_none() || label.category == EITHER);
                let Some(station) = label.station else { continue };
                let Some((own, _)) = stations.get_mut(&station) else {
                    bail!("{}: {path:?} holds no station {station}; `airlint scan --links` lists them", label.place);
                };
                *own = Some(own.map_or(Ok(label), |other| graver(other, label))?);
            }
            let name = labels.iter().find_map(|label| label.group.clone()).map_or(path.into(), PathBuf::from);
            let (recording, next, mut kept) = (captures.recordings.len(), groups.len(), Vec::new());
            let group = *groups.entry(name).or_insert(next);
            for (station, (own, events)) in stations {
                // A site's commonest failure must not become its normal.
                let unlabelled = || (is_healthy && episodes(&listened_to(&events)).is_some()).then_some(HEALTHY);
                let label = own.map(|own| own.category.as_str()).or_else(unlabelled);
                if let Some(label) = label.filter(|&label| label != EITHER) {
                    cases.push(Case { label: label.into(), recording, index: kept.len(), group });
                    kept.push((station, own.and_then(|own| own.frame)));
                }
            }
            captures.recordings.push(Recording { path: path.into(), events, stations: kept });
            progress();
        }
        Ok((captures, cases))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.recordings.iter().map(|recording| recording.path.clone()).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let count = self.left_out;
        Vec::from_iter((count > 0).then(|| format!("{count} labels left out: they are `either`, or of no station")))
    }

    /// What is usual is learnt from the healthy stations, so that a fault's value stands out however often it repeats.
    pub fn learn<'a>(&self, cases: impl Iterator<Item = &'a [&'a Case]>, every_field: bool) -> Frames {
        let mut moments = Vec::new();
        for cases in cases {
            let Recording { events, stations, .. } = &self.recordings[cases[0].recording];
            let faulty = cases.iter().filter(|case| *case.label != *HEALTHY).map(|case| stations[case.index].0);
            let (faulty, mut tokenizer) = (Vec::from_iter(faulty), Tokenizer::default());
            let is_faulty = |key| matches!(key, StreamKey::Station(link) if faulty.contains(&link.station));
            for event in events {
                tokenizer.read(event, |moment, tokens| moments.push((tokens, !is_faulty(moment.key))));
            }
        }
        Frames::learn(&moments, every_field)
    }

    pub fn questions<'a>(
        &self,
        cases: impl Iterator<Item = &'a [&'a Case]>,
        frames: &Frames,
        scope: Scope,
    ) -> Questions {
        let mut questions = Questions::default();
        for cases in cases {
            let recording = &self.recordings[cases[0].recording];
            let Heard { track, mut stations } = Heard::of(&recording.events, frames, scope);
            let question = |case: &&Case| {
                let lines = stations.remove(&recording.stations[case.index].0)?.lines;
                Some(Example { label: case.label.clone(), track: questions.tracks.len(), lines })
            };
            questions.cases.extend(cases.iter().filter_map(question));
            questions.tracks.push(track);
        }
        questions
    }

    pub fn examples<'a>(
        &self,
        cases: impl Iterator<Item = &'a [&'a Case]>,
        frames: &Frames,
        syllabus: &Syllabus,
        seed: u64,
    ) -> Examples {
        let (mut examples, mut rng) = (Examples::default(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let cases = Vec::from_iter(cases);
        let healthy = cases.iter().filter(|cases| cases.iter().all(|case| *case.label == *HEALTHY));
        let healthy = healthy.filter_map(|cases| episodes(&self.recordings[cases[0].recording].events)).flatten();
        let blur = Blur::learn(&Vec::from_iter(healthy), frames.vocabulary());
        for cases in cases {
            let recording @ Recording { stations, .. } = &self.recordings[cases[0].recording];
            let versions = recording.versions(frames, syllabus.scope, &blur, &mut rng);
            let (first, layout) = (examples.tracks.len(), syllabus.layout());
            for case in cases {
                let ((station, frame), is_healthy) = (stations[case.index], *case.label == *HEALTHY);
                let Some(evidence) = versions[0].stations.get(&station).map(|trail| trail.evidence(frame)) else {
                    continue;
                };
                // Where nothing says what the fault is, any distortion may have removed it.
                let usable = if is_healthy || evidence != (false, None) { versions.len() } else { 1 };
                let copy = |(heard, track): (&Heard, usize)| {
                    let trail = heard.stations.get(&station).filter(|trail| trail.evidence(frame) == evidence)?;
                    let lines =
                        if is_healthy { trail.lines.clone() } else { trail.showing(frame, &heard.track, &layout) };
                    Some(Example { label: case.label.clone(), track, lines })
                };
                examples.cases.push(versions[..usable].iter().zip(first..).filter_map(copy).collect());
            }
            examples.tracks.extend(versions.into_iter().map(|heard| heard.track));
        }
        examples
    }
}

impl Recording {
    /// As it was heard, and then its distorted copies.
    fn versions(&self, frames: &Frames, scope: Scope, blur: &Blur, rng: &mut impl Rng) -> Vec<Heard> {
        let is_news =
            |event: &&Event| matches!(event.body, Body::Station { .. } | Body::Beacon { .. } | Body::Summary(_));
        let news = Vec::from_iter(self.events.iter().filter(is_news).cloned());
        let is_cited = |number| self.stations.iter().any(|&(_, frame)| frame == Some(number));
        let distorted = |_| {
            let is_blurred = rng.random_bool(BLURRED);
            Heard::redrawn(&distort(&news, rng), frames, scope, |moment, step, token, id| {
                // A tally, a reason or the frame that a label cites may be all that tells one fault from another.
                let is_telling = matches!(token.name, Name::Own(_) | Name::Wire(Field::ReasonCode))
                    || moment.frame().is_some_and(|frame| is_cited(frame.number));
                if is_blurred && !is_telling { blur.redraw(id, token.habit(step), step, rng) } else { id }
            })
        };
        [Heard::of(&self.events, frames, scope)].into_iter().chain((0..COPIES).map(distorted)).collect()
    }
}

/// Of the labels of one station at two BSSs, the one that it takes.
fn graver<'a>(first: &'a Label, second: &'a Label) -> Result<&'a Label> {
    let rank = |label: &Label| [HEALTHY, EITHER].iter().position(|&name| name == label.category).unwrap_or(2);
    ensure!(
        rank(first).min(rank(second)) < 2 || first.category == second.category,
        "{}: this station has another fault at {}; split the capture between the two",
        second.place,
        first.place
    );
    Ok(if rank(second) > rank(first) { second } else { first })
}
