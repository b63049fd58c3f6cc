//! Where the model runs.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use libloading::Library;
use serde::{Deserialize, Serialize};
use tch::{Cuda, Device};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum DeviceChoice {
    /// An NVIDIA GPU if there is one, else the CPU
    #[default]
    Auto,
    /// The CPU
    Cpu,
    /// The first NVIDIA GPU
    Cuda,
}

impl DeviceChoice {
    pub fn resolve(self) -> Result<Device> {
        if self == Self::Cpu {
            return Ok(Device::Cpu);
        }
        match &*CUDA {
            Ok(()) => Ok(Device::Cuda(0)),
            Err(reason) if self == Self::Cuda => bail!("CUDA was asked for, but {reason}; or choose the device `cpu`"),
            Err(reason) => {
                tracing::debug!("using the CPU: {reason}");
                Ok(Device::Cpu)
            }
        }
    }
}

/// The linker drops `libtorch_cuda.so`, as nothing calls it by name, so it is loaded before the first query.
static CUDA: LazyLock<Result<(), String>> = LazyLock::new(|| {
    load("libcuda.so.1").map_err(|_| "this machine has no NVIDIA driver: install one")?;
    load("libtorch_cuda.so").map_err(|error| {
        format!("libtorch's CUDA library does not load ({error:#}): run `make build` on this machine")
    })?;
    Cuda::is_available().then_some(()).ok_or_else(|| "libtorch finds no GPU: check `nvidia-smi`".into())
});

#[expect(unsafe_code)]
fn load(name: &str) -> Result<()> {
    // SAFETY: the initialisers of NVIDIA's driver and of libtorch only register themselves, and since the library
    // is never unloaded, what they register stays valid.
    std::mem::forget(unsafe { Library::new(name) }?);
    Ok(())
}
