//! A labels file: which links of which captures are healthy, and what is wrong with the others.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::token::Name;
use crate::wire::Mac;

const MAX_BYTES: u64 = 64 << 20;
const NEEDED: [&str; 4] = ["path", "station", "bssid", "label"];

#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    /// The file and line that it came from.
    pub place: String,
    /// Canonical, so that each capture has one name.
    pub capture: PathBuf,
    /// `None` for a label of the BSS itself.
    pub station: Option<Mac>,
    pub bssid: Mac,
    /// `healthy`, `either`, or the name of a fault.
    pub category: String,
    /// Where the fault shows.
    pub frame: Option<u64>,
    pub field: Option<Name>,
}

/// The paths in it are relative to its folder.
pub fn read(path: &Path) -> Result<Vec<Label>> {
    let bytes = std::fs::metadata(path).map_err(anyhow::Error::from).and_then(|file| {
        ensure!(file.len() <= MAX_BYTES, "it has {} bytes; the limit is {MAX_BYTES}", file.len());
        Ok(std::fs::read(path)?)
    });
    let bytes = bytes.with_context(|| format!("cannot read the labels {path:?}"))?;
    // The reader's own count of lines goes wrong on other line ends.
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let (header, rows) = b"\t,;".iter().find_map(|&delimiter| table(&text, delimiter)).with_context(|| {
        format!("{path:?} has no header: a row must name the columns {}, between tabs or commas", NEEDED.join(", "))
    })?;
    ensure!(!rows.is_empty(), "{path:?} has no labels below its header");
    let label = |(line, row): &Row| {
        let place = format!("{path:?}, line {line}");
        label(&header, row, path.parent().unwrap_or(path), place.clone()).context(place)
    };
    rows.iter().map(label).collect()
}

/// With its line.
type Row = (u64, StringRecord);

/// The header and the rows below it, if there is a header with this delimiter.
fn table(text: &str, delimiter: u8) -> Option<(Vec<String>, Vec<Row>)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    let mut rows = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    let names = |row: &StringRecord| row.iter().map(str::to_lowercase).collect::<Vec<_>>();
    let header =
        rows.find_map(|row| Some(names(&row)).filter(|names| NEEDED.iter().all(|n| names.contains(&n.to_string()))))?;
    let is_label = |row: &StringRecord| row.iter().any(|cell| !cell.is_empty()) && names(row) != header;
    let numbered = |row: StringRecord| {
        // A row's position is that of the empty lines before it.
        let at = row.position()?;
        let empty = text.as_bytes()[at.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        Some((at.line() + empty as u64, row))
    };
    let rows = rows.filter(is_label).filter_map(numbered).collect();
    Some((header, rows))
}

fn label(header: &[String], row: &StringRecord, folder: &Path, place: String) -> Result<Label> {
    let cell = |name: &str| {
        let cell = row.get(header.iter().position(|column| column == name)?)?;
        (!matches!(cell, "" | "-")).then_some(cell)
    };
    let needed = |name| cell(name).with_context(|| format!("the row has no {name}"));
    let capture = folder.join(needed("path")?.replace('\\', "/"));
    let frame = |text: &str| {
        let number = text.trim_end_matches(".0").parse().ok().filter(|&number| number > 0);
        number.with_context(|| format!("{text:?} is not a frame's number: count from 1, or write -"))
    };
    let field = |text: &str| {
        Name::parse(&text.to_lowercase())
            .with_context(|| format!("no field is called {text:?}: copy its name from an alert, or write -"))
    };
    let category = needed("label")?.to_lowercase().replace(|c: char| c.is_whitespace() || c == '-', "_");
    // Any other word is a fault, so `*healthy*` must not pass for one.
    let is_plain = category.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_plain, "the label {category:?} may hold only the letters a to z, digits and _");
    Ok(Label {
        place,
        station: cell("station").map(str::parse).transpose()?,
        bssid: needed("bssid")?.parse()?,
        category,
        frame: cell("frame").map(frame).transpose()?,
        field: cell("field").map(field).transpose()?,
        capture: capture
            .canonicalize()
            .with_context(|| format!("cannot find {capture:?} (paths start at the labels' folder)"))?,
    })
}
