//! Alerts and scores, for people and for programs.

pub mod explanation;
pub mod findings;
pub mod text;
