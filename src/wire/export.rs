//! The headers with which APs export frames over UDP: TZSP, Peekremote, Aruba ERM and CAPWAP.

use super::cursor::Step;
use super::frame::{ORDER, PROTECTED, RETRY};
use super::link::{Envelope, Trailer, bytes_at};
use super::radio::{self, mhz_of};
use super::{Kind, Problem, Radio, radiotap};

pub(super) const PEEK_MAGIC: [u8; 4] = [0x00, 0xff, 0xab, 0xcd];
const LEGACY_PEEK_HEADER: usize = 20;
const ERM_RECORD_HEADER: usize = 16;
const ERM_RADIO_HEADER: usize = 4;
/// The signal strength, in percent, with which Aruba marks the frames that the AP sent itself. They have no FCS.
const ARUBA_OWN_FRAME: u8 = 100;

/// Reads the header at `at` with `parse`.
fn nested(data: &[u8], at: usize, parse: fn(&[u8]) -> Step<Envelope>) -> Step<Envelope> {
    let envelope = parse(data.get(at..).ok_or(Problem::Short)?)?;
    Ok(Envelope { len: envelope.len.saturating_add(at), ..envelope })
}

pub(super) fn tzsp(data: &[u8]) -> Step<Envelope> {
    const PAD: u8 = 0;
    const END: u8 = 1;
    const SIGNAL: u8 = 10;
    const FCS_ERROR: u8 = 17;
    const CHANNEL: u8 = 18;
    const ORIGINAL_LENGTH: u8 = 41;
    let parse = match bytes_at(data, 0)? {
        [1, 0 | 1, 0, 18] => |_: &[u8]| Ok(Envelope::after(0)),
        [1, 0 | 1, 0, 119] => radio::prism,
        [1, 0 | 1, 0, 126] => radiotap::parse,
        [1, 0 | 1, 0, 127] => radio::avs,
        // Keep-alives, and frames of other links.
        [1, ..] => return Err(Problem::NoFrame),
        _ => return Err(Problem::Invalid),
    };
    let (mut at, mut radio, mut flagged, mut original_len) = (4, Radio::default(), false, 0);
    loop {
        let [tag] = bytes_at(data, at)?;
        at += 1;
        match tag {
            END => break,
            PAD => continue,
            _ => {}
        }
        let len = usize::from(bytes_at::<1>(data, at)?[0]);
        match (tag, data.get(at + 1..at + 1 + len).ok_or(Problem::Short)?) {
            (SIGNAL, &[.., dbm]) => radio.dbm = Some(dbm as i8),
            (FCS_ERROR, &[error]) => flagged = error != 0,
            (CHANNEL, &[.., channel]) => radio.mhz = mhz_of(channel.into()),
            (ORIGINAL_LENGTH, &[high, low]) => original_len = u16::from_be_bytes([high, low]).into(),
            _ => {}
        }
        at += 1 + len;
    }
    let inner = nested(data, at, parse)?;
    let radio = Radio { mhz: inner.radio.mhz.or(radio.mhz), dbm: inner.radio.dbm.or(radio.dbm) };
    let sliced = usize::saturating_sub(original_len, data.len() - at);
    Ok(Envelope { radio, flagged: flagged || inner.flagged, sliced, ..inner })
}

pub(super) fn peekremote(data: &[u8]) -> Step<Envelope> {
    let word = |at| bytes_at(data, at).map(u32::from_be_bytes);
    if !data.starts_with(&PEEK_MAGIC) {
        let [dbm, ..] = bytes_at::<LEGACY_PEEK_HEADER>(data, 0)?;
        return peek(data, LEGACY_PEEK_HEADER, 2, Radio { mhz: mhz_of(data[17].into()), dbm: Some(dbm as i8) });
    }
    match (bytes_at(data, 4)?, word(5)? as usize) {
        ([2], len @ 55..) => {
            let (mhz, [dbm]) = (mhz_of(word(17)?).or(mhz_of(word(13)? & 0xffff)), bytes_at(data, 31)?);
            peek(data, len, 41, Radio { mhz, dbm: Some(dbm as i8) })
        }
        ([3], len @ 9..) => nested(data, len, radiotap::parse),
        _ => Err(Problem::Invalid),
    }
}

/// At `lengths`, both layouts have the length of the packet, the length of its slice, and the flags.
fn peek(data: &[u8], len: usize, lengths: usize, radio: Radio) -> Step<Envelope> {
    const CRC_OR_FRAME_ERROR: u8 = 0x06;
    let [a, b, c, d, flags] = bytes_at(data, lengths)?;
    let [whole, slice] = [[a, b], [c, d]].map(u16::from_be_bytes);
    let sliced = if slice == 0 { 0 } else { whole.saturating_sub(slice).into() };
    Ok(Envelope {
        radio,
        trailer: Trailer::Fcs,
        flagged: flags & CRC_OR_FRAME_ERROR != 0,
        sliced,
        ..Envelope::after(len)
    })
}

/// The first Peekremote header has no magic number, but one of its lengths accounts for a datagram of `len` bytes.
pub(super) fn is_legacy_peek(data: &[u8], len: usize) -> bool {
    let fits = |at| bytes_at(data, at).is_ok_and(|n| usize::from(u16::from_be_bytes(n)) + LEGACY_PEEK_HEADER == len);
    len > LEGACY_PEEK_HEADER && (fits(2) || fits(4))
}

