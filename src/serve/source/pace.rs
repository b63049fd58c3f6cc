//! Tells a clock that was set forward from a silence, by what the source's timestamps cannot know: real time.

use std::time::Duration;

use crate::capture::Timestamp;

/// How far timestamps may stray from real time, through buffers on the way, and still be keeping pace.
const SLACK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pace {
    /// A timestamp and when it arrived, since which the source has kept pace.
    anchor: Option<(Timestamp, Duration)>,
}

impl Pace {
    /// Whether `time`, which arrived at `now`, is a leap ahead by a source that was keeping pace. A recording that is
    /// piped in at full speed never keeps pace, so its silences stay silences.
    pub fn leaps(&mut self, time: Timestamp, now: Duration) -> bool {
        let (stamped, arrived) = *self.anchor.get_or_insert((time, now));
        let kept = now.saturating_sub(arrived);
        let (ahead, behind) = (time.since(stamped + kept), (stamped + kept).since(time));
        if ahead.max(behind) > SLACK {
            self.anchor = Some((time, now));
        }
        ahead > SLACK && kept > SLACK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaps(arrivals: &[(i64, u64)]) -> Vec<usize> {
        let mut pace = Pace::default();
        let mut leaps = |(stamp, now): (i64, u64)| pace.leaps(Timestamp(stamp * 1_000_000), Duration::from_millis(now));
        (0..arrivals.len()).filter(|&at| leaps(arrivals[at])).collect()
    }

    #[test]
    fn only_a_step_of_a_running_clock_is_a_leap() {
        assert_eq!(leaps(&[(0, 0), (2000, 2100), (62_000, 62_000), (3_662_100, 62_100), (3_662_200, 62_200)]), [3]);
        assert_eq!(leaps(&[(0, 0), (900, 1), (7000, 2), (60_000, 3)]), [0; 0]);
    }
}
