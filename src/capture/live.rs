//! Monitor interfaces, through libpcap.

use std::io::ErrorKind;
use std::os::fd::AsRawFd;

use anyhow::{Result, anyhow, bail, ensure};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use pcap::{Active, Capture, Device, Precision};

use super::error::link_name;
use super::{IDLE, Next, Packet, Source, Timestamp, filter};
use crate::wire::Link;

/// Longer than any management frame or EAP packet. In immediate mode, every packet takes this much of the buffer.
const SNAPSHOT_LEN: i32 = 4000;
/// About 8,000 packets.
pub const KERNEL_BUFFER: i32 = 32 << 20;

pub struct LiveSource {
    name: String,
    capture: Capture<Active>,
    /// libpcap's own timeout need not fire on a silent interface.
    poll: Poll,
    events: Events,
    link_type: u32,
    data: Vec<u8>,
    number: u64,
    /// libpcap's count of drops, which wraps, and the total.
    drops: (u32, u64),
}

/// Opens an interface that is already in monitor mode. Its mode and channel are left as they are.
/// The kernel keeps up to `buffer` bytes for it.
pub fn open_interface(name: &str, filter: Option<&str>, buffer: i32) -> Result<LiveSource> {
    ensure!(!name.contains(char::is_control) && !name.is_empty(), "{name:?} is not the name of an interface");
    let inactive = Capture::from_device(name)?.immediate_mode(true).precision(Precision::Nano);
    let active = inactive.snaplen(SNAPSHOT_LEN).buffer_size(buffer).open().map_err(|error| explain(name, &error))?;
    let mut capture = active.setnonblock()?;
    let link_type = capture.get_datalink().0 as u32;
    if !Link::from_dlt(link_type).is_some_and(Link::is_radio) {
        bail!(
            "{name} is not in monitor mode ({}). Add a monitor interface with \
             `iw dev {name} interface add mon0 type monitor && ip link set mon0 up`, and capture on that",
            link_name(Some(link_type))
        );
    }
    if let Some(expression) = filter {
        capture.filter(expression, true).map_err(|error| anyhow!("{name}: {}", filter::refusal(expression, &error)))?;
    }
    let poll = Poll::new()?;
    poll.registry().register(&mut SourceFd(&capture.as_raw_fd()), Token(0), Interest::READABLE)?;
    let (name, events) = (name.to_owned(), Events::with_capacity(1));
    Ok(LiveSource { name, capture, poll, events, link_type, data: Vec::new(), number: 0, drops: (0, 0) })
}

/// The `pcap` crate passes on libpcap's message but not its code.
fn explain(name: &str, error: &pcap::Error) -> anyhow::Error {
    let message = error.to_string().to_lowercase();
    let names = Device::list().map(|devices| devices.into_iter().map(|device| device.name).collect::<Vec<_>>());
    match names {
        Ok(names) if !names.iter().any(|known| known == name) => {
            anyhow!(
                "there is no interface {name}, only {}. To make one on a radio: \
                 `iw phy phy0 interface add {name} type monitor && ip link set {name} up`",
                names.join(", ")
            )
        }
        _ if message.contains("permi") => anyhow!(
            "no permission to capture on {name}. Run as root, or allow the program to capture with \
             `sudo setcap cap_net_raw+ep \"$(command -v airlint)\"`"
        ),
        _ if message.contains("not up") => anyhow!("{name} is down. Bring it up with `ip link set {name} up`"),
        _ => anyhow!("cannot capture on {name} ({error}). Check that it is up, with `ip link show {name}`"),
    }
}

impl Source for LiveSource {
    fn next(&mut self) -> Result<Next<'_>> {
        loop {
            match self.capture.next_packet() {
                Ok(packet) => {
                    self.number += 1;
                    packet.data.clone_into(&mut self.data);
                    let pcap::PacketHeader { ts, len, .. } = *packet.header;
                    let time = Timestamp::saturating(i128::from(ts.tv_sec) * 1_000_000_000 + i128::from(ts.tv_usec));
                    let (number, link_type, wire_len) = (self.number, self.link_type, len as usize);
                    return Ok(Next::Packet(Packet { number, time, link_type, data: &self.data, wire_len }));
                }
                Err(pcap::Error::TimeoutExpired) => {}
                Err(error) => bail!("capture on {} stopped ({error}). Check that it is still plugged in", self.name),
            }
            match self.poll.poll(&mut self.events, Some(IDLE)) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
                _ if self.events.is_empty() => return Ok(Next::Idle),
                _ => {}
            }
        }
    }

    fn dropped(&mut self) -> u64 {
        if let Ok(stats) = self.capture.stats() {
            let count = stats.dropped.wrapping_add(stats.if_dropped);
            self.drops = (count, self.drops.1 + u64::from(count.wrapping_sub(self.drops.0)));
        }
        self.drops.1
    }
}
