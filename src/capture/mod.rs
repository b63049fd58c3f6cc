//! Timestamped packets from files, pipes, interfaces and UDP.

mod error;
mod file;
mod filter;
mod folder;
mod gzip;
mod input;
mod live;
mod pcap;
mod pcapng;
mod time;
mod udp;
mod write;

use anyhow::Result;

pub use error::{FileError, Unreadable};
pub use file::{FileSource, open_file, open_reader};
pub use folder::capture_files;
pub use live::{KERNEL_BUFFER, LiveSource, open_interface};
pub use time::Timestamp;
pub use udp::{Encapsulation, UdpSource, open_udp};
pub use write::{Record, write_pcapng};

/// How long a live source waits for a packet before it gives [`Next::Idle`].
const IDLE: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// From 1, as Wireshark counts.
    pub number: u64,
    pub time: Timestamp,
    /// For [`Link::from_dlt`](crate::wire::Link::from_dlt).
    pub link_type: u32,
    pub data: &'a [u8],
    /// The length before the snapshot length cut the packet.
    pub wire_len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<'a> {
    Packet(Packet<'a>),
    /// A live source heard nothing for about 100 ms. A file or a pipe waits instead.
    Idle,
    End,
}

pub trait Source: Send {
    fn next(&mut self) -> Result<Next<'_>>;

    /// How many packets were lost before they could be read, since the source was opened.
    fn dropped(&mut self) -> u64 {
        0
    }
}
