//! SAE commit and confirm messages, and the Diffie-Hellman fields that FILS shares with them.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::element::{self, EXTENSION};

/// Its number among the authentication algorithms.
pub const SAE: u64 = 3;
const COMMIT: u64 = 1;
const CONFIRM: u64 = 2;

const SUCCESS: u64 = 0;
const TOKEN_REQUIRED: u64 = 76;
const UNSUPPORTED_GROUP: u64 = 77;
const HASH_TO_ELEMENT: u64 = 126;
const PUBLIC_KEY: u64 = 127;

/// Places that look like the first element. A token has one by chance in 13,000 bytes, and each costs a walk to the end.
const MAX_CANDIDATES: usize = 4;

pub(super) fn dissect(c: &mut Cursor, sequence: u64, status: u64) -> Step {
    c.number(SaeMessageType, sequence);
    match (sequence, status) {
        (COMMIT, SUCCESS | HASH_TO_ELEMENT | PUBLIC_KEY) => commit(c, status),
        (COMMIT, TOKEN_REQUIRED) => {
            c.le(SaeGroup, 2)?;
            match before_elements(c.peek(), 0) {
                0 => Ok(()),
                len => c.bytes(SaeToken, len),
            }
        }
        (COMMIT, UNSUPPORTED_GROUP) if c.more() => c.le(SaeGroup, 2).map(drop),
        (CONFIRM, _) if status == SUCCESS || c.more() => {
            c.le(SaeSendConfirm, 2)?;
            c.bytes(SaeConfirm, before_elements(c.peek(), 32))
        }
        _ => {
            c.opaque();
            Ok(())
        }
    }
}

fn commit(c: &mut Cursor, status: u64) -> Step {
    let Some((scalar, element)) = group(c)? else { return Ok(()) };
    // With hash-to-element, a token travels in an element. Otherwise it comes first and nothing gives its length.
    let token = if status == SUCCESS { before_elements(c.peek(), scalar + element) - scalar - element } else { 0 };
    if token > 0 {
        c.bytes(SaeToken, token)?;
    }
    c.bytes(SaeScalar, scalar)?;
    c.bytes(SaeElement, element)
}

/// The group and the ephemeral key of FILS authentication with forward secrecy.
pub(super) fn public_key(c: &mut Cursor) -> Step {
    group(c)?.map_or(Ok(()), |(_, element)| c.bytes(SaeElement, element))
}

/// Reads the group, and gives the lengths of its scalars and elements. Nothing after an unknown group can be read.
fn group(c: &mut Cursor) -> Step<Option<(usize, usize)>> {
    let curve = |len| Some((len, 2 * len));
    let prime = |len| Some((len, len));
    let lengths = match c.le(SaeGroup, 2)? {
        25 => curve(24),
        26 | 27 => curve(28),
        19 | 28 => curve(32),
        20 | 29 => curve(48),
        30 => curve(64),
        21 => curve(66),
        1 => prime(96),
        2 => prime(128),
        5 => prime(192),
        14 => prime(256),
        15 => prime(384),
        16 => prime(512),
        17 => prime(768),
        18 => prime(1024),
        22 => Some((20, 128)),
        23 => Some((28, 256)),
        24 => Some((32, 256)),
        _ => None,
    };
    if lengths.is_none() {
        c.opaque();
    }
    Ok(lengths)
}

/// How many bytes, `least` or more, come before the elements that end an SAE message. Those are known by their
/// extension ids and by filling the message exactly.
fn before_elements(bytes: &[u8], least: usize) -> usize {
    // Password identifier, rejected groups, token container, multi-link, AKM suite selector.
    let starts = |tail: &[u8]| matches!(tail, [EXTENSION, 1..=255, 33 | 92 | 93 | 107 | 114, ..]);
    let mut candidates = (least..bytes.len()).filter(|&at| starts(&bytes[at..])).take(MAX_CANDIDATES);
    candidates.find(|&at| element::fills(&bytes[at..])).unwrap_or(bytes.len().max(least))
}
