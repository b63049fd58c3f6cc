//! One stream, field by field, with each loss and what was expected.

use serde::Serialize;

use super::text::{BOLD, DIM, colour, expected};
use crate::capture::Timestamp;
use crate::detect::{Cause, FieldReport, Scored, Severity};
use crate::stream::StreamKey;
use crate::wire::Mac;

/// Below this loss, a field is shown without what was expected.
const NOTABLE: f32 = 0.7;

#[derive(Serialize)]
pub struct Explanation {
    /// For a silence, the last frame heard.
    pub frame: Option<u64>,
    pub time: Timestamp,
    pub station: Option<Mac>,
    pub bssid: Mac,
    /// The model starts afresh here.
    pub opens_episode: bool,
    pub score: f32,
    pub cause: Option<Cause>,
    pub fields: Vec<FieldReport>,
}

impl Explanation {
    /// What goes above the first [`Self::text`].
    pub fn heading(threshold: f32) -> String {
        let legend = format!(
            "A loss is a surprise, in nats. ! marks one that is {threshold:.1} above what healthy devices show."
        );
        format!("{DIM}{legend}\n  {:<52} {:<18} {:>5}{DIM:#}\n", "field", "seen", "loss")
    }

    /// `None` unless the moment belongs to the station, or to the BSS, with this address.
    pub fn of(scored: &Scored, address: Mac) -> Option<Self> {
        let (station, bssid) = match scored.moment.key {
            StreamKey::Station(link) if link.station == address => (Some(link.station), link.bssid),
            StreamKey::Bss(bssid) if bssid == address => (None, bssid),
            _ => return None,
        };
        let Scored { moment, score, cause, .. } = *scored;
        let frame = moment.frame().map(|frame| frame.number);
        let fields = scored.tokens.iter().map(|judged| judged.report(frame, scored.model)).collect();
        Some(Self { frame, time: moment.time, station, bssid, opens_episode: moment.opens, score, cause, fields })
    }

    /// Several lines, each with its line end. Fields from `threshold` up are marked.
    pub fn text(&self, threshold: f32) -> String {
        let alarm = colour(Severity::Error);
        let step = self.fields.first().map_or("(a kind of frame that this model does not know)", |step| &step.seen);
        let place = if step == "silence" { "after frame" } else { "frame" };
        let episode = if self.opens_episode {
            format!("{DIM}-- new episode with {} --{DIM:#}\n", self.bssid)
        } else {
            String::new()
        };
        let cause = self.cause.map(|cause| format!("  {alarm}{}{alarm:#}", cause.name())).unwrap_or_default();
        let (frame, time) = (self.frame.unwrap_or_default(), self.time);
        let mut text =
            format!("{episode}{BOLD}{place} {frame}  {step}{BOLD:#}  {time}  score {:.1}{cause}\n", self.score);
        for FieldReport { name, seen, loss, score, expected: values, .. } in &self.fields {
            let (mark, style) = match () {
                () if *score >= threshold => ('!', alarm),
                () if *loss >= NOTABLE => (' ', anstyle::Style::new()),
                () => (' ', DIM),
            };
            let instead = if *loss >= NOTABLE { format!("  expected {}", expected(values)) } else { String::new() };
            text += &format!("{style}{mark} {name:<52} {seen:<18} {loss:5.2}{instead}{style:#}\n");
        }
        text
    }
}
