//! `airlint scan`: alerts for capture files.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::scoring::Scoring;
use crate::capture::capture_files;
use crate::report::findings::{Findings, LinkScore};
use crate::report::text::{self, plain};
use crate::triage::Reading;

/// Find faults in capture files
///
/// Exits 0 whether or not it finds any, and 1 if a file could not be read.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint scan lobby.pcap\n  airlint scan --merge --json ring-buffer/")]
pub struct Args {
    /// pcap or pcapng files (gzipped or not), folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print a line of JSON for each incident
    #[arg(long)]
    json: bool,
    /// List every link with its highest score, instead of the incidents
    #[arg(long)]
    links: bool,
    /// Read all files as one capture, in order of time
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    scoring: Scoring,
}

#[derive(Default)]
struct Totals {
    frames: u64,
    scored: u64,
    joins: u64,
    incidents: usize,
    unread: usize,
}

pub fn run(args: Args) -> Result<()> {
    let files = capture_files(&args.files)?;
    let (mut detector, settings) = args.scoring.detector()?;
    let mut out = BufWriter::new(anstream::stdout().lock());
    let mut totals = Totals::default();
    for source in files.chunks(if args.merge { files.len().max(1) } else { 1 }) {
        let mut findings = Findings::default();
        // What was found before a file turned unreadable is still reported, and so are the other files.
        let reading = detector.scan(source, &settings, &mut findings);
        let names: Vec<_> = source.iter().map(|path| path.display().to_string()).collect();
        if args.links {
            findings.links(&names).try_for_each(|link| print(&mut out, args.json, &link, link_text))?;
        } else {
            findings.alerts().into_iter().try_for_each(|alert| print(&mut out, args.json, alert, text::alert))?;
        }
        out.flush()?;
        totals.scored += findings.frames_scored;
        totals.joins += findings.joins;
        totals.incidents += findings.alerts().len();
        match reading {
            Ok(reading) => {
                totals.frames += reading.counts.frames;
                doubts(&reading).for_each(|doubt| eprintln!("airlint: {}: {doubt}", plain(&names[0])));
            }
            Err(error) if source.len() == files.len() => return Err(error),
            Err(error) => {
                totals.unread += 1;
                eprintln!("airlint: {error:#}");
            }
        }
    }
    let Totals { frames, scored, joins, incidents, unread } = totals;
    if !args.json {
        eprintln!("incidents: {incidents}, joins completed: {joins}, frames seen: {frames}, frames scored: {scored}");
    }
    ensure!(unread == 0, "{unread} of {} files could not be read", files.len());
    Ok(())
}

fn print<T: Serialize>(out: &mut impl Write, json: bool, item: &T, text: fn(&T) -> String) -> io::Result<()> {
    if json {
        serde_json::to_writer(&mut *out, item)?;
    } else {
        out.write_all(text(item).as_bytes())?;
    }
    writeln!(out)
}

fn link_text(LinkScore { file, station, bssid, score }: &LinkScore) -> String {
    format!("{score:5.1}  {station} -> {bssid}  {}", plain(file))
}

/// Reasons not to take a quiet result for a healthy network.
fn doubts(reading: &Reading) -> impl Iterator<Item = &'static str> {
    let counts = reading.counts;
    [
        (reading.cut_off, "the capture ends in the middle of a packet, which is left out"),
        (reading.damaged, "the sniffer garbles many frames, so their damaged parts were not judged"),
        (counts.corrupt > counts.frames / 2, "most frames failed their checksum and were not judged"),
        (counts.frames == 0, "the capture holds no 802.11 frames"),
        (counts.evicted > 0, "more links were active than can be followed, so the quietest were forgotten"),
    ]
    .into_iter()
    .filter_map(|(holds, doubt)| holds.then_some(doubt))
}
