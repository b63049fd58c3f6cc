//! ARP, IP and the transports. `etherparse` checks the headers and finds where each payload starts.

use etherparse::err::{Layer as Stop, ip::LaxHeaderSliceError, packet::SliceError};
use etherparse::{ArpHardwareId, ArpPacketSlice, IpNumber, LaxSlicedPacket, TransportSlice};

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Layer, Problem, dhcp, dns, llc};

pub(super) fn arp(c: &mut Cursor) -> Step {
    c.layer(Layer::Arp);
    let arp = ArpPacketSlice::from_slice(c.peek()).map_err(|_| short(c))?;
    c.skip(6)?;
    c.be(ArpOpcode, 2)?;
    let is_ethernet = matches!(arp.hw_addr_type(), ArpHardwareId::ETHERNET | ArpHardwareId::IEEE802);
    if is_ethernet && arp.hw_addr_size() == 6 && arp.proto_addr_type().0 == llc::IPV4 && arp.proto_addr_size() == 4 {
        for (mac, ip) in [(ArpSenderMac, ArpSenderIp), (ArpTargetMac, ArpTargetIp)] {
            c.mac(mac)?;
            c.ip::<4>(ip)?;
        }
    }
    Ok(())
}

pub(super) fn v4(c: &mut Cursor) -> Step {
    c.layer(Layer::Ipv4);
    let (start, packet) = (c.offset(), slice(c, 4)?);
    c.skip(2)?;
    let len = c.be(IpLength, 2)? as usize;
    c.skip(4)?;
    c.each(&[(IpTtl, 1), (IpProtocol, 1)])?;
    c.skip(2)?;
    c.ip::<4>(IpSource)?;
    c.ip::<4>(IpDestination)?;
    payload(c, start + len, &packet)
}

pub(super) fn v6(c: &mut Cursor) -> Step {
    c.layer(Layer::Ipv6);
    let packet = slice(c, 6)?;
    c.skip(4)?;
    let len = c.be(Ipv6Length, 2)? as usize;
    c.each(&[(Ipv6NextHeader, 1), (Ipv6HopLimit, 1)])?;
    c.ip::<16>(Ipv6Source)?;
    c.ip::<16>(Ipv6Destination)?;
    payload(c, c.offset() + len, &packet)
}

fn slice<'a>(c: &mut Cursor<'a, '_>, version: u8) -> Step<LaxSlicedPacket<'a>> {
    match c.peek().first() {
        Some(first) if first >> 4 != version => Err(Problem::Invalid),
        _ => LaxSlicedPacket::from_ip(c.peek()).map_err(|error| match error {
            LaxHeaderSliceError::Len(_) => short(c),
            LaxHeaderSliceError::Content(_) => Problem::Invalid,
        }),
    }
}

/// Part of a header is not private, and would read as an invalid one if it were zeroed as opaque.
fn short(c: &mut Cursor) -> Problem {
    c.seek(usize::MAX);
    Problem::Short
}

/// Reads from the end of the fixed IP header to `end`, where that header says the packet ends.
fn payload(c: &mut Cursor, end: usize, packet: &LaxSlicedPacket) -> Step {
    let len = end.checked_sub(c.offset()).ok_or(Problem::Invalid)?;
    c.within(len, |c| {
        let payload = packet.ip_payload().ok_or(Problem::Invalid)?;
        c.skip(c.peek().len().checked_sub(payload.payload.len()).ok_or(Problem::Invalid)?)?;
        match (&packet.transport, &packet.stop_err) {
            (Some(transport_slice), _) => transport(c, transport_slice)?,
            // Only the type and the code are read, whatever length `etherparse` wants of the message.
            (_, Some((_, Stop::Icmpv4Timestamp | Stop::Icmpv4TimestampReply))) => icmp(c, payload.ip_number)?,
            (_, Some((SliceError::Len(_), _))) => return Err(Problem::Short),
            (_, Some(_)) => return Err(Problem::Invalid),
            (None, None) => {}
        }
        c.opaque();
        Ok(())
    });
    Ok(())
}

fn transport(c: &mut Cursor, transport: &TransportSlice) -> Step {
    match transport {
        TransportSlice::Icmpv4(_) => icmp(c, IpNumber::ICMP),
        TransportSlice::Icmpv6(_) => icmp(c, IpNumber::IPV6_ICMP),
        TransportSlice::Udp(_) => udp(c),
        TransportSlice::Tcp(tcp) => {
            c.layer(Layer::Tcp);
            c.be(TcpSourcePort, 2)?;
            c.be(TcpDestinationPort, 2)?;
            c.skip(8)?;
            let word = c.read_be(2)?;
            c.masked(TcpFlags, word, 0x0fff);
            c.skip(tcp.header_len() - 14)
        }
        TransportSlice::Igmp(_) => Ok(()),
    }
}

fn icmp(c: &mut Cursor, protocol: IpNumber) -> Step {
    let (layer, kind, code) = match protocol {
        IpNumber::ICMP => (Layer::Icmp, IcmpType, IcmpCode),
        _ => (Layer::Icmpv6, Icmpv6Type, Icmpv6Code),
    };
    c.layer(layer);
    c.each(&[(kind, 1), (code, 1)])?;
    c.skip(6)
}

fn udp(c: &mut Cursor) -> Step {
    c.layer(Layer::Udp);
    let ports = [c.be(UdpSourcePort, 2)?, c.be(UdpDestinationPort, 2)?];
    let len = c.be(UdpLength, 2)?.checked_sub(8).ok_or(Problem::Invalid)?;
    c.skip(2)?;
    c.within(len as usize, |c| {
        match ports {
            [67 | 68, 67 | 68] => dhcp::dissect(c)?,
            [53, _] | [_, 53] => dns::dissect(c)?,
            _ => {}
        }
        c.opaque();
        Ok(())
    });
    Ok(())
}
