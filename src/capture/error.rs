//! Why a file cannot be read, and what to do about it.

use std::io;

/// The error of every file source, inside an [`anyhow::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{name}: {reason}")]
pub struct FileError {
    pub name: String,
    pub reason: Unreadable,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("this is a folder. Name a capture in it")]
    Folder,
    #[error("this is empty, not a capture. Check that the program which was to write it ran")]
    Empty,
    #[error("this capture ends inside its file header. Copy or capture it again")]
    NoHeader,
    #[error("this is {what}, not a pcap or pcapng capture. {advice}")]
    Foreign { what: &'static str, advice: &'static str },
    #[error(
        "this capture holds no 802.11 frames ({}). Capture on a Wi-Fi interface in monitor mode, \
         such as with `tcpdump -I -i wlan0 -w FILE`",
        link_name(*.link_type)
    )]
    NoWifi { link_type: Option<u32> },
    #[error("this capture is damaged after packet {after}: {what}. `pcapfix` may be able to repair it")]
    Damaged { after: u64, what: &'static str },
    #[error(
        "the record after packet {after} claims {len} bytes and the limit is {limit}, so the capture is probably \
         damaged. `pcapfix` may be able to repair it"
    )]
    TooLong { after: u64, len: usize, limit: usize },
    #[error("{0}")]
    Filter(String),
}

pub(super) fn link_name(link_type: Option<u32>) -> String {
    match link_type.map(|link_type| link_type & 0xffff) {
        None => "it names no interface".into(),
        Some(number) => match pcap::Linktype(number as i32).get_description() {
            Ok(name) => format!("its link type is {name}"),
            Err(_) => format!("its link type is {number}"),
        },
    }
}

impl Unreadable {
    /// What a file that starts with `start` is instead of a capture.
    pub(super) fn foreign(start: &[u8]) -> Unreadable {
        const CONVERT: &str = "Convert it with `editcap -F pcapng FILE OUT.pcapng`";
        const SAVE: &str = "Save the packets with Wireshark or `tcpdump -w FILE`";
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        let (what, advice) = match start {
            [] => return Unreadable::Empty,
            [b'P', b'K', 3 | 5, ..] => ("a zip archive", "Unpack it with `unzip`"),
            [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7-Zip archive", "Unpack it with `7z x`"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => ("compressed with zstd", "Pipe it in with `zstdcat FILE |` and name `-`"),
            [0xfd, b'7', b'z', b'X', ..] => ("compressed with xz", "Pipe it in with `xzcat FILE |` and name `-`"),
            [b'B', b'Z', b'h', ..] => ("compressed with bzip2", "Pipe it in with `bzcat FILE |` and name `-`"),
            [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with lz4", "Pipe it in with `lz4cat FILE |` and name `-`"),
            [0x1f, 0x8b, ..] => ("compressed twice", "Run `gunzip` on it once"),
            _ if start.get(257..262) == Some(b"ustar") => ("a tar archive", "Unpack it with `tar xf`"),
            [0x7f, b'v', b'e', b'r', ..] => ("an Omnipeek file", CONVERT),
            [b'G', b'M', b'B', b'U', ..] | [b'R', b'T', b'S', b'S', ..] => ("a Network Monitor file", CONVERT),
            [b'X', b'C', b'P', 0, ..] | [b'T', b'R', b'S', b'N', ..] => ("a Sniffer file", CONVERT),
            _ if start.starts_with(b"snoop\0") => ("a snoop file", CONVERT),
            _ if start.starts_with(b"ObserverPktBuffer") => ("an Observer file", CONVERT),
            _ if start.iter().take(512).all(is_text) => ("text", SAVE),
            _ => ("in an unknown format", "If Wireshark opens it, convert it with `editcap -F pcapng FILE OUT.pcapng`"),
        };
        Unreadable::Foreign { what, advice }
    }
}
