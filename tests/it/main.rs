//! The integration tests: one binary, with a module for each topic.

mod capture;
mod dissect;
mod support;
