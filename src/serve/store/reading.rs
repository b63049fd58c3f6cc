//! What clients and outputs read: the disk and the memory as one store.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::advice::advise;
use super::database::Row;
use super::{Position, Query, Revision, Store};
use crate::serve::proto::{self, Alert};

#[derive(Debug, thiserror::Error)]
#[error("the changes after revision {} are not in this store: list the alerts, and watch from that reply", .after.0)]
pub struct Gap {
    after: Revision,
    /// The cursor from which the log goes on.
    pub resumes: Revision,
}

impl Store {
    /// Runs `read` off the async threads.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_turn, store) = (self.readers.acquire().await?, self.clone());
        tokio::task::spawn_blocking(move || read(&store).map_err(advise)).await?
    }

    pub fn latest(&self) -> Revision {
        *self.latest.borrow()
    }

    /// The next changes after `cursor`, as soon as there are any, or none after `patience`. The log ends when `finish`
    /// is cancelled and all has been read. The error is a [`Gap`] if some would be left out.
    pub async fn follow(
        self: &Arc<Self>,
        cursor: Revision,
        finish: &CancellationToken,
        patience: Duration,
    ) -> Result<Option<Vec<(Revision, Alert)>>> {
        let mut latest = self.latest.subscribe();
        loop {
            let (finished, changes) = (finish.is_cancelled(), self.read(move |store| store.changes(cursor)).await?);
            if finished || !changes.is_empty() {
                return Ok(Some(changes).filter(|changes| !changes.is_empty()));
            }
            if timeout(patience, finish.run_until_cancelled(latest.changed())).await.is_err() {
                return Ok(Some(changes));
            }
        }
    }

    pub(super) fn changes(&self, cursor: Revision) -> Result<Vec<(Revision, Alert)>> {
        const PAGE: u32 = 64;
        let inner = self.lock();
        let rows = match (inner.disk.changes(cursor, PAGE), &inner.memory) {
            (Ok(rows), _) if !rows.is_empty() => rows,
            // A damaged file must not keep new alerts from the outputs.
            (_, Some((memory, _))) => memory.changes(cursor, PAGE)?,
            (rows, None) => rows?,
        };
        let follows = rows.first().map_or(self.latest(), |row| row.previous);
        anyhow::ensure!(cursor == Revision(0) || cursor == follows, Gap { after: cursor, resumes: follows });
        let unbroken = rows.chunk_by(|a, b| a.revision == b.previous).next().map_or(0, <[Row]>::len);
        Ok(rows.into_iter().take(unbroken).map(|row| (row.revision, row.alert)).collect())
    }

    /// Newest first, and the revision that the list reflects.
    pub fn list(&self, query: &Query) -> Result<(Vec<Alert>, Revision)> {
        let inner = self.lock();
        let rows = match &inner.memory {
            None => inner.disk.list(query)?,
            Some((memory, _)) => {
                let (mut rows, mut rest) = (memory.list(query)?, query.clone());
                let wanted = rows.len() + query.limit as usize;
                while let page @ [.., last] = &inner.disk.list(&rest)?[..]
                    && rows.len() < wanted
                {
                    rest.before = Some(Position::of(&last.alert));
                    for row in page {
                        rows.extend(memory.get(&row.alert.id)?.is_none().then(|| row.clone()));
                    }
                }
                rows.sort_by_cached_key(|row| Reverse(Position::of(&row.alert)));
                rows
            }
        };
        Ok((rows.into_iter().take(query.limit as usize).map(|row| row.alert).collect(), self.latest()))
    }

    pub fn get(&self, id: &str) -> Result<Option<Alert>> {
        Ok(self.lock().find(|database| database.get(id))?.map(|row| row.alert))
    }

    pub fn evidence(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.lock().find(|database| database.evidence(id))
    }

    /// While the disk fails, an alert that changed since it did counts twice.
    pub fn status(&self) -> Result<proto::Store> {
        let inner = self.lock();
        let (alerts, open) = inner.disk.counts()?;
        let unsaved = inner.memory.as_ref().map_or(Ok((0, 0)), |(memory, _)| memory.counts())?;
        Ok(proto::Store {
            alerts: Some(alerts + unsaved.0),
            open: Some(open + unsaved.1),
            revision: Some(self.latest().0),
            bytes: Some(inner.disk.bytes()?),
            error: inner.memory.as_ref().map(|(_, error)| error.clone()),
        })
    }
}
