//! EAPOL and EAPOL-Key.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Layer, eap, element};

const EAP_PACKET: u8 = 0;
const KEY: u8 = 3;

const RSN_DESCRIPTOR: u8 = 2;
const WPA_DESCRIPTOR: u8 = 254;

const VERSION: u64 = 0x0007;
const PAIRWISE: u64 = 0x0008;
const INSTALL: u64 = 0x0040;
const ACK: u64 = 0x0080;
const MIC: u64 = 0x0100;
const SECURE: u64 = 0x0200;
const REQUEST: u64 = 0x0800;
const ENCRYPTED: u64 = 0x1000;

/// Offsets from the end of the key information.
const NONCE: std::ops::Range<usize> = 10..42;
const MIC_START: usize = 74;

pub(super) fn dissect(c: &mut Cursor) -> Step {
    c.layer(Layer::Eapol);
    c.byte(EapolVersion)?;
    let kind = c.byte(EapolType)?;
    let len = c.be(EapolLength, 2)?;
    c.within(len as usize, |c| {
        match kind {
            EAP_PACKET => eap::dissect(c)?,
            KEY => key(c)?,
            _ => {}
        }
        c.opaque();
        Ok(())
    });
    Ok(())
}

fn key(c: &mut Cursor) -> Step {
    c.layer(Layer::EapolKey);
    let descriptor = c.byte(KeyDescriptor)?;
    if !matches!(descriptor, RSN_DESCRIPTOR | WPA_DESCRIPTOR) {
        return Ok(());
    }
    let info = c.read_be(2)?;
    let mic_len = mic_len(info, c);
    if let Some(number) = message_number(info, c.peek(), c.left() > MIC_START + mic_len + 2) {
        c.number(KeyMessage, number);
    }
    c.number(KeyInfo, info);
    c.be(KeyLength, 2)?;
    c.be(KeyReplayCounter, 8)?;
    for (field, len) in [(KeyNonce, 32), (KeyIv, 16), (KeyRsc, 8), (KeyId, 8), (KeyMic, mic_len)] {
        if len > 0 {
            c.bytes(field, len)?;
        }
    }
    let len = c.be(KeyDataLength, 2)? as usize;
    // WPA has no flag for it, but always encrypts a group key.
    let encrypted = info & ENCRYPTED != 0 || descriptor == WPA_DESCRIPTOR && info & PAIRWISE == 0;
    if len > 0 {
        c.within(len, |c| if encrypted { c.rest(KeyData) } else { key_data(c) });
    }
    Ok(())
}

/// With key version 0 the AKM sets the length of the MIC, and the frame does not name the AKM. The length is the one
/// that puts a key data length where it accounts for the rest of the packet.
fn mic_len(info: u64, c: &Cursor) -> usize {
    let fits = |mic: &usize| {
        let Some(data_len) = c.left().checked_sub(MIC_START + mic + 2) else { return false };
        // Where a cut hides the answer, stopping here keeps the rest of a longer MIC from being read as a length.
        let stated = c.peek().get(MIC_START + mic..).and_then(<[u8]>::first_chunk);
        stated.is_none_or(|&stated| usize::from(u16::from_be_bytes(stated)) == data_len)
    };
    let lengths: &[usize] = match (info & VERSION, info & MIC) {
        // Encrypted data without a MIC is FILS, whose cipher authenticates it.
        (0, 0) if info & ENCRYPTED != 0 => return 0,
        (0, 0) => &[0, 16, 24, 32],
        (0, _) => &[16, 24, 32],
        _ => &[],
    };
    lengths.iter().copied().find(fits).unwrap_or(16)
}

/// The number within the four-way handshake, or within the group handshake when the key is not pairwise.
fn message_number(info: u64, rest: &[u8], has_data: bool) -> Option<u64> {
    let has_nonce = rest.get(NONCE).is_some_and(|nonce| nonce.iter().any(|&byte| byte != 0));
    let set = |flag| info & flag != 0;
    (!set(REQUEST)).then_some(match (set(PAIRWISE), set(ACK)) {
        (false, true) => 1,
        (false, false) => 2,
        (true, true) if set(MIC | INSTALL) => 3,
        (true, true) => 1,
        // M2 of a rekeying is marked secure, and a multi-link M4 has key data.
        (true, false) if has_data && (has_nonce || !set(SECURE)) => 2,
        (true, false) => 4,
    })
}

fn key_data(c: &mut Cursor) -> Step {
    c.layer(Layer::KeyData);
    c.container(KeyData);
    element::list(c)
}
