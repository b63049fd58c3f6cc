//! Which link a frame belongs to, and whether it can carry news.

use std::ops::Range;

use super::{Link, Side};
use crate::wire::{Field, Frame, Kind, Layer, Mac, Sink, Value, dissect};

const ETHERTYPE_IPV4: u16 = 0x0800;
const ETHERTYPE_ARP: u16 = 0x0806;
const ETHERTYPE_EAPOL: u16 = 0x888e;
/// The authentication algorithm that secures ranging. No association follows it.
const PASN: [u8; 2] = [7, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum News {
    /// An authentication or association request.
    Request,
    /// Any other step of a join, or a frame that steers the connection.
    Join,
    Disconnect,
    Dhcp,
    /// ARP or DNS, of which the first few after a join tell that addressing works.
    Lookup,
    /// Data or a protected action frame, of which the first each way tells that the keys work.
    Traffic,
    /// It only counts towards signal and retry share.
    None,
}

pub(super) fn classify(frame: &Frame) -> Option<(Link, Side, News)> {
    let (link, from) = ends(frame)?;
    if link.station.is_group() {
        // A DHCP server may broadcast its reply, which then names the station inside.
        let station = (frame.ethertype() == Some(ETHERTYPE_IPV4) && from == Side::Ap).then(|| Inside::of(frame));
        let station = station?.dhcp_reply_to.filter(|station| !station.is_group())?;
        return Some((Link { station, ..link }, from, News::Dhcp));
    }
    let news = match frame.kind() {
        Kind::Auth if frame.body().starts_with(&PASN) && !frame.protected() => News::None,
        Kind::Auth | Kind::AssocRequest | Kind::ReassocRequest if from == Side::Station => News::Request,
        Kind::Auth | Kind::AssocResponse | Kind::ReassocResponse => News::Join,
        Kind::Deauth | Kind::Disassoc => News::Disconnect,
        Kind::Action if frame.protected() => News::Traffic,
        Kind::Action if steers(frame.body()) => News::Join,
        kind if kind.has_payload() => match frame.ethertype() {
            Some(ETHERTYPE_EAPOL) => News::Join,
            Some(ETHERTYPE_ARP) => News::Lookup,
            Some(ETHERTYPE_IPV4) => Inside::of(frame).news,
            // The later fragments of a cleartext packet may be EAPOL, and so prove nothing.
            None if !frame.protected() => News::None,
            _ => News::Traffic,
        },
        _ => News::None,
    };
    Some((link, from, news))
}

fn ends(frame: &Frame) -> Option<(Link, Side)> {
    let (bssid, transmitter, receiver) = (frame.bssid()?, frame.transmitter()?, frame.receiver());
    let from = match (frame.kind().is_data(), frame.to_ds(), frame.from_ds()) {
        (true, true, false) => Side::Station,
        (true, false, true) => Side::Ap,
        (true, ..) => return None,
        _ => match (transmitter == bssid, receiver == bssid) {
            (true, false) => Side::Ap,
            (false, true) => Side::Station,
            (true, true) => side_by_content(frame),
            (false, false) => return None,
        },
    };
    let station = if from == Side::Ap { receiver } else { transmitter };
    (!bssid.is_group() && !transmitter.is_group()).then_some((Link { station, bssid }, from))
}

/// Anonymisers can give a station the address of its AP.
fn side_by_content(frame: &Frame) -> Side {
    match (frame.kind(), frame.body()) {
        (Kind::AssocRequest | Kind::ReassocRequest, _) => Side::Station,
        (Kind::Auth, [_, _, sequence, ..]) if sequence % 2 == 1 => Side::Station,
        _ => Side::Ap,
    }
}

/// By category and action: channel switch, fast transition, SA Query, and BSS transition management.
fn steers(action: &[u8]) -> bool {
    matches!(action, [0 | 4, 4, ..] | [6 | 8, ..] | [10, 6..=8, ..])
}

/// What an IPv4 packet carries.
struct Inside {
    news: News,
    is_reply: bool,
    dhcp_reply_to: Option<Mac>,
}

impl Inside {
    fn of(frame: &Frame) -> Inside {
        let mut inside = Inside { news: News::Traffic, is_reply: false, dhcp_reply_to: None };
        dissect(frame, &mut inside);
        inside
    }
}

impl Sink<'_> for Inside {
    fn field(&mut self, field: Field, value: Value, _: Range<usize>) {
        match (field, value) {
            (Field::DhcpOp, Value::Uint(2)) => self.is_reply = true,
            (Field::DhcpClientMac, Value::Mac(client)) if self.is_reply => self.dhcp_reply_to = Some(client),
            _ => {}
        }
    }

    fn layer(&mut self, layer: Layer) {
        match layer {
            Layer::Dhcp => self.news = News::Dhcp,
            Layer::Dns => self.news = News::Lookup,
            _ => {}
        }
    }
}
