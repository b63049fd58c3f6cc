//! A capture's frames without their secrets, and which of its beacons are worth keeping.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::triage::{self, Body, FrameEvent};
use crate::wire::{Kind, Mac};

/// Triage believes what a BSS advertises after this many beacons. More teach nothing.
const SIGHTINGS: usize = 3;
/// There are more than this many other frames for each beacon, so that beacons are under 5%.
const OTHERS_PER_BEACON: usize = 19;

#[derive(Default)]
pub(super) struct Census {
    pub frames: usize,
    pub beacons: usize,
    /// The numbers of the beacons worth keeping, each after its rank.
    ranked: Vec<((usize, usize), u64)>,
}

impl Census {
    /// First comes one beacon of each BSS that a station talks to, which tells its name, and last the other BSSs.
    pub fn take(capture: &Path) -> Result<Self> {
        let (mut frames, mut beacons, mut joined) = (0, 0, HashSet::new());
        let mut sighted = HashMap::<Mac, Vec<u64>>::new();
        read(capture, |frame, bssid| {
            frames += 1;
            joined.extend(bssid);
            if let Some(bssid) = beaconing(frame) {
                beacons += 1;
                let numbers = sighted.entry(bssid).or_default();
                numbers.extend((numbers.len() < SIGHTINGS).then_some(frame.number));
            }
        })?;
        let mut sighted = Vec::from_iter(sighted);
        sighted.sort_unstable_by_key(|(_, numbers)| numbers[0]);
        let mut ranked = Vec::new();
        for (order, (bssid, numbers)) in sighted.into_iter().enumerate() {
            let rank = |nth| if joined.contains(&bssid) { (usize::from(nth > 0), order) } else { (2, order) };
            ranked.extend(numbers.into_iter().enumerate().map(|(nth, number)| (rank(nth), number)));
        }
        Ok(Self { frames, beacons, ranked })
    }
}

/// For each capture, the numbers of the beacons that stay.
pub(super) fn ration(captures: &[&Census]) -> Vec<HashSet<u64>> {
    let others: usize = captures.iter().map(|census| census.frames - census.beacons).sum();
    let mut ranked = Vec::new();
    for (capture, census) in captures.iter().enumerate() {
        ranked.extend(census.ranked.iter().map(|&(rank, number)| (rank, capture, number)));
    }
    ranked.sort_unstable();
    let mut kept = vec![HashSet::new(); captures.len()];
    for (_, capture, number) in ranked.into_iter().take(others.saturating_sub(1) / OTHERS_PER_BEACON) {
        kept[capture].insert(number);
    }
    kept
}

/// In their order in the capture, with only these beacons.
pub(super) fn thinned(capture: &Path, beacons: &HashSet<u64>) -> Result<Vec<Arc<FrameEvent>>> {
    let mut frames = Vec::new();
    read(capture, |frame, _| {
        if beaconing(frame).is_none() || beacons.contains(&frame.number) {
            frames.push(frame.clone());
        }
    })?;
    frames.sort_by_key(|frame| frame.number);
    Ok(frames)
}

/// Every sound frame, with its BSSID if it is news about a station.
fn read(capture: &Path, mut each: impl FnMut(&Arc<FrameEvent>, Option<Mac>)) -> Result<()> {
    let reading = triage::read_files(&[capture.into()], &triage::Settings { all_frames: true }, |event| {
        match &event.body {
            Body::Station { frame, link, .. } => each(frame, Some(link.bssid)),
            Body::Beacon { frame, .. } | Body::Routine(frame) => each(frame, None),
            _ => {}
        }
        Ok(())
    });
    reading.map(drop)
}

fn beaconing(event: &FrameEvent) -> Option<Mac> {
    event.frame().filter(|frame| frame.kind() == Kind::Beacon)?.bssid()
}
