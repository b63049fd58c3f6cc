//! One partition's task: claim it, replay its open episodes, score what is new, bookmark, acknowledge.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::Subject;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::message::Acker;
use async_nats::jetstream::{Message, kv, stream};
use tokio::time::Instant;
use tokio_stream::StreamExt;

use super::bookmark::{Bookmark, Place};
use super::radios::Radios;
use super::{Fleet, View, streams};
use crate::capture::Timestamp;
use crate::serve::nats::RETRY;

/// Batches that are asked for at once, unless the broker allows fewer.
const PULL: usize = 32;
/// After this many events, the partition waits for the detector. The backlog stays with the broker.
const AHEAD: usize = 256;

pub struct Partition {
    fleet: Arc<Fleet>,
    view: Arc<View>,
    radios: Radios,
    place: Place,
    /// When `place.time` was last moved.
    moved: Instant,
    /// Of the last bookmark that this scorer wrote.
    revision: Option<u64>,
    is_saved: bool,
    /// While the batches that the bookmark covers are read again: how far that has got.
    replayed: Option<u64>,
    /// Whether the alerts that an earlier run left open have been gone through.
    is_tidied: bool,
}

/// What lasts as long as one consumer.
struct Reading {
    consumer: PullConsumer,
    bookmarks: kv::Store,
    /// The stream's last batch when the consumer was made.
    end: u64,
    received: u64,
    /// Only the first refusal of a round is logged.
    has_complained: bool,
    /// Sequence numbers, and where to acknowledge each.
    unacknowledged: VecDeque<(u64, Subject)>,
}

fn timestamp(nanoseconds: i128) -> Timestamp {
    Timestamp(nanoseconds as i64)
}

impl Partition {
    pub fn new(fleet: Arc<Fleet>, view: Arc<View>) -> Partition {
        let (radios, place, moved) = (Radios::new(fleet.clone(), view.clone()), Place::default(), Instant::now());
        Partition {
            fleet,
            view,
            radios,
            place,
            moved,
            revision: None,
            is_saved: true,
            replayed: None,
            is_tidied: false,
        }
    }

