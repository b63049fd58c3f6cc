//! A labels file: which links of which captures are healthy, and what is wrong with the others.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use super::sheet::{Row, Sheet, Text, fold};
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
    /// The captures of one group stay on one side of a split.
    pub group: Option<String>,
}

/// The paths in it are relative to its folder.
pub fn read(path: &Path) -> Result<Vec<Label>> {
    let text = Text::read(path, MAX_BYTES)?;
    let sheet = text.sheet(|names| NEEDED.iter().all(|name| has(names, name))).with_context(|| {
        format!("{path:?} has no header: a row must name the columns {}, between tabs or commas", NEEDED.join(", "))
    })?;
    let rows = Vec::from_iter(sheet.rows());
    ensure!(!rows.is_empty(), "{path:?} has no labels below its header");
    let label = |(line, row): &Row| {
        let place = format!("{path:?}, line {line}");
        label(&sheet, row, path.parent().unwrap_or(path), place.clone()).context(place)
    };
    rows.iter().map(label).collect()
}

/// Whether a header is meant as that of a labels file, and not of a table with a row for each packet.
pub fn names_captures(names: &[String]) -> bool {
    NEEDED.iter().filter(|name| has(names, name)).count() >= 3 && !names.iter().any(|name| name.contains('.'))
}

fn has(names: &[String], name: &str) -> bool {
    names.iter().any(|other| other == name)
}

/// Whether it may be written with thousands, as `2.000` is.
fn is_grouped(number: &str) -> bool {
    number.rsplit_once(['.', ',']).is_some_and(|(_, digits)| digits.len() == 3 && digits.parse::<u16>().is_ok())
}

fn label(sheet: &Sheet, row: &StringRecord, folder: &Path, place: String) -> Result<Label> {
    let cell = |name: &str| {
        let cell = row.get(sheet.column(name)?)?;
        (!matches!(cell, "" | "-")).then_some(cell)
    };
    let needed = |name| cell(name).with_context(|| format!("the row has no {name}"));
    let capture = folder.join(needed("path")?.replace('\\', "/"));
    let frame = |text: &str| {
        let number = fold(text).replace(',', ".").parse::<f64>().ok();
        let number = number.filter(|&number| number >= 1.0 && number.fract() == 0.0 && !is_grouped(text));
        number
            .map(|number| number as u64)
            .with_context(|| format!("{text:?} is not a frame's number: count from 1, or write -"))
    };
    let field = |text: &str| {
        Name::parse(&fold(text))
            .with_context(|| format!("no field is called {text:?}: copy its name from an alert, or write -"))
    };
    let category = fold(needed("label")?).replace(|c: char| c.is_whitespace() || c == '-', "_");
    // Any other word is a fault, so `*healthy*` must not pass for one.
    let is_plain = category.chars().all(|c| c.is_alphanumeric() || c == '_');
    ensure!(is_plain, "the label {category:?} may hold only letters, digits and _");
    Ok(Label {
        place,
        station: cell("station").map(str::parse).transpose()?,
        bssid: needed("bssid")?.parse()?,
        category,
        frame: cell("frame").map(frame).transpose()?,
        field: cell("field").map(field).transpose()?,
        group: cell("group").map(fold),
        capture: capture
            .canonicalize()
            .with_context(|| format!("cannot find {capture:?} (paths start at the labels' folder)"))?,
    })
}
