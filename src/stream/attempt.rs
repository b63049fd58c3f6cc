//! One attempt to join: how far it has got, and whether it has failed.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::admission::Admission;
use super::eap::Eap;
use super::failure::Ending;
use super::handshake::Handshake;
use super::{Failure, Stage, Symptom};
use crate::triage::{Clock, FrameEvent, Side};
use crate::wire::Field;

/// A client that gets no M1 gives up within this time. After longer, a whole connection may have passed unheard.
const KEY_TIMEOUT: Duration = Duration::from_secs(16);
/// When wpa_supplicant, and so Android, gives up on M1.
const SUPPLICANT_TIMEOUT: Range<Duration> = Duration::from_millis(9_900)..Duration::from_millis(10_400);
const HANDSHAKE_TIMEOUT: u16 = 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Not connected, or not known to be.
    #[default]
    Idle,
    Authenticating,
    Associating,
    /// Associated or past EAP, with the key exchange still to begin.
    Admitted,
    Eap,
    Keys,
    Connected,
}

#[derive(Default)]
pub(super) struct Attempt {
    pub phase: Phase,
    pub began: Clock,
    pub failed: bool,
    pub joined: bool,
    /// Which sides were heard in it, by [`Side`].
    pub spoke: [bool; 2],
    /// The AP has had to repeat M3, and has sent no traffic since, so it may have missed the last M4 too.
    pub doubted: bool,
    /// This machine dropped frames during it.
    pub lossy: bool,
    /// The source has delivered no data frame, so it may be unable to hear M1.
    pub blind: bool,
    /// A failure that such a source cannot prove from one attempt.
    pub suspected: Option<Failure>,
    /// It has been through a silence.
    pub waited: bool,
    /// The frame after which the key exchange was due.
    pub admitted: Option<Arc<FrameEvent>>,
    pub admission: Admission,
    pub eap: Eap,
    pub handshake: Handshake,
}

impl Attempt {
    /// Reports its failure once.
    pub fn judge(&mut self, ending: Ending) -> Option<Failure> {
        let [hears_station, hears_ap] = self.spoke.map(|spoke| spoke && !self.lossy);
        let failure = match self.phase {
            _ if self.failed || self.lossy && ending == Ending::Abandoned => None,
            Phase::Authenticating => self.admission.judge(ending).or_else(|| self.admission.ignored()),
            Phase::Associating => self.admission.ignored(),
            Phase::Admitted
                if ending.timeout().is_some_and(|after| after <= KEY_TIMEOUT) && hears_station && hears_ap =>
            {
                let frame = self.admitted.as_ref().filter(|_| self.admission.needs_keys == Some(true));
                self.suspected = frame.map(|frame| Symptom::NoFirstKey.at(Stage::KeyExchange, frame, None));
                self.suspected.take_if(|_| !self.blind || is_key_timeout(ending))
            }
            Phase::Eap => self.eap.judge(ending, hears_station && hears_ap),
            Phase::Keys => self.handshake.judge(ending, hears_station),
            Phase::Connected if self.doubted => self.handshake.judge(ending, hears_station),
            _ => None,
        };
        self.failed |= failure.is_some();
        failure
    }

    /// What it would mean if this many attempts in a row ended as this one does. One alone is a client that changed its
    /// mind. `dismissal` is the AP's disconnect, if that ends it, with its reason.
    pub fn unfinished(&self, times: u8, dismissal: Option<(&Arc<FrameEvent>, Option<u16>)>) -> Option<Failure> {
        match self.phase {
            _ if self.failed || self.joined || self.lossy || self.spoke != [true; 2] => None,
            _ if self.suspected.is_some() => self.suspected.clone(),
            Phase::Authenticating => self.admission.group_refusal.clone(),
            Phase::Associating if dismissal.is_none() => self.admission.ignored_after(2),
            Phase::Associating | Phase::Admitted => dismissal.map(|(frame, reason)| {
                Symptom::Dismissed { times, reason }.at(Stage::Association, frame, reason.and(Some(Field::ReasonCode)))
            }),
            Phase::Eap => self.eap.unfinished().map(|frame| Symptom::Abandoned { times }.at(Stage::Eap, frame, None)),
            Phase::Keys => self.handshake.unfinished(times),
            Phase::Idle | Phase::Connected => None,
        }
    }

    /// Traffic shows that a join succeeded, however much of it the sensor missed.
    pub fn is_proved_by_traffic(&self, from: Side) -> bool {
        match self.phase {
            // These may still be frames of an earlier connection.
            Phase::Idle | Phase::Authenticating => false,
            Phase::Associating => !self.spoke[Side::Ap as usize],
            Phase::Keys => from == Side::Ap || !self.handshake.is_repeating(),
            Phase::Eap => !self.failed,
            Phase::Admitted | Phase::Connected => true,
        }
    }
}

/// Whether a disconnect shows by itself that no keys were exchanged.
fn is_key_timeout(ending: Ending) -> bool {
    let Ending::Disconnected { by_ap, reason, after } = ending else { return false };
    reason == Some(HANDSHAKE_TIMEOUT) || !by_ap && SUPPLICANT_TIMEOUT.contains(&after)
}
