//! What sensors and scorers share: the connection to NATS, its subjects, and the batches that cross it.

pub mod batch;
mod check;
mod settings;
pub mod subject;

use std::time::Duration;

use anyhow::Result;
use async_nats::Event;
use async_nats::jetstream::{self, Context};
use tokio::sync::watch;

pub use self::check::{check, suits};
pub use self::settings::Settings;
use super::meters::Gauges;

/// Long enough for a full batch on a slow link.
const TIMEOUT: Duration = Duration::from_secs(15);
/// A link that has died without a word is given up after three of these.
const PING: Duration = Duration::from_secs(10);
/// The pause before a request that the broker refused is made again.
pub const RETRY: Duration = Duration::from_millis(500);
/// The sources of one sensor.
pub const MAX_RADIOS: usize = 16;
const ADVICE: &str = "check that it runs, and the address, `ca` and credentials under `nats`";

/// A connection that is made, and made again, in the background.
#[derive(Clone)]
pub struct Broker {
    pub jetstream: Context,
    /// Why there is no connection.
    down: watch::Receiver<Option<String>>,
}

impl Broker {
    pub async fn open(settings: &Settings, inbox: &str) -> Result<Broker> {
        let (state, down) = watch::channel(Some("there is no connection to the broker yet".to_owned()));
        let (servers, options) = settings.options(inbox)?;
        let options = options.ping_interval(PING).retry_on_initial_connect();
        let options = options.event_callback(move |event| {
            note(&state, event);
            async {}
        });
        let mut jetstream = jetstream::new(options.connect(servers).await?);
        jetstream.set_timeout(TIMEOUT);
        Ok(Broker { jetstream, down })
    }

    pub fn problem(&self) -> Option<String> {
        self.down.borrow().clone()
    }

    pub fn gauge(&self, gauges: &Gauges) -> Result<()> {
        gauges.set("airlint_broker_connected", "Whether NATS is reachable.", self.problem().is_none().into())
    }

    /// Starts `work` once there is a connection, and gives it up if that is lost.
    pub async fn while_connected<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut down = self.down.clone();
        drop(down.wait_for(Option::is_none).await);
        tokio::select! {
            done = work => Some(done),
            Ok(()) = down.changed() => None,
        }
    }
}

fn note(state: &watch::Sender<Option<String>>, event: Event) {
    let down = match event {
        Event::Connected => None,
        Event::Disconnected => Some("the connection to the broker was lost".into()),
        Event::ClientError(error) => Some(format!("cannot reach the broker ({error}); {ADVICE}")),
        Event::ServerError(error) => return tracing::error!("the broker says {:?}", error.to_string()),
        _ => return,
    };
    if *state.borrow() != down {
        match &down {
            Some(problem) => tracing::error!("{problem}"),
            None => tracing::info!("connected to the broker"),
        }
        state.send_replace(down);
    }
}
