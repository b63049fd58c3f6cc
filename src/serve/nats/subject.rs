//! Who a sensor is, and the subjects that follow from that.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Sensors and scorers must agree on this, so it is no setting.
pub const PARTITIONS: u8 = 32;
pub const EVENTS: &str = "airlint.events";
pub const ALERTS: &str = "airlint.alerts";

/// One token of a subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Name, Self::Err> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let is_valid = is_plain && (1..=64).contains(&text.len());
        is_valid.then(|| Name(text.into())).ok_or("a name has 1 to 64 of the characters A-Z, a-z, 0-9, - and _")
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Name, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// It is in the subject and not in the batch, so that the broker's permissions vouch for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sender {
    pub site: Name,
    pub sensor: Name,
}

impl Sender {
    pub fn new(site: &str, sensor: &str) -> Option<Sender> {
        Some(Sender { site: site.parse().ok()?, sensor: sensor.parse().ok()? })
    }

    /// `None` unless that sensor would publish on `subject`.
    pub fn of_events(subject: &str) -> Option<Sender> {
        let (rest, sensor) = subject.rsplit_once('.')?;
        Sender::new(rest.rsplit_once('.')?.1, sensor).filter(|sender| sender.events() == subject)
    }

    pub fn partition(&self) -> u8 {
        blake3::hash(self.to_string().as_bytes()).as_bytes()[0] % PARTITIONS
    }

    pub fn events(&self) -> String {
        format!("{EVENTS}.{}.{self}", self.partition())
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.site, self.sensor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sensor_has_one_subject_and_a_name_cannot_leave_its_token() {
        let lobby = Sender::new("hq", "lobby").unwrap();
        let subjects = (0..PARTITIONS).map(|partition| format!("airlint.events.{partition}.hq.lobby"));
        let accepted: Vec<_> = subjects.filter(|subject| Sender::of_events(subject) == Some(lobby.clone())).collect();
        assert_eq!(accepted, ["airlint.events.5.hq.lobby"]);
        for name in ["", "a.b", "a b", "*", ">", "a/b", "ü", "a\r\n", &"a".repeat(65)] {
            assert!(name.parse::<Name>().is_err(), "{name}");
        }
    }
}
