//! Detection is general: any one field of a healthy join, set to what healthy traffic never shows there, is named.

pub mod edit;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use airlint::capture::capture_files;
use airlint::detect::Alert;
use airlint::stream::{Content, Moment};
use airlint::token::{Class, Name, Token, Tokenizer};
use airlint::wire::Field;
use rand::SeedableRng;
use rand::rngs::StdRng;

use self::edit::Place;
use super::run::{Updates, detector, events_of, mpdu, packets_of, recorded};
use super::secrets::Fields;
use crate::capture::Owned;
use crate::support::shared_captures;

const GOAL: f64 = 0.9;
const LAB_JOINS: [&str; 4] = ["join-psk-2", "join-sae-8", "join-peap-7", "roam-ftpsk-"];
/// One in this many of the public joins labelled healthy is edited.
const PUBLIC_STRIDE: usize = 14;

/// Their values mean nothing, so an edit gives them a relation to the rest of the join that is never shown.
fn is_identifier(field: Field) -> bool {
    use Field::*;
    field.is_secret() || matches!(field, CurrentAp | Ssid | MobilityDomain | KeyReplayCounter | KeyRsc | KeyId | EapId)
}

/// The frames of joins, each with its kind, its number and its tokens.
fn join_frames<'a>(packets: impl IntoIterator<Item = &'a Owned>) -> Vec<(&'static str, u64, Vec<Token>)> {
    let (mut tokenizer, mut frames) = (Tokenizer::default(), Vec::new());
    let mut keep = |moment: Moment, tokens| {
        if let Content::Frame { frame, from, step, .. } = moment.content
            && step.is_join()
        {
            frames.push((step.name(from), frame.number, tokens));
        }
    };
    events_of(packets, false).iter().for_each(|event| tokenizer.read(event, &mut keep));
    frames
}

/// The values, or for identifiers the relations, that each field has in each kind of frame.
fn shown_by(files: &[PathBuf]) -> HashMap<(&'static str, Field), HashSet<Class>> {
    let mut shown = HashMap::<_, HashSet<_>>::new();
    for file in files {
        let packets = packets_of(file);
        for (step, number, tokens) in join_frames(&packets) {
            let fields = Fields::of(&mpdu(&packets[number as usize - 1]).unwrap().frame).0;
            let values = fields.iter().filter(|(field, ..)| !is_identifier(*field));
            let values = values.filter_map(|(field, value, _)| Some((*field, Class::Number(value.uint()?))));
            let relations = tokens.iter().filter_map(|token| match token.name {
                Name::Wire(field) if is_identifier(field) => Some((field, token.class)),
                _ => None,
            });
            values
                .chain(relations)
                .for_each(|(field, class)| _ = shown.entry((step, field)).or_default().insert(class));
        }
    }
    shown
}

/// Without retransmissions, which would undo an edit, and without what comes long after the last join.
fn trimmed(file: &Path) -> Vec<Owned> {
    let mut packets = packets_of(file);
    let joins: Vec<_> = join_frames(&packets).iter().map(|&(_, number, _)| number).collect();
    let end = packets[*joins.last().unwrap() as usize - 1].time;
    packets.retain(|packet| {
        let is_first = mpdu(packet).is_some_and(|mpdu| !mpdu.frame.retry() && !mpdu.frame.kind().is_control());
        joins.contains(&packet.number) || is_first && packet.time.since(end).as_secs() < 7
    });
    packets
}

#[derive(Default)]
struct Tally {
    named: usize,
    /// Of those, how many in another frame: a request that was valid in itself, and that M2 then contradicts.
    elsewhere: usize,
    quiet: usize,
    /// What came first instead, and how often.
    misnamed: BTreeMap<String, usize>,
    /// Every value or relation that an edit can give is shown.
    skipped: usize,
}

