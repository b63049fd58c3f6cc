//! One source's thread: opens it, reads it, watches its health, and opens it again when it fails.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::feed::Feed;
use super::pace::Pace;
use super::settings::Opened;
use super::{Input, Running, Settings, State, TICK};
use crate::capture::{Next, Timestamp};
use crate::serve::meters::Dropped;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// Air with a beacon in it is never quiet for this long.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// Far fewer than a kernel buffer holds, so that a drop is known before the packets after it are read.
const PACKETS_PER_CHECK: u32 = 64;

pub struct Reader {
    source: Arc<Running>,
    feed: Feed,
    /// When a sound frame last came, or the source came back.
    heard: Instant,
    /// The source's clock has been moved on up to here.
    ticked: Instant,
    packets: u64,
    retry: Duration,
}

impl Reader {
    pub fn new(source: Arc<Running>, feed: Feed) -> Reader {
        let now = Instant::now();
        Reader { source, feed, heard: now, ticked: now, packets: 0, retry: FIRST_RETRY }
    }

    pub fn run(mut self) {
        let (source, mut hopeless) = (self.source.clone(), true);
        let Running { settings: settings @ Settings { input, .. }, shared, lane, stop } = &*source;
        let last = loop {
            let error = settings.open(shared.kernel_buffer).and_then(|mut source| self.read(&mut *source)).err();
            let again = input.recurs() || self.packets == 0 && input.path().is_some_and(|path| !path.exists());
            let again = again && !input.is_stdin() && !stop.is_cancelled();
            hopeless &= error.is_some() && self.packets == 0 && !input.is_absent() && !(again && input.is_pipe());
            let down = error.map(|error| State::Down { error: format!("{error:#}"), hopeless });
            if !again {
                break down.unwrap_or(State::Finished);
            }
            self.feed.gap(0);
            if let Some(down) = down {
                let is_news = *lane.state() != down;
                lane.enter(down);
                if is_news && !hopeless {
                    tracing::info!(source = lane.name, "trying again until it opens");
                }
                self.back_off();
            }
            lane.meters.reopens.inc();
        };
        self.feed.close(last);
    }

    /// Returns at the source's end, when told to stop, and to have an interface that is deaf or down opened afresh.
    fn read(&mut self, source: &mut dyn Opened) -> Result<()> {
        let (opened, mut pace) = (Instant::now(), Pace::default());
        let (mut checked, mut probed, mut unchecked, mut drops) = (opened, opened, 0, Drops::default());
        if *self.source.lane.state() != State::Deaf {
            self.heard = opened;
            self.source.lane.enter(State::Capturing);
        }
        let input = self.source.settings.input.clone();
        let (is_live, is_interface) = (input.is_live(), matches!(input, Input::Interface(_)));
        while !self.source.stop.is_cancelled() {
            let next = source.next()?;
            let now = Instant::now();
            if drops.until.is_some() {
                self.feed.gap(0);
                drops.until.take_if(|until| !matches!(next, Next::Packet(packet) if packet.time <= *until));
            }
            match next {
                Next::Packet(packet) => {
                    if is_live && pace.leaps(packet.time, now - opened) {
                        tracing::warn!(source = self.source.lane.name, "its clock was set forward");
                        self.feed.gap(0);
                    }
                    self.feed.packet(&packet);
                    (self.ticked, self.packets, unchecked) = (now, self.packets + 1, unchecked + 1);
                }
                Next::Idle => self.tick(),
                Next::End => break,
            }
            if unchecked >= PACKETS_PER_CHECK || now - checked >= TICK / 2 {
                (checked, unchecked) = (now, 0);
                self.check_drops(source, &mut drops);
                if self.is_deaf(now) && is_interface && now - opened > self.source.shared.deaf_after {
                    break;
                }
                // libpcap says nothing when an interface goes down.
                if now - probed.max(self.heard) > PROBE_AFTER {
                    probed = now;
                    if input.is_absent() {
                        break;
                    }
                }
            }
        }
        self.feed.count();
        Ok(())
    }

    fn check_drops(&mut self, source: &mut dyn Opened, drops: &mut Drops) {
        let counted = std::mem::replace(&mut drops.strangers, source.strangers());
        self.source.lane.meters.dropped(Dropped::Sender).inc_by(drops.strangers - counted);
        let new = source.dropped().saturating_sub(drops.total);
        if new > 0 {
            (drops.total, drops.until) = (drops.total + new, Some(Timestamp::now()));
            self.source.lane.meters.dropped(Dropped::Kernel).inc_by(new);
            self.feed.gap(new);
        }
    }

    fn is_deaf(&mut self, now: Instant) -> bool {
        if self.feed.count() {
            (self.heard, self.retry) = (now, FIRST_RETRY);
        }
        let deaf = now - self.heard > self.source.shared.deaf_after;
        self.source.lane.enter(if deaf { State::Deaf } else { State::Capturing });
        deaf
    }

    /// Time goes on meanwhile, so that the source's open alerts close.
    fn back_off(&mut self) {
        let until = Instant::now() + self.retry;
        self.retry = (self.retry * 2).min(LAST_RETRY);
        while Instant::now() < until && !self.source.stop.is_cancelled() {
            thread::sleep(TICK);
            self.tick();
        }
    }

    fn tick(&mut self) {
        let last = std::mem::replace(&mut self.ticked, Instant::now());
        self.feed.idle(self.ticked - last);
    }
}

#[derive(Default)]
struct Drops {
    total: u64,
    strangers: u64,
    /// The kernel drops what does not fit behind the packets still to be read, so the gap may follow any packet up to
    /// the time when it was noticed.
    until: Option<Timestamp>,
}
