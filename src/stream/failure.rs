//! What the protocol itself shows to have gone wrong. Naming the cause is `detect`'s job.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Stage;
use crate::triage::{Clock, FrameEvent};
use crate::wire::Field;

/// So many times in a minute are no accident.
pub(super) const LOOP: u8 = 3;
/// No join timer is shorter.
pub(super) const MIN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub symptom: Symptom,
    pub stage: Stage,
    /// The frame that first shows it.
    pub frame: Arc<FrameEvent>,
    /// The field in that frame; `None` where the sign is that the frame came at all.
    pub field: Option<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// The AP answered a request with this status. `proof` is whether the request proved a password.
    Refused {
        status: u16,
        proof: bool,
    },
    /// The AP never answered the station's SAE confirms.
    ConfirmIgnored {
        tries: u8,
    },
    /// The AP answered none of the station's authentication or association requests.
    Ignored {
        tries: u8,
    },
    /// The AP answered one association after another with a disconnect.
    Dismissed {
        times: u8,
        reason: Option<u16>,
    },
    /// One attempt after another ended unfinished.
    Abandoned {
        times: u8,
    },
    /// The AP did not go on after hearing M2. `passphrase` is whether nothing but a passphrase had made the key.
    M2Rejected {
        tries: u8,
        passphrase: bool,
    },
    /// The AP asked again after M4s that the sensor heard.
    M4Ignored {
        tries: u8,
    },
    /// The station, which the sensor can hear, left this message unanswered.
    Unanswered {
        message: &'static str,
        tries: u8,
    },
    /// The AP accepted the association and never began the key exchange.
    NoFirstKey,
    /// One side ended the key exchange over the security parameters, with this reason.
    ParametersRejected {
        reason: u16,
    },
    /// The exchange failed, but the sensor missed the frames that would tell why.
    Broken,
    /// EAP-Failure, after this method.
    EapRejected {
        method: Option<u8>,
    },
    /// EAP-Failure, after the station declined the server's methods.
    NoCommonMethod,
    /// The TLS handshake was aborted, with this alert if it was readable.
    TlsAborted {
        by_station: bool,
        alert: Option<u8>,
    },
    /// The station answered, and the authentication server did not go on.
    ServerSilent,
    NoOffer {
        tries: u8,
    },
    LeaseRefused {
        tries: u8,
    },
    /// The station keeps finding that the address it was given is in use.
    LeaseDeclined {
        times: u8,
    },
    /// The AP ended one connection after another.
    Dropped {
        times: u8,
        reason: Option<u16>,
    },
    /// The AP tells the station that it is not associated.
    Forgotten {
        times: u8,
    },
    /// The station keeps going back to a BSS that it has just left.
    Flapping {
        returns: u8,
    },
}

impl Symptom {
    pub(super) fn at(self, stage: Stage, frame: &Arc<FrameEvent>, field: Option<Field>) -> Failure {
        Failure { symptom: self, stage, frame: frame.clone(), field }
    }
}

/// Why an exchange is being judged now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// It is still going on.
    None,
    /// It went quiet, or the station began again.
    Abandoned,
    Disconnected {
        by_ap: bool,
        reason: Option<u16>,
        after: Duration,
    },
}

impl Ending {
    /// How often a message must have gone out to prove failure. Healthy joins on a weak link need up to three tries.
    pub fn patience(self) -> u8 {
        match self {
            Ending::None => 4,
            Ending::Abandoned => 3,
            Ending::Disconnected { .. } => 2,
        }
    }

    /// For a disconnect that came as late as a timer would: how long after the last step.
    pub fn timeout(self) -> Option<Duration> {
        match self {
            Ending::Disconnected { after, .. } if after >= MIN_TIMEOUT => Some(after),
            _ => None,
        }
    }
}

/// The last few times that something happened within a minute.
#[derive(Debug)]
pub(super) struct Recent<T>(VecDeque<(Clock, T)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    const SPAN: Duration = Duration::from_secs(60);
    const MAX: usize = 16;

    /// Returns how many there are now.
    pub fn push(&mut self, now: Clock, what: T) -> u8 {
        while self.0.len() >= Self::MAX || self.0.front().is_some_and(|&(at, _)| now.since(at) > Self::SPAN) {
            self.0.pop_front();
        }
        self.0.push_back((now, what));
        self.0.len() as u8
    }

    pub fn is_over(&self, now: Clock) -> bool {
        self.0.back().is_none_or(|&(at, _)| now.since(at) > Self::SPAN)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(Clock, T)> + ExactSizeIterator {
        self.0.iter()
    }
}
