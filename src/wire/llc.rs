//! The body of a cleartext data frame: aggregates, mesh control and LLC/SNAP.

use super::cursor::{Cursor, Step};
use super::{Field, Frame, Layer, eapol, ip};

/// Destination, source and length.
pub(super) const SUBFRAME_HEADER: usize = 14;
pub(super) const SNAP: [u8; 6] = [0xaa, 0xaa, 0x03, 0, 0, 0];
pub(super) const IPV4: u16 = 0x0800;
pub(super) const ARP: u16 = 0x0806;
pub(super) const IPV6: u16 = 0x86dd;
pub(super) const EAPOL: u16 = 0x888e;
const PREAUTHENTICATION: u16 = 0x88c7;

/// The EtherType after an RFC 1042 or 802.1H header.
pub(super) fn ethertype(packet: &[u8]) -> Option<u16> {
    match *packet {
        [0xaa, 0xaa, 0x03, 0, 0, 0 | 0xf8, high, low, ..] => Some(u16::from_be_bytes([high, low])),
        _ => None,
    }
}

/// The bit that announces mesh control means something else outside a mesh, and drafts did not set it. So mesh control
/// is known by its flags, and by the LLC header after it.
pub(super) fn mesh_control_len(frame: &Frame, packet: &[u8]) -> usize {
    let &[addresses @ 0..=2, ..] = packet else { return 0 };
    let len = 6 + 6 * usize::from(addresses);
    let is_mesh = frame.kind().is_qos() && frame.from_ds() && matches!(packet.get(len..), Some([0xaa, 0xaa, ..]));
    if is_mesh { len } else { 0 }
}

pub(super) fn dissect(c: &mut Cursor, frame: &Frame) -> Step {
    if !frame.is_aggregate() {
        return packet(c, frame);
    }
    while c.more() {
        c.mac(Field::Destination)?;
        c.mac(Field::Source)?;
        let len = c.read_be(2)? as usize;
        c.within(len, |c| packet(c, frame));
        let padding = (SUBFRAME_HEADER + len).wrapping_neg() % 4;
        c.seek(c.offset() + padding);
    }
    Ok(())
}

fn packet(c: &mut Cursor, frame: &Frame) -> Step {
    c.skip(mesh_control_len(frame, c.peek()))?;
    if ethertype(c.peek()).is_some() {
        c.layer(Layer::Llc);
        c.skip(SNAP.len())?;
        match c.be(Field::EtherType, 2)? as u16 {
            EAPOL | PREAUTHENTICATION => eapol::dissect(c)?,
            ARP => ip::arp(c)?,
            IPV4 => ip::v4(c)?,
            IPV6 => ip::v6(c)?,
            _ => {}
        }
    }
    c.opaque();
    Ok(())
}
