//! From a captured packet to the MAC frame in it.

use super::cursor::Step;
use super::{Fault, Frame, Framing, Layer, Problem, Radio, export, radio, radiotap, tunnel};

const FCS_LEN: usize = 4;

/// What comes before the frame in a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Radiotap,
    Ieee80211,
    /// Bare 802.11, in a file that says each frame has its FCS.
    Ieee80211Fcs,
    Ppi,
    Prism,
    Avs,
    // Wired links, on which some packets may carry a frame in GRE or in one of the UDP payloads below.
    Ethernet,
    LinuxCooked,
    LinuxCooked2,
    RawIp,
    // The payload of a UDP datagram.
    Tzsp,
    Peekremote,
    ArubaErm,
    Capwap,
}

impl Link {
    /// Link types for UDP payloads. Only the first is registered with tcpdump.org.
    pub const TZSP: u32 = 128;
    pub const PEEKREMOTE: u32 = 0xff01;
    pub const ARUBA_ERM: u32 = 0xff02;

    /// The link for a link type as pcap files write it, where the top bits may give the length of the FCS.
    pub const fn from_dlt(link_type: u32) -> Option<Link> {
        const FOUR_BYTE_FCS: u32 = 0x2400;
        Some(match link_type & 0xffff {
            105 if link_type >> 16 == FOUR_BYTE_FCS => Link::Ieee80211Fcs,
            105 => Link::Ieee80211,
            119 => Link::Prism,
            127 => Link::Radiotap,
            163 => Link::Avs,
            192 => Link::Ppi,
            1 => Link::Ethernet,
            113 => Link::LinuxCooked,
            276 => Link::LinuxCooked2,
            12 | 101 | 228 | 229 => Link::RawIp,
            Link::TZSP => Link::Tzsp,
            Link::PEEKREMOTE => Link::Peekremote,
            Link::ARUBA_ERM => Link::ArubaErm,
            _ => return None,
        })
    }

    /// Whether this is the link of a monitor interface, where every packet is a frame.
    pub const fn is_radio(self) -> bool {
        matches!(self, Link::Radiotap | Link::Ieee80211 | Link::Ieee80211Fcs | Link::Ppi | Link::Prism | Link::Avs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fcs {
    /// Not captured, or left as zero by the sniffer.
    Absent,
    Good,
    /// It does not match, though the driver did not say so: the frame is corrupt, or the file was edited.
    Wrong,
    /// The driver says that the frame is corrupt.
    Flagged,
}

/// A frame as a radio received it.
#[derive(Clone, Copy, Debug)]
pub struct Mpdu<'a> {
    pub radio: Radio,
    pub frame: Frame<'a>,
    check: Check,
}

#[derive(Clone, Copy, Debug)]
enum Check {
    Settled(Fcs),
    Pending([u8; FCS_LEN]),
}

impl Mpdu<'_> {
    /// This computes the CRC, so ask only about the frames that matter.
    pub fn fcs(&self) -> Fcs {
        match self.check {
            Check::Settled(fcs) => fcs,
            Check::Pending(fcs) if matches_fcs(&self.frame, fcs) => Fcs::Good,
            Check::Pending([0, 0, 0, 0]) => Fcs::Absent,
            Check::Pending(_) => Fcs::Wrong,
        }
    }
}

/// What a header says about the frame after it.
pub(super) struct Envelope {
    pub len: usize,
    pub radio: Radio,
    pub trailer: Trailer,
    pub padded: bool,
    pub swapped: bool,
    pub flagged: bool,
    /// How many bytes the sniffer cut off the frame before it sent it.
    pub sliced: usize,
}

/// A packet, or the payload of one.
#[derive(Clone, Copy)]
pub(super) struct Captured<'a> {
    pub link: Link,
    pub data: &'a [u8],
    /// How many bytes more it had on the wire.
    pub missing: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trailer {
    None,
    Fcs,
    /// The last four bytes are an FCS if they match.
    Unknown,
}

impl Envelope {
    /// A header of `len` bytes that says nothing.
    pub fn after(len: usize) -> Envelope {
        let (radio, trailer) = (Radio::default(), Trailer::Unknown);
        Envelope { len, radio, trailer, padded: false, swapped: false, flagged: false, sliced: 0 }
    }
}

/// Finds the frame in `data`, the captured part of a packet that was `wire_len` bytes long. A packet
/// that holds none, as most on a wire, gives [`Problem::NoFrame`].
#[inline]
pub fn unwrap(link: Link, data: &[u8], wire_len: usize) -> Result<Mpdu<'_>, Fault> {
    let layer = if link.is_radio() { Layer::Radio } else { Layer::Tunnel };
    let fault = |problem| Fault { layer, offset: 0, problem };
    let packet = Captured { link, data, missing: wire_len.saturating_sub(data.len()) };
    let Captured { link, data, missing } = tunnel::peel(packet).map_err(fault)?;
    let envelope = match link {
        Link::Radiotap => radiotap::parse(data),
        Link::Ieee80211 => Ok(Envelope::after(0)),
        Link::Ieee80211Fcs => Ok(Envelope { trailer: Trailer::Fcs, ..Envelope::after(0) }),
        Link::Ppi => radio::ppi(data),
        Link::Prism => radio::prism(data),
        Link::Avs => radio::avs(data),
        Link::Tzsp => export::tzsp(data),
        Link::Peekremote => export::peekremote(data),
        Link::ArubaErm => export::aruba_erm(data, data.len() + missing),
        Link::Capwap => export::capwap(data),
        Link::Ethernet | Link::LinuxCooked | Link::LinuxCooked2 | Link::RawIp => Err(Problem::NoFrame),
    };
    let envelope = envelope.map_err(fault)?;
    let bytes = data.get(envelope.len..).ok_or(fault(Problem::Short))?;
    open(&envelope, bytes, missing.saturating_add(envelope.sliced))
}

