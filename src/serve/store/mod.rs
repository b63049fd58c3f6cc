//! Stored alerts. Nobody hears of a change before it is on disk, unless the disk has failed.

mod advice;
mod database;
mod query;
mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tokio::sync::{Semaphore, watch};

use super::proto::Alert;
use advice::advise;
use database::{Database, Row};
pub use query::{Position, Query, Revision};
pub use reading::Gap;

/// What is kept in memory while the disk fails.
const MEMORY_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub keep_days: NonZeroU32,
    pub max_megabytes: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { keep_days: NonZeroU32::new(90).unwrap(), max_megabytes: NonZeroU32::new(512).unwrap() }
    }
}

pub struct Store {
    inner: Mutex<Inner>,
    /// Readers queue here, so that however many there are, the writer waits for one.
    readers: Semaphore,
    latest: watch::Sender<Revision>,
    /// Changes up to here are from an earlier run.
    inherited: Revision,
    /// This empty file exists while revisions are known to clients and not to the disk.
    marker: PathBuf,
}

struct Inner {
    disk: Database,
    /// The changes since the disk failed, and how it did.
    memory: Option<(Database, String)>,
    next: Revision,
    marked: bool,
    /// The alerts that an earlier run left open, by id, until they are reported again.
    unclaimed: BTreeMap<String, Alert>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Store> {
        let opened = Database::open(path).and_then(|disk| Ok((disk.latest()?, disk))).map_err(advise);
        let (latest, disk) = opened.with_context(|| format!("cannot open the alert store {path:?}"))?;
        let marker = path.with_extension("unsaved");
        let marked = marker.exists();
        // The revisions that died with the last run must never mean something else, and the clock is far past them.
        let floor = if marked { Timestamp::now().as_microsecond().unsigned_abs() } else { 0 };
        let next = Revision(floor.max(latest.0 + 1));
        let inner = Mutex::new(Inner { disk, memory: None, next, marked, unclaimed: BTreeMap::new() });
        Ok(Store { inner, readers: Semaphore::new(1), latest: watch::Sender::new(latest), inherited: latest, marker })
    }

    /// Reads all that is there, which [`Store::open`] does not.
    pub fn check(path: &Path) -> Result<()> {
        let readable = if path.exists() { Database::check(path) } else { Ok(()) };
        readable.map_err(advise).with_context(|| format!("cannot read the alert store {path:?}"))
    }

    /// Closes the alerts that an earlier run left open, but for those that this one is to go on with.
    pub fn close_inherited(&mut self, is_followed: impl Fn(&Alert) -> bool) -> Result<()> {
        let open = self.open_alerts().map_err(advise).context("cannot read the alert store")?;
        self.lock().unclaimed = open.into_iter().map(|alert| (alert.id.clone(), alert)).collect();
        let written = self.close_unclaimed(|alert| !is_followed(alert));
        self.inherited = self.latest();
        written
    }

    /// Closes those of the alerts left open which this run has not reported again.
    pub fn close_unclaimed(&self, is_due: impl Fn(&Alert) -> bool) -> Result<()> {
        let close = |(_, alert)| (Alert { state: "closed".into(), ..alert }, None);
        let closed = self.lock().unclaimed.extract_if(.., |_, alert| is_due(alert)).map(close).collect();
        self.write(closed, Timestamp::now(), |_, _| true)
    }

    pub fn open_alerts(&self) -> Result<Vec<Alert>> {
        Ok(self.list(&Query { state: Some("open".into()), limit: u32::MAX, ..Query::default() })?.0)
    }

    /// Stores each alert, with its evidence if given, unless it brings no news.
    pub fn upsert(&self, alerts: Vec<(Alert, Option<Vec<u8>>)>, now: Timestamp) -> Result<()> {
        // A replay takes an alert through its old states again.
        let progress = |alert: &Alert| {
            let (time, is_error) = (alert.last_time.parse::<Timestamp>().ok(), alert.severity == "error");
            (time, alert.count, alert.stations, alert.recovered, alert.is_withdrawn(), is_error)
        };
        self.write(alerts, now, |Row { revision, alert: old, .. }, new| {
            let goes_further = || progress(new) > progress(old) || old.is_open() && !new.is_open();
            if *revision <= self.inherited { goes_further() } else { new != old }
        })
    }

