//! Tables such as Edge-IIoTset or tshark's exports. A case is a row with a label, and the others are only context.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use super::Columns;
use super::columns::{self, Grouping, Roles, spelling};
use super::dataset::{Case, Example, MAX_BYTES, Questions};
use crate::detect::classifier::{Cells, Line, Owner, Scope, Track, Word};
use crate::train::eval::{Sheet, Text, fold};
use crate::wire::plain;

/// Without a column that names recordings, a new one begins when the time steps by seconds outside this range.
const CONTINUOUS: std::ops::Range<f64> = -1.0..600.0;
/// The rows that decide how a table writes its times.
const SAMPLE: usize = 100_000;

pub struct Tables {
    options: Columns,
    columns: Vec<String>,
    recordings: Vec<Recording>,
    groups: HashMap<String, usize>,
    labels: BTreeSet<Arc<str>>,
    notes: Vec<String>,
}

struct Recording {
    group: usize,
    rows: Vec<Row>,
}

struct Row {
    line: u64,
    flow: Owner,
    words: Box<[Word]>,
    label: Option<Arc<str>>,
}

impl Tables {
    pub(super) fn new(options: &Columns) -> Self {
        let (columns, recordings, groups, labels, notes) = Default::default();
        Self { options: options.clone(), columns, recordings, groups, labels, notes }
    }

    /// One table for a classifier to label.
    pub fn unlabelled(path: &Path, cells: &Cells) -> Result<Self> {
        let mut tables = Self::new(&Columns::default().taught(Some(&cells.columns)));
        tables.add(path, &Text::read(path, MAX_BYTES)?, false, || ())?;
        Ok(tables)
    }

    /// The first table decides which columns are read.
    pub(super) fn add(&mut self, path: &Path, text: &Text, labelled: bool, progress: impl Fn()) -> Result<()> {
        let expected = self.options.expected(labelled);
        let no_header = || format!("{path:?} has no header: a row near the top must name {expected}");
        let sheet = text.sheet(|names| self.options.is_header(names)).with_context(no_header)?;
        let roles = self.options.roles(&sheet).with_context(|| format!("cannot read the table {path:?}"))?;
        ensure!(roles.label.is_some() || !labelled, no_header());
        self.columns = roles.read.iter().map(|(name, _)| name.clone()).collect();
        self.options = self.options.taught(Some(&self.columns));
        let unread = sheet.header.iter().filter(|name| !name.is_empty() && !self.columns.contains(name));
        let unread = plain(&Vec::from_iter(unread.map(String::as_str)).join(", "));
        self.notes.extend(labelled.then(|| format!("{path:?}: columns that the model does not read: {unread}")));

        let (rows, misfits) = self.add_rows(path, &sheet, &roles, progress);
        let lines = Vec::from_iter(misfits.iter().take(5).map(u64::to_string)).join(", ");
        let (count, all) = (misfits.len(), misfits.len() + rows);
        let note =
            format!("{path:?}: {count} of {all} rows do not fit the header and are left out, from lines {lines}");
        ensure!(count <= rows, "{note}. Put cells that hold the delimiter in quotes (tshark: -E quote=d)");
        ensure!(rows > 0, "{path:?} has no rows below its header");
        self.notes.extend((count > 0).then_some(note));
        Ok(())
    }

