//! What a radio says about a frame, and the PPI, Prism and AVS headers that carry it.

use serde::{Deserialize, Serialize};

use super::Problem;
use super::cursor::Step;
use super::link::{Envelope, Trailer, bytes_at};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Radio {
    pub mhz: Option<u16>,
    pub dbm: Option<i8>,
}

impl Radio {
    pub fn channel(&self) -> Option<u8> {
        let channel = match self.mhz? {
            2484 => 14,
            5935 => 2,
            mhz @ 2412..=2472 => (mhz - 2407) / 5,
            mhz @ 4910..=4995 => (mhz - 4000) / 5,
            mhz @ 5005..=5925 => (mhz - 5000) / 5,
            mhz @ 5955..=7115 => (mhz - 5950) / 5,
            _ => return None,
        };
        Some(channel as u8)
    }
}

/// The frequency of a channel of the 2.4 or 5 GHz band, for the headers that give no band. Some put the frequency
/// itself there.
pub(super) fn mhz_of(channel: u32) -> Option<u16> {
    match u16::try_from(channel).ok()? {
        channel @ 1..=13 => Some(2407 + 5 * channel),
        14 => Some(2484),
        channel @ 32..=181 => Some(5000 + 5 * channel),
        channel @ 182..=196 => Some(4000 + 5 * channel),
        mhz @ 2412..=7115 => Some(mhz),
        _ => None,
    }
}

pub(super) fn ppi(data: &[u8]) -> Step<Envelope> {
    const ALIGNED: u8 = 0x01;
    const COMMON: u16 = 2;
    const HAS_FCS: u16 = 0x0001;
    const BAD_FCS: u16 = 0x0004;
    let [version, flags] = bytes_at(data, 0)?;
    let len = u16::from_le_bytes(bytes_at(data, 2)?).into();
    if version != 0 || len < 8 {
        return Err(Problem::Invalid);
    }
    if u32::from_le_bytes(bytes_at(data, 4)?) != 105 {
        return Err(Problem::NoFrame);
    }
    let header = data.get(..len).ok_or(Problem::Short)?;
    let word = |at| bytes_at(header, at).map(u16::from_le_bytes);
    let mut envelope = Envelope::after(len);
    let mut at = 8;
    while let (Ok(kind), Ok(field_len)) = (word(at), word(at + 2)) {
        if kind == COMMON {
            let (flags, mhz, [dbm]) = (word(at + 12)?, word(at + 16)?, bytes_at(header, at + 22)?);
            envelope.trailer = if flags & HAS_FCS != 0 { Trailer::Fcs } else { Trailer::None };
            envelope.flagged = flags & BAD_FCS != 0;
            envelope.radio = Radio { mhz: (mhz != 0).then_some(mhz), dbm: Some(dbm as i8).filter(|&dbm| dbm != -128) };
        }
        at = (at + 4 + usize::from(field_len)).next_multiple_of(if flags & ALIGNED != 0 { 4 } else { 1 });
    }
    Ok(envelope)
}

/// A Prism header is in the byte order of the machine that wrote it. Its link type is also used for AVS.
pub(super) fn prism(data: &[u8]) -> Step<Envelope> {
    const LEN: usize = 144;
    let number: fn([u8; 4]) -> u32 = match bytes_at(data, 0)? {
        [0x80, 0x21, 0x10, _] => return avs(data),
        [0x41 | 0x44, 0, 0, 0] => u32::from_le_bytes,
        [0, 0, 0, 0x41 | 0x44] => u32::from_be_bytes,
        _ => return Ok(Envelope::after(0)),
    };
    let mut envelope = Envelope::after(LEN);
    for item in data.get(24..LEN).ok_or(Problem::Short)?.chunks_exact(12).filter(|item| item[4..6] == [0, 0]) {
        let value = number(bytes_at(item, 8)?);
        match number(bytes_at(item, 0)?) {
            0x0003_0044 | 0x3041 => envelope.radio.mhz = mhz_of(value),
            // Drivers differ in the unit of the signal. Only a negative one can be dBm.
            0x0006_0044 | 0x6041 => envelope.radio.dbm = i8::try_from(value as i32).ok().filter(|&dbm| dbm < 0),
            _ => {}
        }
    }
    Ok(envelope)
}

pub(super) fn avs(data: &[u8]) -> Step<Envelope> {
    const DBM: u32 = 2;
    let word = |at| bytes_at(data, at).map(u32::from_be_bytes);
    if word(0)? >> 8 != 0x80_2110 || word(4)? < 64 {
        return Err(Problem::Invalid);
    }
    // Version 2 may give the frequency in kHz.
    let mhz = mhz_of(word(28)?).or(mhz_of(word(28)? / 1000).filter(|_| word(28).is_ok_and(|khz| khz > 1_000_000)));
    let dbm = i8::try_from(word(48)? as i32).ok().filter(|_| word(44) == Ok(DBM));
    Ok(Envelope { radio: Radio { mhz, dbm }, ..Envelope::after(word(4)? as usize) })
}
