//! All that a scorer needs, besides the events, to go on where another stopped. It is deflated JSON.

use std::io::{Read, Write};

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::{Deserialize, Serialize};

use super::radio::{Key, Progress};
use crate::capture::Timestamp;
use crate::detect::Memory;

const VERSION: u8 = 1;
pub const MAX_BYTES: usize = 1_000_000;
/// A broker's `max_payload` counts the headers too.
const HEADERS: usize = 1024;
const MAX_INFLATED: usize = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Bookmark {
    /// The scorer that wrote it.
    pub owner: u64,
    pub place: Place,
    /// A source that has ended has no memory.
    pub radios: Vec<(Key, Progress, Option<Memory>)>,
}

/// In the stream's sequence numbers.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// No open episode needs a batch up to here.
    pub settled: u64,
    /// The last batch that was read, and when the broker got it.
    pub read: u64,
    pub time: Timestamp,
}

impl Bookmark {
    /// With too many open incidents, the sources that have most forget their stalest.
    pub fn encode(&mut self, max_payload: usize) -> Result<Vec<u8>> {
        let most = MAX_BYTES.min(max_payload.saturating_sub(HEADERS));
        loop {
            let (json, mut deflater) =
                (serde_json::to_vec(self)?, DeflateEncoder::new(vec![VERSION], Compression::new(3)));
            deflater.write_all(&json)?;
            let bytes = deflater.finish()?;
            if bytes.len() <= most && json.len() <= MAX_INFLATED {
                return Ok(bytes);
            }
            let memories: Vec<_> = self.radios.iter_mut().filter_map(|(.., memory)| memory.as_mut()).collect();
            match memories.iter().map(|memory| memory.size()).max() {
                Some(size @ 1..) => memories.into_iter().for_each(|memory| memory.shrink(size / 2)),
                _ => bail!("its sources do not fit in a bookmark of {most} bytes"),
            }
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Bookmark> {
        let [VERSION, deflated @ ..] = bytes else { bail!("it is from another release of airlint") };
        let mut json = Vec::new();
        DeflateDecoder::new(deflated).take(MAX_INFLATED as u64).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}
