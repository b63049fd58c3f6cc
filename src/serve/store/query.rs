//! How to ask the store for alerts.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use crate::serve::proto::Alert;
use crate::wire::Mac;

/// Numbers the changes to the store, rising. Zero comes before them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub since: Option<Timestamp>,
    pub before: Option<Position>,
    pub station: Option<Mac>,
    pub bssid: Option<Mac>,
    pub cause: Option<String>,
    pub severity: Option<String>,
    /// `None` is every state but withdrawn.
    pub state: Option<String>,
    pub limit: u32,
}

/// A place in the order of time, which stays valid whatever is stored or deleted. As text it is a page token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub(super) time_ms: i64,
    pub(super) id: String,
}

impl Position {
    pub fn of(alert: &Alert) -> Position {
        Position { id: alert.id.clone(), ..Position::before(alert.time.parse().unwrap_or_default()) }
    }

    /// Just before every alert of this time.
    pub fn before(time: Timestamp) -> Position {
        Position { time_ms: time.as_millisecond(), id: String::new() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.time_ms, self.id)
    }
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Position, Self::Err> {
        let parse = |(time, id): (&str, &str)| Some(Position { time_ms: time.parse().ok()?, id: id.into() });
        text.split_once('.').and_then(parse).ok_or("pass the `next_page_token` of the last reply unchanged")
    }
}
