//! Checks what callers ask for.

use std::fmt::Display;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tonic::Status;

use super::limits::brief;
use crate::detect::{Cause, Severity, State};
use crate::serve::proto::ListAlertsRequest;
use crate::serve::store::{Position, Query};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;
const MAX_TEXT: usize = 256;

fn invalid(field: &str, why: impl Display) -> Status {
    Status::invalid_argument(brief(format!("{field}: {why}")))
}

/// `None` for a field that is not set.
fn read<T, E: Display>(field: &str, text: &str, read: impl FnOnce(&str) -> Result<T, E>) -> Result<Option<T>, Status> {
    if text.len() > MAX_TEXT {
        return Err(invalid(field, format!("it is longer than {MAX_TEXT} bytes")));
    }
    (!text.is_empty()).then(|| read(text).map_err(|why| invalid(field, why))).transpose()
}

pub fn parse<T: FromStr<Err: Display>>(field: &str, text: &str) -> Result<Option<T>, Status> {
    read(field, text, str::parse)
}

/// A misspelt name is an error, where an empty list would read as good news.
fn name_of<T: DeserializeOwned>(field: &str, text: &str) -> Result<Option<String>, Status> {
    read(field, text, |text| serde_json::from_value::<T>(text.into()).map(|_| text.to_owned()))
}

fn time(field: &str, time: Option<prost_types::Timestamp>) -> Result<Option<Timestamp>, Status> {
    time.map(|time| Timestamp::new(time.seconds, time.nanos).map_err(|why| invalid(field, why))).transpose()
}

pub fn page_size(asked: u32) -> u32 {
    if asked == 0 { DEFAULT_PAGE } else { asked.min(MAX_PAGE) }
}

pub fn query(request: &ListAlertsRequest) -> Result<Query, Status> {
    let until = time("until", request.until)?.map(Position::before);
    Ok(Query {
        since: time("since", request.since)?,
        before: parse("page_token", &request.page_token)?.into_iter().chain(until).min(),
        station: parse("station", &request.station)?,
        bssid: parse("bssid", &request.bssid)?,
        cause: name_of::<Cause>("cause", &request.cause)?,
        severity: name_of::<Severity>("severity", &request.severity)?,
        state: name_of::<State>("state", &request.state)?,
        limit: page_size(request.page_size),
    })
}
