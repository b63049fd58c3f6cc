//! What must hold of any packet. The fuzz target `capture` shares it.

use std::fmt::{self, Write};
use std::hint::black_box;
use std::ops::Range;

use airlint::wire::{self, Fault, Field, Link, Sink, Value};

/// Checks that each range is in the frame and holds its value, and that the ranges come in wire order.
struct Checker<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl<'a> Sink<'a> for Checker<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, at: Range<usize>) {
        assert!(self.start <= at.start, "{field}");
        self.start = at.start;
        let bytes = &self.bytes[at];
        match value {
            Value::Bytes(value) => assert_eq!(value, bytes),
            Value::Text(text) | Value::Name(text) => {
                assert_eq!(text, bytes);
                write!(Plain, "{value}").unwrap();
            }
            Value::Mac(mac) => assert_eq!(mac.0, bytes),
            Value::Uint(_) | Value::Ip(_) => assert!(!bytes.is_empty()),
        }
    }

    fn opaque(&mut self, at: Range<usize>) {
        assert!(!self.bytes[at].is_empty());
    }

    fn fault(&mut self, fault: Fault) {
        assert!(fault.offset <= self.bytes.len());
    }
}

/// Takes only text that cannot drive a terminal.
struct Plain;

impl Write for Plain {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.contains(char::is_control) { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Calls all that takes bytes from the air, and tells whether they held a frame.
pub fn exercise(link: Link, data: &[u8], wire_len: usize) -> bool {
    let Ok(mpdu) = wire::unwrap(link, data, wire_len) else { return false };
    let frame = mpdu.frame;
    black_box((mpdu.fcs(), mpdu.radio.channel(), frame.receiver(), frame.transmitter(), frame.bssid(), frame.source()));
    black_box((frame.destination(), frame.sequence(), frame.tid(), frame.ethertype(), frame.elements().count()));
    wire::dissect(&frame, &mut Checker { bytes: frame.bytes(), start: 0 });
    true
}
