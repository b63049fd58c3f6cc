//! An alert's frames as a pcapng, with packet comments where Wireshark should be pointed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::text;
use crate::capture::{Record, write_pcapng};
use crate::detect::Alert;
use crate::triage::FrameEvent;
use crate::wire::Radio;
use crate::wire::build::{Draft, RADIOTAP};

const FCS_LEN: usize = 4;
/// Each comment begins with this.
const MARK: &str = "airlint ";
/// An alert's frames take less.
const MAX_BYTES: u64 = 1 << 20;

/// A folder that gets a file for each incident.
pub struct Folder {
    path: PathBuf,
    /// How often each id has come. Captures that overlap can share one.
    ids: HashMap<String, u32>,
}

impl Folder {
    pub fn create(path: PathBuf) -> Result<Self> {
        let writable = fs::create_dir_all(&path).and_then(|()| tempfile::tempfile_in(&path));
        writable
            .with_context(|| format!("cannot write evidence in {path:?}; name a folder, as in --evidence frames/"))?;
        Ok(Self { path, ids: HashMap::new() })
    }

    /// Gives the file's name, or `None` for an alert that rests on counts.
    pub fn save(&mut self, alert: &Alert) -> Result<Option<String>> {
        if alert.frames.is_empty() {
            return Ok(None);
        }
        let times = *self.ids.entry(alert.id.clone()).and_modify(|times| *times += 1).or_insert(1);
        let again = if times > 1 { format!("-{times}") } else { String::new() };
        let name = format!("{}-{}{again}.pcapng", alert.cause.name(), alert.id);
        let path = self.path.join(&name);
        fs::write(&path, pcapng(alert)?).with_context(|| format!("cannot write {path:?}"))?;
        Ok(Some(name))
    }
}

/// Replaces earlier evidence, but no other file: the capture itself has the same kind of name.
pub fn write(path: &Path, pcapng: &[u8]) -> Result<()> {
    let write = || {
        let mut old = Vec::new();
        if path.is_file() {
            File::open(path)?.take(MAX_BYTES).read_to_end(&mut old)?;
        }
        let has_mark = old.windows(MARK.len()).any(|bytes| bytes == MARK.as_bytes());
        let is_evidence = old.get(..4) == pcapng.get(..4) && (has_mark || pcapng.starts_with(&old));
        ensure!(old.is_empty() || is_evidence, "that file holds something else; name a new one");
        Ok(fs::write(path, pcapng)?)
    };
    write().with_context(|| format!("cannot write the evidence {path:?}"))
}

pub fn pcapng(alert: &Alert) -> Result<Vec<u8>> {
    of_frames(&alert.frames, |frame| comment(alert, frame))
}

pub(crate) fn of_frames(
    frames: &[Arc<FrameEvent>],
    comment: impl Fn(&FrameEvent) -> Option<String>,
) -> Result<Vec<u8>> {
    let packets: Vec<_> = frames.iter().map(|frame| (frame, packet(frame), comment(frame))).collect();
    let records = packets.iter().map(|(frame, packet, comment)| {
        // Wireshark calls a frame that ends early malformed, unless its length on the wire was greater.
        let (kept, wire_len) =
            if frame.framing.cut { (packet.len() - FCS_LEN, packet.len() + 1) } else { (packet.len(), 0) };
        Record { time: frame.time, data: &packet[..kept], wire_len, comment: comment.as_deref() }
    });
    let mut file = Vec::new();
    write_pcapng(&mut file, RADIOTAP, records)?;
    Ok(file)
}

/// As it was on the air, without a driver's padding or Cisco's swapped bytes. It gets a radiotap header and a new FCS.
fn packet(event: &FrameEvent) -> Vec<u8> {
    let mut bytes = event.bytes.to_vec();
    if let Some(frame) = event.frame() {
        frame.restore(&mut bytes);
    }
    Draft(bytes).radiotap_at(Radio { mhz: event.mhz, dbm: event.dbm })
}

fn comment(alert: &Alert, frame: &FrameEvent) -> Option<String> {
    let flagged = alert.fields.iter().filter(|field| field.frame == Some(frame.number));
    let lines: Vec<_> =
        flagged.map(|field| anstream::adapter::strip_str(text::field(field).trim()).to_string()).collect();
    (!lines.is_empty()).then(|| format!("{MARK}{}: {}\n{}", alert.cause.name(), alert.summary, lines.join("\n")))
}
