//! Authentication and association: which answers are refusals, and what the station asked for.

use std::sync::Arc;

use super::failure::Ending;
use super::{Digest, Failure, Stage, Step, Symptom};
use crate::triage::{FrameEvent, Side};
use crate::wire::{Field, SAE, Value};

const SHARED_KEY: u64 = 1;
const SAE_CONFIRM: u64 = 2;
/// FILS in its three forms.
const FILS: std::ops::RangeInclusive<u64> = 4..=6;
/// An anti-clogging token is required; SAE hash-to-element; SAE public key.
const SAE_PROGRESS: [u64; 3] = [76, 126, 127];
const GROUP_NOT_SUPPORTED: u64 = 77;
/// A client rarely knows more groups than this, so further refusals are not a negotiation.
const MAX_GROUP_REFUSALS: u8 = 5;
/// Clients ask three times in an attempt, and an AP that steers them to another band ignores an attempt or two.
const MAX_UNANSWERED: u8 = 9;
const FT_ELEMENT: u64 = 55;

#[derive(Default)]
pub(super) struct Admission {
    /// The last request, and how often it came in a row.
    request: Option<(Step, Option<u64>)>,
    tries: u8,
    /// The first of those that the AP has not answered, and how many there are.
    unanswered: Option<(Arc<FrameEvent>, u8)>,
    /// The AP's last answer, if that turned a group down.
    pub group_refusal: Option<Failure>,
    confirms: u8,
    repeat: Option<Arc<FrameEvent>>,
    committed: bool,
    group_refusals: u8,
    /// Whether a key exchange or EAP must follow the association, if the request was heard whole.
    pub needs_keys: Option<bool>,
}

impl Admission {
    pub fn hear(&mut self, step: Step, from: Side, digest: &Digest, frame: &Arc<FrameEvent>) -> Option<Failure> {
        let (algorithm, sequence) = (digest.uint(Field::AuthAlgorithm), digest.uint(Field::AuthSequence));
        let confirm = algorithm == Some(SAE) && sequence == Some(SAE_CONFIRM);
        if algorithm.is_some_and(|algorithm| FILS.contains(&algorithm)) {
            self.needs_keys = Some(false);
        }
        if from == Side::Station {
            let request = Some((step, sequence));
            self.tries = if request == self.request { self.tries.saturating_add(1) } else { 1 };
            self.request = request;
            self.unanswered = match self.unanswered.take() {
                Some((first, count)) if self.tries > 1 => Some((first, count.saturating_add(1))),
                _ => Some((frame.clone(), 1)),
            };
            self.confirms = if confirm {
                self.confirms.saturating_add(1)
            } else if step == Step::Assoc {
                0
            } else {
                self.confirms
            };
            if confirm && self.confirms > 1 {
                self.repeat.get_or_insert_with(|| frame.clone());
            }
            if step == Step::Assoc && self.needs_keys != Some(false) {
                self.needs_keys = needs_keys(digest, frame);
            }
            return None;
        }
        self.unanswered = None;
        self.committed |= algorithm == Some(SAE);
        if confirm {
            self.confirms = 0;
        }
        let status = digest.uint(Field::StatusCode)?;
        self.group_refusals += u8::from(status == GROUP_NOT_SUPPORTED && self.group_refusals < MAX_GROUP_REFUSALS);
        let negotiating = status == GROUP_NOT_SUPPORTED && self.group_refusals < MAX_GROUP_REFUSALS;
        let proof = confirm || algorithm == Some(SHARED_KEY) && sequence == Some(4);
        let refusal = Symptom::Refused { status: status as u16, proof }.at(stage(step), frame, Some(Field::StatusCode));
        self.group_refusal = negotiating.then(|| refusal.clone());
        let goes_on = status == 0 || negotiating || step == Step::Auth && SAE_PROGRESS.contains(&status);
        (!goes_on).then_some(refusal)
    }

    pub fn tries(&self) -> u8 {
        self.tries.max(self.confirms).max(1)
    }

    /// Some APs answer a wrong SAE password with silence.
    pub fn judge(&self, ending: Ending) -> Option<Failure> {
        let frame = self.repeat.as_ref().filter(|_| self.committed && self.confirms >= ending.patience())?;
        Some(Symptom::ConfirmIgnored { tries: self.confirms }.at(Stage::Authentication, frame, None))
    }

    /// A station that asks again got no answer, whatever the sensor heard.
    pub fn ignored(&self) -> Option<Failure> {
        self.ignored_after(MAX_UNANSWERED)
    }

    pub fn ignored_after(&self, enough: u8) -> Option<Failure> {
        let ((first, tries), (step, _)) = (self.unanswered.as_ref()?, self.request?);
        (*tries >= enough).then(|| Symptom::Ignored { tries: *tries }.at(stage(step), first, None))
    }
}

fn stage(step: Step) -> Stage {
    if step == Step::Assoc { Stage::Association } else { Stage::Authentication }
}

/// A fast transition brings its keys along, and an open or WEP network has none to exchange.
fn needs_keys(request: &Digest, frame: &FrameEvent) -> Option<bool> {
    if request.all(Field::TagNumber).any(|tag| tag == Value::Uint(FT_ELEMENT)) {
        return Some(false);
    }
    let secured = request.has(Field::RsnVersion) || request.has(Field::WpaVersion);
    (secured || !frame.framing.cut).then_some(secured)
}
