//! Frames that between them have every field.

use std::net::Ipv4Addr;

use airlint::wire::build::{self, Draft, Key, Pair, Payload, Rsn, element, extension};
use airlint::wire::{Kind, Mac};
use etherparse::PacketBuilder;

pub const PAIR: Pair =
    Pair { station: Mac([2, 0x11, 0x22, 0x33, 0x44, 0x55]), ap: Mac([2, 0xaa, 0xbb, 0xcc, 0xdd, 1]) };

/// Every secret in the samples repeats this byte, and nothing else has two of them in a row.
pub const SECRET: u8 = 0x5a;

fn secret(len: usize) -> Vec<u8> {
    vec![SECRET; len]
}

/// Bytes that all differ, so that a field read at the wrong place has the wrong value.
fn count(len: u8) -> Vec<u8> {
    (0..len).map(|index| index.wrapping_mul(37).wrapping_add(11)).collect()
}

fn join(parts: &[&[u8]]) -> Vec<u8> {
    parts.concat()
}

pub fn frames() -> Vec<Draft> {
    [headers(), advertisements(), authentication(), association(), actions(), keys(), eap(), traffic()].concat()
}

fn headers() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let packet = join(&[&[0xaa, 0xaa, 3, 0, 0, 0, 0x08, 0x06], &arp().bytes]);
    let subframe = join(&[&PAIR.ap.0, &PAIR.station.0, &[0, packet.len() as u8], &packet]);
    let mut aggregate = up.frame(Kind::QosData).with(&subframe).with([0, 0]).with(&subframe);
    aggregate.0[24] = 0x85;
    let mut poll = up.frame(Kind::PsPoll);
    poll.0[2..4].copy_from_slice(&[7, 0xc0]);
    vec![
        up.frame(Kind::Ack),
        up.frame(Kind::Cts),
        up.frame(Kind::Rts),
        poll,
        down.frame(Kind::CfEnd),
        down.frame(Kind::CfEndAck),
        up.frame(Kind::BlockAckRequest).words(&[4, 0x1230]),
        up.null().flags(0x10).sequence(4095),
        down.frame(Kind::QosNull).flags(0x20).retry(),
        up.frame(Kind::QosData).flags(0x80).with([3, 0, 0, 0]).with(&packet),
        up.frame(Kind::Deauth).flags(0x80).with([0, 0, 0, 0]).words(&[3]),
        up.frame(Kind::Data).flags(0x02).with([2, 4, 4, 4, 4, 4]).with(&packet),
        up.frame(Kind::Data).flags(0x40).with(secret(3)).with([0x40]).with(secret(30)),
        up.protected(Kind::QosData),
        down.protected(Kind::Deauth),
        aggregate,
    ]
}

fn advertisements() -> Vec<Draft> {
    let wpa = |kind| [0x00, 0x50, 0xf2, kind];
    let elements = [
        build::channel(6),
        element(5, [1, 3, 0, 0]),
        element(7, b"DE \x01\x0d\x14"),
        element(11, count(5)),
        element(37, [1, 11, 4]),
        element(45, count(26)),
        Rsn { pairwise: vec![4, 9], akms: vec![2, 8, 24], capabilities: 0x56c5, ..Rsn::sae() }.element(),
        element(50, [0x30, 0x48]),
        element(54, [0x34, 0x12, 1]),
        element(60, [1, 115, 36, 5]),
        element(61, count(22)),
        element(127, count(11)),
        element(191, count(12)),
        element(192, count(5)),
        element(221, join(&[&wpa(1), &[1, 0], &wpa(2), &[1, 0], &wpa(4), &[1, 0], &wpa(2)])),
        element(244, [0x61, 0x04]),
        extension(35, join(&[&count(6), &[0x04], &[0; 10], &[0xfa, 0xff, 0xfa, 0xff]])),
        extension(36, [0xf4, 0x3f, 0x02, 0x07, 0xfc, 0xff, 37, 3, 39, 47, 6]),
        extension(106, [1, 0x44, 0x44, 0x44, 0x44, 4, 47, 31]),
        extension(107, join(&[&[0x10, 0, 8], &[2, 9, 9, 9, 9, 9], &[2]])),
        extension(108, count(14)),
    ];
    vec![
        build::beacon(PAIR.ap, "office").with(elements.concat()),
        build::beacon(PAIR.ap, "").with([0; 4]),
        PAIR.down().probe_response(b"caf\xe9\x1b\0"),
        PAIR.up().probe_request("office"),
    ]
}

