//! A curated corpus as a folder, and what it holds as text.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Cluster, Curation, Entry, frames};
use crate::report::evidence;
use crate::wire::plain;

/// Says for each capture whether it was kept, and why.
pub const MANIFEST: &str = "curation.jsonl";
const SHOWN_CLUSTERS: usize = 30;

pub fn write(curation: &Curation, folder: &Path) -> Result<()> {
    let mut manifest = String::new();
    for entry in &curation.entries {
        manifest += &(serde_json::to_string(entry)? + "\n");
        if let Some(name) = &entry.kept_as {
            let (capture, beacons) = &entry.source;
            fs::write(folder.join(name), evidence::of_frames(&frames::thinned(capture, beacons)?, |_| None)?)?;
        }
    }
    Ok(fs::write(folder.join(MANIFEST), manifest)?)
}

/// Several lines, each with its line end.
pub fn text(Curation { entries, clusters }: &Curation) -> String {
    let kept: Vec<_> = entries.iter().filter(|entry| entry.kept_as.is_some()).collect();
    let row = |name: &str, captures, kept, note: &str| format!("{name:>7} {captures:>8} {kept:>5}  {note}\n");
    let mut text = String::from("cluster captures  kept  most typical\n");
    for (Cluster { captures, kept, most_typical }, number) in clusters.iter().zip(1..=SHOWN_CLUSTERS) {
        text += &row(
            &number.to_string(),
            *captures,
            *kept,
            &plain(&most_typical.file_name().unwrap_or_default().to_string_lossy()),
        );
    }
    if let Some(rest @ [_, ..]) = clusters.get(SHOWN_CLUSTERS..) {
        let (captures, kept) = (rest.iter().map(|it| it.captures).sum(), rest.iter().map(|it| it.kept).sum());
        text += &row("others", captures, kept, &format!("({} more)", rest.len()));
    }
    let is_alone = |entry: &&Entry| entry.cluster.is_none();
    text += &row("none", entries.iter().filter(is_alone).count(), kept.iter().copied().filter(is_alone).count(), "");

    let (frames, beacons) = entries.iter().fold((0, 0), |sum, entry| (sum.0 + entry.frames, sum.1 + entry.beacons));
    let beacons_kept: usize = kept.iter().map(|entry| entry.beacons_kept).sum();
    let frames_kept = beacons_kept + kept.iter().map(|entry| entry.frames - entry.beacons).sum::<usize>();
    let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
    text + &format!(
        "kept {} of {} captures and {frames_kept} of {frames} frames; beacons were {:.2}% and are {:.2}%\n",
        kept.len(),
        entries.len(),
        percent(beacons, frames),
        percent(beacons_kept, frames_kept)
    )
}
