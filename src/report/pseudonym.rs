//! Keyed stand-ins for station addresses: the same for as long as the key is, and no way back without it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::detect::Alert;
use crate::triage::FrameEvent;
use crate::wire::{Field, Mac, Sink, Value, dissect};

#[derive(Clone)]
pub struct Pseudonyms([u8; 32]);

impl Pseudonyms {
    pub fn new(secret: &[u8]) -> Pseudonyms {
        Pseudonyms(blake3::derive_key("airlint station pseudonyms", secret))
    }

    /// A locally administered unicast address.
    pub fn of(&self, station: Mac) -> Mac {
        let mut pseudonym = Mac::default();
        pseudonym.0.copy_from_slice(&blake3::keyed_hash(&self.0, &station.0).as_bytes()[..6]);
        pseudonym.0[0] = pseudonym.0[0] & !1 | 2;
        pseudonym
    }

    /// Replaces every unicast address but the BSSID, in the alert and in its frames.
    pub fn apply(&self, alert: &mut Alert) {
        let mut found = Addresses(alert.station.into_iter().collect());
        alert.frames.iter().filter_map(|event| event.frame()).for_each(|frame| dissect(&frame, &mut found));
        let is_private = |mac: &Mac| Some(*mac) != alert.bssid && !mac.is_group() && *mac != Mac::default();
        let swaps: Vec<_> = found.0.into_iter().filter(is_private).map(|mac| (mac, self.of(mac))).collect();

        // The id is a hash of the address, among things that the alert shows.
        alert.id = blake3::keyed_hash(&self.0, alert.id.as_bytes()).to_hex()[..alert.id.len()].into();
        alert.station = alert.station.map(|station| self.of(station));
        let seen = alert.fields.iter_mut().map(|field| &mut field.seen);
        for text in seen.chain([&mut alert.summary, &mut alert.advice]) {
            for (real, pseudonym) in &swaps {
                *text = text.replace(&real.to_string(), &pseudonym.to_string());
            }
        }
        for frame in &mut alert.frames {
            let FrameEvent { bytes, .. } = Arc::make_mut(frame);
            // By its bytes, since an address also turns up where nothing dissects it, and in IPv6 addresses.
            for &(real, pseudonym) in &swaps {
                replace(bytes, real.0, pseudonym.0);
                replace(bytes, interface_id(real), interface_id(pseudonym));
            }
        }
    }
}

fn interface_id(Mac([a, b, c, d, e, f]): Mac) -> [u8; 8] {
    [a ^ 2, b, c, 0xff, 0xfe, d, e, f]
}

fn replace<const N: usize>(mut bytes: &mut [u8], from: [u8; N], to: [u8; N]) {
    while let Some(at) = bytes.windows(N).position(|window| window == from) {
        bytes[at..at + N].copy_from_slice(&to);
        bytes = &mut bytes[at + N..];
    }
}

struct Addresses(BTreeSet<Mac>);

impl Sink<'_> for Addresses {
    fn field(&mut self, _: Field, value: Value, _: Range<usize>) {
        if let Value::Mac(mac) = value {
            self.0.insert(mac);
        }
    }
}
