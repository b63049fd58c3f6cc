//! A scan as one page that needs nothing else. Its data is JSON, which the scripts beside this file draw.

use std::fs::{self, File, OpenOptions};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::ladder::{Ladder, Ladders, MAX_LADDERS};
use super::text;
use crate::capture::Timestamp;
use crate::detect::{Alert, Detector, Observer, Scored};

const DOCTYPE: &str = "<!doctype html>";
const STYLES: [&str; 2] = [include_str!("page.css"), include_str!("ladder.css")];
const SCRIPTS: [&str; 5] = [
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("ladder.js"),
    include_str!("incident.js"),
    include_str!("page.js"),
];

/// One file, or several that were merged.
#[derive(Default, Serialize)]
pub struct Capture {
    pub files: Vec<String>,
    pub frames: u64,
    pub frames_scored: u64,
    /// Why it could not be read, or why its quiet may not mean health.
    pub doubts: Vec<String>,
}

#[derive(Serialize)]
struct Incident {
    #[serde(flatten)]
    alert: Alert,
    ladder: Option<Ladder>,
    /// The name of its pcapng file, if one was written.
    evidence: Option<String>,
}

#[derive(Serialize)]
struct Data {
    version: &'static str,
    model: String,
    threshold: f32,
    max_ladders: usize,
    captures: Vec<Capture>,
    /// Those that concern no one capture.
    doubts: Vec<String>,
    /// When each join was completed.
    joins: Vec<Timestamp>,
    incidents: Vec<Incident>,
}

pub struct Page {
    path: PathBuf,
    ladders: Ladders,
    data: Data,
}

impl Page {
    /// Fails now, and not after a long scan, if `path` cannot take the page.
    pub fn create(path: PathBuf, detector: &Detector) -> Result<Self> {
        claim(&path).with_context(|| format!("cannot write the page {path:?}"))?;
        let (captures, doubts, joins, incidents) = Default::default();
        let (version, model, threshold) =
            (env!("CARGO_PKG_VERSION"), detector.model().id().into(), detector.threshold());
        let data = Data { version, model, threshold, max_ladders: MAX_LADDERS, captures, doubts, joins, incidents };
        Ok(Self { path, ladders: Ladders::new(detector.model().clone()), data })
    }

    /// Adds the source that was just observed. Each alert comes with the name of its evidence.
    pub fn add<'a>(&mut self, capture: Capture, alerts: impl IntoIterator<Item = (&'a Alert, Option<String>)>) {
        self.data.captures.push(capture);
        for (alert, evidence) in alerts {
            let (ladder, alert) = (self.ladders.take(alert), Alert { frames: Vec::new(), ..alert.clone() });
            self.data.incidents.push(Incident { alert, ladder, evidence });
        }
        self.ladders.end_source();
    }

    pub fn write(mut self, doubts: Vec<String>) -> Result<()> {
        self.data.doubts = doubts;
        // In a script element only `<` can begin markup, and in JSON it occurs only inside strings.
        let inert = |json: String| json.replace('<', "\\u003c");
        let page = format!(
            include_str!("page.html"),
            style = STYLES.concat(),
            plain = self.data.incidents.iter().map(|incident| plain(&incident.alert)).collect::<String>(),
            count = self.data.incidents.len(),
            data = inert(serde_json::to_string(&self.data)?),
            cells = inert(self.ladders.cells.json()),
            script = SCRIPTS.concat(),
        );
        fs::write(&self.path, page).with_context(|| format!("cannot write the page {:?}", self.path))
    }
}

impl Observer for Page {
    fn alert(&mut self, alert: &Alert) {
        self.ladders.alert(alert);
    }

    fn scored(&mut self, scored: &Scored) {
        self.data.joins.extend(scored.moment.outcome.joined.map(|_| scored.moment.time));
        self.ladders.scored(scored);
    }
}

/// `scan --html *.pcap` must not cost the first capture.
fn claim(path: &Path) -> Result<()> {
    ensure!(path != "-", "standard output has the incidents; name a file, as in --html report.html");
    if path.is_file() {
        let mut start = Vec::new();
        File::open(path)?.take(DOCTYPE.len() as u64).read_to_end(&mut start)?;
        let is_page = start.is_empty() || start.eq_ignore_ascii_case(DOCTYPE.as_bytes());
        ensure!(is_page, "that file holds something else; name a new one, as in --html report.html");
    }
    OpenOptions::new().append(true).create(true).open(path)?;
    Ok(())
}

/// For viewers that run no scripts, and for the clipboard.
fn plain(alert: &Alert) -> String {
    let text = anstream::adapter::strip_str(&text::alert(alert)).to_string();
    format!("<pre>{}</pre>\n", text.replace('&', "&amp;").replace('<', "&lt;"))
}
