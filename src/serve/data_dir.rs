//! The folder that holds all that the daemon keeps.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::model::write_with_mode;

pub const CONTROL_TOKEN: &str = "control.token";
const ADVICE: &str = "name a folder that this user can write with --data-dir";

pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

/// The folder that was chosen, or else this user's default.
pub fn locate(chosen: Option<&Path>) -> Result<PathBuf> {
    let state = || std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let default = || Some(state().or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("airlint"));
    chosen.map(Path::to_owned).or_else(default).with_context(|| format!("this user has no home; {ADVICE}"))
}

impl DataDir {
    /// Creates the folder if need be, and keeps other daemons out of it until this is dropped.
    pub fn claim(path: PathBuf) -> Result<DataDir> {
        let lock = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let lock = lock.and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot use the data folder {path:?}; {ADVICE}"))?;
        match lock.try_lock() {
            Ok(()) => Ok(DataDir { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another airlint is using the data folder {path:?}; stop it, or name another with --data-dir")
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {path:?}; {ADVICE}")),
        }
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The secret in the file `name`, which is made on first use and which only its owner can read.
    pub fn secret(&self, name: &str) -> Result<String> {
        let path = self.join(name);
        match fs::set_permissions(&path, Permissions::from_mode(0o600)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                write_private(&path, format!("{}\n", blake3::Hash::from_bytes(rand::random())).as_bytes())?;
            }
            other => other.with_context(|| format!("cannot make {path:?} private; {ADVICE}"))?,
        }
        read_secret(&path)
    }
}

pub fn read_secret(path: &Path) -> Result<String> {
    const SHORTEST: usize = 16;
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    let secret = text.trim();
    ensure!(
        secret.len() >= SHORTEST && secret.bytes().all(|byte| byte.is_ascii_graphic()),
        "{path:?} must hold one word of at least {SHORTEST} ASCII characters; `openssl rand -hex 32` makes one"
    );
    Ok(secret.to_owned())
}

/// Only its owner can read the file.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o600).with_context(|| format!("cannot write {path:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_daemon_at_a_time_and_its_secret_stays_the_same_and_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a/b");
        let first = DataDir::claim(path.clone()).unwrap();
        let secret = first.secret("key").unwrap();
        assert!(DataDir::claim(path.clone()).err().unwrap().to_string().contains("another airlint"));

        fs::set_permissions(path.join("key"), Permissions::from_mode(0o644)).unwrap();
        assert_eq!(first.secret("key").unwrap(), secret);
        assert_eq!(fs::metadata(path.join("key")).unwrap().permissions().mode() & 0o777, 0o600);
        assert_ne!(first.secret("other").unwrap(), secret);
    }
}
