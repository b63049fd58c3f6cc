//! What each column of a table is for, and one spelling for each value.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::train::eval::{Sheet, fold};
use crate::wire::plain;

const MAX_COLUMNS: usize = 1024;

/// Each in order of preference.
const LABELS: [&str; 3] = ["attack_type", "label", "class"];
const RECORDINGS: [&str; 4] = ["recording", "capture", "file", "path"];
const TIMES: [&str; 5] = ["frame.time", "frame.time_epoch", "frame.time_relative", "time", "timestamp"];
const FLOWS: [&[&str]; 6] = [
    &["station"],
    &["ip.src_host", "ip.dst_host"],
    &["ip.src", "ip.dst"],
    &["wlan.ta", "wlan.ra"],
    &["wlan.sa", "wlan.da"],
    &["source", "destination"],
];
const GROUP: &str = "group";

/// Columns that repeat the label, or tell one recording from another. A `*` stands for anything.
const LEAKS: &str = "attack_label no. frame.number frame.interface_* frame.time_utc *timestamp *.mactime tcp.options \
    *_host *.proto_ipv4 *.hw_mac *.src *.dst *.addr *.sa *.da *.ta *.ra *.bssid *.ssid \
    *checksum *.fcs *.seq *.seq_le *.seq_raw tcp.ack tcp.ack_raw *.stream *.trans_id ip.id dns.id dhcp.id \
    *.srcport udp.port http.file_data http.request.full_uri http.referer \
    *.staa *_resolved _ws.col.source _ws.col.destination _ws.col.time *_tsf tcp.port *.payload *.nonce *.mic unnamed:*";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Tables")]
pub struct Columns {
    /// The column of the labels [default: Attack_type, label or class]
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// Read this column, though it may give away the label or the recording (repeatable)
    #[arg(long, value_name = "NAME")]
    keep_column: Vec<String>,
    /// Leave this column out (repeatable)
    #[arg(long, value_name = "NAME")]
    drop_column: Vec<String>,
    /// Exactly these are read, because a classifier was taught them.
    #[arg(skip)]
    taught: Option<Vec<String>>,
}

/// Where things are in one sheet.
pub(super) struct Roles {
    pub label: Option<usize>,
    pub recording: Option<usize>,
    pub group: Option<usize>,
    pub time: Option<usize>,
    pub flow: Vec<usize>,
    /// What the model reads, in order of name.
    pub read: Vec<(String, usize)>,
}

impl Columns {
    pub fn labelled_by(label_column: Option<String>) -> Self {
        Self { label_column, ..Self::default() }
    }

    pub fn taught(&self, columns: Option<&[String]>) -> Self {
        Self { taught: columns.map(Into::into), ..self.clone() }
    }

    fn labels(&self) -> Vec<String> {
        self.label_column.as_deref().map_or(LABELS.map(String::from).into(), |name| vec![fold(name)])
    }

    /// A header names the labels' column, or else most of the columns that were taught.
    pub(super) fn is_header(&self, names: &[String]) -> bool {
        let most = |taught: &Vec<String>| 2 * taught.iter().filter(|name| names.contains(name)).count() > taught.len();
        let is_labelled = names.len() > 1 && self.labels().iter().any(|name| names.contains(name));
        is_labelled || self.taught.as_ref().is_some_and(most)
    }

    /// For an error.
    pub(super) fn expected(&self, labelled: bool) -> String {
        match &self.taught {
            Some(taught) if !labelled => format!("the columns {}", taught.join(", ")),
            _ => format!("a column {}; --label-column gives another name", self.labels().join(" or ")),
        }
    }

    pub(super) fn roles(&self, sheet: &Sheet) -> Result<Roles> {
        let mut names = BTreeSet::new();
        for name in sheet.header.iter().filter(|name| !name.is_empty()) {
            ensure!(names.insert(name.as_str()), "two columns are called {name:?}; rename one");
        }
        ensure!(names.len() <= MAX_COLUMNS, "it has {} columns; the limit is {MAX_COLUMNS}", names.len());
        let label = self.labels().iter().find_map(|name| sheet.column(name));
        let read = match &self.taught {
            Some(taught) => taught.clone(),
            None => self.choose(names, label.map(|at| sheet.header[at].as_str()))?,
        };
        let find = |name: String| {
            let at =
                sheet.column(&name).with_context(|| format!("it lacks the column {name:?}, which the model reads"))?;
            Ok((name, at))
        };
        let first = |names: &[&str]| names.iter().find_map(|name| sheet.column(name));
        let all = |names: &&[&str]| names.iter().map(|name| sheet.column(name)).collect();
        Ok(Roles {
            label,
            recording: first(&RECORDINGS),
            group: sheet.column(GROUP),
            time: first(&TIMES),
            flow: FLOWS.iter().find_map(all).unwrap_or_default(),
            read: read.into_iter().map(find).collect::<Result<_>>()?,
        })
    }

