//! From frames to alerts. The scenarios are the text files in `detection/cases`, in the language of [`script`].

mod air;
mod cases;
mod commands;
mod generality;
mod invariance;
mod lifecycle;
mod robustness;
pub mod run;
mod same_air;
mod script;
mod secrets;
mod sensors;
