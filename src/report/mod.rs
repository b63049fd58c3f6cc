//! Alerts and scores, for people and for programs.

mod caption;
pub mod doubts;
pub mod evidence;
pub mod explanation;
pub mod findings;
pub mod html;
mod ladder;
pub mod pseudonym;
pub mod text;
