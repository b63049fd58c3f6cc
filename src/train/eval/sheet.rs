//! A table as spreadsheets and tshark save it: any common delimiter and encoding, with or without a title above it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use icu_normalizer::ComposingNormalizerBorrowed;

/// How far down the header may be.
const TITLE_ROWS: usize = 100;
const TITLE_BYTES: usize = 1 << 20;
/// What a row of units may hold, besides signs and anything in brackets.
const UNITS: &str = "s sec seconds ms us μs ns b byte bytes bit bits db dbm hz mhz ghz mbps mb/s mbit/s count text";
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A file's text, with one kind of line end: the reader's own count of lines goes wrong on the others.
pub struct Text(String);

pub struct Sheet<'a> {
    text: &'a str,
    delimiter: u8,
    /// The header's place among the rows.
    index: usize,
    /// As [`fold`] spells them.
    pub header: Vec<String>,
}

/// With its line.
pub type Row = (u64, StringRecord);

impl Text {
    pub fn read(path: &Path, max_bytes: u64) -> Result<Text> {
        let bytes = std::fs::metadata(path).map_err(anyhow::Error::from).and_then(|file| {
            ensure!(file.is_file(), "it is not a file");
            ensure!(file.len() <= max_bytes, "it has {} bytes; the limit is {max_bytes}", file.len());
            Ok(std::fs::read(path)?)
        });
        let bytes = bytes.with_context(|| format!("cannot read the table {path:?}"))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        drop(bytes);
        Ok(Text(if text.contains('\r') { text.replace('\r', "\n") } else { text }))
    }

    /// `None` if no row near the top passes for the header.
    pub fn sheet(&self, is_header: impl Fn(&[String]) -> bool) -> Option<Sheet<'_>> {
        let top = &self.0[..self.0.floor_char_boundary(TITLE_BYTES)];
        b"\t,;|".iter().find_map(|&delimiter| {
            let mut rows = records(top, delimiter).take(TITLE_ROWS).map(|row| names(&row)).enumerate();
            let (index, header) = rows.find(|(_, names)| is_header(names))?;
            Some(Sheet { text: &self.0, delimiter, index, header })
        })
    }
}

impl Sheet<'_> {
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| column == name)
    }

    /// Without empty rows, repeats of the header, a first row of units and a last row of totals.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let is_header = |row: &StringRecord| row.iter().zip(&self.header).all(|(cell, name)| fold(cell) == *name);
        let is_data = move |row: &StringRecord| row.iter().any(|cell| !cell.is_empty()) && !is_header(row);
        let mut rows = records(self.text, self.delimiter).skip(self.index + 1).filter(is_data).peekable();
        rows.next_if(|row| row.iter().all(is_unit));
        std::iter::from_fn(move || rows.next().filter(|row| rows.peek().is_some() || !is_total(row))).filter_map(
            |row| {
                // A row's position is that of the empty lines before it.
                let at = row.position()?;
                let empty =
                    self.text.as_bytes()[at.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
                Some((at.line() + empty as u64, row))
            },
        )
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

fn names(row: &StringRecord) -> Vec<String> {
    row.iter().map(fold).collect()
}

/// One spelling for text that differs only in case, in width, or in how its accents are stored.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.trim().to_ascii_lowercase();
    }
    ComposingNormalizerBorrowed::new_nfkc().normalize(text).trim().to_lowercase()
}

fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    !cell.contains(char::is_numeric)
        && (is_bracketed || !cell.contains(char::is_alphabetic) || UNITS.split(' ').any(|unit| unit == fold(cell)))
}

fn is_total(row: &StringRecord) -> bool {
    let mut filled = row.iter().filter(|cell| !cell.is_empty());
    filled.next().is_some_and(|first| TOTALS.contains(&fold(first).trim_end_matches(':')))
        && filled.all(|cell| !cell.contains(char::is_alphabetic))
}
