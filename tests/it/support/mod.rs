//! What several topics share.

pub mod tap;
pub mod wrappers;
pub mod writer;

use std::path::PathBuf;
use std::process::Command;

use airlint::capture::{self, Record, Timestamp};

pub fn airlint() -> Command {
    Command::new(env!("CARGO_BIN_EXE_airlint"))
}

/// The folder of public captures, which is not part of the project.
pub fn shared_captures() -> Option<PathBuf> {
    let folder = std::env::var_os("AIRLINT_CAPTURES").map(PathBuf::from);
    if folder.is_none() {
        eprintln!("skipped: AIRLINT_CAPTURES is not set");
    }
    folder
}

/// A file that `deploy/setup.sh` puts in the user's cache, if it is there.
pub fn cached(path: &str) -> Option<PathBuf> {
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or(std::env::home_dir().map(|home| home.join(".cache")));
    cache.map(|cache| cache.join("airlint").join(path)).filter(|path| path.exists())
}

/// Says why a test is left out, which in CI none may be.
pub fn skip(reason: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "cannot skip in CI: {reason}");
    eprintln!("skipped: {reason}");
}

/// Whether a program is installed.
pub fn has_tool(name: &str) -> bool {
    let found = Command::new(name).arg("--version").output().is_ok();
    if !found {
        skip(&format!("{name} is not installed; `deploy/setup.sh test` installs it"));
    }
    found
}

/// Runs a command that must succeed, and gives its standard output.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{:?}: {}", command.get_program(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A pcapng file with a packet every millisecond.
pub fn pcapng(link_type: u32, packets: &[Vec<u8>]) -> Vec<u8> {
    let time = |index: i64| Timestamp(1_800_000_000_000_000_000 + index * 1_000_000);
    let mut file = Vec::new();
    let records = packets.iter().zip(0..).map(|(data, index)| Record::new(time(index), data));
    capture::write_pcapng(&mut file, link_type, records).unwrap();
    file
}
