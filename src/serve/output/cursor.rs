//! How far an output has got, in a file, so that a restart sends what a crash kept from it.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;

use tokio::sync::watch;

use crate::serve::store::Revision;

pub struct Cursor {
    revision: watch::Sender<Revision>,
    /// A full disk is no reason to pass nothing on.
    file: Option<File>,
}

impl Cursor {
    /// A new output begins after `latest`. `target` tells outputs apart.
    pub fn open(folder: &Path, target: &str, latest: Revision) -> Cursor {
        let path = folder.join(&blake3::hash(target.as_bytes()).to_hex()[..16]);
        let saved = fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
        let open = |()| OpenOptions::new().create(true).write(true).truncate(false).open(&path);
        let file = fs::create_dir_all(folder).and_then(open);
        let file = file.inspect_err(|error| tracing::warn!("cannot write {path:?}: {error}")).ok();
        let cursor = Cursor { revision: watch::Sender::new(latest), file };
        cursor.set(saved.map_or(latest, |saved| latest.min(Revision(saved))));
        cursor
    }

    pub fn get(&self) -> Revision {
        *self.revision.borrow()
    }

    pub fn watch(&self) -> watch::Receiver<Revision> {
        self.revision.subscribe()
    }

    /// One write of one length, which a crash cannot tear. What a power cut loses of it is only sent again.
    pub fn set(&self, revision: Revision) {
        self.file.as_ref().map(|file| file.write_all_at(format!("{:20}\n", revision.0).as_bytes(), 0));
        self.revision.send_replace(revision);
    }
}
