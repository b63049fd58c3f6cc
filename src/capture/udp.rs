//! The UDP streams in which APs export the frames that they hear.

use std::fs;
use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{IDLE, Next, Packet, Source, Timestamp};
use crate::wire::Link;

/// Linux grants no more than `net.core.rmem_max`.
const BUFFER: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encapsulation {
    Tzsp,
    Peekremote,
    ArubaErm,
}

pub struct UdpSource {
    socket: UdpSocket,
    link_type: u32,
    senders: Vec<IpAddr>,
    data: Vec<u8>,
    number: u64,
    refused: u64,
    dropped: u64,
}

/// Listens at `bind` for datagrams from `senders`. A packet's time is that of its arrival.
pub fn open_udp(bind: SocketAddr, encapsulation: Encapsulation, senders: &[IpAddr]) -> Result<UdpSource> {
    ensure!(!senders.is_empty(), "the UDP source at {bind} allows no sender. List the addresses of the APs");
    let socket = UdpSocket::bind(bind)
        .with_context(|| format!("cannot listen at {bind}. Choose an address of this machine and a free port"))?;
    socket.set_read_timeout(Some(IDLE))?;
    socket2::SockRef::from(&socket).set_recv_buffer_size(BUFFER)?;
    let link_type = match encapsulation {
        Encapsulation::Tzsp => Link::TZSP,
        Encapsulation::Peekremote => Link::PEEKREMOTE,
        Encapsulation::ArubaErm => Link::ARUBA_ERM,
    };
    let senders = senders.iter().map(IpAddr::to_canonical).collect();
    Ok(UdpSource { socket, link_type, senders, data: vec![0; 1 << 16], number: 0, refused: 0, dropped: 0 })
}

impl UdpSource {
    pub fn local_addr(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// How many datagrams came from senders that are not listed.
    pub fn refused(&self) -> u64 {
        self.refused
    }

    /// The last column of the socket's row in Linux's tables.
    fn kernel_drops(&self) -> Option<u64> {
        let inode = fs::metadata(format!("/proc/self/fd/{}", self.socket.as_raw_fd())).ok()?.ino().to_string();
        let table = if self.socket.local_addr().ok()?.is_ipv4() { "udp" } else { "udp6" };
        let table = fs::read_to_string(format!("/proc/thread-self/net/{table}")).ok()?;
        let row = table.lines().find(|row| row.split_whitespace().nth(9) == Some(&inode))?;
        row.split_whitespace().last()?.parse().ok()
    }
}

impl Source for UdpSource {
    fn next(&mut self) -> Result<Next<'_>> {
        // Strangers must not keep the caller from its ticks.
        let deadline = Instant::now() + IDLE;
        while Instant::now() < deadline {
            match self.socket.recv_from(&mut self.data) {
                Ok((wire_len, from)) if self.senders.contains(&from.ip().to_canonical()) => {
                    self.number += 1;
                    let (number, link_type, data) = (self.number, self.link_type, &self.data[..wire_len]);
                    return Ok(Next::Packet(Packet { number, time: Timestamp::now(), link_type, data, wire_len }));
                }
                Ok(_) => self.refused += 1,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                Err(error) => return Err(error).context("cannot receive from the UDP source"),
            }
        }
        Ok(Next::Idle)
    }

    fn dropped(&mut self) -> u64 {
        self.dropped = self.kernel_drops().unwrap_or(self.dropped);
        self.dropped
    }
}