fn fast_transition(mic_len: usize) -> Vec<u8> {
    let gtk = element(2, join(&[&[1, 0, 16], &[0; 8], &secret(24)]));
    let igtk = element(4, join(&[&[4, 0], &[0; 6], &[16], &secret(24)]));
    let subelements = [element(1, PAIR.ap.0), element(3, "r0kh"), gtk, igtk, element(6, secret(33))].concat();
    element(55, join(&[&[0, 3], &secret(mic_len + 64), &subelements]))
}

fn authentication() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let rsn = |akm| Rsn { akms: vec![akm], pmkids: vec![[SECRET; 16]], ..Rsn::sae() }.element();
    let fils = [rsn(14), extension(13, secret(16)), extension(4, secret(8)), extension(8, secret(40))].concat();
    let hash_to_element = [extension(33, secret(9)), extension(92, [20, 0, 21, 0]), extension(93, secret(32))];
    vec![
        up.auth(0, 1, 0),
        down.auth(1, 2, 0).with(element(16, secret(128))),
        up.sae_commit(0, SECRET),
        down.auth(3, 1, 76).words(&[19]).with(secret(32)),
        up.sae_commit(0, SECRET).with(secret(32)),
        up.sae_commit(126, SECRET).with(hash_to_element.concat()),
        up.auth(3, 1, 0).words(&[21]).with(secret(3 * 66)),
        down.auth(3, 1, 77).words(&[21]),
        up.sae_confirm(1, SECRET),
        down.auth(3, 2, 1),
        up.auth(2, 1, 0).with(rsn(4)).with(fast_transition(16)),
        up.auth(2, 1, 0).with(rsn(13)).with(fast_transition(24)),
        up.auth(4, 1, 0).with(&fils),
        up.auth(5, 1, 0).words(&[19]).with(secret(64)).with(&fils),
    ]
}

fn association() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let request = up.assoc_request().with(build::ssid("office")).with(build::rates());
    let shortened = |len: usize| element(48, &Rsn::psk().element()[2..2 + len]);
    vec![
        request.clone().with(shortened(2)),
        request.clone().with(shortened(6)),
        request.clone().with(shortened(12)),
        request.clone().with(shortened(18)),
        request.clone().with(extension(32, join(&[&[19, 0], &secret(32)]))),
        request.with(extension(4, secret(8))).with(secret(51)),
        up.reassoc_request(Mac([2, 7, 7, 7, 7, 7])).with(Rsn::psk().element()),
        down.assoc_response(30, 0).with(build::timeout_interval(3, 1000)),
        down.reassoc_response(0, 7).with(element(90, [0x24, 1, 0])),
        down.deauth(15).with(element(76, join(&[&[4, 0], &[0; 6], &secret(8)]))),
        up.disassoc(8),
    ]
}

fn actions() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let neighbor = element(52, join(&[&[2, 8, 8, 8, 8, 8], &[0; 4], &[115, 36, 9]]));
    vec![
        down.action(0, 2).with([9]).with(element(34, [])),
        down.action(0, 4).with(element(37, [1, 11, 4])),
        up.action(3, 0).with([5]).words(&[0x1017, 100, 0x0120]),
        down.action(3, 1).with([5]).words(&[37, 0x1017, 100]),
        up.action(3, 2).words(&[0x5800, 39]),
        down.action(4, 4).with([1, 115, 36, 5]),
        down.action(5, 0).with([3]).words(&[2]),
        down.action(5, 0).with([3]).words(&[0xffff]),
        down.action(5, 2).with([3, 10, 20]),
        up.action(5, 3).with([3, 35, 2, 10, 0, 1, 1, 90, 80]),
        up.action(5, 4).with([3]).with(build::ssid("office")),
        down.action(5, 5).with([3]).with(&neighbor),
        up.action(6, 1).with(PAIR.station.0).with(PAIR.ap.0).with(Rsn::psk().element()).with(fast_transition(16)),
        down.action(6, 2).with(PAIR.station.0).with(PAIR.ap.0).words(&[53]),
        down.action(8, 0).words(&[0x1234]),
        up.action(10, 6).with([7, 16]),
        down.action(10, 7).with([7, 0x05]).words(&[300]).with([200]).with(&neighbor),
        down.action(10, 7).with([7, 0x1a]).words(&[300]).with([200]).with(element(4, [0; 10])).with(b"\x03a:b"),
        up.action(10, 8).with([7, 0, 0, 2, 8, 8, 8, 8, 8]),
        up.action(10, 8).with([7, 6, 0]),
    ]
}

