//! One frame inside each radio header and each encapsulation.

use std::net::{Ipv4Addr, SocketAddrV4};

use airlint::wire::build::{Draft, Payload, RADIOTAP};
use airlint::wire::{Fcs, Link, Radio};
use etherparse::{IpNumber, PacketBuilder};

const ETHERNET: u32 = 1;
const PEEK_MAGIC: [u8; 4] = [0x00, 0xff, 0xab, 0xcd];
const DBM: u8 = -61i8 as u8;

pub struct Wrapped {
    pub name: &'static str,
    pub link_type: u32,
    pub packet: Vec<u8>,
    pub radio: Radio,
    pub fcs: Fcs,
    /// What tshark needs to be told. `None` where tshark 4.0 cannot read the packet.
    pub tshark: Option<Vec<String>>,
}

fn ip(port: u16, data: &[u8]) -> Vec<u8> {
    let address = |host, port| SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, host), port);
    Payload::udp(address(1, 49_000), address(2, port), data).bytes
}

fn ethernet(ip: &[u8]) -> Vec<u8> {
    [&[2; 12][..], &[0x81, 0, 0, 7, 8, 0], ip].concat()
}

pub fn udp(port: u16, data: &[u8]) -> Vec<u8> {
    ethernet(&ip(port, data))
}

