//! The real binary as a daemon, with real clients.

mod access;
mod addresses;
pub mod air;
mod api;
mod backbones;
mod dashboard;
pub mod fleet;
pub mod harness;
mod labels;
mod lifecycle;
mod limits;
mod monitoring;
mod overload;
mod privacy;
mod soak;
mod sources;
mod storage;
mod swap;