fn keys() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let nonce = [SECRET; 32];
    let signed = |key: Key| Key { mic: secret(16), ..key };
    let kde = |kind, body: &[u8]| element(221, join(&[&[0x00, 0x0f, 0xac, kind], body]));
    let group_keys = [kde(1, &join(&[&[1, 0], &secret(16)])), kde(9, &join(&[&[4, 0, 0, 0, 0, 0, 0, 0], &secret(16)]))];
    let in_clear = join(&[&group_keys.concat(), &kde(3, &PAIR.ap.0)]);
    let suite_b = Rsn { akms: vec![12], ..Rsn::sae() }.element();
    vec![
        up.assoc_request().with(Rsn::psk().element()),
        up.data(Payload::eapol(1, &[])),
        down.data(Key { data: build::pmkid_kde([SECRET; 16]), ..Key::m1(1, nonce) }),
        up.data(signed(Key::m2(1, nonce, Rsn::psk().element()))),
        down.data(signed(Key { data: secret(56), ..Key::m3(2, nonce) })),
        down.data(signed(Key { info: 0x03ca, data: in_clear, ..Key::m3(2, nonce) })),
        up.data(signed(Key::m4(2))),
        down.data(signed(Key { info: 0x1382, data: secret(32), ..Key::m3(3, [0; 32]) })),
        up.data(signed(Key { info: 0x0302, ..Key::m4(3) })),
        up.data(signed(Key { info: 0x0f0a, ..Key::m4(4) })),
        up.assoc_request().with(&suite_b),
        down.data(Key { info: 0x0088, mic: vec![0; 24], ..Key::m1(1, nonce) }),
        up.data(Key { info: 0x0108, mic: secret(24), ..Key::m2(1, nonce, suite_b) }),
    ]
}

fn eap() -> Vec<Draft> {
    let (up, down) = (PAIR.up(), PAIR.down());
    let hello_done = [22, 3, 3, 0, 4, 14, 0, 0, 0];
    vec![
        down.data(Payload::eap(1, 1, &[1])),
        up.data(Payload::eap(2, 1, &join(&[&[1], &secret(12)]))),
        down.data(Payload::eap(1, 2, &join(&[&[4, 16], &secret(16)]))),
        up.data(Payload::eap(2, 2, &[3, 25])),
        down.data(Payload::eap(1, 3, &[25, 0x21])),
        down.data(Payload::eap(1, 4, &join(&[&[25, 0x80, 0, 0, 0, 9], &hello_done]))),
        up.data(Payload::eap(2, 4, &[13, 0, 21, 3, 3, 0, 2, 2, 48])),
        down.data(Payload::eap(4, 4, &[])),
    ]
}

const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 100);

fn arp() -> Payload {
    Payload::arp(1, (PAIR.station, ADDRESS), (Mac::default(), Ipv4Addr::new(192, 0, 2, 1)))
}

fn traffic() -> Vec<Draft> {
    let v4 = || PacketBuilder::ipv4(ADDRESS.octets(), [192, 0, 2, 1], 63);
    let (mut icmp, mut tcp, mut icmpv6) = (Vec::new(), Vec::new(), Vec::new());
    v4().icmpv4_echo_request(1, 2).write(&mut icmp, &secret(20)).unwrap();
    v4().tcp(50_000, 50_001, 1, 1000).ack(2).psh().write(&mut tcp, &secret(20)).unwrap();
    PacketBuilder::ipv6([0x20; 16], [0x21; 16], 255).icmpv6_echo_reply(1, 2).write(&mut icmpv6, &secret(20)).unwrap();
    let payloads = [
        arp(),
        Payload::dhcp(1, 0x1234_5678, PAIR.station, Ipv4Addr::UNSPECIFIED),
        Payload::dhcp(5, 0x1234_5678, PAIR.station, ADDRESS),
        Payload::dns(7, "www.example.org", None),
        Payload::dns(7, "www.example.org", Some(3)),
        Payload { ethertype: 0x0800, bytes: icmp },
        Payload { ethertype: 0x0800, bytes: tcp },
        Payload { ethertype: 0x86dd, bytes: icmpv6 },
        Payload { ethertype: 0x88b5, bytes: secret(20) },
    ];
    payloads.map(|payload| PAIR.up().data(payload)).into()
}
