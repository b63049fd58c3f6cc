//! One source's events, encoded, from triage until the broker has them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hashlink::LruCache;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::serve::nats::batch;
use crate::serve::source::{Bound, Lane, Outlet, State};
use crate::triage::{Body, Event, FrameEvent};
use crate::wire::Mac;

/// How long an event waits for others to share its batch. Most seconds hold nothing but ticks and counts.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_QUIET: Duration = Duration::from_secs(5);
const MAX_BSSIDS: usize = 2048;

pub struct Chunk {
    pub bytes: Vec<u8>,
    events: usize,
    due: Instant,
}

impl Chunk {
    fn new() -> Chunk {
        Chunk { bytes: Vec::new(), events: 0, due: Instant::now() + LINGER_QUIET }
    }
}

#[derive(Default)]
struct Queue {
    /// All but the last are full, so a backlog leaves in few batches.
    chunks: VecDeque<Chunk>,
    is_closed: bool,
}

pub struct Outbox {
    pub lane: Arc<Lane>,
    /// Of what is queued and what is on its way.
    pub bytes: AtomicUsize,
    queue: Mutex<Queue>,
    sooner: Notify,
}

impl Outbox {
    pub fn new(lane: Arc<Lane>) -> Arc<Outbox> {
        Arc::new(Outbox { lane, bytes: AtomicUsize::new(0), queue: Mutex::default(), sooner: Notify::new() })
    }

    /// The next chunk that is due, and whether it is the last.
    pub async fn next(&self) -> (Chunk, bool) {
        loop {
            let due = {
                let mut queue = self.lock();
                let due = queue.chunks.front().map(|chunk| chunk.due);
                if queue.is_closed || due.is_some_and(|due| due <= Instant::now()) {
                    let chunk = queue.chunks.pop_front().unwrap_or_else(Chunk::new);
                    return (chunk, queue.is_closed && queue.chunks.is_empty());
                }
                due.unwrap_or_else(|| Instant::now() + LINGER_QUIET)
            };
            timeout_at(due, self.sooner.notified()).await.ok();
        }
    }

    pub fn delivered(&self, chunk: Chunk) {
        self.bytes.fetch_sub(chunk.bytes.len(), Relaxed);
        self.lane.queued.fetch_sub(chunk.events, Relaxed);
    }

    fn push(&self, event: Event) {
        let is_quiet = match &event.body {
            Body::Summary(summary) => !summary.is_flood(),
            body => *body == Body::Tick,
        };
        let mut queue = self.lock();
        let mut chunk = queue.chunks.pop_back_if(|chunk| chunk.bytes.len() < batch::FULL).unwrap_or_else(Chunk::new);
        let before = chunk.bytes.len();
        batch::append(&mut chunk.bytes, event);
        chunk.events += 1;
        self.bytes.fetch_add(chunk.bytes.len() - before, Relaxed);
        self.lane.queued.fetch_add(1, Relaxed);
        let mut due = Instant::now();
        if chunk.bytes.len() >= batch::FULL {
            chunk.bytes.shrink_to_fit();
        } else {
            due += if is_quiet { LINGER_QUIET } else { LINGER };
        }
        if due < chunk.due {
            chunk.due = due;
            self.sooner.notify_one();
        }
        queue.chunks.push_back(chunk);
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The source's end of an outbox.
pub struct Inlet {
    outbox: Arc<Outbox>,
    bound: Bound,
    beacons: LruCache<Mac, Arc<FrameEvent>>,
}

impl Inlet {
    pub fn new(outbox: Arc<Outbox>, bound: Bound) -> Inlet {
        Inlet { outbox, bound, beacons: LruCache::new(MAX_BSSIDS) }
    }
}

impl Outlet for Inlet {
    fn bound(&self) -> Bound {
        self.bound
    }

    fn load(&self) -> usize {
        self.outbox.bytes.load(Relaxed)
    }

    fn weight(&self, event: &Event) -> usize {
        batch::size(event)
    }

    fn send(&mut self, events: Vec<Event>) {
        for event in events {
            // A BSS may have last changed months ago. With the beacon before it, a change needs no history.
            if let Body::Beacon { bssid, ref frame, .. } = event.body
                && let Some(frame) = self.beacons.insert(bssid, frame.clone())
            {
                self.outbox.push(Event { body: Body::Beacon { bssid, twin: false, frame }, ..event });
            }
            self.outbox.push(event);
        }
    }

    fn close(self: Box<Self>, last: State) {
        self.outbox.lane.enter(last);
        self.outbox.lock().is_closed = true;
        self.outbox.sooner.notify_one();
    }
}
