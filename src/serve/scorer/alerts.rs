//! The fleet's stream of alerts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;

use super::{Scorer, sender};
use crate::serve::nats::RETRY;
use crate::serve::nats::subject::ALERTS;
use crate::serve::output::Output;
use crate::serve::proto::Alert;

impl Scorer {
    async fn publish(&self, changes: &[Alert]) -> Result<()> {
        // Another scorer now speaks for the rest.
        for alert in changes.iter().filter(|alert| alert.site.is_none() || self.follows(alert)) {
            let sender = sender(alert).map_or("_._".into(), |sender| sender.to_string());
            let json = serde_json::to_vec(alert)?;
            // By its content, so that the broker drops what a scorer with a new data folder finds again.
            let message = PublishMessage::build().message_id(&blake3::hash(&json).to_hex()[..32]).payload(json.into());
            let publish =
                async { self.broker.jetstream.send_publish(format!("{ALERTS}.{sender}"), message).await?.await };
            if let Err(error) = publish.await {
                if error.kind() == PublishErrorKind::StreamNotFound {
                    self.provide().await?;
                }
                bail!(
                    "the broker takes no alerts ({:?}): check its stream, its disk and this user's permissions",
                    error.to_string()
                );
            }
        }
        Ok(())
    }
}

impl Output for Scorer {
    const NAME: &str = "nats";
    const LAST_RETRY: Duration = RETRY;

    async fn send(&mut self, changes: &[Alert]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        if let Some(problem) = self.broker.problem() {
            bail!(problem);
        }
        let published = self.broker.while_connected(self.publish(changes)).await;
        let published = published.context("the connection to the broker was lost")?;
        self.unpublished.store(published.as_ref().err().map(|error| error.to_string().into()));
        published
    }
}
