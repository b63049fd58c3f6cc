//! A borrowed view of one MAC frame.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Fault, Kind, Layer, Mac, Problem, llc};

pub(super) const TO_DS: u8 = 0x01;
pub(super) const FROM_DS: u8 = 0x02;
pub(super) const MORE_FRAGMENTS: u8 = 0x04;
pub(super) const RETRY: u8 = 0x08;
pub(super) const PROTECTED: u8 = 0x40;
pub(super) const ORDER: u8 = 0x80;

pub(super) const ADDRESS: [usize; 4] = [4, 10, 16, 24];
pub(super) const SEQUENCE_CONTROL: usize = 22;
pub(super) const QOS_AMSDU: u16 = 0x0080;

/// What the capture did to a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Framing {
    /// The driver padded the header to a multiple of four bytes.
    pub padded: bool,
    /// The end is missing, by the snapshot length or by our choice, so running out of bytes is no fault.
    pub cut: bool,
    /// The first two bytes, the frame control field, are in the wrong order, as Cisco sends them in CAPWAP.
    pub swapped: bool,
}

/// A frame without its FCS. Its header is known to be whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    bytes: &'a [u8],
    framing: Framing,
    kind: Kind,
    flags: u8,
    header_len: u8,
}

/// Where each address lies, for the roles that the frame has.
#[derive(Default)]
pub(super) struct Roles {
    pub destination: Option<usize>,
    pub source: Option<usize>,
    pub bssid: Option<usize>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn parse(bytes: &'a [u8], framing: Framing) -> Result<Frame<'a>, Fault> {
        let short = Fault { layer: Layer::Mac, offset: bytes.len(), problem: Problem::Short };
        let &[first, second] = bytes.first_chunk().ok_or(short)?;
        let (control, flags) = if framing.swapped { (second, first) } else { (first, second) };
        if control & 0x03 != 0 {
            return Err(Fault { offset: 0, problem: Problem::Invalid, ..short });
        }
        let kind = Kind::from_control(control);
        let header_len = header_len(kind, flags);
        if bytes.len() < header_len.into() { Err(short) } else { Ok(Frame { bytes, framing, kind, flags, header_len }) }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn framing(&self) -> Framing {
        self.framing
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn to_ds(&self) -> bool {
        self.flag(TO_DS)
    }

    pub fn from_ds(&self) -> bool {
        self.flag(FROM_DS)
    }

    pub fn more_fragments(&self) -> bool {
        self.flag(MORE_FRAGMENTS)
    }

    pub fn retry(&self) -> bool {
        self.flag(RETRY)
    }

    pub fn protected(&self) -> bool {
        self.flag(PROTECTED)
    }

    pub fn receiver(&self) -> Mac {
        self.address(ADDRESS[0])
    }

    /// `None` for the frames that name only their receiver, such as ACK and CTS, or a BSSID in its place.
    pub fn transmitter(&self) -> Option<Mac> {
        (self.header_len >= 16 && !matches!(self.kind, Kind::ControlWrapper | Kind::CfEnd))
            .then(|| self.address(ADDRESS[1]))
    }

    pub fn bssid(&self) -> Option<Mac> {
        self.roles().bssid.map(|at| self.address(at))
    }

    pub fn source(&self) -> Option<Mac> {
        self.roles().source.map(|at| self.address(at))
    }

    pub fn destination(&self) -> Option<Mac> {
        self.roles().destination.map(|at| self.address(at))
    }

    pub fn sequence(&self) -> Option<u16> {
        self.sequence_control().map(|control| control >> 4)
    }

    pub fn fragment(&self) -> Option<u8> {
        self.sequence_control().map(|control| control as u8 & 0x0f)
    }

    pub fn tid(&self) -> Option<u8> {
        self.qos().map(|qos| qos as u8 & 0x0f)
    }

    /// Where the body starts: after the header and any padding.
    pub fn header_len(&self) -> usize {
        let len = self.unpadded_header_len();
        if self.framing.padded { len.next_multiple_of(4).min(self.bytes.len()) } else { len }
    }

    pub fn body(&self) -> &'a [u8] {
        &self.bytes[self.header_len()..]
    }

    /// Makes a copy of its bytes what was on the air, without Cisco's swap. Returns where a driver's padding was.
    pub fn restore(&self, copy: &mut Vec<u8>) -> Range<usize> {
        let padding = self.unpadded_header_len()..self.header_len();
        copy.swap(0, usize::from(self.framing.swapped));
        copy.drain(padding.clone());
        padding
    }

    /// The EtherType of a cleartext data frame, or of the first packet in an aggregate.
    pub fn ethertype(&self) -> Option<u16> {
        if !self.kind.has_payload() || !self.is_readable() {
            return None;
        }
        let start = if self.is_aggregate() { llc::SUBFRAME_HEADER } else { 0 };
        let packet = self.body().get(start..)?;
        llc::ethertype(packet.get(llc::mesh_control_len(self, packet)..)?)
    }

    /// The whole elements of a beacon or probe response, as id, extension id (for id 255) and the body after those.
    /// It ends at an element that runs past the frame, and is empty for other kinds of frame.
    pub fn elements(&self) -> impl Iterator<Item = (u8, Option<u8>, &'a [u8])> + use<'a> {
        let advertises = matches!(self.kind, Kind::Beacon | Kind::ProbeResponse) && self.is_readable();
        super::element::split(self.body().get(12..).filter(|_| advertises).unwrap_or_default())
    }

    /// Whether the body is cleartext, and starts where its packet does.
    pub(super) fn is_readable(&self) -> bool {
        !self.protected() && self.fragment() == Some(0)
    }

    pub(super) fn is_aggregate(&self) -> bool {
        self.kind.has_payload() && self.qos().is_some_and(|qos| qos & QOS_AMSDU != 0)
    }

    pub(super) fn unpadded_header_len(&self) -> usize {
        self.header_len.into()
    }

    pub(super) fn qos(&self) -> Option<u16> {
        self.kind.is_qos().then(|| self.word(self.qos_offset()))
    }

    pub(super) fn qos_offset(&self) -> usize {
        addresses_end(self.flags).into()
    }

    pub(super) fn roles(&self) -> Roles {
        let [first, second, third, fourth] = ADDRESS.map(Some);
        // In an aggregate, the third and fourth addresses repeat the BSSID, and each subframe names its own ends.
        let end = |address| if self.is_aggregate() { None } else { address };
        let (destination, source, bssid) = match (self.kind, self.to_ds(), self.from_ds()) {
            (Kind::PsPoll, ..) => (None, None, first),
            (Kind::CfEnd, ..) => (None, None, second),
            (kind, ..) if kind.is_management() => (first, second, third),
            (kind, ..) if !kind.is_data() => return Roles::default(),
            (_, false, false) => (first, second, third),
            (_, true, false) => (end(third), second, first),
            (_, false, true) => (first, end(third), second),
            (_, true, true) if self.is_aggregate() => (None, None, third),
            (_, true, true) => (third, fourth, None),
        };
        Roles { destination, source, bssid }
    }

    fn sequence_control(&self) -> Option<u16> {
        (self.kind.is_management() || self.kind.is_data()).then(|| self.word(SEQUENCE_CONTROL))
    }

    fn flag(&self, mask: u8) -> bool {
        self.flags & mask != 0
    }

    fn word(&self, at: usize) -> u16 {
        u16::from_le_bytes([self.bytes[at], self.bytes[at + 1]])
    }

    fn address(&self, at: usize) -> Mac {
        let mut mac = Mac::default();
        mac.0.copy_from_slice(&self.bytes[at..at + 6]);
        mac
    }
}

fn addresses_end(flags: u8) -> u8 {
    if flags & TO_DS != 0 && flags & FROM_DS != 0 { 30 } else { 24 }
}

fn header_len(kind: Kind, flags: u8) -> u8 {
    let ht_control = if flags & ORDER != 0 { 4 } else { 0 };
    match kind {
        _ if kind.is_management() => 24 + ht_control,
        _ if kind.is_qos() => addresses_end(flags) + 2 + ht_control,
        _ if kind.is_data() => addresses_end(flags),
        Kind::Ack | Kind::Cts | Kind::Other(_) => 10,
        _ => 16,
    }
}
