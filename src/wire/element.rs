//! Lists of information elements, and the elements too small for a file of their own.

use std::{iter, mem};

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Field, Problem, ft, phy, rsn};

pub(super) const VENDOR: u8 = 221;
pub(super) const EXTENSION: u8 = 255;
const SSID: u8 = 0;
const FILS_SESSION: u8 = 4;

/// The whole elements at the start of `bytes`: id, extension id and body.
pub(super) fn split(mut bytes: &[u8]) -> impl Iterator<Item = (u8, Option<u8>, &[u8])> {
    iter::from_fn(move || {
        let (&[id, len], rest) = bytes.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(len.into())?;
        bytes = rest;
        Some(match body {
            [extension, body @ ..] if id == EXTENSION => (id, Some(*extension), body),
            _ => (id, None, body),
        })
    })
}

/// Whether `bytes` are whole elements and nothing else.
pub(super) fn fills(bytes: &[u8]) -> bool {
    split(bytes).map(|(_, extension, body)| 2 + usize::from(extension.is_some()) + body.len()).sum::<usize>()
        == bytes.len()
}

pub(super) fn list(c: &mut Cursor) -> Step {
    list_until(c, |_| false)
}

/// In an association request or response, FILS encrypts all that follows its session element.
pub(super) fn association_list(c: &mut Cursor) -> Step {
    list_until(c, |next| matches!(next, [EXTENSION, _, FILS_SESSION, ..]))?;
    if c.more() {
        element(c, &mut false)?;
    }
    if c.more() { c.rest(FilsEncrypted) } else { Ok(()) }
}

fn list_until(c: &mut Cursor, stop: impl Fn(&[u8]) -> bool) -> Step {
    let mut has_ssid = false;
    while c.more() && !stop(c.peek()) {
        element(c, &mut has_ssid)?;
    }
    Ok(())
}

fn element(c: &mut Cursor, has_ssid: &mut bool) -> Step {
    let id = c.byte(TagNumber)?;
    let len = c.read_le(1)?;
    match (id, len) {
        (EXTENSION, 1..) => c.number(ExtTagLength, len - 1),
        _ => c.number(TagLength, len),
    };
    // Zeros that pad a frame read as more SSIDs.
    let is_padding = id == SSID && mem::replace(has_ssid, true);
    c.within(len as usize, |c| match id {
        _ if is_padding => Ok(()),
        _ if !is_allowed(id, len) => Err(Problem::Invalid),
        _ => body(c, id),
    });
    Ok(())
}

/// The lengths that the standard allows. Most elements may grow, and so have only a least length.
fn is_allowed(id: u8, len: u64) -> bool {
    match id {
        SSID => len <= 32,
        3 => len == 1,
        37 | 54 | 90 => len >= 3,
        5 | 11 | 60 => len >= 4,
        56 | 192 => len >= 5,
        191 => len >= 12,
        52 => len >= 13,
        76 => len >= 16,
        61 => len >= 22,
        45 => len >= 26,
        55 => len >= 82,
        _ => true,
    }
}

fn body(c: &mut Cursor, id: u8) -> Step {
    match id {
        SSID => c.rest(Ssid),
        1 => repeat(c, SupportedRate, 1),
        3 => c.each(&[(DsChannel, 1)]),
        5 => c.each(&[(DtimCount, 1), (DtimPeriod, 1), (TimBitmapControl, 1)]),
        7 => c.text(CountryCode, 2).and_then(|()| c.each(&[(CountryEnvironment, 1)])),
        // The draft form of BSS load has a capacity of one byte.
        11 => c.each(&[(LoadStations, 2), (LoadUtilization, 1), (LoadCapacity, if c.left() == 4 { 1 } else { 2 })]),
        16 => c.rest(ChallengeText),
        37 => c.each(&[(CsaMode, 1), (CsaChannel, 1), (CsaCount, 1)]),
        45 => c.each(&[(HtCapabilities, 2), (HtAmpduParameters, 1)]),
        48 => rsn::rsn(c),
        50 => repeat(c, ExtendedRate, 1),
        52 => neighbor(c),
        54 => c.each(&[(MobilityDomain, 2), (FtCapabilities, 1)]),
        55 => ft::dissect(c),
        56 => c.each(&[(TimeoutType, 1), (TimeoutValue, 4)]),
        60 => c.each(&[(ExtendedCsa, 4)]),
        61 => c.each(&[(HtPrimaryChannel, 1), (HtOperation, 1)]),
        76 => management_mic(c),
        90 => c.each(&[(MaxIdlePeriod, 2)]),
        127 => extended_capabilities(c),
        // A MIC, and the continuation of a long element, which is wrapped data more often than not.
        140 | 242 => c.hide(c.left()),
        191 => phy::vht_capabilities(c),
        192 => c.each(&[(VhtChannelWidth, 1), (VhtCenter0, 1), (VhtCenter1, 1)]),
        // Cisco uses 150 as a second vendor element.
        150 | VENDOR => vendor(c),
        244 => rsn::extension(c),
        EXTENSION => extension(c),
        _ => Ok(()),
    }
}

fn extension(c: &mut Cursor) -> Step {
    match c.byte(ExtTagNumber)? {
        // FILS key confirmation, HLP container, key delivery and public key; PASN parameters.
        3 | 5 | 7 | 12 | 100 => c.hide(c.left()),
        FILS_SESSION => c.rest(FilsSession),
        8 => c.rest(WrappedData),
        13 => c.rest(FilsNonce),
        32 => c.le(OweGroup, 2).and_then(|_| c.rest(OwePublicKey)),
        33 => c.text(SaePasswordId, c.left()),
        35 => phy::he_capabilities(c),
        36 => phy::he_operation(c),
        92 => repeat(c, SaeRejectedGroup, 2),
        93 => c.rest(SaeTokenContainer),
        106 => phy::eht_operation(c),
        107 => phy::multi_link(c),
        108 => c.each(&[(EhtMacCapabilities, 2)]),
        _ => Ok(()),
    }
}

fn repeat(c: &mut Cursor, field: Field, len: usize) -> Step {
    while c.more() {
        c.le(field, len)?;
    }
    Ok(())
}

fn neighbor(c: &mut Cursor) -> Step {
    c.mac(NeighborBssid)?;
    c.skip(4)?;
    c.each(&[(NeighborClass, 1), (NeighborChannel, 1)])
}

fn management_mic(c: &mut Cursor) -> Step {
    c.le(MmieKeyId, 2)?;
    c.skip(6)?;
    c.rest(MmieMic)
}

/// Each byte is a value of its own, as in Wireshark, which joins the eighth and the ninth and stops after the 13th.
fn extended_capabilities(c: &mut Cursor) -> Step {
    let mut index = 0;
    while c.more() && index < 13 {
        let len = if index == 7 && c.left() > 1 { 2 } else { 1 };
        let word = c.le(ExtendedCapabilities, len)?;
        if index == 2 {
            c.masked(ExtCapBssTransition, word, 0x08);
        }
        index += len;
    }
    Ok(())
}

fn vendor(c: &mut Cursor) -> Step {
    const MICROSOFT: u64 = 0x0050f2;
    let oui = c.be(VendorOui, 3)?;
    if !c.more() {
        return Ok(());
    }
    match (oui, c.byte(VendorType)?) {
        (MICROSOFT, 1) => rsn::wpa(c),
        (rsn::IEEE, kind) => rsn::key_data_encapsulation(c, kind),
        _ => Ok(()),
    }
}
