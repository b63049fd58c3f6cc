//! Predicted frames beside the real ones, a field a line.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::{Forecast, Pair};
use crate::report::text::{BOLD, DIM};
use crate::token::Reading;
use crate::wire::plain;

const VALUE_WIDTH: usize = 20;

impl Forecast {
    /// Several lines, each with its line end.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for Pair { frame, predicted, came } in &self.frames {
            let title = match frame {
                Some(frame) => format!("frame {frame}"),
                None if came.is_empty() => "after the episode's end".into(),
                None => "no frame".into(),
            };
            text += &format!("{BOLD}{title:<54} {:<VALUE_WIDTH$} came{BOLD:#}\n", "predicted");
            for (predicted, came) in aligned(predicted, came) {
                let name = predicted.or(came).map_or_else(String::new, |(name, _)| plain(name));
                let (mark, style) = if predicted == came { (' ', DIM) } else { ('!', anstyle::Style::new()) };
                let [predicted, came] = [predicted, came].map(cell);
                text += &format!("{style}{mark} {name:<52} {predicted:<VALUE_WIDTH$} {came}{style:#}\n");
            }
        }
        let Forecast { after, tokens, tokens_per_second, .. } = self;
        text + &format!("{tokens} tokens after frame {after}, at {tokens_per_second:.0} tokens/s\n")
    }
}

fn cell(field: Option<&Reading>) -> String {
    match field.map(|(_, value)| plain(value)) {
        Some(value) if value.chars().count() > VALUE_WIDTH => {
            value.chars().take(VALUE_WIDTH - 1).chain(['…']).collect()
        }
        Some(value) => value,
        None => "-".into(),
    }
}

/// Pairs the fields by name, so that one that only one side has does not shift the rest.
fn aligned<'a>(left: &'a [Reading], right: &'a [Reading]) -> Vec<(Option<&'a Reading>, Option<&'a Reading>)> {
    let [old, new] = [left, right].map(|fields| Vec::from_iter(fields.iter().map(|(name, _)| name)));
    let mut rows = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (left, right) = (left[change.old_range()].iter().map(Some), right[change.new_range()].iter().map(Some));
        match change {
            DiffOp::Equal { .. } => rows.extend(left.zip(right)),
            _ => rows.extend(left.map(|field| (field, None)).chain(right.map(|field| (None, field)))),
        }
    }
    rows
}