    /// Gives the number of rows that fit, and the lines of those that do not.
    fn add_rows(&mut self, path: &Path, sheet: &Sheet, roles: &Roles, progress: impl Fn()) -> (usize, Vec<u64>) {
        let time = |row: &StringRecord| columns::seconds(row.get(roles.time?)?);
        let has_clock = |row: &StringRecord| time(row).is_some_and(|(_, is_clock)| is_clock);
        // Where columns are shifted, something else stands in the time's place.
        let needs_clock = roles.time.is_some() && sheet.rows().take(SAMPLE).any(|(_, row)| has_clock(&row));
        let width = sheet.header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let fits = |row: &StringRecord| {
            row.len() >= width && row.iter().skip(width).all(str::is_empty) && (has_clock(row) || !needs_clock)
        };

        let (mut rows, mut misfits, mut named) = (0, Vec::new(), HashMap::new());
        let (mut stretch, mut before) = (0, None);
        // Most cells repeat the one above them.
        let mut above: Vec<_> = roles.read.iter().map(|(name, _)| (String::new(), Word::new(name, ""))).collect();
        let mut groupings = vec![Grouping::default(); above.len()];
        for (line, row) in sheet.rows() {
            progress();
            if !fits(&row) {
                // A stray quote makes one row of many lines.
                misfits.extend(line..=line + row.as_slice().matches('\n').count() as u64);
                continue;
            }
            if let Some((now, _)) = time(&row) {
                stretch += usize::from(before.replace(now).is_some_and(|before| !CONTINUOUS.contains(&(now - before))));
            }
            let name = roles.recording.map_or_else(|| format!("{path:?} {stretch}"), |at| fold(&row[at]));
            let recording = *named.entry(name).or_insert_with_key(|name| {
                let group = roles.group.map(|at| fold(&row[at])).filter(|group| !group.is_empty());
                let next = self.groups.len();
                let group = *self.groups.entry(group.unwrap_or_else(|| name.clone())).or_insert(next);
                self.recordings.push(Recording { group, rows: Vec::new() });
                self.recordings.len() - 1
            });
            let word = |((name, at), (cell, word)): (&(String, usize), &mut (String, Word))| {
                if *cell != row[*at] {
                    (*cell, *word) = (row[*at].into(), Word::new(name, &spelling(&row[*at])));
                }
                *word
            };
            groupings.iter_mut().zip(&roles.read).for_each(|(grouping, &(_, at))| grouping.note(&row[at], line));
            let words = roles.read.iter().zip(&mut above).map(word).collect();
            let label = roles.label.map(|at| columns::label(&row[at])).filter(|label| !label.is_empty());
            let label = label.map(|label| self.shared(&label));
            self.recordings[recording].rows.push(Row { line, flow: flow(&row, roles), words, label });
            rows += 1;
        }
        for ((name, _), grouping) in roles.read.iter().zip(groupings) {
            if let Grouping::Possible(cell, line) = grouping {
                let doubt = format!("{path:?}, line {line}: {cell:?} in the column {name:?} is not read as thousands");
                self.notes.push(format!("{doubt}; if it means them, save the table without thousands separators"));
            }
        }
        (rows, misfits)
    }

    fn shared(&mut self, label: &str) -> Arc<str> {
        let label = self.labels.get(label).cloned().unwrap_or_else(|| label.into());
        self.labels.insert(label.clone());
        label
    }

    pub(super) fn columns(&self) -> &[String] {
        &self.columns
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    pub(super) fn cases(&self) -> Vec<Case> {
        let mut cases = Vec::new();
        for (recording, &Recording { group, ref rows }) in self.recordings.iter().enumerate() {
            let case = |(index, row): (_, &Row)| Some(Case { label: row.label.clone()?, recording, index, group });
            cases.extend(rows.iter().enumerate().filter_map(case));
        }
        cases
    }

    /// From the cases' own rows, and the unlabelled ones of their recordings.
    pub(super) fn learn<'a>(&self, cases: impl Iterator<Item = &'a [&'a Case]>, every_field: bool) -> Cells {
        let rows = cases.flat_map(|cases| {
            let rows = &self.recordings[cases[0].recording].rows;
            cases.iter().map(|case| &rows[case.index]).chain(rows.iter().filter(|row| row.label.is_none()))
        });
        Cells::learn(self.columns.clone(), rows.map(|row| &*row.words), every_field)
    }

    pub(super) fn questions<'a>(
        &self,
        cases: impl Iterator<Item = &'a [&'a Case]>,
        cells: &Cells,
        scope: Scope,
    ) -> Questions {
        let (mut questions, mut encode) = (Questions::default(), cells.encoder());
        for cases in cases {
            let track = questions.tracks.len();
            questions.cases.extend(cases.iter().map(|case| Example {
                label: case.label.clone(),
                track,
                lines: vec![case.index],
            }));
            questions.tracks.push(self.recordings[cases[0].recording].track(&mut encode, scope));
        }
        questions
    }

    /// Each recording, with the line in the file of each of its rows.
    pub fn tracks(&self, cells: &Cells, scope: Scope) -> impl Iterator<Item = (Track, Vec<u64>)> {
        let mut encode = cells.encoder();
        self.recordings
            .iter()
            .map(move |it| (it.track(&mut encode, scope), it.rows.iter().map(|row| row.line).collect()))
    }
}

impl Recording {
    fn track(&self, mut encode: impl FnMut(&[Word]) -> Box<[crate::model::TokenId]>, scope: Scope) -> Track {
        Track::new(
            scope,
            self.rows.iter().map(|row| Line { owner: row.flow, channel: None, tokens: encode(&row.words) }),
        )
    }
}

/// The same in both directions.
fn flow(row: &StringRecord, roles: &Roles) -> Owner {
    let mut hasher = DefaultHasher::new();
    BTreeSet::from_iter(roles.flow.iter().map(|&at| spelling(&row[at]))).hash(&mut hasher);
    Owner(hasher.finish())
}
