//! The pcapng format.

use std::iter;

use super::input::{Input, Item, Located, Order};
use super::{Timestamp, Unreadable};

const SECTION: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;

const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;
const JOURNAL_ENTRY: u32 = 9;
const CUSTOM: u32 = 0x0bad;
const CUSTOM_NO_COPY: u32 = 0x4000_0bad;

/// A block's type and length, and the length again at its end.
const FRAMING: usize = 12;
const MAX_BLOCK: usize = 16 << 20;
const MAX_INTERFACES: usize = 1 << 16;

pub(super) struct Pcapng {
    order: Order,
    interfaces: Vec<Interface>,
}

struct Interface {
    link_type: u32,
    snapshot_len: usize,
    ticks_per_second: u128,
    offset_seconds: i64,
}

type Damage = &'static str;
const SHORT: Damage = "a block is too short for its contents";

impl Pcapng {
    pub fn recognises(start: &[u8]) -> bool {
        start.starts_with(&SECTION)
    }

    pub fn open(input: &mut Input) -> Result<Pcapng, Unreadable> {
        let mut pcapng = Pcapng { order: Order::Little, interfaces: Vec::new() };
        pcapng.next(input, 0)?.ok_or(Unreadable::NoHeader)?;
        Ok(pcapng)
    }

    /// `after` is the number of the packet before, for errors.
    #[inline]
    pub fn next(&mut self, input: &mut Input, after: u64) -> Result<Option<Item>, Unreadable> {
        let damaged = |what| Unreadable::Damaged { after, what };
        let Some(start) = input.peek(FRAMING)? else { return Ok(None) };
        let opens_section = Pcapng::recognises(start);
        if opens_section {
            (self.order, _) =
                Order::of(&start[8..], &[BYTE_ORDER_MAGIC]).ok_or(damaged("a section has no byte order"))?;
            self.interfaces.clear();
        }
        let (kind, stated_len) = (self.order.u32(start, 0), self.order.u32(start, 4) as usize);
        if stated_len > MAX_BLOCK {
            return Err(Unreadable::TooLong { after, len: stated_len, limit: MAX_BLOCK });
        }
        // Some writers leave the padding out of the length.
        let len = stated_len.next_multiple_of(4).max(FRAMING);
        let Some(block) = input.peek(len)? else { return Ok(None) };
        if stated_len < FRAMING || (self.order.u32(block, len - 4) as usize).next_multiple_of(4) != len {
            return Err(damaged("the two lengths of a block differ"));
        }
        let block = input.consume(len);
        let body_start = block.start + 8;
        let body = input.at(body_start..block.end - 4);
        let item = match kind {
            _ if opens_section => self.section(body),
            INTERFACE => self.interface(body),
            ENHANCED_PACKET | OBSOLETE_PACKET | SIMPLE_PACKET => self.packet(kind, body, body_start).map(Item::Packet),
            JOURNAL_ENTRY | CUSTOM | CUSTOM_NO_COPY => Ok(Item::Numbered),
            _ => Ok(Item::Other),
        };
        item.map(Some).map_err(damaged)
    }

    /// Another major version may lay out its blocks differently.
    fn section(&self, body: &[u8]) -> Result<Item, Damage> {
        match self.order.u16(body.get(..16).ok_or(SHORT)?, 4) {
            1 => Ok(Item::Other),
            _ => Err("a section is not of pcapng's version 1"),
        }
    }

    fn interface(&mut self, body: &[u8]) -> Result<Item, Damage> {
        const RESOLUTION: u16 = 9;
        const FCS_LEN: u16 = 13;
        const OFFSET: u16 = 14;
        /// How a pcap link type says that each frame ends in four bytes of FCS.
        const FOUR_BYTE_FCS: u32 = 0x2400_0000;
        let rest = body.get(8..).ok_or(SHORT)?;
        if self.interfaces.len() == MAX_INTERFACES {
            return Err("a section has more than 65,536 interfaces");
        }
        let (link_type, snapshot_len) = (self.order.u16(body, 0).into(), self.order.u32(body, 4) as usize);
        let mut interface = Interface { link_type, snapshot_len, ticks_per_second: 1_000_000, offset_seconds: 0 };
        for (code, value) in options(self.order, rest) {
            match (code, value) {
                (RESOLUTION, &[power]) => {
                    let base: u128 = if power & 0x80 == 0 { 10 } else { 2 };
                    interface.ticks_per_second = base.saturating_pow((power & 0x7f).into());
                }
                // Writers disagree on whether this counts bytes or bits.
                (FCS_LEN, [4 | 32]) => interface.link_type |= FOUR_BYTE_FCS,
                (OFFSET, _) if value.len() == 8 => interface.offset_seconds = self.order.i64(value, 0),
                _ => {}
            }
        }
        let link_type = interface.link_type;
        self.interfaces.push(interface);
        Ok(Item::Interface { link_type })
    }

    fn packet(&self, kind: u32, body: &[u8], body_start: usize) -> Result<Located, Damage> {
        let header = if kind == SIMPLE_PACKET { 4 } else { 20 };
        let room = body.len().checked_sub(header).ok_or(SHORT)?;
        let word = |at| self.order.u32(body, at);
        let id = match kind {
            SIMPLE_PACKET => 0,
            OBSOLETE_PACKET => self.order.u16(body, 0).into(),
            _ => word(0),
        };
        let interface = self.interfaces.get(id as usize).ok_or("a packet names an interface that is not described")?;
        let wire_len = word(header - 4) as usize;
        let (time, len) = match (kind, interface.snapshot_len) {
            (SIMPLE_PACKET, 0) => (None, wire_len),
            (SIMPLE_PACKET, limit) => (None, wire_len.min(limit)),
            _ => (Some(interface.time(u64::from(word(4)) << 32 | u64::from(word(8)))), word(12) as usize),
        };
        let start = body_start + header;
        let packet = Located { time, link_type: interface.link_type, data: start..start + len, wire_len };
        if len <= room { Ok(packet) } else { Err(SHORT) }
    }
}

impl Interface {
    fn time(&self, ticks: u64) -> Timestamp {
        const NANO: i128 = 1_000_000_000;
        let nanoseconds = match self.ticks_per_second {
            1_000_000 => i128::from(ticks) * 1000,
            1_000_000_000 => i128::from(ticks),
            per_second => (u128::from(ticks) * NANO as u128 / per_second) as i128,
        };
        Timestamp::saturating(nanoseconds + i128::from(self.offset_seconds) * NANO)
    }
}

fn options(order: Order, mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    iter::from_fn(move || {
        let (header, rest) = bytes.split_at_checked(4)?;
        let (code, len) = (order.u16(header, 0), usize::from(order.u16(header, 2)));
        bytes = rest.get(len.next_multiple_of(4)..)?;
        (code != 0).then_some((code, &rest[..len]))
    })
}
