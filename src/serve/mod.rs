//! The daemon, its client, and the sensor.
//!
//! ```text
//! source threads -> detector thread -> recorder thread -> store -> gRPC, JSON lines, Alertmanager, NATS
//! scorer tasks ----^     ^                    `-> terminal
//!                   loader thread
//! ```
//!
//! A module imports only from those before it. The first two lines build without libtorch.
//!
//! ```text
//! threads signals trouble net meters source nats
//! sensor
//! data_dir proto store metrics output recorder detection models loader scorer daemon health api
//! settings client check run
//! ```

mod meters;
pub mod nats;
mod net;
pub mod sensor;
mod signals;
pub mod source;
mod threads;
mod trouble;

#[cfg(feature = "torch")]
mod api;
#[cfg(feature = "torch")]
mod check;
#[cfg(feature = "torch")]
pub mod client;
#[cfg(feature = "torch")]
mod daemon;
#[cfg(feature = "torch")]
mod data_dir;
#[cfg(feature = "torch")]
mod detection;
#[cfg(feature = "torch")]
mod health;
#[cfg(feature = "torch")]
mod loader;
#[cfg(feature = "torch")]
mod metrics;
#[cfg(feature = "torch")]
mod models;
#[cfg(feature = "torch")]
mod output;
#[cfg(feature = "torch")]
pub mod proto;
#[cfg(feature = "torch")]
mod recorder;
#[cfg(feature = "torch")]
mod run;
#[cfg(feature = "torch")]
mod scorer;
#[cfg(feature = "torch")]
mod settings;
#[cfg(feature = "torch")]
mod store;

#[cfg(feature = "torch")]
pub use self::{
    check::check,
    run::run,
    scorer::Share,
    settings::{Plan, Settings},
};

/// Each thing that a check tried, with what was found.
pub type Checked = Vec<(String, anyhow::Result<String>)>;
