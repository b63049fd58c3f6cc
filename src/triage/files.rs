//! Capture files as one source of events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Counts, Event, Settings, Triage};
use crate::capture::{FileSource, Next, Packet, Source, Timestamp, open_file};

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub counts: Counts,
    /// The sensor garbles frames as a rule.
    pub damaged: bool,
    /// A file ended in the middle of a record.
    pub cut_off: bool,
}

/// Reads `paths` as one capture, merged by time, and hands over each event.
pub fn read_files(
    paths: &[PathBuf],
    settings: &Settings,
    mut each: impl FnMut(Event) -> Result<()>,
) -> Result<Reading> {
    let (mut triage, mut events, mut reading) = (Triage::new(settings), Vec::new(), Reading::default());
    let mut accept = |file: usize, packet: &Packet| {
        triage.file = file as u32;
        triage.packet(packet, &mut events);
        reading.damaged |= triage.damaged();
        events.drain(..).try_for_each(&mut each)
    };
    reading.cut_off = match paths {
        [path] => read_one(path, &mut accept)?,
        _ => merge(paths, &mut accept)?,
    };
    triage.finish(&mut events);
    events.into_iter().try_for_each(each)?;
    Ok(Reading { counts: triage.counts(), ..reading })
}

fn read_one(path: &Path, accept: &mut impl FnMut(usize, &Packet) -> Result<()>) -> Result<bool> {
    let mut source = open_file(path)?;
    while let Next::Packet(packet) = source.next()? {
        accept(0, &packet)?;
    }
    Ok(source.was_cut_off())
}

/// A file is open only while its time has come, so a ring buffer of any length can be merged.
fn merge(paths: &[PathBuf], accept: &mut impl FnMut(usize, &Packet) -> Result<()>) -> Result<bool> {
    ensure!(paths.iter().all(|path| path.is_file()), "only files can be merged: save the pipe's capture first");
    let mut due: BinaryHeap<Reverse<(Timestamp, usize)>> = BinaryHeap::new();
    for (file, path) in paths.iter().enumerate() {
        if let Next::Packet(first) = open_file(path)?.next()? {
            due.push(Reverse((first.time, file)));
        }
    }
    let mut open: Vec<Option<(FileSource, Packet<'static>, Vec<u8>)>> = paths.iter().map(|_| None).collect();
    let mut cut_off = false;
    while let Some(Reverse((_, file))) = due.pop() {
        let (mut source, mut data) = match open[file].take() {
            Some((source, waiting, data)) => {
                accept(file, &Packet { data: &data, ..waiting }).map(|()| (source, data))?
            }
            None => (open_file(&paths[file])?, Vec::new()),
        };
        if let Next::Packet(Packet { number, time, link_type, wire_len, data: bytes }) = source.next()? {
            bytes.clone_into(&mut data);
            due.push(Reverse((time, file)));
            open[file] = Some((source, Packet { number, time, link_type, wire_len, data: &[] }, data));
        } else {
            cut_off |= source.was_cut_off();
        }
    }
    Ok(cut_off)
}
