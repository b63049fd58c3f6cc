//! What to do about each way in which the database fails.

use std::io;

use anyhow::{Error, anyhow};
use rusqlite::ErrorCode::*;

pub const DAMAGED: &str = "stop airlint, and move a damaged file aside together with its -wal file. \
                           `sqlite3 FILE .recover` gets back what it can";
const ROOM: &str = "check that its disk works and has room";
const ACCESS: &str = "check that this user can write it and its folder";

/// Any other error stays as it is.
pub fn advise(error: Error) -> Error {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    let advice = match (code, error.downcast_ref().map(io::Error::kind)) {
        (Some(DatabaseBusy | DatabaseLocked), _) => "another program has locked it: end that one's transaction",
        (Some(DatabaseCorrupt | NotADatabase), _) => DAMAGED,
        (Some(ReadOnly | CannotOpen | PermissionDenied), _) => ACCESS,
        (_, Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)) => ACCESS,
        (Some(DiskFull | SystemIoFailure), _) | (_, Some(_)) => ROOM,
        _ if error.is::<serde_json::Error>() => DAMAGED,
        _ => return error,
    };
    anyhow!("{error}; {advice}")
}
