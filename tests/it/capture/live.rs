//! Interfaces, in a network namespace of the test's own, and UDP on loopback.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;

use airlint::capture::{self, Encapsulation, Next, Source, Timestamp};
use airlint::wire::build::RADIOTAP;
use airlint::wire::{self, Link};

use super::{Owned, drain, join};
use crate::dissect::samples::PAIR;
use crate::support::tap::{Tap, ip, isolate_network};
use crate::support::wrappers;

/// Reads through idle spells until `done`, for at most about 20 seconds.
fn read_until<S: Source>(source: &mut S, done: impl Fn(&mut S, &[Owned]) -> bool) -> anyhow::Result<Vec<Owned>> {
    let mut packets = Vec::new();
    for _ in 0..200 {
        packets.extend(drain(source)?);
        if done(source, &packets) {
            return Ok(packets);
        }
    }
    panic!("still waiting after {} packets", packets.len());
}

#[test]
fn an_interface_is_idle_then_gives_what_passes_the_filter_then_reports_its_removal() {
    if !isolate_network() {
        return;
    }
    let mut tap = Tap::monitor("mon0");
    let mut source = capture::open_interface("mon0", Some("type mgt"), capture::KERNEL_BUFFER).unwrap();
    assert_eq!(source.next().unwrap(), Next::Idle);

    let (sent, start) = (join(), Timestamp::now());
    sent.iter().for_each(|packet| tap.send(packet));
    let packets = read_until(&mut source, |_, packets| packets.len() == 2).unwrap();
    assert_eq!([&packets[0].data, &packets[1].data], [&sent[0], &sent[2]]);
    assert!(packets[1].link_type == RADIOTAP && (start..=Timestamp::now()).contains(&packets[1].time));

    drop(tap);
    let error = read_until(&mut source, |_, _| false).unwrap_err().to_string();
    assert!(error.contains("capture on mon0 stopped"), "{error}");
}

#[test]
fn an_interface_counts_what_did_not_fit_its_buffer() {
    if !isolate_network() {
        return;
    }
    let mut tap = Tap::monitor("mon0");
    let mut source = capture::open_interface("mon0", None, capture::KERNEL_BUFFER).unwrap();
    let packet = &join()[0];
    (0..10_000).for_each(|_| tap.send(packet));
    let packets = read_until(&mut source, |source, packets| packets.len() as u64 + source.dropped() == 10_000).unwrap();
    assert!((5000..10_000).contains(&packets.len()), "{}", packets.len());
}

#[test]
fn an_interface_that_cannot_be_used_gets_an_error_with_the_fix() {
    if !isolate_network() {
        return;
    }
    let _tap = Tap::monitor("mon0");
    let check = |name, filter, fix| {
        let error = capture::open_interface(name, filter, capture::KERNEL_BUFFER).err().unwrap().to_string();
        assert!(error.contains(fix), "{error}");
    };
    check("mon1", None, "there is no interface mon1, only mon0");
    check("mon1", None, "interface add mon1 type monitor");
    check("lo", None, "lo is not in monitor mode (its link type is Ethernet). Add a monitor interface with `iw dev");
    check("mon0", Some("type nonsense"), "`man pcap-filter`");
    thread::scope(|scope| {
        scope.spawn(|| {
            const NOBODY: libc::uid_t = 65534;
            #[allow(unsafe_code)]
            // SAFETY: the call takes no pointer. Unlike libc's wrapper, it changes the user of this thread alone.
            let changed = unsafe { libc::syscall(libc::SYS_setresuid, NOBODY, NOBODY, NOBODY) } == 0;
            if changed {
                check("mon0", None, "setcap cap_net_raw");
            }
        });
    });
    ip(&["link", "set", "mon0", "down"]);
    check("mon0", None, "`ip link set mon0 up`");
}

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const ANY_PORT: SocketAddr = SocketAddr::new(LOOPBACK, 0);

#[test]
fn udp_takes_each_encapsulation_from_listed_senders_alone() {
    const ETHERNET_VLAN_IP_UDP: usize = 46;
    let frame = PAIR.down().deauth(2);
    let cases = wrappers::all(&frame);
    let (listed, stranger) = (UdpSocket::bind(ANY_PORT).unwrap(), UdpSocket::bind("127.0.0.2:0").unwrap());
    let streams = [
        (Encapsulation::Tzsp, "TZSP"),
        (Encapsulation::Peekremote, "Peekremote 2"),
        (Encapsulation::ArubaErm, "ERM pcap"),
    ];
    for (encapsulation, name) in streams {
        let datagram = &cases.iter().find(|case| case.name == name).unwrap().packet[ETHERNET_VLAN_IP_UDP..];
        let mut source = capture::open_udp(ANY_PORT, encapsulation, &[LOOPBACK]).unwrap();
        assert_eq!(source.next().unwrap(), Next::Idle);
        for sender in [&stranger, &listed] {
            sender.send_to(datagram, source.local_addr().unwrap()).unwrap();
        }
        let packets = read_until(&mut source, |source, packets| source.refused() == 1 && packets.len() == 1).unwrap();
        let Owned { link_type, data, wire_len, .. } = &packets[0];
        assert_eq!(wire::unwrap(Link::from_dlt(*link_type).unwrap(), data, *wire_len).unwrap().frame.bytes(), frame.0);
    }
    let error = capture::open_udp(ANY_PORT, Encapsulation::Tzsp, &[]).err().unwrap().to_string();
    assert!(error.contains("List the addresses of the APs"), "{error}");
}

#[test]
fn udp_counts_what_did_not_fit_its_buffer() {
    let mut source = capture::open_udp(ANY_PORT, Encapsulation::Tzsp, &[LOOPBACK]).unwrap();
    let sender = UdpSocket::bind(ANY_PORT).unwrap();
    for _ in 0..800 {
        sender.send_to(&[0; 60_000], source.local_addr().unwrap()).unwrap();
    }
    let packets = read_until(&mut source, |source, packets| packets.len() as u64 + source.dropped() == 800).unwrap();
    assert!(packets.len() < 800);
}
