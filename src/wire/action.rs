//! The action frames that steer a connection. Of the others, only the category and the action are read.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::element;

const SPECTRUM_MANAGEMENT: u8 = 0;
const QOS: u8 = 1;
const BLOCK_ACK: u8 = 3;
const PUBLIC: u8 = 4;
const RADIO_MEASUREMENT: u8 = 5;
const FAST_TRANSITION: u8 = 6;
const SA_QUERY: u8 = 8;
const PROTECTED_PUBLIC: u8 = 9;
const WNM: u8 = 10;

pub(super) fn dissect(c: &mut Cursor) -> Step {
    // The top bit marks a frame that its receiver sends back as not understood.
    let category = c.byte(Category)? & 0x7f;
    let action = match category {
        PUBLIC | PROTECTED_PUBLIC => Some(c.byte(PublicAction)?),
        SPECTRUM_MANAGEMENT | QOS | BLOCK_ACK | RADIO_MEASUREMENT | FAST_TRANSITION | SA_QUERY | WNM => {
            Some(c.byte(ActionCode)?)
        }
        _ => None,
    };
    match (category, action) {
        // Measurement and TPC requests and reports, then the channel switch announcement.
        (SPECTRUM_MANAGEMENT, Some(0..=3)) => c.each(&[(DialogToken, 1)])?,
        (SPECTRUM_MANAGEMENT, Some(4)) => {}
        (PUBLIC | PROTECTED_PUBLIC, Some(4)) => c.each(&[(ExtendedCsa, 4)])?,
        // ADDBA request, ADDBA response, DELBA.
        (BLOCK_ACK, Some(0)) => {
            c.each(&[(DialogToken, 1), (BlockAckParameters, 2), (BlockAckTimeout, 2)])?;
            c.skip(2)?;
        }
        (BLOCK_ACK, Some(1)) => {
            c.each(&[(DialogToken, 1), (StatusCode, 2), (BlockAckParameters, 2), (BlockAckTimeout, 2)])?
        }
        (BLOCK_ACK, Some(2)) => c.each(&[(DelbaParameters, 2), (ReasonCode, 2)])?,
        (RADIO_MEASUREMENT, Some(action @ 0..=5)) => radio_measurement(c, action)?,
        (FAST_TRANSITION, Some(action @ 1..=4)) => {
            c.mac(FtStation)?;
            c.mac(FtTargetAp)?;
            if action % 2 == 0 {
                c.le(StatusCode, 2)?;
            }
        }
        (SA_QUERY, Some(0 | 1)) => c.each(&[(SaQueryTransaction, 2)])?,
        // BSS transition query, request and response.
        (WNM, Some(6)) => c.each(&[(DialogToken, 1), (BtmQueryReason, 1)])?,
        (WNM, Some(7)) => transition_request(c)?,
        (WNM, Some(8)) => transition_response(c)?,
        _ => c.opaque(),
    }
    element::list(c)
}

fn radio_measurement(c: &mut Cursor, action: u8) -> Step {
    c.byte(RmDialogToken)?;
    match action {
        0 => c.each(&[(RmRepetitions, 2)]),
        // Link measurement request and report: powers and antennas.
        2 => c.skip(2),
        3 => c.skip(8),
        _ => Ok(()),
    }
}

fn transition_request(c: &mut Cursor) -> Step {
    const TERMINATION: u64 = 0x08;
    const SESSION_URL: u64 = 0x10;
    c.byte(DialogToken)?;
    let mode = c.read_le(1)?;
    c.masked(BtmCandidateList, mode, 0x01);
    c.masked(BtmAbridged, mode, 0x02);
    c.masked(BtmDisassocImminent, mode, 0x04);
    c.masked(BtmTerminationIncluded, mode, TERMINATION);
    c.masked(BtmEssDisassocImminent, mode, SESSION_URL);
    c.each(&[(BtmDisassocTimer, 2), (BtmValidityInterval, 1)])?;
    if mode & TERMINATION != 0 {
        c.skip(12)?;
    }
    if mode & SESSION_URL != 0 {
        let len = c.read_le(1)?;
        c.hide(len as usize)?;
    }
    Ok(())
}

fn transition_response(c: &mut Cursor) -> Step {
    c.byte(DialogToken)?;
    let status = c.byte(BtmStatus)?;
    c.byte(BtmTerminationDelay)?;
    if status == 0 && c.more() { c.mac(BtmTargetBss) } else { Ok(()) }
}
