//! Getting an address, on a network that shows it in the clear.

use std::sync::Arc;
use std::time::Duration;

use super::failure::{LOOP, Recent};
use super::{Digest, Failure, Stage, Symptom};
use crate::triage::{Clock, FrameEvent};
use crate::wire::{Field, Value};

const DISCOVER: u64 = 1;
const REQUEST: u64 = 3;
const DECLINE: u64 = 4;
const ACK: u64 = 5;
const NAK: u64 = 6;
/// A server that first probes the address takes seconds, which an eager client fills with three messages.
const PATIENCE: u8 = 4;
/// One NAK is how a client learns that it has changed networks.
const MAX_NAKS: u8 = 2;
/// Several servers may refuse one request, and do so within this time.
const CHORUS: Duration = Duration::from_millis(500);

/// A client that asks again did not get its answer, whatever the sensor heard. So only repeats count.
#[derive(Default)]
pub(super) struct Dhcp {
    /// Message type and transaction of the open question.
    question: Option<(u64, Option<u64>)>,
    tries: u8,
    /// How often the client gave up on a request and began discovery again.
    restarts: Recent<()>,
    naks: u8,
    /// When the open question was refused.
    refused: Option<Clock>,
    declines: Recent<()>,
    repeat: Option<Arc<FrameEvent>>,
    failed: bool,
}

impl Dhcp {
    pub fn hear(&mut self, digest: &Digest, frame: &Arc<FrameEvent>, now: Clock) -> Option<Failure> {
        let transaction = digest.uint(Field::DhcpXid);
        match digest.uint(Field::DhcpMessageType)? {
            kind @ (DISCOVER | REQUEST) => {
                // A renewal is a new transaction, but a client that starts discovery over is still without an address.
                let question = Some((kind, transaction.filter(|_| kind == REQUEST)));
                let restarted = kind == DISCOVER && matches!(self.question, Some((REQUEST, _))) && self.naks == 0;
                self.refused = None;
                if question == self.question {
                    self.tries = self.tries.saturating_add(1);
                    self.repeat.get_or_insert_with(|| frame.clone());
                } else {
                    (self.question, self.tries, self.repeat) = (question, 1, None);
                }
                if restarted && self.restarts.push(now, ()) == LOOP {
                    return Some(Symptom::NoOffer { tries: LOOP }.at(Stage::Addressing, frame, None));
                }
                self.judge(PATIENCE)
            }
            DECLINE => {
                let times = self.declines.push(now, ());
                let declined = Symptom::LeaseDeclined { times };
                (times >= LOOP).then(|| declined.at(Stage::Addressing, frame, Some(Field::DhcpMessageType)))
            }
            NAK if self.refused.is_none_or(|at| now.since(at) >= CHORUS) => {
                self.refused = Some(now);
                self.naks = self.naks.saturating_add(1);
                let refused = Symptom::LeaseRefused { tries: self.naks };
                (self.naks >= MAX_NAKS).then(|| refused.at(Stage::Addressing, frame, Some(Field::DhcpMessageType)))
            }
            _ => None,
        }
    }

    /// The station has been given an address, which it may yet decline.
    pub fn settle(&mut self) {
        *self = Self { declines: std::mem::take(&mut self.declines), ..Self::default() };
    }

    /// Whether the frame shows that the station has an address: an ACK, or a lookup from a routable one.
    pub fn is_addressed(digest: &Digest) -> bool {
        let routable =
            |ip| matches!(ip, Value::Ip(std::net::IpAddr::V4(ip)) if !ip.is_unspecified() && !ip.is_link_local());
        digest.uint(Field::DhcpMessageType) == Some(ACK)
            || digest.has(Field::DnsId)
                && [Field::IpSource, Field::IpDestination].iter().all(|&f| digest.get(f).is_some_and(routable))
    }

    pub fn tries(&self) -> u8 {
        self.tries.max(self.naks).max(1)
    }

    pub fn is_waiting(&self) -> bool {
        self.question.is_some() && !self.failed
    }

    pub fn judge(&mut self, patience: u8) -> Option<Failure> {
        let frame = self.repeat.as_ref().filter(|_| self.tries >= patience && !self.failed)?;
        self.failed = true;
        Some(Symptom::NoOffer { tries: self.tries }.at(Stage::Addressing, frame, None))
    }
}
