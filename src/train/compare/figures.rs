//! A comparison as Markdown tables and as a plot.

use anyhow::Result;
use plotters::prelude::*;

use super::{Row, Trial};

/// Its heading, its value, and the decimals that it is written with.
type Figure = (&'static str, fn(&Trial) -> Option<f64>, usize);

const TOP_1: Figure = ("Top-1, %", |trial| Some(trial.prediction.top_1? * 100.0), 1);
const BITS: Figure = ("Bits a frame", |trial| trial.prediction.bits_per_frame, 1);
const AUROC: Figure = ("AUROC, worst field", |trial| trial.auroc, 3);
const FRAMES: Figure = ("Frames/s", |trial| Some(trial.tokens_per_second / trial.tokens_per_frame), 0);
/// What the PLUME paper reports.
const BY_TOKEN: &[Figure] = &[
    ("Parameters", |trial| Some(trial.parameters), 0),
    TOP_1,
    ("Top-5, %", |trial| Some(trial.prediction.top_5? * 100.0), 1),
    ("Loss", |trial| trial.prediction.loss, 3),
    ("Perplexity", |trial| trial.prediction.perplexity, 2),
    ("Tokens/s", |trial| Some(trial.tokens_per_second), 0),
];
const BY_FRAME: &[Figure] = &[
    ("Tokens a frame", |trial| Some(trial.tokens_per_frame), 0),
    ("Entropy, bits a token", |trial| Some(trial.entropy), 2),
    BITS,
    ("Whole frames, %", |trial| Some(trial.prediction.whole_frames? * 100.0), 1),
    AUROC,
    ("AUROC, frame mean", |trial| trial.auroc_by_frame_mean, 3),
];
const PLOTTED: [Figure; 4] = [TOP_1, BITS, AUROC, FRAMES];

/// Each cell is the mean over the seeds, with their standard deviation where that shows.
pub fn tables(rows: &[Row]) -> String {
    let table = |figures: &[Figure]| {
        let line = |first: &str, cell: &dyn Fn(&Figure) -> String| {
            format!("| {first} | {} |\n", Vec::from_iter(figures.iter().map(cell)).join(" | "))
        };
        let head = line("Model", &|figure| figure.0.into()) + &line("---", &|_| "---:".into());
        rows.iter().fold(head, |text, row| text + &line(&row.name, &|figure| cell(&values(row, figure), figure.2)))
    };
    [BY_TOKEN, BY_FRAME].map(table).join("\n")
}

fn values(row: &Row, figure: &Figure) -> Vec<f64> {
    row.trials.iter().filter_map(figure.1).collect()
}

fn cell(values: &[f64], decimals: usize) -> String {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    match values {
        [] => "-".into(),
        _ if deviation * 10f64.powi(decimals as i32) >= 0.5 => format!("{mean:.decimals$} ± {deviation:.decimals$}"),
        _ => format!("{mean:.decimals$}"),
    }
}

/// An SVG with a panel for each of four figures, and in it a line for each model with a dot for each seed.
pub fn plot(rows: &[Row]) -> Result<String> {
    const NAMES: u32 = 110;
    let (mut svg, last) = (String::new(), rows.len() as i32 - 1);
    let page = SVGBackend::with_string(&mut svg, (880, 2 * (80 + 26 * rows.len() as u32))).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, figure) in page.split_evenly((2, 2)).iter().zip(&PLOTTED) {
        let all = || rows.iter().flat_map(|row| values(row, figure));
        let Some((low, high)) = all().reduce(f64::min).zip(all().reduce(f64::max)) else { continue };
        let margin = ((high - low) * 0.1).max(10f64.powi(-(figure.2 as i32)));
        let mut chart = ChartBuilder::on(panel)
            .caption(figure.0, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(22)
            .y_label_area_size(NAMES)
            .build_cartesian_2d(low - margin..high + margin, -1..last + 1)?;
        let name = |&line: &i32| rows.get((last - line) as usize).map_or_else(String::new, |row| row.name.clone());
        let mut mesh = chart.configure_mesh();
        let mesh = mesh.x_labels(6).y_labels(rows.len() + 2).max_light_lines(0).bold_line_style(BLACK.mix(0.1));
        mesh.label_style(("sans-serif", 15)).y_label_formatter(&name).draw()?;
        for (row, line) in rows.iter().zip((0..=last).rev()) {
            let dot = |value| Circle::new((value, line), 5, RGBColor(31, 119, 180).mix(0.6).filled());
            chart.draw_series(values(row, figure).into_iter().map(dot))?;
        }
    }
    page.present()?;
    drop(page);
    Ok(svg)
}
