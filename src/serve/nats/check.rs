//! Whether a broker would do, found out without storing anything there.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use async_nats::jetstream::{self, Context};
use async_nats::{Event, ServerInfo};
use tokio::sync::mpsc;

use super::{ADVICE, Settings, TIMEOUT, batch};

/// The first with the calls by which a consumer is made.
const OLDEST: [u32; 2] = [2, 9];

/// Connects once, as [`super::Broker::open`] would, runs `probe`, and names the server.
pub fn check(settings: &Settings, inbox: &str, probe: impl AsyncFnOnce(&Context) -> Result<()>) -> Result<String> {
    let ((servers, options), (said, mut errors)) = (settings.options(inbox)?, mpsc::unbounded_channel());
    let options = options.event_callback(move |event| {
        if let Event::ServerError(error) = event {
            said.send(error.to_string()).ok();
        }
        async {}
    });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = options.connect(servers).await.map_err(|error| anyhow!("{:?}; {ADVICE}", error.to_string()))?;
        let (server, mut jetstream) = (client.server_info(), jetstream::new(client));
        suits(&server)?;
        jetstream.set_timeout(TIMEOUT);
        // A request that is not permitted gets no reply, only an error on the connection.
        tokio::select! {
            probed = probe(&jetstream) => probed.map(|()| format!("NATS {:?}", server.version)),
            Some(error) = errors.recv() => bail!("the broker says {error:?}; permit that to this user"),
        }
    })
}

pub fn suits(ServerInfo { version, max_payload, .. }: &ServerInfo) -> Result<()> {
    let ([major, minor], needed) = (OLDEST, 2 * batch::FULL);
    let numbers: Option<Vec<u32>> = version.split('.').take(2).map(|number| number.parse().ok()).collect();
    let is_recent = numbers.filter(|numbers| numbers[..] >= OLDEST[..]);
    is_recent.with_context(|| format!("the broker is NATS {version:?}: run {major}.{minor} or later"))?;
    ensure!(*max_payload >= needed, "the broker's max_payload is {max_payload}: raise it to {needed} or more");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let server = |version: &str| ServerInfo { version: version.into(), max_payload: 1 << 20, ..<_>::default() };
        let suit = ["2.8.4", "", "2.9.10", "2.10.0-beta.1", "3.0.0"].map(|version| suits(&server(version)).is_ok());
        assert_eq!(suit, [false, false, true, true, true]);
    }
}
