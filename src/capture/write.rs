//! Writes pcapng files.

use std::io::Write;

use anyhow::Result;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;

use super::Timestamp;

/// A packet to be written.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// A time before 1970 is written as 1970.
    pub time: Timestamp,
    pub data: &'a [u8],
    pub wire_len: usize,
    pub comment: Option<&'a str>,
}

impl<'a> Record<'a> {
    /// A whole packet without a comment.
    pub fn new(time: Timestamp, data: &'a [u8]) -> Record<'a> {
        Record { time, data, wire_len: data.len(), comment: None }
    }
}

/// Writes one section with one interface, and flushes `out`.
pub fn write_pcapng<'a>(out: impl Write, link_type: u32, records: impl IntoIterator<Item = Record<'a>>) -> Result<()> {
    let mut writer = PcapNgWriter::new(out)?;
    let mut interface = InterfaceDescriptionBlock::new((link_type & 0xffff).into(), 0);
    interface.options.push(InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO));
    writer.write_pcapng_block(interface)?;
    for Record { time, data, wire_len, comment } in records {
        let comment = comment.map(|text| EnhancedPacketOption::Common(CommonOption::Comment(text.into())));
        writer.write_pcapng_block(EnhancedPacketBlock {
            interface_id: 0,
            timestamp: time.since(Timestamp(0)),
            original_len: wire_len.max(data.len()).try_into()?,
            data: data.into(),
            options: comment.into_iter().collect(),
        })?;
    }
    Ok(writer.into_inner().flush()?)
}
