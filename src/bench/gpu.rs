//! The tensor form in bf16 on a device: its results against the CPU's in f32, and then its speed.

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

use super::Bench;
use super::figure::{Figure, OURS};
use super::models::F32_TOLERANCE;
use super::peer::Peer;
use super::race::{Race, Turn, difference};
use super::workload::Subject;
use crate::model::{Network, scorer_of};

/// Nats for a loss, and a share of the whole for a gradient.
const BF16_TOLERANCE: f32 = 0.05;
/// Peers keep the residual stream and the logits in bf16 too.
const PEER_TOLERANCE: f32 = 0.5;

impl Bench<'_> {
    pub(super) fn gpu(&mut self, device: Device) -> Result<()> {
        tch::set_num_threads(self.settings.threads as i32);
        let builtin = Subject::builtin()?;
        self.check_losses(&builtin, &builtin.network(device)?, "f32", F32_TOLERANCE)?;
        for subject in [Subject::preset("default")?, Subject::preset("gpt")?] {
            self.check_gradient(&subject, &subject.network(device)?.in_bf16())?;
        }
        for (preset, times) in [("plume-mamba", 2.0), ("plume-deep", 1.2)] {
            let subject = Subject::preset(preset)?;
            let network = subject.network(device)?.in_bf16();
            self.check_losses(&subject, &network, "bf16", BF16_TOLERANCE)?;

            let job = if device.is_cuda() { subject.job(32, 1, 512) } else { subject.job(1, 1, 128) };
            let peers = self.peers(&[Peer::Eager, Peer::Compiled], &subject, (device, Kind::BFloat16))?;
            let mut scorer = scorer_of(&network, job.streams.len())?;
            let mut race = Race::new(format!("{}, bf16 on {device:?}", job.case));
            race.enter(OURS, || Turn::of(|| job.score(&mut *scorer)));
            peers.enter(&mut race, &job, false);
            let figure = race.run(self.settings.rounds, job.tokens(), "tokens/s", PEER_TOLERANCE)?;
            let goals = |figure: Figure| figure.at_least(300_000.0).times_the_fastest_peer(times);
            self.report(if device.is_cuda() { goals(figure) } else { figure })?;
        }
        Ok(())
    }

    /// Streams of unequal lengths that go on from batch to batch, against the CPU's kernels.
    fn check_losses(&mut self, subject: &Subject, network: &Network, precision: &str, tolerance: f32) -> Result<()> {
        let mut job = subject.job(3, 2, 40);
        job.streams.iter_mut().zip([80, 55, 7]).for_each(|(stream, len)| stream.truncate(len));
        let expected = job.score(&mut *subject.fused(3, self.settings.threads)?)?;
        let off = difference(&expected, &job.score(&mut *scorer_of(network, 3)?)?);
        let case = format!("{}, {precision} on {:?}: largest error of a loss", subject.name, network.device());
        self.check(Figure::new(case, off.into(), "nats"), tolerance)
    }

    fn check_gradient(&mut self, subject: &Subject, network: &Network) -> Result<()> {
        let job = subject.job(3, 1, 100);
        let flat = |network: &Network| {
            let (_, parts) = network.gradient(&job.episodes())?;
            let parts = parts.iter().map(|part| part.flatten(0, -1).to_device(Device::Cpu));
            anyhow::Ok(Tensor::cat(&Vec::from_iter(parts), 0))
        };
        let expected = flat(&subject.network(Device::Cpu)?)?;
        let off = ((flat(network)? - &expected).norm() / expected.norm()).f_double_value(&[])?;
        let case = format!("{}, bf16 on {:?}: error of the gradient", subject.name, network.device());
        self.check(Figure::new(case, off, "of its norm"), BF16_TOLERANCE)
    }

    fn check(&mut self, figure: Figure, tolerance: f32) -> Result<()> {
        let figure = figure.at_most(tolerance.into());
        let (case, met) = (figure.case.clone(), figure.goals[0].met);
        self.report(figure)?;
        ensure!(met, "{case} is too large, so this device's results cannot be trusted; use `--device cpu`");
        Ok(())
    }
}
