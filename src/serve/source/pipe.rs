//! Makes a pipe a live source, which says when it is idle. Opening and reading one both block, so a thread does them.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use anyhow::Result;

use super::TICK;
use crate::capture::{FileSource, Next, Packet, Source};

const BACKLOG: usize = 256;

pub struct Pipe {
    packets: Receiver<Result<(Packet<'static>, Vec<u8>)>>,
    data: Vec<u8>,
    /// Where a named pipe is.
    path: Option<PathBuf>,
}

impl Pipe {
    pub fn spawn(path: Option<PathBuf>, open: impl FnOnce() -> Result<FileSource> + Send + 'static) -> Result<Pipe> {
        let (sender, packets) = mpsc::sync_channel(BACKLOG);
        thread::Builder::new().name("pipe".into()).spawn(move || {
            let forward = || {
                let mut source = open()?;
                while let Next::Packet(packet) = source.next()?
                    && sender.send(Ok((Packet { data: &[], ..packet }, packet.data.to_vec()))).is_ok()
                {}
                Ok(())
            };
            forward().or_else(|error| sender.send(Err(error))).ok();
        })?;
        Ok(Pipe { packets, data: Vec::new(), path })
    }
}

/// A thread that still waits for a writer would stay, and take the next one's packets from whoever reads the pipe then.
impl Drop for Pipe {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path).ok();
        }
    }
}

impl Source for Pipe {
    fn next(&mut self) -> Result<Next<'_>> {
        match self.packets.recv_timeout(TICK) {
            Ok(received) => {
                let packet;
                (packet, self.data) = received?;
                Ok(Next::Packet(Packet { data: &self.data, ..packet }))
            }
            Err(RecvTimeoutError::Timeout) => Ok(Next::Idle),
            Err(RecvTimeoutError::Disconnected) => Ok(Next::End),
        }
    }
}
