//! Publishes a source's batches one at a time, each until the broker has stored it, which keeps them in order.

use std::error::Error;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context, ErrorCode};
use prometheus::{IntCounter, Registry};

use super::outbox::Outbox;
use crate::serve::meters::register;
use crate::serve::nats::batch::{self, Header};
use crate::serve::nats::{Broker, RETRY};
use crate::serve::trouble::Trouble;

pub struct Uplink {
    pub broker: Broker,
    pub trouble: Trouble,
    subject: String,
    batches: IntCounter,
    bytes: IntCounter,
}

impl Uplink {
    pub fn new(broker: Broker, subject: String, registry: &Registry) -> Result<Arc<Uplink>> {
        let counter = |name, help| register(registry, IntCounter::new(name, help));
        let batches = counter("airlint_sensor_batches_total", "Batches that the broker has stored.")?;
        let bytes = counter("airlint_sensor_bytes_total", "The size of those batches.")?;
        Ok(Arc::new(Uplink { broker, trouble: Trouble::default(), subject, batches, bytes }))
    }

    /// Returns when the broker has the source's last batch.
    pub async fn run(self: Arc<Self>, outbox: Arc<Outbox>, radio: Option<String>, file: Option<String>) {
        let (run, lane) = (rand::random(), &outbox.lane);
        for number in 1.. {
            let (chunk, is_last) = outbox.next().await;
            let (state, totals) = (lane.state().as_ref().clone(), lane.meters.totals());
            let header = Header { run, number, radio: radio.clone(), file: file.clone(), state, is_last, totals };
            self.deliver(&batch::encode(header, &chunk.bytes)).await;
            outbox.delivered(chunk);
            if is_last {
                break;
            }
        }
    }

    /// A batch whose receipt was lost is stored twice, and its number tells the scorer so.
    async fn deliver(&self, batch: &[u8]) {
        loop {
            let publish =
                async { self.broker.jetstream.publish(self.subject.clone(), batch.to_vec().into()).await?.await };
            match self.broker.while_connected(publish).await {
                Some(Ok(_)) => break,
                Some(Err(error)) => self.trouble.set(explain(&error, &self.subject)),
                None => {}
            }
            tokio::time::sleep(RETRY).await;
        }
        self.trouble.clear();
        self.batches.inc();
        self.bytes.inc_by(batch.len() as u64);
    }
}

/// Publishes a message that names the wrong stream. The right one answers that, and stores nothing.
pub async fn probe(jetstream: &Context, subject: &str) -> Result<()> {
    let message = PublishMessage::build().expected_stream("airlint-check");
    let Err(error) = async { jetstream.send_publish(subject.to_owned(), message).await?.await }.await else {
        return Ok(());
    };
    let answer = error.source().and_then(|source| source.downcast_ref()).map(jetstream::Error::error_code);
    ensure!(answer == Some(ErrorCode::STREAM_NOT_MATCH), explain(&error, subject));
    Ok(())
}

fn explain(error: &PublishError, subject: &str) -> String {
    let why = match error.kind() {
        PublishErrorKind::StreamNotFound => "it has no stream for them; turn JetStream on, and start a scorer".into(),
        PublishErrorKind::TimedOut => format!("it does not answer; may this user publish on {subject}?"),
        PublishErrorKind::MaxPayloadExceeded => "a batch is too large for it; raise its max_payload".into(),
        _ => format!("{:?}", error.to_string()),
    };
    format!("the broker takes no events: {why}")
}
