//! The integration tests: one binary, with a module for each topic.

mod capture;
#[cfg(feature = "torch")]
mod daemon;
#[cfg(feature = "torch")]
mod detection;
mod dissect;
mod support;
