//! MAC addresses.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    pub const BROADCAST: Mac = Mac([0xff; 6]);

    /// Whether this is a multicast address or the broadcast address.
    pub const fn is_group(self) -> bool {
        self.0[0] & 1 != 0
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [b':'; 17];
        for (digits, byte) in text.chunks_mut(3).zip(self.0) {
            digits[..2].copy_from_slice(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
        }
        f.pad(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a MAC address: write six bytes in hex, such as 02:11:22:33:44:55")]
pub struct ParseMacError(String);

impl FromStr for Mac {
    type Err = ParseMacError;

    /// Takes `02:11:22:33:44:55`, `02-11-22-33-44-55`, `0211.2233.4455`, `021122-334455` and `021122334455`,
    /// and SNMP's `02 11 22 33 44 55` and `0x021122334455`.
    fn from_str(text: &str) -> Result<Mac, ParseMacError> {
        let error = || ParseMacError(text.to_owned());
        let groups: Vec<&str> = text.trim().trim_start_matches("0x").split([':', '-', '.', ' ']).collect();
        let width = 12 / groups.len();
        // macOS and `ether_ntoa` leave out the leading zero of a byte.
        let widths = if width == 2 { 1..=2 } else { width..=width };
        let is_hex = |group: &&str| widths.contains(&group.len()) && group.bytes().all(|c| c.is_ascii_hexdigit());
        if !matches!(groups.len(), 1 | 2 | 3 | 6) || !groups.iter().all(is_hex) {
            return Err(error());
        }
        let digits: String = groups.iter().map(|group| format!("{group:0>width$}")).collect();
        let [_, _, bytes @ ..] = u64::from_str_radix(&digits, 16).map_err(|_| error())?.to_be_bytes();
        Ok(Mac(bytes))
    }
}

impl Serialize for Mac {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Mac {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Mac, D::Error> {
        if !deserializer.is_human_readable() {
            return <[u8; 6]>::deserialize(deserializer).map(Mac);
        }
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_usual_spelling() {
        let spellings = "02:0A:22:33:44:ff,02-0a-22-33-44-FF,020a.2233.44ff,020a-2233-44ff,020a22-3344ff,020a223344ff,\
                         2:a:22:33:44:ff,02 0A 22 33 44 FF ,0x020a223344ff";
        for text in spellings.split(',') {
            assert_eq!(text.parse::<Mac>().unwrap().to_string(), "02:0a:22:33:44:ff");
        }
        for text in
            ["", "02:11:22:33:44", "02:11:22:33:44:55:66", "+21122334455", "02:11:22:33:44:5g", "0211.22.334455"]
        {
            assert!(text.parse::<Mac>().is_err(), "{text}");
        }
    }
}
