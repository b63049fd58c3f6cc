//! The settings file, which gathers each module's settings.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::{serve, triage};

#[cfg(feature = "torch")]
use crate::{detect::Settings as Detect, serve::Settings as Daemon};
// The sensor's build passes over these parts, so that both builds can read one file.
#[cfg(not(feature = "torch"))]
use serde::de::{IgnoredAny as Daemon, IgnoredAny as Detect};

use crate::wire::plain;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub daemon: Daemon,
    pub sensor: serve::sensor::Settings,
    pub nats: serve::nats::Settings,
    pub triage: triage::Settings,
    pub detect: Detect,
}

impl Config {
    pub fn load(path: &Path) -> Result<Config> {
        let read = || Config::parse(&crate::text::read(path)?);
        read().with_context(|| format!("cannot read the settings {path:?}"))
    }

    fn parse(text: &str) -> Result<Config> {
        let explain =
            |error: serde_yaml::Error| anyhow!(plain(&error.to_string()) + &unseen_fault(text).unwrap_or_default());
        let config: Option<Config> = serde_yaml::from_str(text).map_err(explain)?;
        Ok(config.unwrap_or_default())
    }
}

/// What typing or pasting leaves in a file, and the parser's own message does not name.
fn unseen_fault(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let fault = match line.split('#').next()? {
            line if line.trim().is_empty() => return None,
            line if line.trim_start_matches(' ').starts_with('\t') => "is indented with a tab: use spaces",
            line if line.contains('\u{a0}') => "has a no-break space: type a plain one",
            line if line.starts_with("```") => "is a Markdown fence: delete it",
            _ => return None,
        };
        Some(format!(". Line {number} {fault}"))
    })
}

#[cfg(all(test, feature = "torch"))]
mod tests {
    use super::*;

    const EXAMPLE: &str = include_str!("../config/airlint.yaml");

    #[test]
    fn the_example_shows_the_defaults() {
        assert_eq!(Config::parse(EXAMPLE).unwrap(), Config::default());
        assert_eq!(Config::parse("# nothing\n").unwrap(), Config::default());
    }

    #[test]
    fn the_example_also_parses_with_its_suggestions() {
        let all = Config::parse(&EXAMPLE.replace("#> ", "")).unwrap().daemon;
        assert_eq!(all.sources.len(), 3);
        assert!(all.grpc.tls.unwrap().client_ca.is_some());
    }

    #[test]
    fn a_file_is_read_as_windows_saves_it() {
        let load = |bytes: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            Config::load(file.path()).map(|config| config.detect.ssids).map_err(|error| format!("{error:#}"))
        };
        let text = "\u{feff}detect:\r\n  ssids: [café, 007]\r\n";
        assert_eq!(load(text.as_bytes()).unwrap(), ["café", "007"]);
        assert_eq!(load(&Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap(), ["café", "007"]);
        assert!(load(b"detect: {ssids: [caf\xe9]}").unwrap_err().contains("save it as UTF-8"));
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, expected) in [
            ("daemon:\n  store:\n    keep_dais: 3", "daemon.store: unknown field `keep_dais`"),
            ("daemon:\n  store:\n    keep_days: 0", "line 3"),
            ("daemon:\n  sources:\n    - {interface: a, file: b}", "exactly one of"),
            ("daemon:\n  sources:\n    - udp: {listen: '0.0.0.0:1', format: tzsp}", "missing field `senders`"),
            ("detect:\n\tssids: [a]", "Line 2 is indented with a tab"),
            ("#\u{a0}a\ndetect:\n  ssids:\u{a0}[a]", "Line 3 has a no-break space"),
            ("```yaml\ndetect:\n```", "Line 1 is a Markdown fence"),
            ("detect: {\"\\e[2J\": 1}", "\u{fffd}[2J"),
        ] {
            let error = Config::parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
