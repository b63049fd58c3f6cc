//! A file with one line for each change.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Output;
use crate::serve::proto::Alert;

#[derive(Clone)]
pub struct JsonLines(PathBuf);

impl JsonLines {
    pub fn new(path: PathBuf) -> Result<JsonLines> {
        let has_folder = std::path::absolute(&path)?.parent().is_some_and(|folder| folder.is_dir());
        ensure!(
            has_folder && !path.is_dir(),
            "daemon.outputs.json_lines: {path:?} must be a file in a folder that exists"
        );
        Ok(JsonLines(path))
    }

    /// The file is opened each time, so it can be rotated by renaming it.
    fn append(&self, lines: &[u8]) -> std::io::Result<()> {
        let mut file = OpenOptions::new().create(true).append(true).mode(0o640).open(&self.0)?;
        let before = file.metadata()?.len();
        // A full disk must not leave half a line.
        file.write_all(lines).inspect_err(|_| drop(file.set_len(before)))
    }
}

impl Output for JsonLines {
    const NAME: &str = "json_lines";

    async fn send(&mut self, changes: &[Alert]) -> Result<()> {
        let lines = changes.iter().map(|alert| Ok(serde_json::to_string(alert)? + "\n")).collect::<Result<String>>()?;
        let file = self.clone();
        let written = tokio::task::spawn_blocking(move || file.append(lines.as_bytes())).await?;
        written.with_context(|| format!("cannot write to {:?}", self.0))
    }
}
