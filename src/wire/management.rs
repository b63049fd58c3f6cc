//! The fixed fields of management frames.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Kind, Layer, action, element, sae};

pub(super) fn dissect(c: &mut Cursor, kind: Kind) -> Step {
    c.layer(Layer::Management);
    match kind {
        Kind::AssocRequest | Kind::ReassocRequest => {
            c.each(&[(Capabilities, 2), (ListenInterval, 2)])?;
            if kind == Kind::ReassocRequest {
                c.mac(CurrentAp)?;
            }
            element::association_list(c)
        }
        Kind::AssocResponse | Kind::ReassocResponse => {
            c.each(&[(Capabilities, 2), (StatusCode, 2)])?;
            let aid = c.read_le(2)?;
            c.masked(Aid, aid, 0x3fff);
            element::association_list(c)
        }
        Kind::ProbeRequest => element::list(c),
        Kind::Beacon | Kind::ProbeResponse => {
            c.each(&[(Tsf, 8), (BeaconInterval, 2), (Capabilities, 2)])?;
            element::list(c)
        }
        Kind::Disassoc | Kind::Deauth => {
            c.le(ReasonCode, 2)?;
            element::list(c)
        }
        Kind::Auth => authentication(c),
        Kind::Action | Kind::ActionNoAck => action::dissect(c),
        _ => Ok(()),
    }
}

fn authentication(c: &mut Cursor) -> Step {
    const FILS_PFS: u64 = 5;
    const FILS_PUBLIC_KEY: u64 = 6;
    let algorithm = c.le(AuthAlgorithm, 2)?;
    let sequence = c.le(AuthSequence, 2)?;
    let status = c.le(StatusCode, 2)?;
    match algorithm {
        sae::SAE => sae::dissect(c, sequence, status)?,
        FILS_PFS | FILS_PUBLIC_KEY if status == 0 => sae::public_key(c)?,
        _ => {}
    }
    element::list(c)
}
