//! `airlint bench`: speed beside peers.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::bench::{self, Peer, Row, Settings};
use crate::model::DeviceChoice;

/// Measure speed beside llama.cpp, transformers and tshark, and against this machine's limit
///
/// All do the same work in turns, each keeps its best run, and their losses must agree.
/// `deploy/setup.sh bench` installs the peers. A whole run takes about 8 minutes on 2 cores.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  airlint bench builtin joins\n  airlint bench mamba gpt --peers llama-cpp,eager\n  \
                        airlint bench --air office.pcap\n  airlint bench gpu"
)]
pub struct Args {
    /// What to measure [default: all but gpu; dissect and scan only with --air]
    #[arg(value_enum, value_name = "ROW", ignore_case = true)]
    rows: Vec<Row>,
    /// Whom to run beside airlint
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "llama-cpp,eager,compiled,tshark")]
    peers: Vec<Peer>,
    /// Where the peers are installed [default: ~/.cache/airlint]
    #[arg(long, value_name = "DIR")]
    peers_dir: Option<PathBuf>,
    /// Threads of each program that runs a model [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Turns that each program gets
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroUsize,
    /// A radiotap capture of ordinary air, or a folder of them (repeatable)
    #[arg(long, value_name = "FILE")]
    air: Vec<PathBuf>,
    /// The air is repeated or cut to this many frames
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    frames: u32,
    /// The device of the row `gpu`; `cpu` runs the same code without a GPU
    #[arg(long, value_enum, default_value = "cuda", ignore_case = true)]
    device: DeviceChoice,
    /// Print a line of JSON for each figure
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Args { mut rows, peers, peers_dir, threads, rounds, air, frames, device, json } = args;
    if rows.is_empty() {
        let usual = |row: &Row| *row != Row::Gpu && !(air.is_empty() && matches!(row, Row::Dissect | Row::Scan));
        rows.extend(Row::value_variants().iter().copied().filter(usual));
        if air.is_empty() {
            eprintln!("airlint: `dissect` and `scan` are left out: they need --air");
        }
    }
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or(std::env::home_dir().map(|home| home.join(".cache")));
    let peers_dir =
        peers_dir.or(cache.map(|cache| cache.join("airlint"))).context("found no home: pass --peers-dir")?;
    let threads = threads.map_or(std::thread::available_parallelism()?.get(), usize::from);
    let (rounds, frames) = (rounds.get(), frames as usize);
    let settings = Settings { peers, peers_dir, threads, rounds, air, frames, device, json };
    bench::run(&rows, &settings, &mut std::io::stdout())
}
