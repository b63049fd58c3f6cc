//! Finds, in a packet from a wire, the payload in which an AP exports a frame.

use etherparse::{EtherType, IpNumber, LaxNetSlice, LaxSlicedPacket};

use super::cursor::Step;
use super::link::{Captured, bytes_at};
use super::{Link, Problem, export};

const TZSP_PORT: u16 = 37008;
const CAPWAP_DATA_PORT: u16 = 5247;
const PEEKREMOTE_PORT: u16 = 5000;
/// Aruba has no fixed port. This is the one in its manuals.
const ARUBA_ERM_PORT: u16 = 5555;

/// Takes off the headers of a wired link. A packet of any other link is passed through.
#[inline]
pub(super) fn peel(packet: Captured<'_>) -> Step<Captured<'_>> {
    // The length of the header, and where it has the EtherType and the kind of device.
    let (len, ethertype, device) = match packet.link {
        Link::Ethernet => (14, 12, None),
        Link::LinuxCooked => (16, 14, Some(2)),
        Link::LinuxCooked2 => (20, 0, Some(8)),
        Link::RawIp => return ip(&LaxSlicedPacket::from_ip(packet.data).map_err(|_| Problem::NoFrame)?),
        _ => return Ok(packet),
    };
    let data = packet.data.get(len..).ok_or(Problem::NoFrame)?;
    let word = |at| bytes_at(packet.data, at).map(u16::from_be_bytes);
    match device.map(word).transpose()? {
        Some(801) => Ok(Captured { link: Link::Ieee80211, data, ..packet }),
        Some(802) => Ok(Captured { link: Link::Prism, data, ..packet }),
        Some(803) => Ok(Captured { link: Link::Radiotap, data, ..packet }),
        _ => ip(&LaxSlicedPacket::from_ether_type(EtherType(word(ethertype)?), data)),
    }
}

/// Fragments are not put together: the first is a cut frame, and the others are no frame.
fn ip<'a>(packet: &LaxSlicedPacket<'a>) -> Step<Captured<'a>> {
    let payload = match &packet.net {
        Some(LaxNetSlice::Ipv4(ip)) if ip.header().fragments_offset().value() == 0 => ip.payload(),
        Some(LaxNetSlice::Ipv6(ip)) if !ip.payload().fragmented => ip.payload(),
        _ => return Err(Problem::NoFrame),
    };
    let found = match payload.ip_number {
        IpNumber::UDP => udp(payload.payload),
        IpNumber::GRE => gre(payload.payload, payload.incomplete || payload.fragmented),
        _ => None,
    };
    found.ok_or(Problem::NoFrame)
}

fn udp(datagram: &[u8]) -> Option<Captured<'_>> {
    let (&[a, b, c, d, e, f, _, _], data) = datagram.split_first_chunk()?;
    let [from, to, len] = [[a, b], [c, d], [e, f]].map(u16::from_be_bytes);
    let len = usize::from(len).checked_sub(8)?;
    let data = &data[..len.min(data.len())];
    let link = match [from, to] {
        ports if ports.contains(&TZSP_PORT) && data.starts_with(&[1]) => Link::Tzsp,
        ports if ports.contains(&CAPWAP_DATA_PORT) => Link::Capwap,
        _ if data.starts_with(&export::PEEK_MAGIC) => Link::Peekremote,
        [_, PEEKREMOTE_PORT] if export::is_legacy_peek(data, len) => Link::Peekremote,
        [_, ARUBA_ERM_PORT] => Link::ArubaErm,
        _ if export::is_erm_record(data, len) => Link::ArubaErm,
        _ => return None,
    };
    Some(Captured { link, data, missing: len - data.len() })
}

/// Aruba gives each radio and virtual AP a GRE protocol type of its own.
fn gre(packet: &[u8], is_cut: bool) -> Option<Captured<'_>> {
    const CHECKSUM_KEY_SEQUENCE: u8 = 0xb0;
    let &[flags, _, high, low] = packet.first_chunk()?;
    let protocol = u16::from_be_bytes([high, low]);
    let data = packet.get(4 + 4 * (flags & CHECKSUM_KEY_SEQUENCE).count_ones() as usize..)?;
    let is_aruba = (0x8200..=0x8370).contains(&protocol) && protocol % 16 == 0;
    is_aruba.then_some(Captured { link: Link::Ieee80211, data, missing: is_cut.into() })
}
