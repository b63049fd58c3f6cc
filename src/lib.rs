//! airlint finds Wi-Fi faults in 802.11 captures. `docs/architecture.md` maps the modules.

#[cfg(feature = "torch")]
pub mod bench;
pub mod capture;
pub mod cli;
pub mod config;
#[cfg(feature = "torch")]
pub mod detect;
#[cfg(feature = "torch")]
pub mod model;
#[cfg(feature = "torch")]
pub mod report;
pub mod serve;
pub mod stream;
mod text;
pub mod token;
#[cfg(feature = "torch")]
pub mod train;
pub mod triage;
pub mod wire;
