//! The integration tests: one binary, with a module for each topic.

mod capture;
#[cfg(feature = "torch")]
mod daemon;
mod dissect;
mod support;
