//! The value of a field, and how it is written as text.

use std::fmt::{self, Write};
use std::net::IpAddr;

use super::Mac;

/// `Display` writes integers in decimal, bytes in hex, and text with control characters escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    Uint(u64),
    Mac(Mac),
    Bytes(&'a [u8]),
    /// Meant as text, but it may hold any bytes.
    Text(&'a [u8]),
    Ip(IpAddr),
    /// A DNS name as it is on the wire: labels, each after its length.
    Name(&'a [u8]),
}

impl Value<'_> {
    pub fn uint(self) -> Option<u64> {
        if let Value::Uint(value) = self { Some(value) } else { None }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Uint(value) => value.fmt(f),
            Value::Mac(mac) => mac.fmt(f),
            Value::Ip(ip) => ip.fmt(f),
            Value::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Value::Text(text) => escape(text, f),
            Value::Name([]) => f.write_str("<Root>"),
            Value::Name(mut labels) => {
                while let Some((&len, rest)) = labels.split_first() {
                    let (label, rest) = rest.split_at(rest.len().min(len.into()));
                    escape(label, f)?;
                    if !rest.is_empty() {
                        f.write_char('.')?;
                    }
                    labels = rest;
                }
                Ok(())
            }
        }
    }
}

impl serde::Serialize for Value<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A path, or a message that quotes its input, may hold characters that would drive a terminal or reverse a line.
pub fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), "\u{fffd}")
}

fn escape(text: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\'' | '\\' => f.write_char(c)?,
                _ => write!(f, "{}", c.escape_debug())?,
            }
        }
        write!(f, "{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_air_cannot_drive_a_terminal() {
        assert_eq!(Value::Text(b"caf\xc3\xa9\x1b[2J\n\xff").to_string(), r"café\u{1b}[2J\n\xff");
        assert_eq!(Value::Name(b"\x03a\rb\x03org").to_string(), r"a\rb.org");
    }
}
