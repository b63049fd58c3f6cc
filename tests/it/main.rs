//! The integration tests: one binary, with a module for each topic.

#[cfg(feature = "torch")]
mod backbones;
#[cfg(feature = "torch")]
mod bench;
mod capture;
#[cfg(feature = "torch")]
mod daemon;
#[cfg(feature = "torch")]
mod detection;
mod dissect;
#[cfg(feature = "torch")]
mod eval;
#[cfg(feature = "torch")]
mod hostile;
mod layers;
#[cfg(feature = "torch")]
mod manual;
#[cfg(feature = "torch")]
mod package;
#[cfg(feature = "torch")]
mod report;
#[cfg(feature = "torch")]
mod shell;
#[cfg(feature = "torch")]
mod study;
mod support;
#[cfg(feature = "torch")]
mod train;
