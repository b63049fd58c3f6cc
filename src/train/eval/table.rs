//! A report as tables that fit 80 columns.

use std::fmt::{self, Display, Formatter};

use super::{Category, Figures, HEALTHY, Method, Report};

const NAME_WIDTH: usize = 29;

/// Its title, its value, and how that is written.
type Figure = (&'static str, fn(&Figures) -> Option<f64>, fn(f64) -> String);

const DETECTION: [Figure; 5] = [
    ("Healthy links alerted", |figures| figures.false_alarms_per_link, percent),
    ("AUROC", |figures| figures.auroc, decimal),
    ("Recall", |figures| figures.recall, percent),
    ("Right cause first", |figures| figures.cause_accuracy, percent),
    ("Right field first", |figures| figures.field_accuracy, percent),
];
const PREDICTION: [Figure; 4] = [
    ("top-1", |figures| figures.top_1, percent),
    ("top-5", |figures| figures.top_5, percent),
    ("loss", |figures| figures.loss, decimal),
    ("perplex.", |figures| figures.perplexity, decimal),
];

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "model {}", self.model)?;
        let methods: Vec<_> = self.methods.iter().map(|&method| heading(method)).collect();
        if let Some(air) = &self.air {
            row(f, &format!("\n{:NAME_WIDTH$}", "Ordinary air"), "secs", methods.iter().copied())?;
            let seconds = format!("{:.0}", air.seconds);
            row(f, "  false alarms", &seconds, air.false_alarms.values())?;
            let hourly = air.false_alarms_per_hour.values().map(|&rate| cell(rate, |rate| format!("{rate:.1}")));
            row(f, "  an hour", "", hourly)?;
        }
        for figure in DETECTION {
            self.table(f, figure.0, &methods, &Vec::from_iter(self.methods.iter().map(|&method| (method, figure))))?;
        }
        for method in [Method::Model, Method::Ngram].into_iter().filter(|method| self.methods.contains(method)) {
            let title = format!("Next token, {}", heading(method));
            self.table(f, &title, &PREDICTION.map(|figure| figure.0), &PREDICTION.map(|figure| (method, figure)))?;
        }
        Ok(())
    }
}

impl Report {
    /// Leaves out the rows that have no figure, and the table if that is all of them.
    fn table(&self, f: &mut Formatter, title: &str, headings: &[&str], columns: &[(Method, Figure)]) -> fmt::Result {
        let faults = self.faults.iter().map(|(name, category)| (name.as_str(), category));
        let all = [(HEALTHY, &self.healthy)].into_iter().chain(faults).chain([("all faults", &self.all_faults)]);
        let value = |category: &Category, (method, figure): &(Method, Figure)| figure.1(&category.figures[method]);
        let rows: Vec<_> = all.filter(|(_, it)| columns.iter().any(|column| value(it, column).is_some())).collect();
        if !rows.is_empty() {
            row(f, &format!("\n{title:NAME_WIDTH$}"), "links", headings.iter())?;
        }
        for (name, category) in rows {
            // Long names tend to differ at their ends.
            let excess = (name.chars().count() + 2).saturating_sub(NAME_WIDTH);
            let name = if excess > 0 {
                format!("…{}", String::from_iter(name.chars().skip(excess + 1)))
            } else {
                name.into()
            };
            let cells = columns.iter().map(|column| cell(value(category, column), column.1.2));
            row(f, &format!("  {name}"), &category.links.to_string(), cells)?;
        }
        Ok(())
    }
}

fn row(f: &mut Formatter, name: &str, count: &str, mut cells: impl Iterator<Item = impl Display>) -> fmt::Result {
    write!(f, "{name:NAME_WIDTH$} {count:>5}")?;
    cells.try_for_each(|cell| write!(f, " {cell:>8}"))?;
    writeln!(f)
}

fn heading(method: Method) -> &'static str {
    match method {
        Method::Product => "product",
        Method::Model => "model",
        Method::Protocol => "protocol",
        Method::FrameMean => "fr. mean",
        Method::Ngram => "n-gram",
    }
}

fn cell(value: Option<f64>, write: fn(f64) -> String) -> String {
    value.map_or_else(|| "-".into(), write)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn decimal(number: f64) -> String {
    format!("{number:.4}")
}
