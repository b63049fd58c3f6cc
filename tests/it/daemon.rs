//! The real binary as a daemon, with real clients.

mod access;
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
mod sources;
mod storage;
mod swap;
