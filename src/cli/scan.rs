//! `airlint scan`: alerts for capture files.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Result, ensure};
use serde::Serialize;

use super::progress::Progress;
use super::scoring::Scoring;
use crate::capture::capture_files;
use crate::detect::{Alert, Observer, Scored};
use crate::report::doubts::{self, Unheard};
use crate::report::evidence::Folder;
use crate::report::findings::{Findings, LinkScore};
use crate::report::html::{Capture, Page};
use crate::report::text;
use crate::wire::plain;

/// Find faults in capture files
///
/// It prints at the end of each file; `airlint run -r -` follows a pipe that has none. Exits 0 whether or not it finds
/// any fault, and 1 if a file could not be read.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint scan lobby.pcap
  airlint scan lobby.pcap --html report.html --evidence frames/
  airlint scan --merge --json ring-buffer/")]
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
    /// Also write a report: one page, with a timeline and a ladder diagram for each incident
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write each incident's frames into this folder, as annotated pcapng without secrets
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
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

struct Observers<'a>(&'a mut Findings, Option<&'a mut Page>, &'a mut Unheard);

impl Observer for Observers<'_> {
    fn alert(&mut self, alert: &Alert) {
        self.0.alert(alert);
        self.1.iter_mut().for_each(|page| page.alert(alert));
    }

    fn scored(&mut self, scored: &Scored) {
        self.0.scored(scored);
        self.1.iter_mut().for_each(|page| page.scored(scored));
        self.2.scored(scored);
    }
}

pub fn run(Args { files, json, links, merge, html, evidence, scoring }: Args) -> Result<()> {
    let files = capture_files(&files)?;
    let (mut detector, settings, detect) = scoring.detector()?;
    let mut folder = evidence.map(Folder::create).transpose()?;
    let mut page = html.map(|path| Page::create(path, &detector)).transpose()?;
    let (mut out, mut unheard) = (BufWriter::new(anstream::stdout().lock()), Unheard::new(&detect));
    let (mut totals, mut printed, mut read) = (Totals::default(), Ok(()), Ok(()));
    let sources = files.chunks(if merge { files.len().max(1) } else { 1 });
    let progress = Progress::new("scanning", Some(sources.len()));
    for source in sources {
        let mut findings = Findings::default();
        // What was found before a file turned unreadable is still reported, and so are the other files.
        let reading = detector.scan(source, &settings, &mut Observers(&mut findings, page.as_mut(), &mut unheard));
        progress.advance();
        let (alerts, names) = (findings.alerts(), source.iter().map(|path| path.display().to_string()).collect());
        let mut capture = Capture { files: names, frames_scored: findings.frames_scored, ..Capture::default() };
        printed = printed.and_then(|()| {
            progress.bar.suspend(|| match links {
                true => print(&mut out, json, findings.links(&capture.files), link_text),
                false => print(&mut out, json, alerts.iter().copied(), |alert| text::alert(alert)),
            })
        });
        // A reader such as `head` may leave early, and the files are still owed.
        if printed.is_err() && page.is_none() && folder.is_none() {
            break;
        }
        let warn = |doubt: String| progress.bar.suspend(|| eprintln!("airlint: {doubt}"));
        match reading {
            Ok(reading) => {
                capture.frames = reading.counts.frames;
                capture.doubts.extend(doubts::of_reading(&reading).map(Into::into));
                capture.doubts.iter().for_each(|doubt| warn(format!("{}: {doubt}", plain(&capture.files[0]))));
            }
            Err(error) => {
                totals.unread += 1;
                capture.doubts.push(format!("{error:#}"));
                if source.len() == files.len() {
                    read = Err(error);
                } else {
                    warn(format!("{error:#}"));
                }
            }
        }
        totals.frames += capture.frames;
        totals.scored += findings.frames_scored;
        totals.joins += findings.joins;
        totals.incidents += alerts.len();
        let saved = alerts.iter().map(|alert| folder.as_mut().map_or(Ok(None), |folder| folder.save(alert)));
        let saved = saved.collect::<Result<Vec<_>>>()?;
        if let Some(page) = &mut page {
            page.add(capture, alerts.into_iter().zip(saved));
        }
    }
    drop(progress);
    let Totals { frames, scored, joins, incidents, unread } = totals;
    let doubts = if frames > 0 { unheard.doubts() } else { Vec::new() };
    page.map(|page| page.write(doubts.clone())).transpose()?;
    read?;
    printed?;
    doubts.iter().for_each(|doubt| eprintln!("airlint: {doubt}"));
    if !json {
        eprintln!("incidents: {incidents}, joins completed: {joins}, frames seen: {frames}, frames scored: {scored}");
    }
    ensure!(unread == 0, "{unread} of {} files could not be read", files.len());
    Ok(())
}

fn print<T: Serialize>(
    out: &mut impl Write,
    json: bool,
    items: impl Iterator<Item = T>,
    text: fn(&T) -> String,
) -> io::Result<()> {
    for item in items {
        if json {
            serde_json::to_writer(&mut *out, &item)?;
        } else {
            out.write_all(text(&item).as_bytes())?;
        }
        writeln!(out)?;
    }
    out.flush()
}

fn link_text(LinkScore { file, station, bssid, score }: &LinkScore) -> String {
    format!("{score:5.1}  {station} -> {bssid}  {}", plain(file))
}
