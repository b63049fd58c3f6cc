//! The pcap format.

use super::input::{Input, Item, Located, Order};
use super::{Timestamp, Unreadable};

const MICROSECONDS: u32 = 0xa1b2_c3d4;
const NANOSECONDS: u32 = 0xa1b2_3c4d;
/// From a patched libpcap that is still in some routers: each record header has eight bytes more.
const MODIFIED: u32 = 0xa1b2_cd34;

const FILE_HEADER: usize = 24;
/// The largest snapshot length of libpcap and Wireshark.
pub(super) const MAX_PACKET: usize = 256 << 10;

pub(super) struct Pcap {
    order: Order,
    nanoseconds_per_tick: i64,
    record_header: usize,
    pub link_type: u32,
}

impl Pcap {
    pub fn recognises(start: &[u8]) -> bool {
        magic(start).is_some()
    }

    pub fn open(input: &mut Input) -> Result<Pcap, Unreadable> {
        let header = input.peek(FILE_HEADER)?.ok_or(Unreadable::NoHeader)?;
        let (order, magic) = magic(header).ok_or(Unreadable::NoHeader)?;
        let link_type = order.u32(header, 20);
        input.consume(FILE_HEADER);
        let nanoseconds_per_tick = if magic == NANOSECONDS { 1 } else { 1000 };
        Ok(Pcap { order, nanoseconds_per_tick, record_header: if magic == MODIFIED { 24 } else { 16 }, link_type })
    }

    /// `after` is the number of the packet before, for errors.
    #[inline]
    pub fn next(&self, input: &mut Input, after: u64) -> Result<Option<Item>, Unreadable> {
        let Some(header) = input.peek(self.record_header)? else { return Ok(None) };
        let [seconds, ticks, len, wire_len] = [0, 4, 8, 12].map(|at| self.order.u32(header, at));
        let len = len as usize;
        if len > MAX_PACKET {
            return Err(Unreadable::TooLong { after, len, limit: MAX_PACKET });
        }
        if input.peek(self.record_header + len)?.is_none() {
            return Ok(None);
        }
        input.consume(self.record_header);
        let time = Timestamp(i64::from(seconds) * 1_000_000_000 + i64::from(ticks) * self.nanoseconds_per_tick);
        let (link_type, data) = (self.link_type, input.consume(len));
        Ok(Some(Item::Packet(Located { time: Some(time), link_type, data, wire_len: wire_len as usize })))
    }
}

fn magic(start: &[u8]) -> Option<(Order, u32)> {
    Order::of(start, &[MICROSECONDS, NANOSECONDS, MODIFIED])
}
