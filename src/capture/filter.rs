//! BPF filters for packets that did not come through the kernel's.

use std::collections::hash_map::{Entry, HashMap};

use pcap::{BpfProgram, Capture, Linktype};

use super::Unreadable;
use crate::wire::Link;

/// An expression, compiled for each link type when its first packet comes.
pub(super) struct Filter {
    expression: String,
    programs: HashMap<u32, BpfProgram>,
}

impl Filter {
    pub fn new(expression: &str) -> Filter {
        Filter { expression: expression.to_owned(), programs: HashMap::new() }
    }

    pub fn matches(&mut self, link_type: u32, data: &[u8]) -> Result<bool, Unreadable> {
        /// Files and libpcap number raw IP differently.
        const RAW_IP: (u32, i32) = (101, 12);
        if Link::from_dlt(link_type).is_none() {
            return Ok(false);
        }
        let link_type = link_type & 0xffff;
        let program = match self.programs.entry(link_type) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let dlt = Linktype(if link_type == RAW_IP.0 { RAW_IP.1 } else { link_type as i32 });
                let program = Capture::dead(dlt).and_then(|capture| capture.compile(&self.expression, true));
                entry.insert(program.map_err(|error| Unreadable::Filter(refusal(&self.expression, &error)))?)
            }
        };
        Ok(program.filter(data))
    }
}

pub(super) fn refusal(expression: &str, error: &pcap::Error) -> String {
    format!("the filter {expression:?} does not compile ({error}). `man pcap-filter` gives the syntax")
}
