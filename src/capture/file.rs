//! Capture files and pipes as a source.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Result, ensure};

use super::filter::Filter;
use super::input::{Input, Item, Located};
use super::pcap::Pcap;
use super::pcapng::Pcapng;
use super::{FileError, Next, Packet, Source, Timestamp, Unreadable};
use crate::wire::{self, Link, Value};

/// Opens a pcap or pcapng file, which may be compressed with gzip. `-` is standard input.
pub fn open_file(path: &Path) -> Result<FileSource> {
    if path == Path::new("-") {
        ensure!(!io::stdin().is_terminal(), "`-` reads standard input, which is a terminal: pipe a capture into it");
        return open_reader("standard input", io::stdin());
    }
    match File::open(path) {
        Ok(file) => open_reader(&name_of(path), file),
        Err(error) => Err(FileError { name: name_of(path), reason: error.into() }.into()),
    }
}

/// Like [`open_file`], for any stream. Errors call it `name`.
pub fn open_reader(name: &str, reader: impl Read + Send + 'static) -> Result<FileSource> {
    FileSource::open(name, reader).map_err(|reason| FileError { name: name.to_owned(), reason }.into())
}

/// A path as it is safe to print.
pub(super) fn name_of(path: &Path) -> String {
    Value::Text(path.as_os_str().as_encoded_bytes()).to_string()
}

pub struct FileSource {
    name: String,
    input: Input,
    format: Format,
    filter: Option<Filter>,
    number: u64,
    time: Timestamp,
    first_link_type: Option<u32>,
    has_wifi: bool,
}

enum Format {
    Pcap(Pcap),
    Pcapng(Pcapng),
}

impl FileSource {
    fn open(name: &str, reader: impl Read + Send + 'static) -> Result<FileSource, Unreadable> {
        let mut input = Input::new(reader).map_err(|error| match error.kind() {
            io::ErrorKind::IsADirectory => Unreadable::Folder,
            _ => error.into(),
        })?;
        let format = match input.peek(4)? {
            Some(start) if Pcap::recognises(start) => Format::Pcap(Pcap::open(&mut input)?),
            Some(start) if Pcapng::recognises(start) => Format::Pcapng(Pcapng::open(&mut input)?),
            _ => return Err(Unreadable::foreign(input.buffered())),
        };
        let first_link_type = if let Format::Pcap(pcap) = &format { Some(pcap.link_type) } else { None };
        if first_link_type.is_some_and(|link_type| Link::from_dlt(link_type).is_none()) {
            return Err(Unreadable::NoWifi { link_type: first_link_type });
        }
        let (name, time, has_wifi) = (name.to_owned(), Timestamp::default(), first_link_type.is_some_and(is_radio));
        Ok(FileSource { name, input, format, filter: None, number: 0, time, first_link_type, has_wifi })
    }

    /// Passes only the packets that match a BPF expression, as `tcpdump` takes it. They keep their numbers.
    pub fn with_filter(self, expression: &str) -> FileSource {
        FileSource { filter: Some(Filter::new(expression)), ..self }
    }

    /// After [`Next::End`]: whether the file ended in the middle of a record, as when its writer was killed.
    pub fn was_cut_off(&self) -> bool {
        self.input.cut
    }

    #[inline]
    fn advance(&mut self) -> Result<Option<Located>, Unreadable> {
        loop {
            let item = match &mut self.format {
                Format::Pcap(pcap) => pcap.next(&mut self.input, self.number)?,
                Format::Pcapng(pcapng) => pcapng.next(&mut self.input, self.number)?,
            };
            match item {
                Some(Item::Packet(packet)) => {
                    self.number += 1;
                    self.time = packet.time.unwrap_or(self.time);
                    let data = self.input.at(packet.data.clone());
                    self.has_wifi = self.has_wifi || holds_frame(packet.link_type, data, packet.wire_len);
                    match self.filter.as_mut().map(|filter| filter.matches(packet.link_type, data, packet.wire_len)) {
                        None | Some(Ok(true)) => return Ok(Some(packet)),
                        // A filter for frames does not compile for a wired interface that shares their file.
                        Some(Err(refusal)) if holds_frame(packet.link_type, data, packet.wire_len) => {
                            return Err(Unreadable::Filter(refusal.into()));
                        }
                        Some(_) => {}
                    }
                }
                Some(Item::Interface { link_type }) => {
                    self.first_link_type.get_or_insert(link_type);
                    self.has_wifi |= is_radio(link_type);
                }
                Some(Item::Numbered) => self.number += 1,
                Some(Item::Other) => {}
                None if self.has_wifi => return Ok(None),
                None => return Err(Unreadable::NoWifi { link_type: self.first_link_type }),
            }
        }
    }
}

fn is_radio(link_type: u32) -> bool {
    Link::from_dlt(link_type).is_some_and(Link::is_radio)
}

fn holds_frame(link_type: u32, data: &[u8], wire_len: usize) -> bool {
    Link::from_dlt(link_type).is_some_and(|link| wire::unwrap(link, data, wire_len).is_ok())
}

impl Source for FileSource {
    fn next(&mut self) -> Result<Next<'_>> {
        let packet = self.advance().map_err(|reason| FileError { name: self.name.clone(), reason })?;
        let Some(Located { link_type, data, wire_len, .. }) = packet else { return Ok(Next::End) };
        let (wire_len, data) = (wire_len.max(data.len()), self.input.at(data));
        Ok(Next::Packet(Packet { number: self.number, time: self.time, link_type, data, wire_len }))
    }
}
