//! EAP, and the start of the TLS that its tunnelled methods carry.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Layer, Problem};

const REQUEST: u8 = 1;
const RESPONSE: u8 = 2;

const IDENTITY: u8 = 1;
const NAK: u8 = 3;
const TLS: u8 = 13;
const TTLS: u8 = 21;
const PEAP: u8 = 25;
const FAST: u8 = 43;
const TEAP: u8 = 55;

pub(super) fn dissect(c: &mut Cursor) -> Step {
    c.layer(Layer::Eap);
    let code = c.byte(EapCode)?;
    c.byte(EapId)?;
    let len = c.be(EapLength, 2)?.checked_sub(4).ok_or(Problem::Invalid)?;
    c.within(len as usize, |c| {
        if matches!(code, REQUEST | RESPONSE) {
            method(c)?;
        }
        c.opaque();
        Ok(())
    });
    Ok(())
}

fn method(c: &mut Cursor) -> Step {
    match c.byte(EapType)? {
        IDENTITY if c.more() => c.text(EapIdentity, c.left()),
        NAK => {
            while c.more() {
                c.byte(EapDesiredType)?;
            }
            Ok(())
        }
        method @ (TLS | TTLS | PEAP | FAST | TEAP) => tunnel(c, method),
        _ => Ok(()),
    }
}

fn tunnel(c: &mut Cursor, method: u8) -> Step {
    const HAS_LENGTH: u64 = 0x80;
    const START: u64 = 0x20;
    const HAS_OUTER_TLVS: u64 = 0x10;
    let flags = c.le(EapTlsFlags, 1)?;
    if method != TLS {
        c.masked(EapTlsVersion, flags, 0x07);
    }
    if flags & HAS_LENGTH != 0 {
        c.be(EapTlsLength, 4)?;
    }
    if method == TEAP && flags & HAS_OUTER_TLVS != 0 {
        c.skip(4)?;
    }
    // Nothing marks the last fragment of a message, so the start of one is known by its record header.
    if flags & START == 0 && matches!(c.peek(), [20..=23, 3, 0..=4, 0..=0x48, _, ..]) { record(c) } else { Ok(()) }
}

/// The first record alone: those after it may be encrypted or in the next fragment.
fn record(c: &mut Cursor) -> Step {
    const ALERT: u8 = 21;
    const HANDSHAKE: u8 = 22;
    c.layer(Layer::Tls);
    let content = c.byte(TlsContentType)?;
    c.skip(2)?;
    let len = c.read_be(2)?;
    match (content, c.peek()) {
        (ALERT, _) if len == 2 => c.each(&[(TlsAlertLevel, 1), (TlsAlertDescription, 1)]),
        // A known type and a length below 64 KiB tell a cleartext handshake from an encrypted one.
        (HANDSHAKE, [1..=24, 0, ..]) => c.byte(TlsHandshakeType).and_then(|_| c.skip(1)),
        _ => Ok(()),
    }
}
