//! `airlint dissect`: every field of every frame.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::Result;
use serde::{Serialize, Serializer};

use crate::capture::{self, Next, Packet, Source};
use crate::wire::{self, Fault, Fcs, Field, Layer, Link, Problem, Radio, Sink, Value};

/// Print every field of every frame, under Wireshark's names
///
/// Unlike all other output, this includes nonces, MICs, PMKIDs and EAP identities.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint dissect lobby.pcap --filter 'type mgt subtype auth'
  airlint dissect lobby.pcap --json")]
pub struct Args {
    /// A pcap or pcapng file, or - for standard input
    file: PathBuf,
    /// Print a line of JSON for each frame
    #[arg(long)]
    json: bool,
    /// Print only the packets that match this BPF expression: tcpdump's syntax, and not Wireshark's
    #[arg(long, value_name = "BPF")]
    filter: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let mut source = capture::open_file(&args.file)?;
    if let Some(expression) = &args.filter {
        source = source.with_filter(expression);
    }
    let (is_pipe, mut is_empty) = (!args.file.is_file(), true);
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    while let Next::Packet(packet) = source.next()? {
        let Some(dissection) = Dissection::of(packet) else { continue };
        is_empty = false;
        if args.json {
            dissection.json(&mut out)?;
        } else {
            dissection.text(&mut out)?;
        }
        if is_pipe {
            out.flush()?;
        }
    }
    out.flush()?;
    if is_empty {
        eprintln!("airlint: the capture holds no 802.11 frames{}", args.filter.map_or("", |_| " that match"));
    }
    if source.was_cut_off() {
        eprintln!("airlint: the capture ends in the middle of a packet, which is left out");
    }
    Ok(())
}

struct Dissection<'a> {
    packet: Packet<'a>,
    radio: Radio,
    fcs: Fcs,
    parts: Vec<Part<'a>>,
}

enum Part<'a> {
    Layer(Layer),
    Field(Field, Value<'a>),
    Fault(Fault),
}

impl<'a> Sink<'a> for Dissection<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, _: Range<usize>) {
        self.parts.push(Part::Field(field, value));
    }

    fn container(&mut self, field: Field, value: Value<'a>) {
        self.parts.push(Part::Field(field, value));
    }

    fn layer(&mut self, layer: Layer) {
        self.parts.push(Part::Layer(layer));
    }

    fn fault(&mut self, fault: Fault) {
        self.parts.push(Part::Fault(fault));
    }
}

impl<'a> Dissection<'a> {
    /// `None` for a packet that is not 802.11.
    fn of(packet: Packet<'a>) -> Option<Dissection<'a>> {
        let mut dissection = Dissection { packet, radio: Radio::default(), fcs: Fcs::Absent, parts: Vec::new() };
        match wire::unwrap(Link::from_dlt(packet.link_type)?, packet.data, packet.wire_len) {
            Ok(mpdu) => {
                (dissection.radio, dissection.fcs) = (mpdu.radio, mpdu.fcs());
                wire::dissect(&mpdu.frame, &mut dissection);
            }
            Err(Fault { problem: Problem::NoFrame, .. }) => return None,
            Err(fault) => dissection.fault(fault),
        }
        Some(dissection)
    }

    fn text(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "frame {}  {}  {} bytes", self.packet.number, self.packet.time, self.packet.wire_len)?;
        if let Some(channel) = self.radio.channel() {
            write!(out, "  channel {channel}")?;
        }
        if let Some(dbm) = self.radio.dbm {
            write!(out, "  {dbm} dBm")?;
        }
        writeln!(out, "{}", if matches!(self.fcs, Fcs::Wrong | Fcs::Flagged) { "  bad FCS" } else { "" })?;
        self.parts.iter().try_for_each(|part| match *part {
            Part::Layer(layer) => writeln!(out, "  {}", layer.name()),
            Part::Field(Field::Ssid, Value::Bytes(name)) => writeln!(out, "    {}: {}", Field::Ssid, Value::Text(name)),
            Part::Field(field, value) => writeln!(out, "    {field}: {value}"),
            Part::Fault(fault) => writeln!(out, "    malformed: {fault}"),
        })
    }

    fn json(&self, out: &mut impl Write) -> io::Result<()> {
        let mut line = Line { frame: self.packet.number, fields: Vec::new(), faults: Vec::new() };
        for part in &self.parts {
            match *part {
                Part::Layer(_) => {}
                Part::Field(field, value) => line.fields.push((field, value)),
                Part::Fault(fault) => line.faults.push(fault.to_string()),
            }
        }
        line.fields.sort_by_key(|&(field, _)| field);
        serde_json::to_writer(&mut *out, &line)?;
        writeln!(out)
    }
}

#[derive(Serialize)]
struct Line<'a> {
    frame: u64,
    #[serde(serialize_with = "by_name")]
    fields: Vec<(Field, Value<'a>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
}

fn by_name<S: Serializer>(sorted: &[(Field, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    struct Values<'a>(&'a [(Field, Value<'a>)]);
    impl Serialize for Values<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.iter().map(|(_, value)| value))
        }
    }
    serializer.collect_map(sorted.chunk_by(|a, b| a.0 == b.0).map(|repeats| (repeats[0].0.name(), Values(repeats))))
}
