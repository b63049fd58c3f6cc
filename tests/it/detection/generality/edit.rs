//! Changes one field of a captured packet, and nothing else.

use std::ops::Range;

use airlint::wire::{Fcs, Field, Value};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::capture::Owned;
use crate::detection::run::mpdu;
use crate::detection::secrets::Fields;

/// A field with more values than this is sampled.
const MAX_TRIES: u64 = 256;

/// One field of one packet.
pub struct Place<'a> {
    pub field: Field,
    packet: &'a Owned,
    /// In the MAC frame.
    at: Range<usize>,
}

impl<'a> Place<'a> {
    pub fn all(packet: &'a Owned) -> Vec<Place<'a>> {
        let fields = mpdu(packet).map(|mpdu| Fields::of(&mpdu.frame).0).unwrap_or_default();
        fields.into_iter().map(|(field, _, at)| Place { field, packet, at }).collect()
    }

    /// The other values of a number, in random order, each with the packet that has it.
    pub fn values(&self, rng: &mut StdRng) -> impl Iterator<Item = (u64, Owned)> {
        let bits = self.bits();
        let mut patterns: Vec<u64> = match 1u64.checked_shl(bits.len() as u32) {
            Some(count @ ..=MAX_TRIES) => (1..count).collect(),
            _ => (0..MAX_TRIES).map(|_| rng.random()).collect(),
        };
        patterns.shuffle(rng);
        patterns.into_iter().filter_map(move |pattern| {
            let edited = self.flipped(bits.iter().zip(0..).filter(|(_, n)| pattern >> n & 1 == 1).map(|(&bit, _)| bit));
            Some((self.read(&edited)?, edited))
        })
    }

    /// The packet with an identifier that is zero, random, close to its own, or that of another frame in `capture`.
    pub fn relatives(&self, capture: &[Owned], rng: &mut StdRng) -> Vec<Owned> {
        let (own, bits) = (self.bytes(), self.bits());
        let mut targets = vec![vec![0; own.len()], own.iter().map(|_| rng.random()).collect()];
        let others = capture.iter().flat_map(Place::all).filter(|other| other.field == self.field);
        targets.extend(others.map(|other| other.bytes().to_vec()).filter(|other| other.len() == own.len()));
        targets.sort();
        targets.dedup();
        targets.shuffle(rng);
        targets.truncate(16);
        let differs = |target: &[u8], bit: usize| (target[bit / 8] ^ own[bit / 8]) >> (bit % 8) & 1 == 1;
        let towards = |target: &Vec<u8>| self.flipped(bits.iter().copied().filter(|&bit| differs(target, bit)));
        let mut edits: Vec<_> = targets.iter().map(towards).collect();
        let ends = bits.iter().take(3).chain(bits.iter().rev().take(8));
        edits.extend(ends.map(|&bit| self.flipped([bit])));
        edits.retain(|edited| edited.data != self.packet.data);
        edits
    }

    fn bytes(&self) -> &'a [u8] {
        &mpdu(self.packet).unwrap().frame.bytes()[self.at.clone()]
    }

    /// A number may share its bytes with others. Its own bits are those that change it.
    fn bits(&self) -> Vec<usize> {
        let number = self.read(self.packet);
        let is_own =
            |&bit: &usize| number.is_none() || self.read(&self.flipped([bit])).is_some_and(|n| Some(n) != number);
        (0..8 * self.at.len()).filter(is_own).collect()
    }

    fn read(&self, packet: &Owned) -> Option<u64> {
        let fields = Fields::of(&mpdu(packet)?.frame).0;
        let found = fields.into_iter().find(|(field, _, at)| (*field, at) == (self.field, &self.at));
        found.map(|(_, value, _)| value).and_then(Value::uint)
    }

    /// A checksum that was right is made right again.
    fn flipped(&self, bits: impl IntoIterator<Item = usize>) -> Owned {
        let mpdu = mpdu(self.packet).unwrap();
        let start = self.packet.data.element_offset(&mpdu.frame.bytes()[0]).unwrap();
        let (mut data, end) = (self.packet.data.clone(), start + mpdu.frame.bytes().len());
        bits.into_iter().for_each(|bit| data[start + self.at.start + bit / 8] ^= 1 << (bit % 8));
        if mpdu.fcs() == Fcs::Good {
            let checksum = crc32fast::hash(&data[start..end]);
            data[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
        }
        Owned { data, ..*self.packet }
    }
}
