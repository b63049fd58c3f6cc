//! Speed, measured beside peers that do the same work in the same run, and held to goals.

mod air;
mod figure;
mod frames;
mod gpu;
mod limit;
mod models;
mod peer;
mod race;
mod workload;

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

pub use self::air::Air;
pub use self::figure::Figure;
pub use self::peer::Peer;
use crate::model::DeviceChoice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Row {
    /// The built-in model on one core, beside its own tensor form
    Builtin,
    /// Mamba-2 at the built-in model's shape
    Mamba,
    /// Mamba-2 with 4 layers of width 128 and 2,048 classes
    #[value(name = "mamba-128")]
    Mamba128,
    /// The `gpt` preset, scoring from its cache
    Gpt,
    /// The `plume-mamba` preset; needs 12 GB of memory
    PlumeMamba,
    /// The `plume-deep` preset; needs 12 GB of memory
    PlumeDeep,
    /// Training steps at the built-in model's shape
    Train,
    /// Dissecting and tokenizing every frame of --air
    Dissect,
    /// `scan` on --air beside tshark, and its start-up
    Scan,
    /// 1,000 stations that join at once
    Joins,
    /// Check --device against the CPU, then time the large presets on it in bf16. Runs only when named
    Gpu,
}

pub struct Settings {
    pub peers: Vec<Peer>,
    /// Holds `peers/bin/python` with transformers, and `llama.cpp/bin/python` beside libllama.
    pub peers_dir: PathBuf,
    pub threads: usize,
    pub rounds: usize,
    pub air: Vec<PathBuf>,
    pub frames: usize,
    pub device: DeviceChoice,
    pub json: bool,
}

struct Bench<'a> {
    settings: &'a Settings,
    out: &'a mut dyn Write,
    noted: HashSet<String>,
}

/// Writes each figure as soon as it is known. A missed goal is no error, but results that disagree are.
pub fn run(rows: &[Row], settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let needs_air = rows.iter().any(|row| matches!(row, Row::Dissect | Row::Scan));
    ensure!(!needs_air || !settings.air.is_empty(), "`dissect` and `scan` need a capture of ordinary air: pass --air");
    let air = needs_air.then(|| Air::read(&settings.air, settings.frames)).transpose()?;
    let device = rows.contains(&Row::Gpu).then(|| settings.device.resolve()).transpose()?;

    let mut bench = Bench { settings, out, noted: HashSet::new() };
    bench.note(machine(settings.threads)?)?;
    rows.iter().try_for_each(|row| match row {
        Row::Builtin => bench.builtin(),
        Row::Mamba => bench.mamba(),
        Row::Mamba128 => bench.mamba_128(),
        Row::Gpt => bench.gpt(),
        Row::PlumeMamba => bench.large("plume-mamba", 70.0),
        Row::PlumeDeep => bench.large("plume-deep", 85.0),
        Row::Train => bench.training(),
        Row::Dissect => air.iter().try_for_each(|air| bench.dissect(air)),
        Row::Scan => air.iter().try_for_each(|air| bench.scan(air)),
        Row::Joins => bench.joins(),
        Row::Gpu => device.into_iter().try_for_each(|device| bench.gpu(device)),
    })
}

fn machine(threads: usize) -> Result<String> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()))?;
    let cpu = system.cpus().first().map_or("An unknown CPU", |cpu| cpu.brand());
    let [own, libtorch] = [limit::own(threads)?, limit::libtorch(threads)?].map(|rate| rate / 1e9);
    Ok(format!("{cpu}, threads: {threads}. Matrix products: airlint {own:.0} GFLOP/s, libtorch {libtorch:.0} GFLOP/s"))
}

impl Bench<'_> {
    fn report(&mut self, figure: Figure) -> Result<()> {
        let text = if self.settings.json { serde_json::to_string(&figure)? } else { figure.to_string() };
        Ok(writeln!(self.out, "{text}")?)
    }

    /// Says once what the figures were measured on or against.
    fn note(&mut self, note: String) -> Result<()> {
        if self.noted.insert(note.clone()) {
            writeln!(
                self.out,
                "{}",
                if self.settings.json { json!({ "note": note }).to_string() } else { note + "\n" }
            )?;
        }
        Ok(())
    }
}
