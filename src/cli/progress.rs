//! How far long work has got: a bar on a terminal, and elsewhere a line now and then.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anstream::eprintln;
use indicatif::{ProgressBar, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(200);
const LOG_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    pub bar: ProgressBar,
    logged: Mutex<Instant>,
}

/// Shows `what` is going on while `work` runs, and how many of `len` parts it has done.
pub fn show<T>(what: &'static str, len: Option<usize>, work: impl FnOnce(&Progress) -> T) -> T {
    work(&Progress::new(what, len))
}

impl Progress {
    /// The bar goes when this is dropped.
    pub fn new(what: &'static str, len: Option<usize>) -> Self {
        let template = match len {
            Some(2..) => "{spinner} {prefix} {wide_bar} {pos}/{len} {msg} ({eta} left)",
            Some(_) => "{spinner} {prefix}, {elapsed}",
            None => "{spinner} {prefix} {human_pos}, {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = len.map_or_else(ProgressBar::no_length, |len| ProgressBar::new(len as u64));
        let bar = bar.with_style(style).with_prefix(what);
        if !bar.is_hidden() {
            bar.enable_steady_tick(REDRAW);
        }
        Self { bar, logged: Mutex::new(Instant::now()) }
    }

    /// One more part is done.
    pub fn advance(&self) {
        self.bar.inc(1);
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.elapsed() >= LOG_EVERY && self.bar.is_hidden() {
            *logged = Instant::now();
            let of = self.bar.length().map(|len| format!(" of {len}")).unwrap_or_default();
            eprintln!("{} {}{of}", self.bar.prefix(), self.bar.position());
        }
    }

    /// A training has done `step`. A log gets ten of these, however long it takes, so that they trace the loss.
    pub fn trained(&self, model: Option<&str>, step: u64, loss: f32) {
        let (name, steps) = (model.map(|name| format!("{name}: ")).unwrap_or_default(), self.bar.length().unwrap_or(1));
        self.bar.set_position(step);
        self.bar.set_message(format!("{name}loss {loss:.4}"));
        if step.is_multiple_of(steps.div_ceil(10)) && self.bar.is_hidden() {
            eprintln!("{name}step {step} of {steps}, loss {loss:.4}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
