//! The four-way handshake: who repeated what, and what that proves.

use std::sync::Arc;

use super::failure::Ending;
use super::{Digest, Failure, Stage, Step, Symptom};
use crate::triage::FrameEvent;
use crate::wire::Field;

/// Reasons that blame an element, a cipher or an AKM.
const PARAMETER_REASONS: [u16; 8] = [13, 17, 18, 19, 20, 21, 22, 24];
/// The AKMs whose key comes straight from a passphrase. In the others, SAE or EAP has already proved it.
const PSK_AKMS: [u64; 5] = [2, 4, 6, 19, 20];
const HANDSHAKE_TIMEOUT: u16 = 15;
/// An AP that gives up on a handshake does so within this many seconds of its last message.
const GIVES_UP_WITHIN: u64 = 5;

#[derive(Default)]
pub(super) struct Handshake {
    m1: u8,
    m2: u8,
    m3: u8,
    /// How often an M1 followed an M2.
    rejections: u8,
    /// An M3 followed an M4.
    m4_missed: bool,
    /// The one that M2 names.
    akm: Option<u64>,
    last: Option<(Step, Arc<FrameEvent>)>,
    /// The first message that should not have been needed.
    repeat: Option<Arc<FrameEvent>>,
}

impl Handshake {
    pub fn hear(&mut self, step: Step, digest: &Digest, frame: &Arc<FrameEvent>) {
        let last = self.last.as_ref().map(|&(step, _)| step);
        if step == Step::M1 && (self.m3 > 0 || last == Some(Step::M4)) {
            *self = Self::default();
        }
        if step == Step::M2 {
            self.akm = digest.uint(Field::RsnAkmType).or(digest.uint(Field::WpaAkmType));
        }
        self.m4_missed |= step == Step::M3 && last == Some(Step::M4);
        let count = match step {
            Step::M1 => &mut self.m1,
            Step::M2 => &mut self.m2,
            Step::M3 => &mut self.m3,
            _ => &mut 0,
        };
        *count = count.saturating_add(1);
        let (count, rejected) = (*count, step == Step::M1 && last == Some(Step::M2));
        self.rejections = self.rejections.saturating_add(rejected.into());
        if (step, count) == (Step::M3, 1) || rejected && self.rejections == 1 {
            self.repeat = None;
        }
        if count > 1 || rejected {
            self.repeat.get_or_insert_with(|| frame.clone());
        }
        self.last = Some((step, frame.clone()));
    }

    /// The message that should come next, and how often it has been asked for.
    pub fn awaited(&self) -> (&'static str, u8) {
        match (self.m3, self.m2) {
            (1.., _) => ("m4", self.m3),
            (0, 1..) => ("m3", self.m2),
            (0, 0) => ("m2", self.m1),
        }
    }

    pub fn tries(&self, step: Step) -> u8 {
        match step {
            Step::M1 => self.m1,
            Step::M2 => self.m2,
            _ => self.m3.max(1),
        }
    }

    /// The AP has had to ask again, so the station's own traffic no longer shows that the AP is content.
    pub fn is_repeating(&self) -> bool {
        self.awaited().1 > 1
    }

    /// A slow station answers several M1s in a row, and is then accepted, so a running exchange needs M1 after M2.
    fn is_rejected(&self, rounds: u8, ending: Ending) -> bool {
        self.rejections >= if ending == Ending::None { ending.patience() - 1 } else { 1 } && rounds >= ending.patience()
    }

    fn m2_rejected(&self, tries: u8) -> Symptom {
        Symptom::M2Rejected { tries, passphrase: self.akm.is_none_or(|akm| PSK_AKMS.contains(&akm)) }
    }

    /// What it means that this many attempts in a row have ended as this one does.
    pub fn unfinished(&self, times: u8) -> Option<Failure> {
        let symptom = if self.m2 > 0 && self.m3 == 0 { self.m2_rejected(times) } else { Symptom::Abandoned { times } };
        self.last.as_ref().map(|(_, frame)| symptom.at(Stage::KeyExchange, frame, None))
    }

    /// The AP has asked again after an M4 that the sensor heard.
    pub fn was_m4_missed(&self) -> bool {
        self.m4_missed
    }

    /// `hears_station` is whether an answer from the station would have been captured.
    pub fn judge(&self, ending: Ending, hears_station: bool) -> Option<Failure> {
        let (last_step, last) = self.last.as_ref()?;
        let (patience, unanswered) = (ending.patience(), |message, tries| Symptom::Unanswered { message, tries });
        let gave_up =
            matches!(ending, Ending::Disconnected { by_ap: true, after, .. } if after.as_secs() < GIVES_UP_WITHIN);
        let symptom = match (self.m1, self.m2, self.m3) {
            (_, _, m3) if m3 >= patience && (*last_step != Step::M4 || m3 > 2 && gave_up) => {
                if self.m4_missed {
                    Symptom::M4Ignored { tries: m3 }
                } else if hears_station {
                    unanswered("M3", m3)
                } else {
                    Symptom::Broken
                }
            }
            _ if *last_step == Step::M4 => return None,
            (m1, m2 @ 2.., 0) if self.is_rejected(m1.max(m2), ending) => self.m2_rejected(m2),
            (m1, 0, 0) if m1 >= patience && hears_station => unanswered("M1", m1),
            (m1, m2, 0) if m1.max(m2) >= patience && (ending != Ending::None || m1.min(m2) == 0) => Symptom::Broken,
            _ => match ending {
                Ending::Disconnected { reason: Some(reason), .. } if PARAMETER_REASONS.contains(&reason) => {
                    Symptom::ParametersRejected { reason }
                }
                Ending::Disconnected { reason: Some(HANDSHAKE_TIMEOUT), .. } => Symptom::Broken,
                Ending::Disconnected { reason: Some(_), .. } if self.m3 == 0 && gave_up => Symptom::Broken,
                _ => return None,
            },
        };
        Some(symptom.at(Stage::KeyExchange, self.repeat.as_ref().unwrap_or(last), None))
    }
}
