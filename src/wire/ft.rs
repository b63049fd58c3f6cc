//! The fast BSS transition element.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Problem, element};

const NONCE: usize = 32;

const R1KH_ID: u8 = 1;
const GTK: u8 = 2;
const R0KH_ID: u8 = 3;
const IGTK: u8 = 4;

pub(super) fn dissect(c: &mut Cursor) -> Step {
    // With the group keys of several links, it is split at any byte, and fragment elements hold the rest.
    if c.left() == usize::from(u8::MAX) {
        c.may_go_on();
    }
    let control = c.le(FtMicControl, 2)?;
    // Without the end of the element, nothing tells where its secrets stop.
    c.peek().get(..c.left()).ok_or(Problem::Short)?;
    c.bytes(FtMic, mic_len(control, c.peek()))?;
    c.bytes(FtAnonce, NONCE)?;
    c.bytes(FtSnonce, NONCE)?;
    while c.more() {
        let id = c.byte(FtSubelement)?;
        let len = c.read_le(1)?;
        c.within(len as usize, |c| subelement(c, id));
    }
    Ok(())
}

/// Newer AKMs state the length of the MIC. For the older ones it follows from the AKM, which is not in every frame, so
/// it is taken to be the shortest after which the subelements make sense.
fn mic_len(control: u64, rest: &[u8]) -> usize {
    let makes_sense = |subelements: &[u8]| {
        let is_known = |(id, _, body): (u8, _, &[u8])| (1..=10).contains(&id) && (id != R1KH_ID || body.len() == 6);
        element::fills(subelements) && element::split(subelements).all(is_known)
    };
    match control >> 1 & 7 {
        1 => 24,
        2 => 32,
        _ => [16, 24].into_iter().find(|len| rest.get(len + 2 * NONCE..).is_some_and(makes_sense)).unwrap_or(16),
    }
}

fn subelement(c: &mut Cursor, id: u8) -> Step {
    match id {
        R1KH_ID => c.rest(FtR1KeyHolder),
        R0KH_ID => c.rest(FtR0KeyHolder),
        GTK => {
            let info = c.read_le(2)?;
            c.masked(FtGtkKeyId, info, 0x0003);
            c.byte(FtGtkLength)?;
            c.skip(8)?;
            c.rest(FtGtk)
        }
        IGTK => {
            c.le(FtIgtkKeyId, 2)?;
            c.skip(6)?;
            c.byte(FtIgtkLength)?;
            c.rest(FtIgtk)
        }
        _ => c.rest(FtSubelementData),
    }
}
