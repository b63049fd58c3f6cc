//! The main words of the elements of Wi-Fi 5, 6 and 7.

use super::Field::*;
use super::cursor::{Cursor, Step};

pub(super) fn vht_capabilities(c: &mut Cursor) -> Step {
    c.each(&[(VhtCapabilities, 4), (VhtRxMcsMap, 2)])?;
    c.skip(2)?;
    c.each(&[(VhtTxMcsMap, 2)])
}

pub(super) fn he_capabilities(c: &mut Cursor) -> Step {
    c.le(HeMacCapabilities, 6)?;
    c.read_le(1).map(|phy| c.masked(HeChannelWidths, phy, 0xfe))
}

pub(super) fn he_operation(c: &mut Cursor) -> Step {
    const HAS_VHT: u64 = 1 << 14;
    const CO_HOSTED: u64 = 1 << 15;
    const HAS_6_GHZ: u64 = 1 << 17;
    let parameters = c.le(HeOperation, 3)?;
    c.each(&[(HeBssColor, 1), (HeBasicMcs, 2)])?;
    if parameters & HAS_6_GHZ != 0 {
        c.skip(3 * usize::from(parameters & HAS_VHT != 0) + usize::from(parameters & CO_HOSTED != 0))?;
        c.byte(HePrimaryChannel)?;
    }
    Ok(())
}

pub(super) fn eht_operation(c: &mut Cursor) -> Step {
    const HAS_INFORMATION: u64 = 0x01;
    if c.read_le(1)? & HAS_INFORMATION == 0 {
        return Ok(());
    }
    c.skip(4)?;
    let control = c.read_le(1)?;
    c.masked(EhtChannelWidth, control, 0x07);
    c.each(&[(EhtCenter0, 1), (EhtCenter1, 1)])
}

/// The common part of a multi-link element. The profiles of the other links are not read.
pub(super) fn multi_link(c: &mut Cursor) -> Step {
    const TYPE: u64 = 0x0007;
    const BASIC: u64 = 0;
    const HAS_LINK_ID: u64 = 0x0010;
    let control = c.le(MultiLinkControl, 2)?;
    if control & TYPE != BASIC {
        return Ok(());
    }
    c.skip(1)?;
    c.mac(MultiLinkAddress)?;
    if control & HAS_LINK_ID != 0 {
        let link = c.read_le(1)?;
        c.masked(MultiLinkId, link, 0x0f);
    }
    Ok(())
}
