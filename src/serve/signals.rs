//! The signals that stop and reload.

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Stop([Signal; 2]);

impl Stop {
    /// Resolves at the next SIGTERM or SIGINT.
    pub async fn asked(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

/// The second is SIGHUP.
pub fn listen() -> Result<(Stop, Signal)> {
    Ok((Stop([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]), signal(SignalKind::hangup())?))
}
