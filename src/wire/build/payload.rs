//! Builds what data frames carry.

use std::net::{Ipv4Addr, SocketAddrV4};

use etherparse::PacketBuilder;

use crate::wire::{Mac, dhcp, llc};

#[derive(Clone, Debug)]
pub struct Payload {
    pub ethertype: u16,
    pub bytes: Vec<u8>,
}

impl Payload {
    /// Type 0 is EAP, 1 start, 2 logoff and 3 key.
    pub fn eapol(kind: u8, body: &[u8]) -> Payload {
        Payload { ethertype: llc::EAPOL, bytes: [&[2, kind], &length(body.len())[..], body].concat() }
    }

    /// Code 1 is a request, 2 a response, 3 success and 4 failure. `data` starts with the method's type.
    pub fn eap(code: u8, id: u8, data: &[u8]) -> Payload {
        Payload::eapol(0, &[&[code, id], &length(4 + data.len())[..], data].concat())
    }

    /// Opcode 1 is a request and 2 a reply.
    pub fn arp(opcode: u8, sender: (Mac, Ipv4Addr), target: (Mac, Ipv4Addr)) -> Payload {
        let mut bytes = vec![0, 1, 8, 0, 6, 4, 0, opcode];
        for (mac, ip) in [sender, target] {
            bytes.extend(mac.0);
            bytes.extend(ip.octets());
        }
        Payload { ethertype: llc::ARP, bytes }
    }

    pub fn udp(from: SocketAddrV4, to: SocketAddrV4, data: &[u8]) -> Payload {
        let mut bytes = Vec::new();
        let builder = PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64).udp(from.port(), to.port());
        builder.write(&mut bytes, data).expect("a datagram holds less than 64 KiB");
        Payload { ethertype: llc::IPV4, bytes }
    }

    /// Type 1 is a discover, 2 an offer, 3 a request, 5 an ACK and 6 a NAK.
    pub fn dhcp(kind: u8, xid: u32, client: Mac, your_ip: Ipv4Addr) -> Payload {
        let is_reply = matches!(kind, 2 | 5 | 6);
        let mut message = vec![0; 236];
        message[..3].copy_from_slice(&[1 + u8::from(is_reply), 1, 6]);
        message[4..8].copy_from_slice(&xid.to_be_bytes());
        message[16..20].copy_from_slice(&your_ip.octets());
        message[28..34].copy_from_slice(&client.0);
        message.extend(dhcp::COOKIE);
        message.extend([dhcp::MESSAGE_TYPE, 1, kind, dhcp::END]);
        let (from, to) = if is_reply { ((SERVER, 67), 68) } else { ((Ipv4Addr::UNSPECIFIED, 68), 67) };
        Payload::udp(SocketAddrV4::new(from.0, from.1), SocketAddrV4::new(Ipv4Addr::BROADCAST, to), &message)
    }

    /// A query for the address of `name`, or with an `rcode`, a response without answers.
    pub fn dns(id: u16, name: &str, rcode: Option<u8>) -> Payload {
        let flags = rcode.map_or([0x01, 0], |rcode| [0x81, 0x80 | rcode]);
        let mut message = [id.to_be_bytes(), flags, [0, 1], [0; 2], [0; 2], [0; 2]].concat();
        for label in name.split('.') {
            message.push(label.len() as u8);
            message.extend(label.bytes());
        }
        message.extend([0, 0, 1, 0, 1]);
        let (client, server) = (SocketAddrV4::new(CLIENT, 50_000), SocketAddrV4::new(SERVER, 53));
        if rcode.is_some() { Payload::udp(server, client, &message) } else { Payload::udp(client, server, &message) }
    }
}

const SERVER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const CLIENT: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 100);

/// An EAPOL-Key message. The constructors give the four-way handshake of WPA2, with stand-ins for the cryptography.
#[derive(Clone, Debug)]
pub struct Key {
    pub info: u16,
    pub key_len: u16,
    pub replay_counter: u64,
    pub nonce: [u8; 32],
    pub mic: Vec<u8>,
    pub data: Vec<u8>,
}

impl Key {
    pub fn m1(replay_counter: u64, anonce: [u8; 32]) -> Key {
        Key { info: 0x008a, key_len: 16, replay_counter, nonce: anonce, mic: vec![0; 16], data: vec![] }
    }

    /// `rsn` is the element of the association request.
    pub fn m2(replay_counter: u64, snonce: [u8; 32], rsn: Vec<u8>) -> Key {
        Key { info: 0x010a, key_len: 0, data: rsn, ..Key::signed(replay_counter, snonce, 2) }
    }

    pub fn m3(replay_counter: u64, anonce: [u8; 32]) -> Key {
        Key { info: 0x13ca, data: vec![0xd3; 56], ..Key::signed(replay_counter, anonce, 3) }
    }

    pub fn m4(replay_counter: u64) -> Key {
        Key { info: 0x030a, key_len: 0, ..Key::signed(replay_counter, [0; 32], 4) }
    }

    /// The MIC differs between messages, as a real one does.
    fn signed(replay_counter: u64, nonce: [u8; 32], message: u8) -> Key {
        let mic = [[0xa0 | message; 8], replay_counter.to_be_bytes()].concat();
        Key { mic, ..Key::m1(replay_counter, nonce) }
    }
}

impl From<Key> for Payload {
    fn from(key: Key) -> Payload {
        let (info, key_len, counter) =
            (key.info.to_be_bytes(), key.key_len.to_be_bytes(), key.replay_counter.to_be_bytes());
        let (iv_rsc_id, data_len) = ([0; 32], length(key.data.len()));
        let parts: [&[u8]; _] =
            [&[2], &info, &key_len, &counter, &key.nonce, &iv_rsc_id, &key.mic, &data_len, &key.data];
        Payload::eapol(3, &parts.concat())
    }
}

fn length(len: usize) -> [u8; 2] {
    u16::try_from(len).expect("a packet holds less than 64 KiB").to_be_bytes()
}
