//! BPF filters for packets that did not come through the kernel's.

use std::collections::HashMap;

use pcap::{BpfProgram, Capture, Linktype};

use super::pcap::MAX_PACKET;
use crate::wire::Link;

/// An expression, compiled for each link type when its first packet comes.
pub(super) struct Filter {
    expression: String,
    asks_length: bool,
    programs: HashMap<u32, Result<BpfProgram, String>>,
    padded: Vec<u8>,
}

impl Filter {
    pub fn new(expression: &str) -> Filter {
        let mut words = expression.split(|c: char| !c.is_ascii_alphanumeric());
        let asks_length = words.any(|word| matches!(word, "len" | "length" | "less" | "greater"));
        Filter { expression: expression.to_owned(), asks_length, programs: HashMap::new(), padded: Vec::new() }
    }

    /// Fails if the expression does not compile for this link type.
    pub fn matches(&mut self, link_type: u32, data: &[u8], wire_len: usize) -> Result<bool, &str> {
        /// Files and libpcap number raw IP differently.
        const RAW_IP: (u32, i32) = (101, 12);
        if Link::from_dlt(link_type).is_none() {
            return Ok(false);
        }
        let link_type = link_type & 0xffff;
        let program = self.programs.entry(link_type).or_insert_with(|| {
            let dlt = Linktype(if link_type == RAW_IP.0 { RAW_IP.1 } else { link_type as i32 });
            let program = Capture::dead(dlt).and_then(|capture| capture.compile(&self.expression, true));
            program.map_err(|error| refusal(&self.expression, &error))
        });
        let program = program.as_ref().map_err(String::as_str)?;
        // A filter's length is that on the wire, but the `pcap` crate passes on only that of the bytes.
        if self.asks_length && wire_len > data.len() {
            data.clone_into(&mut self.padded);
            self.padded.resize(wire_len.min(MAX_PACKET), 0);
            return Ok(program.filter(&self.padded));
        }
        Ok(program.filter(data))
    }
}

pub(super) fn refusal(expression: &str, error: &pcap::Error) -> String {
    format!("the filter {expression:?} does not compile ({error}). `man pcap-filter` gives the syntax")
}