    /// After any doubt about a delivery, it reads again from its first unacknowledged batch, and skips what it has seen.
    pub async fn run(mut self) {
        let fleet = self.fleet.clone();
        while !fleet.scorer.stop.is_cancelled() {
            match fleet.scorer.broker.while_connected(self.follow()).await {
                Some(Ok(())) => break,
                Some(Err(error)) => {
                    // The client's errors already hold their causes.
                    let causes: Vec<_> = error.chain().take(2).map(ToString::to_string).collect();
                    self.complain(format!("cannot read from the broker: {}", causes.join(": ")));
                }
                None => {}
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    fn complain(&self, problem: String) {
        self.fleet.trouble.set(problem.clone());
        self.view.problem.store(Some(problem.into()));
    }

    /// Returns when told to stop, and when another scorer has taken over.
    async fn follow(&mut self) -> Result<()> {
        let (fleet, number) = (self.fleet.clone(), self.view.number);
        let (events, bookmarks) = fleet.scorer.provide().await?;
        if !self.claim(&bookmarks).await? {
            self.view.is_ours.store(false, Relaxed);
            self.complain("a later scorer has taken partitions of this one: give each its own --share".into());
            self.radios.forget(|_| true);
            return Ok(());
        }
        self.allow_for_loss(events.cached_info());
        let consumer = streams::rewind(&events, number, self.place.settled + 1).await?;
        let allowed = usize::try_from(consumer.cached_info().config.max_batch).ok().filter(|&allowed| allowed > 0);
        let mut messages =
            consumer.stream().max_messages_per_batch(PULL.min(allowed.unwrap_or(PULL))).messages().await?;
        let end = events.cached_info().state.last_sequence;
        let mut reading =
            Reading { consumer, bookmarks, end, received: 0, has_complained: false, unacknowledged: VecDeque::new() };
        self.view.problem.store(None);
        fleet.trouble.clear();

        let period = Duration::from_secs(fleet.scorer.settings.bookmark_seconds.get().into());
        // The partitions take turns, since each bookmark interrupts the detector.
        let mut rounds = tokio::time::interval_at(Instant::now() + period.mul_f64(0.5 + rand::random::<f64>()), period);
        let (mut ahead, mut at_last_round) = (0, None);
        loop {
            tokio::select! {
                () = fleet.scorer.stop.cancelled() => return self.save(&mut reading).await,
                _ = rounds.tick() => {
                    let is_idle = at_last_round.replace(reading.received) == Some(reading.received);
                    self.round(&mut reading, is_idle).await?;
                    rounds.reset();
                }
                message = messages.next() => {
                    ahead += self.read(message.context("its consumer has gone")??, &mut reading)?;
                    if ahead >= AHEAD {
                        fleet.pipeline.detection.call(|_| ()).await?;
                        ahead = 0;
                    }
                }
            }
        }
    }

    /// Says whether the partition is still this scorer's. The last one to start has it.
    async fn claim(&mut self, bookmarks: &kv::Store) -> Result<bool> {
        let (key, owner) = (self.view.number.to_string(), self.fleet.owner);
        let entry = bookmarks.entry(&key).await?;
        let revision = entry.as_ref().map_or(0, |entry| entry.revision);
        let bookmark = entry.filter(|entry| !entry.value.is_empty()).map(|entry| Bookmark::decode(&entry.value));
        if let Some(written) = self.revision {
            self.revision = Some(revision);
            self.is_saved &= revision == written;
            // One that cannot be read is from a scorer of another release.
            let is_ours = |bookmark: Result<Bookmark>| bookmark.is_ok_and(|bookmark| bookmark.owner == owner);
            return Ok(revision <= written || bookmark.is_none_or(is_ours));
        }
        let bookmark = bookmark.transpose().unwrap_or_else(|error| {
            tracing::error!(partition = key, "its bookmark is set aside: {error:#}");
            None
        });
        let mut bookmark = Bookmark { owner, ..bookmark.unwrap_or_default() };
        self.revision = Some(self.write(bookmarks, &mut bookmark, revision).await?);
        (self.place, self.replayed) = (bookmark.place, Some(bookmark.place.settled));
        self.radios.restore(bookmark.radios);
        self.replay_to(self.place.settled);
        Ok(true)
    }

    /// Gives the new revision, unless another has been written since `revision`.
    async fn write(&self, bookmarks: &kv::Store, bookmark: &mut Bookmark, revision: u64) -> Result<u64> {
        let bytes = bookmark.encode(self.fleet.scorer.broker.jetstream.client().max_payload())?;
        bookmarks.update(self.view.number.to_string(), bytes.into(), revision).await.context("no bookmark")
    }

    /// A stream that was made anew, or lost its end in a power cut, uses its sequence numbers again.
    fn allow_for_loss(&mut self, stream: &stream::Info) {
        let is_new = timestamp(stream.created.unix_timestamp_nanos()) > self.place.time;
        let last = if is_new { 0 } else { stream.state.last_sequence };
        if last < self.place.read {
            tracing::warn!(partition = self.view.number, "the broker has lost batches that were already scored");
            self.place = Place { settled: self.place.settled.min(last), read: last, ..self.place };
            self.replay_to(self.place.settled);
        }
    }

    fn replay_to(&mut self, sequence: u64) {
        if let Some(replayed) = self.replayed {
            self.replayed = Some(replayed.max(sequence)).filter(|&replayed| replayed < self.place.read);
            if self.replayed.is_none() {
                self.radios.resume();
            }
        }
    }

    /// Gives the number of events that the detector was sent.
    fn read(&mut self, message: Message, reading: &mut Reading) -> Result<usize> {
        let info = message.info().map_err(|error| anyhow!(error))?;
        reading.received += 1;
        ensure!(info.consumer_sequence == reading.received, "a delivery was lost");
        let (sequence, subject) = (info.stream_sequence, &message.subject);
        reading.unacknowledged.extend(message.reply.clone().map(|reply| (sequence, reply)));
        self.view.backlog.store(info.pending, Relaxed);
        if sequence <= self.place.read {
            let is_due = self.replayed.is_some_and(|replayed| sequence > replayed);
            let events = is_due.then(|| self.radios.read(subject, &message.payload, sequence, None).ok());
            self.replay_to(sequence);
            return Ok(events.flatten().unwrap_or_default());
        }
        self.replay_to(sequence);
        let time = timestamp(info.published.unix_timestamp_nanos());
        (self.place.read, self.place.time, self.moved, self.is_saved) = (sequence, time, Instant::now(), false);
        Ok(self.radios.read(subject, &message.payload, sequence, Some(time)).unwrap_or_else(|error| {
            self.fleet.batches.refused.inc();
            if !std::mem::replace(&mut reading.has_complained, true) {
                tracing::error!("refused a batch on {:?}: {error:#}", subject.as_str());
            }
            0
        }))
    }

    async fn round(&mut self, reading: &mut Reading, mut is_idle: bool) -> Result<()> {
        let mut now = self.place.time;
        reading.has_complained = false;
        if is_idle {
            // No later batch has come to show a gap.
            let info = reading.consumer.get_info().await?;
            ensure!(info.delivered.consumer_sequence == reading.received, "a delivery was lost");
            self.view.backlog.store(info.num_pending, Relaxed);
            is_idle = info.num_pending == 0;
        }
        if is_idle {
            self.replay_to(u64::MAX);
            now = now + self.moved.elapsed();
        }
        if self.replayed.is_none() {
            self.is_saved &= !self.radios.watch(now);
            if !self.is_tidied && (is_idle || self.place.read >= reading.end) {
                self.fleet.tidy(self.view.number).await?;
                self.is_tidied = true;
            }
        }
        self.save(reading).await
    }

    /// The alerts reach the broker, then the bookmark, then the acknowledgement, so a crash between any two loses nothing.
    async fn save(&mut self, reading: &mut Reading) -> Result<()> {
        if !self.is_saved && self.replayed.is_none() {
            let mut bookmark = self.radios.bookmark(self.place).await?;
            self.fleet.publish_all().await?;
            let written = self.write(&reading.bookmarks, &mut bookmark, self.revision.unwrap_or_default()).await?;
            (self.revision, self.place, self.is_saved) = (Some(written), bookmark.place, true);
        }
        let settled = reading.unacknowledged.partition_point(|&(sequence, _)| sequence <= self.place.settled);
        if let Some((_, reply)) = reading.unacknowledged.drain(..settled).next_back() {
            let acker = Acker::new(self.fleet.scorer.broker.jetstream.clone(), Some(reply));
            acker.double_ack().await.map_err(|error| anyhow!(error))?;
        }
        Ok(())
    }
}
