//! An alert's frames as a pcapng, with packet comments where Wireshark should be pointed.

use anyhow::Result;

use super::text;
use crate::capture::{Record, write_pcapng};
use crate::detect::Alert;
use crate::triage::FrameEvent;
use crate::wire::build::{Draft, RADIOTAP};
use crate::wire::{Frame, Framing, Radio};

const FCS_LEN: usize = 4;

pub fn pcapng(alert: &Alert) -> Result<Vec<u8>> {
    let packets: Vec<_> = alert.frames.iter().map(|frame| (frame, packet(frame), comment(alert, frame))).collect();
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

/// With a radiotap header and a new FCS, and without the driver's padding.
fn packet(event: &FrameEvent) -> Vec<u8> {
    let unpadded = Frame::parse(&event.bytes, Framing { padded: false, ..event.framing }).ok();
    let parts =
        unpadded.zip(event.frame()).map(|(unpadded, frame)| [&event.bytes[..unpadded.header_len()], frame.body()]);
    Draft(parts.unwrap_or([&event.bytes, &[]]).concat()).radiotap_at(Radio { mhz: event.mhz, dbm: event.dbm })
}

fn comment(alert: &Alert, frame: &FrameEvent) -> Option<String> {
    let flagged = alert.fields.iter().filter(|field| field.frame == Some(frame.number));
    let lines: Vec<_> =
        flagged.map(|field| anstream::adapter::strip_str(text::field(field).trim()).to_string()).collect();
    (!lines.is_empty()).then(|| format!("airlint {}: {}\n{}", alert.cause.name(), alert.summary, lines.join("\n")))
}
