//! The program as whole processes: the daemon under live air and idle, and how commands and queries grow.
//!
//! `cargo bench --bench system [-- live idle store commands]`. `live` and `idle` need root, for a network namespace,
//! and `live` and `commands` read `$AIRLINT_CAPTURES`.

mod commands;
mod live;
mod store;

// The tests' own ways to start a daemon and to feed it.
#[allow(dead_code)]
#[path = "../../tests/it/daemon/air.rs"]
mod air;
#[allow(dead_code)]
#[path = "../../tests/it/daemon/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../../tests/it/support/mod.rs"]
mod support;

use std::time::Instant;

use anyhow::{Result, ensure};

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 4] =
    [("live", live::busy), ("idle", live::idle), ("store", store::growth), ("commands", commands::growth)];

fn main() -> Result<()> {
    let (named, names) = (Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench")), PARTS.map(|it| it.0));
    ensure!(named.iter().all(|name| names.contains(&name.as_str())), "choose among {}", names.join(", "));
    for (_, part) in PARTS.into_iter().filter(|(name, _)| named.is_empty() || named.iter().any(|it| it == name)) {
        // A thread's network namespace ends with it.
        std::thread::spawn(part).join().expect("the benchmark panicked")?;
    }
    Ok(())
}

/// The seconds of the fastest of as many runs as begin within `patience` seconds.
fn fastest(patience: f64, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (began, mut best) = (Instant::now(), f64::INFINITY);
    while began.elapsed().as_secs_f64() < patience {
        let start = Instant::now();
        run()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}