    fn choose(&self, names: BTreeSet<&str>, label: Option<&str>) -> Result<Vec<String>> {
        let [keep, drop] =
            [&self.keep_column, &self.drop_column].map(|names| Vec::from_iter(names.iter().map(|name| fold(name))));
        for name in keep.iter().chain(&drop) {
            ensure!(names.contains(name.as_str()), "it has no column {name:?} to keep or drop");
        }
        let is_read = |name: &String| {
            Some(name.as_str()) != label && !drop.contains(name) && (keep.contains(name) || !leaks(name))
        };
        let read: Vec<_> = names.into_iter().map(String::from).filter(is_read).collect();
        ensure!(!read.is_empty(), "no column is left to learn from; --keep-column adds one");
        Ok(read)
    }
}

fn leaks(name: &str) -> bool {
    let roles = [&LABELS[..], &RECORDINGS, &TIMES, &[GROUP]].into_iter().chain(FLOWS).flatten().copied();
    roles.chain(LEAKS.split_whitespace()).any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    })
}

/// `0`, `0.0`, `0,0`, `0x0000` and `False` are one value. Edge-IIoTset writes one in normal rows and another in attacks.
pub(super) fn spelling(cell: &str) -> String {
    let cell = fold(cell.trim_matches('"'));
    let number = match (cell.as_str(), cell.strip_prefix("0x")) {
        ("false", _) => Some(0.0),
        ("true", _) => Some(1.0),
        (_, Some(digits)) => u32::from_str_radix(digits, 16).ok().map(f64::from),
        // A longer run of digits is bytes, and no number would hold them all.
        _ if cell.len() > 15 && cell.bytes().all(|byte| byte.is_ascii_digit()) => None,
        _ => number(&cell),
    };
    number.map_or(cell, |number| (number + 0.0).to_string())
}

/// Spreadsheets write -5 also with a typographic minus, as `(5)` and as `5-`.
fn number(cell: &str) -> Option<f64> {
    let cell = cell.replace(',', ".").replace('\u{2212}', "-").replace(char::is_whitespace, "");
    let negated = cell.strip_suffix('-').or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let number: f64 = negated.unwrap_or(&cell).parse().ok()?;
    number.is_finite().then_some(if negated.is_some() { -number } else { number })
}

/// A label in lower case, with `_` for each run of anything but letters and digits. A number, or a sign, stays as it is.
pub(super) fn label(cell: &str) -> String {
    let cell = spelling(cell);
    if cell.parse::<f64>().is_ok() || !cell.contains(char::is_alphanumeric) {
        return plain(cell.trim());
    }
    Vec::from_iter(cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())).join("_")
}

/// The time of day in a date, or a plain number of seconds; and whether it was the former.
pub(super) fn seconds(cell: &str) -> Option<(f64, bool)> {
    let cell = &fold(cell);
    let clock = cell.split(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).find(|part| part.contains(':'));
    let add = |sum: f64, part: &str| Some(60.0 * sum + part.replace(',', ".").parse::<f64>().ok()?);
    Some((clock.unwrap_or(cell).split(':').try_fold(0.0, add)?, clock.is_some()))
}

/// Whether a column's points or commas might all group thousands, though they are read as decimal marks.
#[derive(Clone, Default)]
pub(super) enum Grouping {
    #[default]
    Unseen,
    /// The first such cell, and its line.
    Possible(String, u64),
    RuledOut,
}

impl Grouping {
    pub fn note(&mut self, cell: &str, line: u64) {
        let Some((first, rest)) = cell.split_once(['.', ',']) else { return };
        let is_group = |digits: &str| digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
        let leads = !first.starts_with('0') && first.parse::<i16>().is_ok_and(|number| (-999..=999).contains(&number));
        if !leads || !rest.split(['.', ',']).all(is_group) {
            *self = Self::RuledOut;
        } else if matches!(self, Self::Unseen) {
            *self = Self::Possible(cell.into(), line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_differ_stay_apart_and_spellings_of_one_meet() {
        assert_eq!(["-1", "1", "1.5", "15", "+", "-"].map(label), ["-1", "1", "1.5", "15", "+", "-"]);
        assert_eq!(["Port Scan", "port-scan", "1.0", ""].map(label), ["port_scan", "port_scan", "1", ""]);
    }

    #[test]
    fn a_value_has_one_spelling_however_it_was_typed() {
        assert_eq!(["-42.5", "\u{2212}42,5", "(42.5)", "42.5-", "-４２.５"].map(spelling), ["-42.5"; 5]);
        assert_eq!(["Refusé", "refuse\u{301}", "ＲＥＦＵＳÉ"].map(label), ["refusé"; 3]);
        assert_eq!(["(none)", "-", "a-"].map(spelling), ["(none)", "-", "a-"]);
    }

    #[test]
    fn columns_that_name_a_row_or_a_device_leak() {
        assert!(["unnamed: 0", "wlan.ta_resolved", "_ws.col.time", "udp.payload"].into_iter().all(leaks));
        assert!(!["wlan.fixed.status_code", "tcp.dstport"].into_iter().any(leaks));
    }
}
