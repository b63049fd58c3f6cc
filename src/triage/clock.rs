//! A source's own steady time, made from timestamps that may stall or run backwards.

use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::capture::Timestamp;

/// Packets are reordered by less than this; a larger step back is a clock being set.
const REORDERING: Duration = Duration::from_secs(1);

/// Time since a source began. Clocks of different sources cannot be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Clock(Duration);

impl Clock {
    pub fn since(self, earlier: Clock) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Clock {
    type Output = Clock;

    fn add(self, duration: Duration) -> Clock {
        Clock(self.0.saturating_add(duration))
    }
}

#[derive(Default)]
pub(super) struct Timekeeper {
    clock: Clock,
    /// The timestamp that `clock` stands for.
    time: Option<Timestamp>,
}

impl Timekeeper {
    pub fn stamp(&mut self, time: Timestamp) {
        let last = *self.time.get_or_insert(time);
        self.clock = self.clock + time.since(last);
        if time > last || last.since(time) > REORDERING {
            self.time = Some(time);
        }
    }

    pub fn wait(&mut self, elapsed: Duration) {
        self.clock = self.clock + elapsed;
        self.time = self.time.map(|time| time + elapsed);
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn time(&self) -> Timestamp {
        self.time.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_never_runs_back_and_counts_no_time_twice() {
        let mut keeper = Timekeeper::default();
        let mut at = |ms: i64| {
            keeper.stamp(Timestamp(ms * 1_000_000));
            keeper.clock().since(Clock::default()).as_millis()
        };
        assert_eq!([at(9000), at(9100), at(9050), at(9200), at(1000), at(1300)], [0, 100, 100, 200, 200, 500]);
    }
}
