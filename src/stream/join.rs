//! One link's life as the protocol tells it: attempts to join, how far each got, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use super::admission::Admission;
use super::attempt::{Attempt, Phase};
use super::dhcp::Dhcp;
use super::failure::{Ending, LOOP, Recent};
use super::{Digest, Failure, NOTHING, Outcome, Progress, SILENCE, Stage, Step, Symptom};
use crate::triage::{Clock, FrameEvent, Hearing, Side};
use crate::wire::Field;

/// Frames queued before the first reminder all draw one, so only reminders this far apart count.
const REMINDER_GAP: Duration = Duration::from_millis(500);
/// A frame came from a station that is not authenticated, or not associated.
const NOT_ASSOCIATED: [u16; 2] = [6, 7];
const FT_CATEGORY: u64 = 6;

pub(super) struct Heard<'a> {
    pub step: Step,
    pub from: Side,
    pub hearing: &'a Hearing,
    pub digest: &'a Digest<'a>,
    pub frame: &'a Arc<FrameEvent>,
    pub now: Clock,
}

#[derive(Default)]
pub(super) struct Join {
    attempt: Attempt,
    /// When the last step of a join was heard.
    last_step: Clock,
    dhcp: Dhcp,
    /// Attempts that ended unfinished since the station last joined.
    unfinished: Recent<()>,
    drops: Recent<Arc<FrameEvent>>,
    reminders: Recent<Arc<FrameEvent>>,
}

impl Join {
    pub fn hear(&mut self, heard: &Heard) -> (Progress, Outcome) {
        let mut progress = Progress::default();
        let mut outcome = Outcome::default();
        if heard.step == Step::Disconnect {
            progress.awaited = Some(self.awaited());
            outcome.failure = self.disconnect(heard, &mut progress);
            return (progress, outcome);
        }
        if self.begins_attempt(heard) {
            (progress.begins, progress.awaited) = (true, Some(self.awaited()));
            outcome.failure = self.attempt.judge(Ending::Abandoned).or_else(|| self.give_up(heard.now, None));
            self.attempt = Attempt { began: heard.now, ..Attempt::default() };
            self.reminders = Recent::default();
        }
        self.attempt.spoke[heard.from as usize] = true;
        let failure = self.advance(heard, &mut progress).or_else(|| self.attempt.judge(Ending::None));
        outcome.failure = failure.or(outcome.failure);
        if !matches!(heard.step, Step::Traffic | Step::Action) {
            self.last_step = heard.now;
        }
        if Dhcp::is_addressed(heard.digest) {
            self.dhcp.settle();
            outcome.addressed = true;
        }
        let attempt = &mut self.attempt;
        let is_news = if attempt.failed { !attempt.doubted } else { !attempt.joined };
        if attempt.phase == Phase::Connected && outcome.failure.is_none() && is_news {
            (attempt.joined, attempt.failed, self.unfinished) = (true, false, Recent::default());
            outcome.joined = Some(heard.now.since(attempt.began));
        }
        (progress, outcome)
    }

    /// Nothing more was heard for [`SILENCE`].
    pub fn fall_silent(&mut self) -> Option<Failure> {
        let ending = Ending::Abandoned;
        self.attempt.waited = true;
        self.attempt.judge(ending).or_else(|| self.dhcp.judge(ending.patience()))
    }

    /// The capture is over. That proves no timeout, but M2s that were turned down stay turned down.
    pub fn end(&mut self) -> Option<Failure> {
        self.attempt.judge(Ending::Abandoned).filter(|failure| matches!(failure.symptom, Symptom::M2Rejected { .. }))
    }

    pub fn note_loss(&mut self) {
        self.attempt.lossy = true;
    }

    pub fn note_blindness(&mut self, blind: bool) {
        self.attempt.blind = blind;
    }

    /// Whatever comes after so long is not part of the same attempt.
    pub fn forget_attempt(&mut self) {
        if self.attempt.phase != Phase::Connected {
            self.attempt = Attempt::default();
        }
    }

    /// Whether an attempt is under way, with its outcome still open.
    pub fn is_pending(&self) -> bool {
        !matches!(self.attempt.phase, Phase::Idle | Phase::Connected) && !self.attempt.failed || self.dhcp.is_waiting()
    }

    pub fn is_wps(&self) -> bool {
        self.attempt.eap.is_wps()
    }

    pub fn stage(&self) -> Stage {
        match self.attempt.phase {
            Phase::Idle | Phase::Connected if self.dhcp.is_waiting() => Stage::Addressing,
            Phase::Idle | Phase::Connected => Stage::Connected,
            Phase::Authenticating => Stage::Authentication,
            Phase::Associating => Stage::Association,
            Phase::Eap => Stage::Eap,
            Phase::Admitted | Phase::Keys => Stage::KeyExchange,
        }
    }

    /// What should come next, and how often it has been asked for.
    pub fn awaited(&self) -> (&'static str, u8) {
        let attempt = &self.attempt;
        match attempt.phase {
            Phase::Idle | Phase::Connected if self.dhcp.is_waiting() => ("address", self.dhcp.tries()),
            Phase::Idle | Phase::Connected => NOTHING,
            Phase::Authenticating => ("authentication", attempt.admission.tries()),
            Phase::Associating => ("association", attempt.admission.tries()),
            Phase::Admitted => ("first_key", 1 + u8::from(attempt.waited)),
            Phase::Eap => attempt.eap.awaited(),
            Phase::Keys => attempt.handshake.awaited(),
        }
    }

