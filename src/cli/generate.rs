//! `airlint generate`: what the model expects to come next.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::detect::Model;
use crate::train::Forecast;
use crate::wire::Mac;

/// Predict a station's next frames, and show them beside what really came
///
/// The model reads the station's frames up to one of them, and goes on alone with the likeliest token, on one core.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint generate lobby.pcap --station 02:11:22:33:44:55 --after 27 --frames 2")]
pub struct Args {
    /// A pcap or pcapng file, or - for standard input
    file: PathBuf,
    /// The station's address
    #[arg(long, value_name = "MAC")]
    station: Mac,
    /// The last frame that the model may read [default: the station's first]
    #[arg(long, value_name = "FRAME")]
    after: Option<u64>,
    /// How many frames to predict
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=40))]
    frames: u8,
    /// A checkpoint made by `airlint train` [default: the built-in model]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { file, station, after, frames, model, json }: Args) -> Result<()> {
    let forecast = Forecast::new(&Model::named(model.as_deref())?, &file, station, after, frames.into())?;
    let text = if json { serde_json::to_string(&forecast)? + "\n" } else { forecast.text() };
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}