/// Takes the FCS off `bytes`, after which `missing` more were not captured.
#[inline]
fn open<'a>(envelope: &Envelope, bytes: &'a [u8], missing: usize) -> Result<Mpdu<'a>, Fault> {
    let parse = |bytes, cut| Frame::parse(bytes, Framing { padded: envelope.padded, cut, swapped: envelope.swapped });
    let absent = Check::Settled(Fcs::Absent);
    let (frame, check) = match (envelope.trailer, bytes.split_last_chunk()) {
        (Trailer::Fcs, Some((bytes, &fcs))) if missing == 0 => (parse(bytes, false)?, Check::Pending(fcs)),
        (Trailer::Fcs, _) => {
            let len = bytes.len().saturating_sub(FCS_LEN.saturating_sub(missing));
            (parse(&bytes[..len], missing > FCS_LEN)?, absent)
        }
        (Trailer::Unknown, Some((shorter, &fcs))) if missing == 0 => match parse(shorter, false) {
            Ok(frame) if matches_fcs(&frame, fcs) => (frame, Check::Settled(Fcs::Good)),
            _ => (parse(bytes, false)?, absent),
        },
        _ => (parse(bytes, missing > 0)?, absent),
    };
    Ok(Mpdu {
        radio: envelope.radio,
        frame,
        check: if envelope.flagged { Check::Settled(Fcs::Flagged) } else { check },
    })
}

/// Padding was not on the air, so the FCS does not cover it.
fn matches_fcs(frame: &Frame, fcs: [u8; FCS_LEN]) -> bool {
    let mut crc = crc32fast::Hasher::new();
    if frame.framing().padded {
        crc.update(&frame.bytes()[..frame.unpadded_header_len()]);
        crc.update(frame.body());
    } else {
        crc.update(frame.bytes());
    }
    crc.finalize() == u32::from_le_bytes(fcs)
}

pub(super) fn bytes_at<const N: usize>(data: &[u8], at: usize) -> Step<[u8; N]> {
    data.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(Problem::Short)
}