    fn begins_attempt(&self, heard: &Heard) -> bool {
        let Attempt { phase, failed, ref eap, .. } = self.attempt;
        let stale = phase == Phase::Connected && heard.now.since(self.last_step) >= SILENCE;
        match heard.step {
            Step::Auth => phase != Phase::Authenticating || failed,
            Step::Assoc => !matches!(phase, Phase::Authenticating | Phase::Associating) || failed,
            Step::Eap => phase == Phase::Idle || stale || eap.is_over && heard.from == Side::Ap,
            Step::EapResult | Step::M1 | Step::M2 | Step::M3 | Step::M4 => phase == Phase::Idle || stale,
            _ => false,
        }
    }

    fn advance(&mut self, heard: &Heard, progress: &mut Progress) -> Option<Failure> {
        let Heard { step, from, digest, frame, now, .. } = *heard;
        let attempt = &mut self.attempt;
        let failure = match step {
            Step::Auth | Step::Assoc => {
                let refusal = attempt.admission.hear(step, from, digest, frame);
                progress.tries = (from == Side::Station).then(|| attempt.admission.tries());
                attempt.phase = match (step, from) {
                    _ if refusal.is_some() => Phase::Idle,
                    (Step::Auth, _) => Phase::Authenticating,
                    (_, Side::Station) => Phase::Associating,
                    _ if digest.uint(Field::StatusCode) != Some(0) => Phase::Authenticating,
                    _ if attempt.admission.needs_keys == Some(false) => Phase::Connected,
                    _ => Phase::Admitted,
                };
                attempt.admitted = Some(frame.clone());
                return refusal;
            }
            // A fast transition over the distribution system is refused through the old AP.
            Step::Action if digest.uint(Field::Category) == Some(FT_CATEGORY) => {
                return Admission::default().hear(Step::Action, from, digest, frame);
            }
            Step::Eap => {
                let failure = attempt.eap.hear(from, digest, frame, now);
                (attempt.phase, progress.tries) = (Phase::Eap, Some(attempt.eap.tries()));
                failure
            }
            Step::EapResult => {
                let success = digest.uint(Field::EapCode) == Some(3);
                attempt.phase = if success { Phase::Admitted } else { Phase::Eap };
                attempt.admitted = Some(frame.clone());
                attempt.eap.conclude(digest, frame, now.since(self.last_step))
            }
            Step::WpsResult => {
                attempt.phase = Phase::Idle;
                None
            }
            Step::M1 | Step::M2 | Step::M3 | Step::M4 => {
                attempt.handshake.hear(step, digest, frame);
                attempt.phase = if step == Step::M4 { Phase::Connected } else { Phase::Keys };
                attempt.doubted = step == Step::M4 && attempt.handshake.was_m4_missed();
                progress.tries = Some(attempt.handshake.tries(step));
                None
            }
            Step::Traffic | Step::Dhcp | Step::GroupKey => {
                attempt.phase = if attempt.is_proved_by_traffic(from) { Phase::Connected } else { attempt.phase };
                attempt.doubted &= from == Side::Station;
                if step != Step::Dhcp {
                    return None;
                }
                let failure = self.dhcp.hear(digest, frame, now);
                progress.tries = Some(self.dhcp.tries());
                return failure;
            }
            Step::Eapol | Step::Action | Step::Disconnect => None,
        };
        failure.filter(|_| !std::mem::replace(&mut attempt.failed, true))
    }

    /// Counts an attempt that ends with no sign of failure but that it is unfinished.
    fn give_up(&mut self, now: Clock, dismissal: Option<(&Arc<FrameEvent>, Option<u16>)>) -> Option<Failure> {
        self.attempt.unfinished(1, dismissal)?;
        let times = self.unfinished.push(now, ());
        self.attempt.unfinished(times, dismissal).filter(|_| times >= LOOP)
    }

    fn disconnect(&mut self, heard: &Heard, progress: &mut Progress) -> Option<Failure> {
        let Heard { from, digest, frame, now, .. } = *heard;
        let (by_ap, reason) = (from == Side::Ap, digest.uint(Field::ReasonCode).map(|reason| reason as u16));
        let failure = self.attempt.judge(Ending::Disconnected { by_ap, reason, after: now.since(self.last_step) });
        let failure = failure.or_else(|| self.give_up(now, by_ap.then_some((frame, reason))));
        let ended = std::mem::take(&mut self.attempt);
        self.dhcp = Dhcp::default();
        progress.drops = Some(0);
        if failure.is_some() || ended.failed && ended.doubted || !by_ap {
            return failure;
        }
        // Such a reason, in answer to a station that the AP was serving, shows at once that the AP has lost track of it.
        let disowns = reason.is_some_and(|reason| NOT_ASSOCIATED.contains(&reason));
        let forgot = disowns && heard.hearing.was_served && heard.hearing.is_reply;
        let (recent, enough, symptom): (_, _, fn(_, _) -> _) = if ended.phase == Phase::Connected && !forgot {
            (&mut self.drops, LOOP, |times, reason| Symptom::Dropped { times, reason })
        } else if disowns && self.reminders.iter().next_back().is_none_or(|&(at, _)| now.since(at) >= REMINDER_GAP) {
            (&mut self.reminders, if forgot { 1 } else { LOOP }, |times, _| Symptom::Forgotten { times })
        } else {
            return None;
        };
        let times = recent.push(now, frame.clone());
        progress.drops = Some(times);
        let (_, first) = recent.iter().next().filter(|_| times >= enough)?;
        Some(symptom(times, reason).at(Stage::Connected, first, reason.and(Some(Field::ReasonCode))))
    }
}
