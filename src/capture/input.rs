//! A byte stream from which whole records can be borrowed.
//!
//! The readers of `pcap-file` set up 8 MB for each file and allocate for packet options, and libpcap refuses a pcapng
//! that mixes link types, so the two formats are read here.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use super::Timestamp;
use super::gzip::Gunzip;

const FIRST_CAPACITY: usize = 64 << 10;

pub(super) struct Input {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Whether the stream ended inside a record, or inside a gzip member.
    pub cut: bool,
}

impl Input {
    /// Decompresses `reader` if it starts like gzip.
    pub fn new(reader: impl Read + Send + 'static) -> io::Result<Input> {
        let buffer = vec![0; FIRST_CAPACITY];
        let mut input = Input { reader: Box::new(reader), buffer, unread: 0..0, cut: false };
        if input.peek(2)? == Some(&[0x1f, 0x8b]) {
            let start = io::Cursor::new(input.buffered().to_vec());
            input.reader = Box::new(Gunzip::new(start.chain(input.reader)));
            input.unread = 0..0;
        }
        Ok(input)
    }

    /// The next `len` bytes, or `None` if the stream ends first. It waits for no more than those, so a packet in a pipe
    /// comes out as soon as it has arrived.
    #[inline]
    pub fn peek(&mut self, len: usize) -> io::Result<Option<&[u8]>> {
        if self.unread.len() < len {
            self.fill(len)?;
        }
        Ok(self.buffered().get(..len))
    }

    /// Moves past `len` bytes that were peeked, and gives their place. They stay there until the next peek.
    pub fn consume(&mut self, len: usize) -> Range<usize> {
        self.unread.start += len;
        self.unread.start - len..self.unread.start
    }

    pub fn at(&self, place: Range<usize>) -> &[u8] {
        &self.buffer[place]
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    #[cold]
    fn fill(&mut self, len: usize) -> io::Result<()> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        self.buffer.resize(self.buffer.len().max(len), 0);
        while self.unread.end < len {
            match self.reader.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => {
                    self.cut |= !self.unread.is_empty();
                    break;
                }
                Ok(read) => self.unread.end += read,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    self.cut = true;
                    break;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// What a format finds next in its input.
pub(super) enum Item {
    Packet(Located),
    Interface {
        link_type: u32,
    },
    /// Not a packet, though Wireshark gives it a frame number.
    Numbered,
    Other,
}

/// A packet whose data is still in the [`Input`].
pub(super) struct Located {
    /// `None` where the format gives no time.
    pub time: Option<Timestamp>,
    pub link_type: u32,
    pub data: Range<usize>,
    pub wire_len: usize,
}

/// The byte order of a file. The caller checks that the bytes are there.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Little,
    Big,
}

impl Order {
    /// The order in which the start of `bytes` is one of `magics`, and that magic.
    pub fn of(bytes: &[u8], magics: &[u32]) -> Option<(Order, u32)> {
        let bytes = bytes.get(..4)?;
        let mut readings = [Order::Little, Order::Big].into_iter().map(|order| (order, order.u32(bytes, 0)));
        readings.find(|(_, magic)| magics.contains(magic))
    }

    pub fn u16(self, bytes: &[u8], at: usize) -> u16 {
        u16::from_le_bytes(self.little(bytes, at))
    }

    pub fn u32(self, bytes: &[u8], at: usize) -> u32 {
        u32::from_le_bytes(self.little(bytes, at))
    }

    pub fn i64(self, bytes: &[u8], at: usize) -> i64 {
        i64::from_le_bytes(self.little(bytes, at))
    }

    fn little<const N: usize>(self, bytes: &[u8], at: usize) -> [u8; N] {
        let mut number = [0; N];
        number.copy_from_slice(&bytes[at..at + N]);
        if let Order::Big = self {
            number.reverse();
        }
        number
    }
}