    fn write(
        &self,
        alerts: Vec<(Alert, Option<Vec<u8>>)>,
        stored: Timestamp,
        is_news: impl Fn(&Row, &Alert) -> bool,
    ) -> Result<()> {
        let inner = &mut *self.lock();
        let (mut rows, mut previous) = (Vec::<Row>::new(), self.latest());
        for (alert, evidence) in alerts {
            inner.unclaimed.remove(&alert.id);
            let old = rows.iter().rfind(|row| row.alert.id == alert.id).cloned();
            // A disk that cannot be read must not cost the alert.
            let old = old.or_else(|| inner.find(|database| database.get(&alert.id)).ok()?);
            if old.is_none_or(|old| is_news(&old, &alert)) {
                rows.push(Row { revision: inner.next, previous, stored, alert, evidence });
                (previous, inner.next) = (inner.next, Revision(inner.next.0 + 1));
            }
        }
        if rows.is_empty() {
            return Ok(());
        }
        if inner.memory.is_none() {
            match inner.disk.write(&rows).map_err(advise) {
                Ok(()) => self.mark(inner, false),
                Err(error) => {
                    tracing::error!("cannot store alerts, so keeping them in memory: {error:#}");
                    self.mark(inner, true);
                    inner.memory = Some((Database::in_memory()?, format!("{error:#}")));
                }
            }
        }
        if let Some((memory, _)) = &mut inner.memory {
            memory.write(&rows)?;
            while memory.prune(Timestamp::MIN, MEMORY_BYTES)? > 0 {}
        }
        self.latest.send_replace(previous);
        Ok(())
    }

    /// Makes the database file whole without its log, for whoever copies it. If that fails, the log still has it all.
    pub fn consolidate(&self) {
        self.lock().disk.checkpoint().ok();
    }

    pub fn maintain(&self, settings: &Settings, now: Timestamp) -> Result<()> {
        // First, because nothing else can be written while the log fills the disk.
        let trimmed = self.lock().disk.trim_log();
        self.prune(settings, now).and_then(|()| self.catch_up()).and(trimmed).map_err(advise)
    }

    fn prune(&self, settings: &Settings, now: Timestamp) -> Result<()> {
        let before = now.checked_sub(SignedDuration::from_hours(24 * i64::from(settings.keep_days.get())));
        let (before, max_bytes) = (before.unwrap_or(Timestamp::MIN), u64::from(settings.max_megabytes.get()) << 20);
        while self.lock().disk.prune(before, max_bytes)? > 0 {
            // The lock is not fair, and alerts must get past a long deletion.
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Moves what is in memory to a disk that works again.
    fn catch_up(&self) -> Result<()> {
        let inner = &mut *self.lock();
        while let Some((memory, _)) = &inner.memory {
            let mut rows = memory.changes(inner.disk.latest()?, 256)?;
            for row in &mut rows {
                row.evidence = memory.evidence(&row.alert.id)?;
            }
            inner.disk.write(&rows)?;
            if rows.is_empty() {
                tracing::info!("the disk works again: the alerts that were in memory are stored");
                inner.memory = None;
                self.mark(inner, false);
            }
        }
        Ok(())
    }

    fn mark(&self, inner: &mut Inner, unsaved: bool) {
        if std::mem::replace(&mut inner.marked, unsaved) != unsaved {
            let done = if unsaved { File::create(&self.marker).map(drop) } else { fs::remove_file(&self.marker) };
            done.unwrap_or_else(|error| tracing::warn!("cannot update {:?}: {error}", self.marker));
        }
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    fn find<T>(&self, find: impl Fn(&Database) -> Result<Option<T>>) -> Result<Option<T>> {
        let unsaved = self.memory.as_ref().and_then(|(memory, _)| find(memory).transpose());
        unsaved.or_else(|| find(&self.disk).transpose()).transpose()
    }
}
