//! The radiotap header: <https://www.radiotap.org>.

use super::Problem;
use super::cursor::Step;
use super::link::{Envelope, Trailer, bytes_at};

pub(super) const FLAGS: u32 = 1;
pub(super) const CHANNEL: u32 = 3;
pub(super) const SIGNAL: u32 = 5;
const RX_FLAGS: u32 = 14;
const EXTENDED_CHANNEL: u32 = 18;
const NO_PSDU: u32 = 26;
const RADIOTAP_NEXT: u32 = 1 << 29;
const VENDOR_NEXT: u32 = 1 << 30;
const MORE_WORDS: u32 = 1 << 31;

pub(super) const HAS_FCS: u8 = 0x10;
const PADDED: u8 = 0x20;
const BAD_FCS: u8 = 0x40;
const BAD_PLCP: u8 = 0x02;

/// The alignment and size of each field, by its bit. Bit 28 starts the TLVs, which come last and are not needed.
#[rustfmt::skip]
const LAYOUT: [(u8, u8); 28] = [
    (8, 8), (1, 1), (1, 1), (2, 4), (2, 2), (1, 1), (1, 1), (2, 2), (2, 2), (2, 2), (1, 1), (1, 1), (1, 1), (1, 1),
    (2, 2), (2, 2), (1, 1), (1, 1), (4, 8), (1, 3), (4, 8), (2, 12), (8, 12), (2, 12), (2, 12), (2, 6), (1, 1), (2, 4),
];

pub(super) fn parse(data: &[u8]) -> Step<Envelope> {
    let [version, _, low, high, present @ ..] = bytes_at::<8>(data, 0)?;
    let len = u16::from_le_bytes([low, high]).into();
    if version != 0 || len < 8 {
        return Err(Problem::Invalid);
    }
    let header = data.get(..len).ok_or(Problem::Short)?;
    if u32::from_le_bytes(present) & 1 << NO_PSDU != 0 {
        return Err(Problem::NoFrame);
    }
    let mut envelope = Envelope::after(len);
    // The header's length says where the frame starts, so a field that cannot be read costs only those after it.
    let _ = fields(header, &mut envelope);
    Ok(envelope)
}

fn fields(header: &[u8], envelope: &mut Envelope) -> Step {
    let word = |index: usize| bytes_at(header, 4 + 4 * index).map(u32::from_le_bytes);
    let mut words = 1;
    while word(words - 1)? & MORE_WORDS != 0 {
        words += 1;
    }
    let mut at = 4 + 4 * words;
    // Whether a word is the first of the radiotap namespace, and whether it is a vendor's.
    let (mut is_first, mut is_vendor) = (true, false);
    for index in 0..words {
        let present = word(index)?;
        let mut bits = if is_vendor { 0 } else { present & (RADIOTAP_NEXT - 1) };
        while bits != 0 {
            let bit = bits.trailing_zeros();
            let &(align, size) = LAYOUT.get(bit as usize).filter(|_| is_first).ok_or(Problem::Invalid)?;
            at = align_up(at, align.into());
            field(bit, header, at, envelope)?;
            at += usize::from(size);
            bits &= bits - 1;
        }
        is_first = present & RADIOTAP_NEXT != 0;
        is_vendor = present & VENDOR_NEXT != 0 || is_vendor && !is_first;
        if present & VENDOR_NEXT != 0 {
            at = align_up(at, 2);
            at += 6 + usize::from(u16::from_le_bytes(bytes_at(header, at + 4)?));
        }
    }
    Ok(())
}

/// Later namespaces repeat the signal for each antenna. The first value is that of the whole radio.
fn field(bit: u32, header: &[u8], at: usize, envelope: &mut Envelope) -> Step {
    let radio = &mut envelope.radio;
    let mhz = |at| bytes_at(header, at).map(|bytes| Some(u16::from_le_bytes(bytes)).filter(|&mhz| mhz != 0));
    match bit {
        FLAGS => {
            let [flags] = bytes_at(header, at)?;
            envelope.trailer = if flags & HAS_FCS != 0 { Trailer::Fcs } else { Trailer::None };
            envelope.padded = flags & PADDED != 0;
            envelope.flagged |= flags & BAD_FCS != 0;
        }
        RX_FLAGS => envelope.flagged |= bytes_at::<1>(header, at)?[0] & BAD_PLCP != 0,
        CHANNEL => radio.mhz = radio.mhz.or(mhz(at)?),
        EXTENDED_CHANNEL => radio.mhz = radio.mhz.or(mhz(at + 4)?),
        SIGNAL => radio.dbm = radio.dbm.or(Some(i8::from_le_bytes(bytes_at(header, at)?))),
        _ => {}
    }
    Ok(())
}

fn align_up(at: usize, power_of_two: usize) -> usize {
    (at + power_of_two - 1) & !(power_of_two - 1)
}