fn little(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn big(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// `frame` on channel 36 at -61 dBm, as far as each header can say so.
pub fn all(frame: &Draft) -> Vec<Wrapped> {
    let radio = Radio { mhz: Some(5180), dbm: Some(DBM as i8) };
    let (channel_only, signal_only, none) =
        (Radio { dbm: None, ..radio }, Radio { mhz: None, ..radio }, Radio::default());
    let (bare, whole) = (&frame.0[..], &frame.with_fcs()[..]);
    let (len, lengths) = (whole.len() as u32, [(whole.len() as u16).to_be_bytes(); 2].concat());

    let radiotap = frame.radiotap_at(radio);
    // Flags, then a vendor's namespace with three bytes, then radiotap again with an aligned TSF, channel and signal.
    let namespaces = [
        &[0, 0, 45, 0][..],
        &little(&[0xc000_0002, 0xa000_0001, 0x0000_0029]),
        &[0x10, 0, 0x00, 0x11, 0x22, 0, 3, 0, 9, 9, 9, 0, 0, 0, 0, 0],
        &[7; 8],
        &[0x3c, 0x14, 0x40, 0x01, DBM],
        whole,
    ];
    let ppi = [
        &[0, 0, 32, 0, 105, 0, 0, 0, 2, 0, 20, 0],
        &[0; 8][..],
        &[1, 0, 12, 0, 0x3c, 0x14, 0x40, 1, 0, 0, DBM, 0xa0],
        whole,
    ];
    let prism_item = |id: u32| little(&[id << 16 | 0x44, 4 << 16, if id == 3 { 36 } else { -61i32 as u32 }]);
    let prism = [&little(&[0x44, 144])[..], &[0; 16], &(1..=10).flat_map(prism_item).collect::<Vec<_>>(), bare];
    let avs = [&big(&[0x8021_1001, 64, 0, 0, 0, 0, 8, 36, 60, 0, 0, 2, -61i32 as u32, 0, 0, 0])[..], bare].concat();

    let tzsp = [&[1, 0, 0, 18, 10, 1, DBM, 0, 18, 1, 36, 17, 1, 0, 1], bare].concat();
    let legacy_peek = [&[DBM, 0xa0][..], &lengths, &[0; 10], &[12, 36, 50, 0], whole].concat();
    let peek_radio = [&big(&[55, 6, 36, 5180, 0, 0])[..], &[50, 0, DBM, 0xa0], &[0; 8]].concat();
    let peek = [&PEEK_MAGIC[..], &[2], &peek_radio, &lengths, &[0; 10], whole].concat();
    let peek_3 = [&PEEK_MAGIC[..], &[3], &big(&[13, 6]), &radiotap].concat();
    let record = |len| big(&[1_800_000_000, 5, len, len]);
    let with_radio = |len| [&record(len)[..], &[0, 12, 36, 50], whole].concat();
    let capwap = |frame: &[u8]| [&[0, 0x20, 0x03, 0x20, 0, 0, 0, 0, 4, DBM, 30, 0, 60, 0, 0, 0], frame].concat();
    let swapped = [&[bare[1], bare[0]], &bare[2..]].concat();
    let (mut gre, mut tzsp_6) = (Vec::new(), Vec::new());
    let gre_payload = [&[0x20, 0, 0x82, 0x10, 0, 0, 0, 1], bare].concat();
    PacketBuilder::ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64).write(&mut gre, IpNumber::GRE, &gre_payload).unwrap();
    PacketBuilder::ipv6([0x20; 16], [0x21; 16], 64).udp(49_000, 37008).write(&mut tzsp_6, &tzsp).unwrap();
    let cooked =
        |device: u16, payload: &[u8]| [&[0, 0][..], &device.to_be_bytes(), &[0; 10], &[8, 0], payload].concat();
    let cooked_2 = [&[8, 0, 0, 0, 0, 0, 0, 1, 0, 1][..], &[0; 10], &ip(37008, &tzsp)].concat();

    let case =
        |name, link_type, packet, radio, fcs| Wrapped { name, link_type, packet, radio, fcs, tshark: Some(vec![]) };
    let told = |arguments: &str, case| Wrapped { tshark: Some(arguments.split(' ').map(Into::into).collect()), ..case };
    let erm = |name, kind: u8, data: &[u8], radio| {
        let arguments = format!("-d udp.port==5555,aruba_erm -d aruba_erm.type,aruba_erm_type{kind}");
        told(&arguments, case(name, ETHERNET, udp(5555, data), radio, Fcs::Good))
    };
    let peekremote =
        |name, data| told("-d udp.port==5000,peekremote", case(name, ETHERNET, udp(5000, data), radio, Fcs::Good));
    vec![
        case("radiotap", RADIOTAP, radiotap.clone(), radio, Fcs::Good),
        case("radiotap namespaces", RADIOTAP, namespaces.concat(), radio, Fcs::Good),
        case("bare", 105, bare.to_vec(), none, Fcs::Absent),
        case("bare with FCS", 105, whole.to_vec(), none, Fcs::Good),
        case("PPI", 192, ppi.concat(), radio, Fcs::Good),
        case("Prism", 119, prism.concat(), radio, Fcs::Absent),
        case("AVS", 163, avs.clone(), radio, Fcs::Absent),
        case("AVS as Prism", 119, avs.clone(), radio, Fcs::Absent),
        case("TZSP", ETHERNET, udp(37008, &tzsp), radio, Fcs::Absent),
        case("TZSP radiotap", ETHERNET, udp(37008, &[&[1, 0, 0, 126, 1], &radiotap[..]].concat()), radio, Fcs::Good),
        case("TZSP AVS", ETHERNET, udp(37008, &[&[1, 0, 0, 127, 1], &avs[..]].concat()), radio, Fcs::Absent),
        case("TZSP alone", Link::TZSP, tzsp.clone(), radio, Fcs::Absent),
        case("TZSP in raw IPv6", 101, tzsp_6, radio, Fcs::Absent),
        case("TZSP cooked", 113, cooked(1, &ip(37008, &tzsp)), radio, Fcs::Absent),
        case("TZSP cooked 2", 276, cooked_2, radio, Fcs::Absent),
        Wrapped { tshark: None, ..case("radiotap cooked", 113, cooked(803, &radiotap), radio, Fcs::Good) },
        peekremote("Peekremote 1", &legacy_peek),
        peekremote("Peekremote 2", &peek),
        Wrapped { tshark: None, ..peekremote("Peekremote 3", &peek_3) },
        erm("ERM pcap", 0, &[&record(len), whole].concat(), none),
        erm("ERM peek", 1, &legacy_peek, radio),
        erm("ERM pcap and radio", 3, &with_radio(len), channel_only),
        erm("ERM pcap and radio, counted", 3, &with_radio(len + 4), channel_only),
        erm("ERM PPI", 4, &ppi.concat(), radio),
        erm("ERM peek 2", 5, &peek, radio),
        erm("ERM radiotap", 6, &radiotap, radio),
        case("Aruba GRE", ETHERNET, ethernet(&gre), none, Fcs::Absent),
        case("Cisco CAPWAP", ETHERNET, udp(5247, &capwap(&swapped)), signal_only, Fcs::Absent),
        told("-o capwap.swap_fc:FALSE", case("CAPWAP", ETHERNET, udp(5247, &capwap(bare)), signal_only, Fcs::Absent)),
    ]
}