impl Tally {
    fn add(&mut self, first: Option<&Alert>, field: Field, frame: u64) {
        match first.map(|alert| &alert.fields[0]) {
            Some(report) if report.name == field.name() => {
                self.named += 1;
                self.elsewhere += usize::from(report.frame != Some(frame));
            }
            Some(report) => *self.misnamed.entry(report.name.clone()).or_default() += 1,
            None => self.quiet += 1,
        }
    }

    fn missed(&self) -> usize {
        self.quiet + self.misnamed.values().sum::<usize>()
    }
}

#[test]
fn a_field_with_a_value_never_shown_is_named_first() {
    // The model has learned from the public captures too, so without them nobody can say what it was never shown.
    let Some(public) = shared_captures() else { return };
    let labels = fs::read_to_string(public.join("labels.tsv")).unwrap();
    let joins = labels.lines().filter(|row| row.starts_with("joins/") && row.contains("\thealthy\t"));
    let joins = joins.step_by(PUBLIC_STRIDE).filter_map(|row| Some(public.join(row.split('\t').next()?)));
    let shown = shown_by(&[capture_files(&[public.join("train")]).unwrap(), recorded("train")].concat());
    let healthy = recorded("check/healthy");
    let lab = LAB_JOINS.map(|name| healthy.iter().find(|file| file.to_string_lossy().contains(name)).unwrap().clone());

    let (mut detector, mut rng) = (detector(), StdRng::seed_from_u64(5));
    let mut tallies = BTreeMap::<_, Tally>::new();
    for file in lab.into_iter().chain(joins) {
        let packets = trimmed(&file);
        let unedited = Updates::of(&mut detector, &events_of(&packets, false)).incidents();
        unedited.iter().for_each(|alert| eprintln!("unedited {}: {}", file.display(), alert.summary));
        for (step, number, tokens) in join_frames(&packets) {
            let is_token = |place: &Place| tokens.iter().any(|token| token.name == Name::Wire(place.field));
            let index = packets.iter().position(|packet| packet.number == number).unwrap();
            for place in Place::all(&packets[index]).into_iter().filter(is_token) {
                let field = place.field;
                let is_new = |class| shown.get(&(step, field)).is_none_or(|classes| !classes.contains(&class));
                let edited = if is_identifier(field) {
                    place.relatives(&packets, &mut rng).into_iter().find(|edited| {
                        let last = join_frames(packets[..index].iter().chain([edited])).pop();
                        let tokens = last.filter(|last| last.1 == number).map(|last| last.2).unwrap_or_default();
                        tokens.iter().any(|token| token.name == Name::Wire(field) && is_new(token.class))
                    })
                } else {
                    place.values(&mut rng).find(|&(value, _)| is_new(Class::Number(value))).map(|(_, edited)| edited)
                };
                let tally = tallies.entry(field).or_default();
                let Some(edited) = edited else {
                    tally.skipped += 1;
                    continue;
                };
                let events = events_of(packets[..index].iter().chain([&edited]).chain(&packets[index + 1..]), false);
                tally.add(Updates::of(&mut detector, &events).incidents().first(), field, number);
            }
        }
    }

    for (field, tally @ Tally { named, quiet, misnamed, .. }) in &tallies {
        if tally.missed() > 0 {
            eprintln!("{field:<52} named {named:3}, quiet {quiet:3}, another first {misnamed:?}");
        }
    }
    let sum = |count: fn(&Tally) -> usize| tallies.values().map(count).sum::<usize>();
    let (named, edits) = (sum(|tally| tally.named), sum(|tally| tally.named + tally.missed()));
    let (share, skipped) = (named as f64 / edits as f64, sum(|tally| tally.skipped));
    eprintln!("named first: {named} of {edits} edits ({:.1}%)", share * 100.0);
    eprintln!("in another frame: {}; skipped, as every value is shown: {skipped}", sum(|tally| tally.elsewhere));
    assert!(share >= GOAL && edits > 1000);
}
