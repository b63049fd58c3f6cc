//! Finds the captures in folders.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::FileError;
use super::file::name_of;
use super::input::Input;
use super::pcap::Pcap;
use super::pcapng::Pcapng;

/// Replaces each folder by the captures under it, in sorted order. Captures are known by their content. Any other path
/// is kept as it is, so that opening it says what is wrong with it.
pub fn capture_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let failure = |error: io::Error| FileError { name: name_of(entry.path()), reason: error.into() };
                    if is_capture(entry.path()).map_err(failure)? {
                        files.push(entry.into_path());
                    }
                }
                Ok(_) => {}
                // A link that leads in a circle or to nothing hides no capture.
                Err(error) if error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound) => {}
                Err(error) => return Err(error.into()),
            }
        }
        ensure!(files.len() > before, "{}: this folder holds no pcap or pcapng capture", name_of(path));
    }
    Ok(files)
}

fn is_capture(path: &Path) -> io::Result<bool> {
    let mut input = Input::new(File::open(path)?)?;
    // What starts like gzip and does not decompress is no capture either.
    Ok(input.peek(4).ok().flatten().is_some_and(|start| Pcap::recognises(start) || Pcapng::recognises(start)))
}
