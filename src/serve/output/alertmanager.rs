//! Alertmanager, which knows an alert by its labels and forgets one that is not sent again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use hashlink::LinkedHashMap;
use jiff::Timestamp;
use reqwest::{Client, StatusCode, Url, redirect};
use serde::Serialize;

use super::{Output, PERIOD, Refused};
use crate::serve::net::is_loopback;
use crate::serve::proto::Alert;

/// If the daemon dies, its alerts resolve after this long.
const LEASE: Duration = Duration::from_secs(300);
const MAX_FIRING: usize = 10_000;
/// Alerts in one request. A proxy on the way may take no more than 1 MB.
const MAX_POSTED: usize = 64;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Posted {
    labels: BTreeMap<&'static str, String>,
    annotations: BTreeMap<&'static str, String>,
    starts_at: Timestamp,
    ends_at: Timestamp,
}

pub struct Alertmanager {
    client: Client,
    url: Url,
    firing: LinkedHashMap<String, Posted>,
    renewed: Instant,
}

impl Alertmanager {
    pub fn new(base: &str) -> Result<Alertmanager> {
        // The error leaves the URL out, for it may hold a password.
        let url = Url::parse(&format!("{}/api/v2/alerts", base.trim_end_matches('/'))).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("daemon.outputs.alertmanager takes URLs such as http://127.0.0.1:9093")?;
        let client =
            Client::builder().timeout(Duration::from_secs(10)).tls_built_in_root_certs(url.scheme() == "https");
        // reqwest would send even these to the proxy that the environment names.
        let client = if url.host_str().is_some_and(is_loopback) { client.no_proxy() } else { client };
        // A redirect turns the POST into a GET, which succeeds and raises nothing.
        let client = client.redirect(redirect::Policy::none()).build()?;
        Ok(Alertmanager { client, url, firing: LinkedHashMap::new(), renewed: Instant::now() })
    }

    /// Without the user and password, so that what waited for a wrong one is sent once that is mended.
    pub fn target(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    async fn post(&self, alerts: &[Posted]) -> Result<Option<Refused>> {
        let mut response = self.client.post(self.url.clone()).json(alerts).send().await?;
        let (status, said) = (response.status(), response.chunk().await?.unwrap_or_default());
        let said = String::from_utf8_lossy(&said[..said.len().min(200)]);
        let answer = format!("{} answers {status} {:?}", self.target(), said.trim());
        match status {
            _ if status.is_success() => Ok(None),
            // It keeps the valid alerts of a request that it answers with 400.
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                Ok(Some(Refused(answer)))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!("{answer}; put a user and password in its URL"),
            _ if status.is_redirection() || status == StatusCode::NOT_FOUND => {
                bail!("{answer}; give the URL at which it serves its web page, with no redirect")
            }
            _ => bail!(answer),
        }
    }

    /// Renews these too, which an earlier run posted.
    pub fn adopt(&mut self, open: &[Alert]) {
        let firing = open.iter().filter(|alert| !alert.recovered()).take(MAX_FIRING);
        self.firing.extend(firing.map(|alert| (alert.id.clone(), Posted::new(alert, Timestamp::now()))));
    }
}

impl Posted {
    fn new(alert: &Alert, now: Timestamp) -> Posted {
        let map = |pairs: &[(&'static str, &str)]| {
            pairs.iter().filter(|(_, value)| !value.is_empty()).map(|&(key, value)| (key, value.into())).collect()
        };
        let field = alert.fields.first().map(|field| format!("{} = {}", field.name, field.seen()));
        Posted {
            labels: map(&[
                ("alertname", "Airlint"),
                ("id", &alert.id),
                ("cause", &alert.cause),
                ("severity", &alert.severity),
                ("site", alert.site()),
                ("sensor", &alert.sensor),
                ("station", alert.station()),
                ("bssid", alert.bssid()),
                ("ssid", alert.ssid()),
            ]),
            annotations: map(&[
                ("summary", &alert.summary),
                ("description", alert.advice()),
                ("stage", &alert.stage),
                ("field", &field.unwrap_or_default()),
            ]),
            starts_at: alert.time.parse().map_or(now, |time| now.min(time)),
            ends_at: if alert.is_open() && !alert.recovered() { now + LEASE } else { now },
        }
    }
}

impl Output for Alertmanager {
    const NAME: &str = "alertmanager";

    async fn send(&mut self, changes: &[Alert]) -> Result<()> {
        let (now, renew) = (Timestamp::now(), self.renewed.elapsed() >= PERIOD);
        let latest: LinkedHashMap<_, _> = changes.iter().map(|alert| (&alert.id, Posted::new(alert, now))).collect();
        let mut body: Vec<Posted> = latest.values().cloned().collect();
        for (id, old) in &self.firing {
            match latest.get(id) {
                // With another severity it is another alert there.
                Some(new) if new.labels != old.labels => body.push(Posted { ends_at: now, ..old.clone() }),
                None if renew => body.push(Posted { ends_at: now + LEASE, ..old.clone() }),
                _ => {}
            }
        }
        let mut refused = None;
        for alerts in body.chunks(MAX_POSTED) {
            refused = self.post(alerts).await?.or(refused);
        }
        for (id, posted) in latest {
            if posted.ends_at > now {
                self.firing.insert(id.clone(), posted)
            } else {
                self.firing.remove(id)
            };
            if self.firing.len() > MAX_FIRING {
                self.firing.pop_front();
            }
        }
        if renew {
            self.renewed = Instant::now();
        }
        refused.map_or(Ok(()), |refused| Err(refused.into()))
    }
}
