//! Which sensors a scorer serves, and the streams that it makes.

use std::num::{NonZeroU8, NonZeroU32};
use std::str::FromStr;

use serde::Deserialize;

use crate::serve::nats::subject::PARTITIONS;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub share: Share,
    pub bookmark_seconds: NonZeroU32,
    pub keep_hours: NonZeroU32,
    pub max_megabytes: NonZeroU32,
    pub replicas: NonZeroU8,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            share: Share { index: 1, scorers: 1 },
            bookmark_seconds: NonZeroU32::new(10).unwrap(),
            keep_hours: NonZeroU32::new(24).unwrap(),
            max_megabytes: NonZeroU32::new(4096).unwrap(),
            replicas: NonZeroU8::MIN,
        }
    }
}

/// `2/3` is the second of three scorers.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Share {
    index: u8,
    scorers: u8,
}

impl Share {
    pub(super) fn partitions(self) -> impl Iterator<Item = u8> {
        (self.index - 1..PARTITIONS).step_by(self.scorers.into())
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Share, String> {
        let number = |text: &str| text.trim().parse().ok();
        let share = text.split_once('/').and_then(|(a, b)| Some(Share { index: number(a)?, scorers: number(b)? }));
        let share = share.filter(|share| (1..=share.scorers).contains(&share.index) && share.scorers <= PARTITIONS);
        share.ok_or_else(|| format!("write 2/3 for the second of three scorers; there can be {PARTITIONS}"))
    }
}

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Share, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_scorers_take_each_partition_once() {
        for scorers in 1..=PARTITIONS {
            let shares = (1..=scorers).map(|index| format!("{index}/{scorers}").parse::<Share>().unwrap());
            let mut taken: Vec<_> = shares.flat_map(Share::partitions).collect();
            taken.sort_unstable();
            assert!(taken.into_iter().eq(0..PARTITIONS));
        }
        assert!(["", "2", "0/2", "3/2", "1/0", "1/33"].iter().all(|text| text.parse::<Share>().is_err()));
    }
}
