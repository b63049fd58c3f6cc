//! Alerts on standard output, whose reader may be slow or gone.

use std::io::Write;
use std::sync::mpsc::{self, SyncSender};

use anyhow::Result;
use prometheus::IntCounter;
use tokio_util::sync::CancellationToken;

use crate::serve::threads::Threads;

const BACKLOG: usize = 4096;

pub struct Terminal {
    texts: SyncSender<String>,
    errors: IntCounter,
}

impl Terminal {
    /// The token is cancelled once the terminal has been dropped and all is printed.
    pub fn spawn(errors: IntCounter, threads: &Threads) -> Result<(Terminal, CancellationToken)> {
        let (texts, queue) = mpsc::sync_channel::<String>(BACKLOG);
        let terminal = Terminal { texts, errors: errors.clone() };
        let ended = threads.spawn("terminal", move || {
            let mut out = anstream::stdout();
            queue.iter().for_each(|text| writeln!(out, "{}\n", text.trim_end()).unwrap_or_else(|_| errors.inc()));
            Ok(())
        })?;
        Ok((terminal, ended))
    }

    pub fn print(&self, text: String) {
        self.texts.try_send(text).unwrap_or_else(|_| self.errors.inc());
    }
}
