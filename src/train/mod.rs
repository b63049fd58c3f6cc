//! Corpus, optimisation and evaluation.

pub mod fit;
pub mod optimiser;
