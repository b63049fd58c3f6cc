//! The header and the first question of a DNS message.

use super::Field::*;
use super::cursor::{Cursor, Step};
use super::{Layer, Problem, Value};

pub(super) fn dissect(c: &mut Cursor) -> Step {
    const RESPONSE: u64 = 0x8000;
    c.layer(Layer::Dns);
    c.be(DnsId, 2)?;
    let flags = c.read_be(2)?;
    c.masked(DnsResponse, flags, RESPONSE);
    if flags & RESPONSE != 0 {
        c.masked(DnsRcode, flags, 0x000f);
    }
    let questions = c.read_be(2)?;
    c.skip(6)?;
    if questions > 0 {
        let name = c.take(name_len(c.peek())?)?;
        c.put(DnsQueryName, Value::Name(name));
        c.skip(1)?;
        c.be(DnsQueryType, 2)?;
        c.skip(2)?;
    }
    Ok(())
}

/// The length of the labels before the root. The first name in a message has nothing earlier to point to.
fn name_len(bytes: &[u8]) -> Step<usize> {
    let mut len = 0;
    loop {
        match *bytes.get(len).ok_or(Problem::Short)? {
            0 => return Ok(len),
            label @ 1..=63 => len += 1 + usize::from(label),
            _ => return Err(Problem::Invalid),
        }
    }
}
