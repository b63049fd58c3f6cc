//! An alert for a terminal. Print it through `anstream`, which drops the colours where they are not wanted.

use anstyle::{AnsiColor, Style};

use crate::detect::{Alert, Expected, FieldReport, HeardSides, Radio, Severity};
use crate::wire::plain;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
const SHOWN_FIELDS: usize = 3;

pub(super) fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Info => AnsiColor::Cyan,
    }
    .on_default()
    .bold()
}

/// Several lines, each with its line end.
pub fn alert(alert: &Alert) -> String {
    let (style, severity, cause) = (colour(alert.severity), alert.severity.name(), alert.cause.name());
    let who = match (alert.station, alert.bssid, alert.radio.channel) {
        (Some(station), Some(bssid), _) => format!("{station} -> {bssid}"),
        (_, Some(bssid), _) => format!("BSS {bssid}"),
        (.., Some(channel)) => format!("channel {channel}"),
        _ => "the channel".into(),
    };
    let ssid = alert.ssid.as_ref().map(|ssid| format!(" \"{}\"", plain(ssid))).unwrap_or_default();
    let recovered = if alert.recovered { " (recovered)" } else { "" };
    let mut lines = vec![format!("{style}{severity} {cause}{style:#}{recovered}  {BOLD}{who}{BOLD:#}{ssid}")];
    lines.push(format!("  {}", plain(&alert.summary)));
    lines.extend(alert.fields.iter().take(SHOWN_FIELDS).map(field));
    let label = alert.label.as_deref().map(plain).zip(alert.confidence);
    lines.extend(label.map(|(label, confidence)| format!("  {DIM}label:{DIM:#} {label} ({:.1}%)", confidence * 100.0)));
    lines.push(format!("  {DIM}next:{DIM:#} {}", plain(&alert.advice)));
    let mut facts =
        vec![alert.time.to_string(), format!("stage {}", alert.stage.name()), format!("score {:.1}", alert.score)];
    facts.extend(radio(&alert.radio));
    facts.extend(alert.site.as_ref().map(|site| plain(&format!("sensor {} at {site}", alert.sensor))));
    lines.push(format!("  {DIM}{}{DIM:#}", facts.join(", ")));
    lines.extend(alert.file.as_ref().map(|file| format!("  {DIM}{}{DIM:#}", plain(file))));
    lines.join("\n") + "\n"
}

pub(super) fn field(report: &FieldReport) -> String {
    let frame = report.frame.map(|frame| format!("frame {frame}: ")).unwrap_or_default();
    let (name, seen) = (plain(&report.name), plain(&report.seen));
    let is_news = report.expected.iter().any(|expected| expected.value != report.seen);
    let expected = if !is_news { String::new() } else { format!(", expected {}", expected(&report.expected)) };
    format!("  {frame}{BOLD}{name} = {seen}{BOLD:#}{expected}")
}

pub(super) fn expected(values: &[Expected]) -> String {
    let percent = |p: f32| if p > 0.999 { ">99.9%".into() } else { format!("{:.1}%", p * 100.0) };
    let each: Vec<_> =
        values.iter().map(|Expected { value, p }| format!("{} ({})", plain(value), percent(*p))).collect();
    each.join(" or ")
}

fn radio(radio: &Radio) -> impl Iterator<Item = String> {
    [
        radio.channel.map(|channel| format!("channel {channel}")),
        radio.station_dbm.map(|dbm| format!("station {dbm} dBm")),
        radio.ap_dbm.map(|dbm| format!("AP {dbm} dBm")),
        radio.retry_share.filter(|&share| share > 0.0).map(|share| format!("{:.0}% retries", share * 100.0)),
        match radio.heard {
            Some(HeardSides::Station) => Some("only the station heard".into()),
            Some(HeardSides::Ap) => Some("only the AP heard".into()),
            Some(HeardSides::Both) | None => None,
        },
    ]
    .into_iter()
    .flatten()
}
