//! An EAP conversation, as far as it is in the clear.

use std::sync::Arc;
use std::time::Duration;

use super::failure::{Ending, MIN_TIMEOUT};
use super::{Digest, Failure, Stage, Symptom};
use crate::triage::{Clock, FrameEvent, Side};
use crate::wire::Field;

const FAILURE: u64 = 4;
const IDENTITY: u8 = 1;
const NAK: u8 = 3;
const TLS: u8 = 13;
const PEAP: u8 = 25;
/// WPS runs under this type.
const EXPANDED: u8 = 254;
const ALERT: u64 = 21;
const HANDSHAKE: u64 = 22;
const APPLICATION_DATA: u64 = 23;
const CLOSE_NOTIFY: u8 = 0;
/// An EAPOL-Start makes the AP ask again at once. Only a request after this long is a retry.
const RETRY_GAP: Duration = Duration::from_millis(800);
/// Servers hold back a rejection for up to this long, to slow down guessing.
const REJECT_DELAY: Duration = Duration::from_secs(8);
/// The reason for a disconnect that says what EAP-Failure says.
const AUTHENTICATION_FAILED: u16 = 23;

#[derive(Default)]
pub(super) struct Eap {
    /// Id, type and time of the open request.
    request: Option<(Option<u64>, u8, Clock)>,
    /// How often it was sent, and how often answered.
    tries: u8,
    answers: u8,
    repeat: Option<Arc<FrameEvent>>,
    last: Option<(Side, Arc<FrameEvent>)>,
    method: Option<u8>,
    declined: bool,
    /// The server has begun the TLS handshake.
    certified: bool,
    tunnelled: bool,
    pub is_over: bool,
}

impl Eap {
    /// A request or a response.
    pub fn hear(&mut self, from: Side, digest: &Digest, frame: &Arc<FrameEvent>, now: Clock) -> Option<Failure> {
        let (id, kind) = (digest.uint(Field::EapId), digest.uint(Field::EapType)? as u8);
        match (from, self.request) {
            (Side::Ap, Some((open, open_kind, at))) if kind == open_kind && (id == open || kind == IDENTITY) => {
                if now.since(at) >= RETRY_GAP {
                    self.tries = self.tries.saturating_add(1);
                    self.repeat.get_or_insert_with(|| frame.clone());
                    self.request = Some((id, kind, now));
                }
            }
            (Side::Ap, _) => {
                (self.request, self.tries, self.answers, self.repeat) = (Some((id, kind, now)), 1, 0, None)
            }
            (Side::Station, _) => self.answers = self.answers.saturating_add(1).min(self.tries),
        }
        self.last = Some((from, frame.clone()));
        self.declined = kind == NAK;
        self.method = Some(kind).filter(|&kind| kind > NAK).or(self.method);

        let record = digest.uint(Field::TlsContentType);
        self.certified |= (from, record) == (Side::Ap, Some(HANDSHAKE));
        self.tunnelled |= record == Some(APPLICATION_DATA);
        let alert = digest.uint(Field::TlsAlertDescription).map(|alert| alert as u8);
        (record == Some(ALERT) && !self.tunnelled && alert != Some(CLOSE_NOTIFY)).then(|| {
            let field = if alert.is_some() { Field::TlsAlertDescription } else { Field::TlsContentType };
            Symptom::TlsAborted { by_station: from == Side::Station, alert }.at(Stage::Eap, frame, Some(field))
        })
    }

    /// EAP-Success or EAP-Failure.
    pub fn conclude(&mut self, digest: &Digest, frame: &Arc<FrameEvent>, waited: Duration) -> Option<Failure> {
        self.is_over = true;
        let failed = digest.uint(Field::EapCode) == Some(FAILURE);
        failed.then(|| self.rejection(waited).at(Stage::Eap, frame, Some(Field::EapCode)))
    }

    fn rejection(&self, waited: Duration) -> Symptom {
        // Many APs report a server that never answered as a failure.
        let timeout = if self.tunnelled { REJECT_DELAY } else { MIN_TIMEOUT };
        match self.method {
            _ if self.declined => Symptom::NoCommonMethod,
            _ if self.answers > 0 && (self.tries > 1 || waited >= timeout) => Symptom::ServerSilent,
            _ if self.answers == 0 && self.tries > 1 => Symptom::Unanswered { message: "EAP", tries: self.tries },
            Some(TLS) => Symptom::TlsAborted { by_station: false, alert: None },
            // The server's certificate came and no tunnel followed, so nobody has been asked for a password.
            Some(PEAP) if self.certified && !self.tunnelled => Symptom::TlsAborted { by_station: true, alert: None },
            method => Symptom::EapRejected { method },
        }
    }

    /// The last frame of a conversation that never reached its end.
    pub fn unfinished(&self) -> Option<&Arc<FrameEvent>> {
        self.last.as_ref().filter(|_| !self.is_over && !self.is_wps()).map(|(_, frame)| frame)
    }

    pub fn is_wps(&self) -> bool {
        self.method == Some(EXPANDED)
    }

    pub fn tries(&self) -> u8 {
        self.tries.max(1)
    }

    pub fn awaited(&self) -> (&'static str, u8) {
        (if matches!(self.last, Some((Side::Ap, _))) { "eap_response" } else { "eap_request" }, self.tries())
    }

    /// `hears_both` is whether an answer from either side would have been captured.
    pub fn judge(&self, ending: Ending, hears_both: bool) -> Option<Failure> {
        let (last_from, last) = self.last.as_ref().filter(|_| !self.is_over)?;
        let disconnected = matches!(ending, Ending::Disconnected { .. });
        let symptom = match self.tries {
            // Each of these answers went to the server, which needs no second try.
            _ if self.answers >= ending.patience().saturating_sub(1).max(2) => Symptom::ServerSilent,
            2.. if disconnected && self.answers > 0 => Symptom::ServerSilent,
            // A person may be typing a password, so only the disconnect makes this a failure.
            tries @ 2.. if disconnected && hears_both => Symptom::Unanswered { message: "EAP", tries },
            2.. if disconnected => Symptom::Broken,
            _ if ending.timeout().is_some() && hears_both && *last_from == Side::Station => Symptom::ServerSilent,
            _ => match ending {
                Ending::Disconnected { by_ap: true, reason: Some(AUTHENTICATION_FAILED), after } if !self.is_wps() => {
                    self.rejection(after)
                }
                _ => return None,
            },
        };
        Some(symptom.at(Stage::Eap, self.repeat.as_ref().unwrap_or(last), None))
    }
}
