//! A table as spreadsheets and tshark save it: any common delimiter and encoding, with or without a title above it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

/// How far down the header may be.
const TITLE_ROWS: usize = 100;
const TITLE_BYTES: usize = 1 << 20;

/// A file's text, with one kind of line end: the reader's own count of lines goes wrong on the others.
pub struct Text(String);

pub struct Sheet<'a> {
    text: &'a str,
    delimiter: u8,
    /// The header's place among the rows.
    index: usize,
    /// In lower case.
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

    /// Without empty rows and repeats of the header.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let is_header = |row: &StringRecord| row.iter().zip(&self.header).all(|(a, b)| a.eq_ignore_ascii_case(b));
        let is_data = move |row: &StringRecord| row.iter().any(|cell| !cell.is_empty()) && !is_header(row);
        records(self.text, self.delimiter).skip(self.index + 1).filter(is_data).filter_map(|row| {
            // A row's position is that of the empty lines before it.
            let at = row.position()?;
            let empty = self.text.as_bytes()[at.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
            Some((at.line() + empty as u64, row))
        })
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

fn names(row: &StringRecord) -> Vec<String> {
    row.iter().map(str::to_lowercase).collect()
}
