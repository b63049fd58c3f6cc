//! `airlint explain`: one stream as the model saw it.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::scoring::Scoring;
use crate::detect::{Observer, Scored};
use crate::report::explanation::Explanation;
use crate::wire::Mac;

/// Show a station's frames field by field, with each loss and what was expected
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint scan lobby.pcap --links    # lists its stations
  airlint explain lobby.pcap --station 02:11:22:33:44:55")]
pub struct Args {
    /// A pcap or pcapng file, or - for standard input
    file: PathBuf,
    /// The station's address, or a BSSID for the changes in its beacons
    #[arg(long, value_name = "MAC")]
    station: Mac,
    /// Print a line of JSON for each frame
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scoring: Scoring,
}

struct Printer<W> {
    out: W,
    station: Mac,
    json: bool,
    threshold: f32,
    found: bool,
    written: io::Result<()>,
}

pub fn run(Args { file, station, json, scoring }: Args) -> Result<()> {
    let (detector, settings, _) = scoring.detector()?;
    let (out, threshold) = (BufWriter::new(anstream::stdout().lock()), detector.threshold());
    let mut printer = Printer { out, station, json, threshold, found: false, written: Ok(()) };
    detector.explaining_all().scan(&[file], &settings, &mut printer)?;
    printer.written?;
    ensure!(
        printer.found,
        "nothing of {station} was scored in this capture; `airlint scan --links` lists its stations"
    );
    Ok(printer.out.flush()?)
}

impl<W: Write> Observer for Printer<W> {
    fn scored(&mut self, scored: &Scored) {
        let Some(explanation) = Explanation::of(scored, self.station).filter(|_| self.written.is_ok()) else { return };
        let is_first = !std::mem::replace(&mut self.found, true);
        self.written = if self.json {
            serde_json::to_writer(&mut self.out, &explanation).map_err(Into::into).and_then(|()| writeln!(self.out))
        } else {
            let heading = if is_first { Explanation::heading(self.threshold) } else { String::new() };
            write!(self.out, "{heading}{}", explanation.text(self.threshold))
        };
    }
}
