//! Alerts and scores, for people and for programs.

pub mod evidence;
pub mod explanation;
pub mod findings;
pub mod pseudonym;
pub mod text;