/// Whether a datagram of `len` bytes starts with a big-endian pcap record header.
pub(super) fn is_erm_record(data: &[u8], len: usize) -> bool {
    let word = |at| bytes_at(data, at).map_or(0, u32::from_be_bytes) as usize;
    let (microseconds, included, original) = (word(4), word(8), word(12));
    let headers = len.checked_sub(included).and_then(|headers| headers.checked_sub(ERM_RECORD_HEADER));
    matches!(headers, Some(0 | ERM_RADIO_HEADER)) && microseconds < 1_000_000 && (10..=original).contains(&included)
}

/// The format is a setting of the controller and is not on the wire, so it is told from the header.
pub(super) fn aruba_erm(data: &[u8], len: usize) -> Step<Envelope> {
    if is_erm_record(data, len) {
        return erm_record(data, len);
    }
    match bytes_at::<8>(data, 0).map_err(|_| Problem::NoFrame)? {
        [0x00, 0xff, 0xab, 0xcd, ..] => peekremote(data),
        [0, 0 | 1, _, 0, 105, 0, 0, 0] => radio::ppi(data),
        _ if is_legacy_peek(data, len) => {
            let envelope = peekremote(data)?;
            Ok(Envelope { trailer: aruba_trailer(data[18]), ..envelope })
        }
        [0, 0, 8..=255, 0, ..] | [0, 0, _, 1, ..] => radiotap::parse(data),
        _ => Err(Problem::NoFrame),
    }
}

fn erm_record(data: &[u8], len: usize) -> Step<Envelope> {
    let word = |at| bytes_at(data, at).map(|bytes| u32::from_be_bytes(bytes) as usize);
    let (included, original) = (word(8)?, word(12)?);
    let envelope = Envelope { sliced: original - included, ..Envelope::after(ERM_RECORD_HEADER) };
    let [rate @ .., channel, percent] = bytes_at::<ERM_RADIO_HEADER>(data, ERM_RECORD_HEADER)?;
    let mhz = mhz_of(channel.into());
    // Where the lengths count the radio header too, it shows by a rate that would be no frame control field.
    let is_request = matches!(rate, [0, flags] if flags & !(RETRY | ORDER) == 0);
    let looks_like_radio = matches!(rate, [0, 2..=255] | [1..=7, _]) && !is_request && mhz.is_some() && percent <= 100;
    if included + ERM_RECORD_HEADER == len && !looks_like_radio {
        return Ok(envelope);
    }
    let (len, radio) = (ERM_RECORD_HEADER + ERM_RADIO_HEADER, Radio { mhz, dbm: None });
    Ok(Envelope { len, radio, trailer: aruba_trailer(percent), ..envelope })
}

fn aruba_trailer(percent: u8) -> Trailer {
    if percent == ARUBA_OWN_FRAME { Trailer::Unknown } else { Trailer::Fcs }
}

/// The cleartext data channel of RFC 5415 and RFC 5416.
pub(super) fn capwap(data: &[u8]) -> Step<Envelope> {
    const NATIVE: u32 = 0x100;
    const FRAGMENT: u32 = 0x080;
    const WIRELESS: u32 = 0x020;
    const RADIO_MAC: u32 = 0x010;
    const KEEP_ALIVE: u32 = 0x008;
    const BINDING_802_11: u32 = 1;
    let word = |at| bytes_at(data, at).map(u32::from_be_bytes).map_err(|_| Problem::NoFrame);
    let (header, fragment_offset) = (word(0)?, word(4)? >> 3 & 0x1fff);
    let (preamble, len, binding) = (header >> 24, (header >> 19 & 0x1f) as usize * 4, header >> 9 & 0x1f);
    if preamble != 0 || binding != BINDING_802_11 || header & (NATIVE | KEEP_ALIVE) != NATIVE || fragment_offset != 0 {
        return Err(Problem::NoFrame);
    }
    let radio_mac = if header & RADIO_MAC != 0 { (1 + (word(8)? >> 24) as usize).next_multiple_of(4) } else { 0 };
    // The frame information follows its length, and in Cisco's draft of the protocol, a binding before that.
    let dbm = match data.get(8 + radio_mac..len).ok_or(Problem::Short)? {
        [4, dbm @ 0x80..=0xff, ..] | [1, 4, dbm @ 0x80..=0xff, ..] if header & WIRELESS != 0 => Some(*dbm as i8),
        _ => None,
    };
    let [first, second] = bytes_at(data, len)?;
    Ok(Envelope {
        radio: Radio { mhz: None, dbm },
        trailer: Trailer::None,
        swapped: !is_usual(first, second) && is_usual(second, first),
        sliced: (header & FRAGMENT != 0).into(),
        ..Envelope::after(len)
    })
}

/// Whether a frame control field is one that an AP forwards. Nothing else tells that Cisco swapped its two bytes.
fn is_usual(control: u8, flags: u8) -> bool {
    const POWER_SAVE: u8 = 0x10;
    control & 0x03 == 0
        && match Kind::from_control(control) {
            Kind::AssocRequest => flags & !RETRY == 0,
            Kind::Action | Kind::Auth | Kind::Deauth | Kind::Disassoc => flags & !(RETRY | POWER_SAVE | PROTECTED) == 0,
            kind if kind.is_management() => flags & !(RETRY | POWER_SAVE) == 0,
            kind => kind.is_data() && flags & 0x03 != 0,
        }
}
