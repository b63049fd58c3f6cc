//! What triage hands on holds no secret, and everything else that the model reads.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use airlint::capture::capture_files;
use airlint::stream::is_zero;
use airlint::token::tokenized_fields;
use airlint::triage::{Body, Event, FrameEvent};
use airlint::wire::{Field, Frame, Sink, Value, dissect};

use super::run::{events_of, mpdu, packets_of, recorded};
use crate::support::shared_captures;

/// Listed here, and not taken from [`Field::is_secret`], so that a field that loses its mark is noticed.
const SECRETS: [Field; 11] = {
    use Field::*;
    [KeyNonce, KeyMic, KdePmkid, RsnPmkid, EapIdentity, FtMic, FtAnonce, FtSnonce, FilsNonce, SaeScalar, SaeConfirm]
};
/// Fewer bytes than this are found by chance. Such a secret is still checked in its own frame.
const SEARCHABLE: usize = 6;

#[derive(Default)]
pub struct Fields<'a>(pub Vec<(Field, Value<'a>, Range<usize>)>);

impl<'a> Fields<'a> {
    pub fn of(frame: &Frame<'a>) -> Self {
        let mut fields = Self::default();
        dissect(frame, &mut fields);
        fields
    }
}

impl<'a> Sink<'a> for Fields<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, at: Range<usize>) {
        self.0.push((field, value, at));
    }
}

fn frame_of(event: &Event) -> Option<&FrameEvent> {
    match &event.body {
        Body::Station { frame, .. } | Body::Beacon { frame, .. } | Body::Routine(frame) => Some(frame),
        Body::Heard(_) | Body::Summary(_) | Body::Loss(_) | Body::Tick | Body::End => None,
    }
}

/// Returns the kinds of secret that the files hold.
fn check(files: &[PathBuf]) -> HashSet<Field> {
    let (tokenized, mut kinds): (HashSet<_>, _) = (tokenized_fields().collect(), HashSet::new());
    for file in files {
        let packets = packets_of(file);
        let mut secrets = HashMap::<&[u8], HashSet<_>>::new();
        for frame in packets.iter().filter_map(mpdu).map(|mpdu| mpdu.frame) {
            for (field, value, at) in Fields::of(&frame).0 {
                if SECRETS.contains(&field) && !is_zero(value) && at.len() >= SEARCHABLE {
                    kinds.insert(field);
                    secrets.entry(&frame.bytes()[at.clone()][..SEARCHABLE]).or_default().insert(&frame.bytes()[at]);
                }
            }
        }
        // Every frame is passed on where any could repeat a secret.
        for event in events_of(&packets, !secrets.is_empty()).iter().filter_map(frame_of) {
            let origin = || format!("{} frame {}", file.display(), event.number);
            for (at, start) in event.bytes.windows(SEARCHABLE).enumerate() {
                let leaks = secrets.get(start).into_iter().flatten().any(|one| event.bytes[at..].starts_with(one));
                assert!(!leaks, "{} keeps a secret at byte {at}", origin());
            }
            let original = mpdu(&packets[event.number as usize - 1]).unwrap().frame;
            let [before, after] = [original, event.frame().unwrap()].map(|frame| {
                Fields::of(&frame).0.into_iter().filter(|(field, ..)| tokenized.contains(field)).collect::<Vec<_>>()
            });
            assert_eq!(before.len(), after.len(), "{}: {before:?} became {after:?}", origin());
            for ((field, was, at), (field_now, now, at_now)) in before.into_iter().zip(after) {
                assert_eq!((field, at.clone(), is_zero(was)), (field_now, at_now, is_zero(now)), "{}", origin());
                let is_hidden = field.is_secret() && !is_zero(was);
                assert!(if is_hidden { was != now || at.len() < 4 } else { was == now }, "{}: {field}", origin());
            }
        }
    }
    kinds
}

#[test]
fn in_the_lab_recordings() {
    assert_eq!(check(&recorded("")), SECRETS.into());
}

#[test]
fn in_the_public_captures() {
    let Some(folder) = shared_captures() else { return };
    assert!(check(&capture_files(&[folder]).unwrap()).len() > 5);
}
