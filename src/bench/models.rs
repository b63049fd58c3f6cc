//! Scoring and training on the CPU, beside the peers and the limit.

use anyhow::Result;
use tch::{Device, Kind};

use super::figure::{Figure, LIMIT, OURS};
use super::peer::{Peer, Peers};
use super::race::{Race, Turn};
use super::workload::Subject;
use super::{Bench, limit};
use crate::model::{Architecture, Mamba2Config, tensor_scorer};
use crate::train::fit::{Recipe, Trainer};

/// Nats by which sums of f32 in another order may differ.
pub(super) const F32_TOLERANCE: f32 = 1e-3;
/// llama.cpp reads GELU from a table of f16.
const PEER_TOLERANCE: f32 = 1e-2;
/// About a frame.
const PIECE: usize = 30;
const STREAMS: [usize; 3] = [1, 50, 1000];
const CPU: (Device, Kind) = (Device::Cpu, Kind::Float);

impl Bench<'_> {
    /// The built-in model with its own weights and vocabulary, which no peer can hold, on one core.
    pub(super) fn builtin(&mut self) -> Result<()> {
        let subject = Subject::builtin()?;
        for job in STREAMS.map(|streams| subject.job(streams, 1, PIECE)) {
            let mut fused = subject.fused(job.streams.len(), 1)?;
            let mut tensor = tensor_scorer(&subject.network(Device::Cpu)?, job.streams.len());
            let mut race = Race::new(format!("{}, one core", job.case));
            race.enter(OURS, || Turn::of(|| job.score(&mut *fused)));
            race.enter(LIMIT, || limit::turn(job.tokens() * subject.operations(), 1));
            race.enter("the tensor form", || Turn::of(|| job.score(&mut *tensor)));
            let figure = race.run(self.settings.rounds, job.tokens(), "tokens/s", F32_TOLERANCE)?;
            self.report(figure.at_least(130_000.0).times_the_fastest_peer(2.0))?;
        }
        Ok(())
    }

    pub(super) fn mamba(&mut self) -> Result<()> {
        let jobs = STREAMS.map(|streams| [streams, 1, PIECE]);
        self.scoring(&Subject::preset("default")?, &jobs, |figure, _| figure.times_the_fastest_peer(3.0))
    }

    pub(super) fn mamba_128(&mut self) -> Result<()> {
        let architecture = Architecture::Mamba2(Mamba2Config { layers: 4, width: 128, ..Mamba2Config::default() });
        let subject = Subject::flat("Mamba-2, 4 layers of width 128", architecture, 2048)?;
        self.scoring(&subject, &STREAMS.map(|streams| [streams, 1, PIECE]), |figure, streams| match streams {
            1 => figure.times_the_fastest_peer(2.0),
            _ => figure.times_the_fastest_peer(2.0).percent_of_the_limit(70.0),
        })
    }

    /// The caches of 500 such streams exceed their budget, so that some are rebuilt.
    pub(super) fn gpt(&mut self) -> Result<()> {
        let jobs = [1, 50, 500].map(|streams| [streams, 4, PIECE]);
        let goal = |figure: Figure, streams| figure.times_the_fastest_peer(if streams == 1 { 4.0 } else { 2.0 });
        self.scoring(&Subject::preset("gpt")?, &jobs, goal)
    }

    pub(super) fn large(&mut self, preset: &str, percent: f64) -> Result<()> {
        let goals = |figure: Figure, _| figure.times_the_fastest_peer(1.0).percent_of_the_limit(percent);
        self.scoring(&Subject::preset(preset)?, &[[1, 1, 512]], goals)
    }

    /// Each job is a number of streams, of pieces, and of tokens in a piece.
    fn scoring(
        &mut self,
        subject: &Subject,
        jobs: &[[usize; 3]],
        goals: impl Fn(Figure, usize) -> Figure,
    ) -> Result<()> {
        let mut wanted = vec![Peer::Eager, Peer::Compiled];
        match subject.model.architecture {
            Architecture::Mamba2(config) if config.expand != 2 => {
                self.note(format!("llama.cpp cannot run {}: its Mamba-2 has an `expand` of 2 only", subject.name))?
            }
            _ => wanted.push(Peer::LlamaCpp),
        }
        let peers = self.peers(&wanted, subject, CPU)?;
        for &[streams, pieces, piece] in jobs {
            let (job, threads) = (subject.job(streams, pieces, piece), self.settings.threads);
            let (mut fused, mut race) = (subject.fused(streams, threads)?, Race::new(&job.case));
            race.enter(OURS, || Turn::of(|| job.score(&mut *fused)));
            race.enter(LIMIT, || limit::turn(job.tokens() * subject.operations(), threads));
            peers.enter(&mut race, &job, false);
            let figure = race.run(self.settings.rounds, job.tokens(), "tokens/s", PEER_TOLERANCE)?;
            self.report(goals(figure, streams))?;
        }
        Ok(())
    }

    /// Whole steps of the default recipe's size: gradient, clipping and AdamW.
    pub(super) fn training(&mut self) -> Result<()> {
        let subject = Subject::preset("default")?;
        let (job, peers) = (subject.job(6, 1, 300), self.peers(&[Peer::Eager, Peer::Compiled], &subject, CPU)?);
        let recipe = Recipe { threads: self.settings.threads, learning_rate: 1e-5, ..Recipe::default() };
        let (mut trainer, episodes) = (Trainer::new(subject.network(Device::Cpu)?, recipe)?, job.episodes());
        let (first, mut race) = (trainer.step(&episodes)?, Race::new(format!("Training {}", job.case)));
        race.enter(OURS, || Turn::of(|| trainer.step(&episodes).map(|_| vec![first])));
        peers.enter(&mut race, &job, true);
        let figure = race.run(self.settings.rounds, job.tokens(), "tokens/s", F32_TOLERANCE)?;
        self.report(figure.times_the_fastest_peer(1.0))
    }

    pub(super) fn peers(&mut self, wanted: &[Peer], subject: &Subject, on: (Device, Kind)) -> Result<Peers> {
        let peers = Peers::start(wanted, subject, self.settings, on)?;
        peers.versions().try_for_each(|version| self.note(version))?;
        Ok(peers)
    }
}
