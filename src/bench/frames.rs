//! The path of a frame: dissection alone, `scan` as a whole process, and a crowd's joins.

use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::air::Air;
use super::figure::{Figure, OURS};
use super::peer::Peer;
use super::race::{Race, Turn};
use crate::detect::{Detector, Engine, Model};
use crate::model::DeviceChoice;
use crate::report::findings::Findings;
use crate::token::Tokenizer;
use crate::triage::{Settings, Triage};

const TSHARK_FIELDS: [&str; 3] = ["wlan.fc.type_subtype", "wlan.sa", "wlan.fixed.status_code"];
const CROWD: u16 = 1000;

impl Bench<'_> {
    /// From packets in memory to the model's ids, for every frame and not only those that carry news.
    pub(super) fn dissect(&mut self, air: &Air) -> Result<()> {
        let (model, frames) = (Model::builtin()?, self.settings.frames);
        let run = || {
            let (mut triage, mut tokenizer) = (Triage::new(&Settings { all_frames: true }), Tokenizer::default());
            let (mut events, mut tokenized) = (Vec::new(), 0);
            for packet in air.repeated().take(frames) {
                triage.packet(&packet, &mut events);
                for event in events.drain(..) {
                    tokenizer.read(&event, |moment, tokens| {
                        tokenized += usize::from(moment.is_frame());
                        tokens.iter().for_each(|token| _ = black_box(model.vocabulary().encode(token)));
                    });
                }
            }
            tokenized
        };
        let (tokenized, mut race) = (run(), Race::new("Dissect and tokenize every frame, one core"));
        race.enter(OURS, || Turn::timing(|| Ok(_ = run())));
        let figure = race.run(self.settings.rounds, tokenized, "frames/s", 0.0)?;
        self.report(figure.at_least(1e6))
    }

    pub(super) fn scan(&mut self, air: &Air) -> Result<()> {
        let (folder, frames) = (tempfile::tempdir()?, self.settings.frames);
        let [long, short] = ["long.pcapng", "short.pcapng"].map(|name| folder.path().join(name));
        air.write(frames, &long)?;
        air.write(1, &short)?;
        let mut race = Race::new(format!("scan on {frames} frames, as a whole process"));
        race.enter(OURS, || Turn::timing(|| scan(&long, frames)));
        if self.settings.peers.contains(&Peer::Tshark) {
            let version = output(Command::new("tshark").arg("--version"))?.stdout;
            self.note(String::from_utf8_lossy(&version).lines().next().unwrap_or_default().into())?;
            race.enter("tshark -T fields", || Turn::timing(|| tshark(&long, frames)));
        }
        let figure = race.run(self.settings.rounds, frames, "frames/s", 0.0)?;
        self.report(figure.times_the_fastest_peer(20.0))?;

        let seconds = Turn::timing(|| scan(&short, 1))?.seconds.min(Turn::timing(|| scan(&short, 1))?.seconds);
        self.report(Figure::new("Warm start-up: scan on one frame", seconds, "s").at_most(0.5))
    }

    /// From a file to the verdicts.
    pub(super) fn joins(&mut self) -> Result<()> {
        let (air, file, model) = (Air::crowd(CROWD), tempfile::NamedTempFile::new()?, Arc::new(Model::builtin()?));
        air.write(air.frames(), file.path())?;
        let mut detector = Detector::new(Engine::new(model, DeviceChoice::Cpu)?, Default::default());
        let mut run = || {
            let mut findings = Findings::default();
            detector.scan(&[file.path().into()], &Settings::default(), &mut findings)?;
            let (scored, joins) = (findings.frames_scored, findings.joins);
            ensure!(
                scored == air.frames() as u64 && joins == u64::from(CROWD),
                "only {scored} frames were scored, and {joins} joins completed"
            );
            Ok(())
        };
        let mut race = Race::new(format!("Join frames fully scored, {CROWD} stations at once"));
        race.enter(OURS, || Turn::timing(&mut run));
        let figure = race.run(self.settings.rounds, air.frames(), "frames/s", 0.0)?;
        self.report(figure.at_least(4000.0))
    }
}

fn scan(file: &Path, frames: usize) -> Result<()> {
    let said = output(Command::new(std::env::current_exe()?).args(["scan", "--device", "cpu"]).arg(file))?.stderr;
    let said = String::from_utf8_lossy(&said);
    ensure!(said.contains(&format!("frames seen: {frames},")), "of {frames} frames, scan says: {said}");
    Ok(())
}

fn tshark(file: &Path, frames: usize) -> Result<()> {
    let fields = TSHARK_FIELDS.iter().flat_map(|field| ["-e", field]);
    let printed = output(Command::new("tshark").args(["-n", "-T", "fields"]).args(fields).arg("-r").arg(file))?.stdout;
    let lines = printed.iter().filter(|&&byte| byte == b'\n').count();
    ensure!(lines == frames, "it printed {lines} lines for {frames} frames");
    Ok(())
}

fn output(command: &mut Command) -> Result<Output> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot run {program:?}: install it, or use --peers"))?;
    ensure!(output.status.success(), "{program:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output)
}
