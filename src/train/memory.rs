//! Whether a training fits in memory, found out before it begins.

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tch::{Device, Kind, Tensor};

use super::Plan;
use super::fit::is_fused;
use crate::model::{Architecture, Shape};

/// Bytes for each parameter. A step holds the weights, their gradient and AdamW's two moments.
const STEP: usize = 16;
/// The kernels add three copies of the weights and two of the gradient, and one more for each thread.
const FUSED_STEP: (usize, usize) = (STEP + 20, 4);
/// Saving progress copies the weights and moments out of the trainer, and then into one file's bytes.
const SAVE: (usize, usize) = (12, 20);

/// The most bytes that one run takes, beside the corpus.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub host: usize,
    pub gpu: usize,
}

impl Estimate {
    pub fn of(architecture: &Architecture, shape: &Shape, device: Device, threads: usize) -> Result<Self> {
        let parameters = architecture.parameters(shape)?;
        let step = match is_fused(architecture, shape, device) {
            true => FUSED_STEP.0 * parameters + threads * (FUSED_STEP.1 * parameters + architecture.fused_bytes(shape)),
            false => STEP * parameters + architecture.backprop_bytes(shape),
        };
        Ok(match device {
            Device::Cpu => Self { host: step.max((SAVE.0 + SAVE.1) * parameters), gpu: 0 },
            _ => Self { host: SAVE.1 * parameters, gpu: step },
        })
    }
}

impl Plan {
    /// How many runs there is room for side by side. Fails if there is none.
    pub(super) fn room(&self) -> Result<usize> {
        self.room_in(available())
    }

    fn room_in(&self, available: usize) -> Result<usize> {
        let shape = match &self.base {
            Some(base) => base.checkpoint().shape.clone(),
            None => self.preset.usual_shape()?,
        };
        let Estimate { host, gpu } =
            Estimate::of(self.architecture(), &shape, self.device, self.preset.recipe.threads)?;
        let size = |bytes: usize| DecimalBytes(bytes as u64);
        ensure!(
            host <= available,
            "training this model takes about {} of memory, and {} is available. Choose a smaller preset, or a \
             machine or container with more memory",
            size(host),
            size(available)
        );
        // libtorch does not tell how much of a GPU is free, but it does refuse to allocate more.
        ensure!(
            gpu == 0 || Tensor::f_empty([gpu as i64], (Kind::Uint8, self.device)).is_ok(),
            "training this model takes about {} on the GPU, which has less free. Choose a smaller preset, or a \
             larger GPU",
            size(gpu)
        );
        Ok(if self.architecture().is_large(&shape) { 1 } else { available / host })
    }
}

/// The bytes that this process can still take, from the machine and within its control group's limit.
fn available() -> usize {
    // Knowing nothing is no reason to refuse.
    let Ok(mut system) = System::new() else { return usize::MAX };
    let own = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    // A group's `free_memory` would count the page cache as taken.
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    let allowed = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    let machine = if system.total_memory() == 0 { u64::MAX } else { system.available_memory() };
    allowed.min(machine) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::Preset;

    #[test]
    fn a_preset_that_does_not_fit_is_refused_with_the_estimate() {
        let plan = |name| Plan { preset: Preset::named(name).unwrap(), seed: 0, device: Device::Cpu, base: None };
        let refusal = plan("plume-deep").room_in(8_000_000_000).unwrap_err().to_string();
        assert!(refusal.contains("about 14.97 GB of memory, and 8.00 GB is available"), "{refusal}");
        assert_eq!(plan("plume-deep").room_in(1 << 40).unwrap(), 1);
        assert!(plan("default").room_in(500_000_000).unwrap() > 1);
    }
}
