//! What a scorer keeps in JetStream. It makes what is missing, and leaves what is there as it is.

use std::time::Duration;

use anyhow::{Context as _, Result};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::{self, Stream};
use async_nats::jetstream::{Context, kv};

use super::Settings;
use crate::serve::nats::subject::{ALERTS, EVENTS};

const BOOKMARKS: &str = "airlint_bookmarks";
/// An alert that is published again within this time is stored once.
const DUPLICATES: Duration = Duration::from_secs(3600);
/// Waiting for an episode's end is no reason to deliver again.
const ACK_WAIT: Duration = Duration::from_secs(365 * 86_400);

/// The events, and the bookmarks.
pub async fn provide(jetstream: &Context, settings: &Settings) -> Result<(Stream, kv::Store)> {
    let num_replicas = settings.replicas.get().into();
    let max_age = Duration::from_secs(3600 * u64::from(settings.keep_hours.get()));
    let max_bytes = i64::from(settings.max_megabytes.get()) << 20;
    let stream = async |name: &str, subjects, config| {
        let config = stream::Config { name: name.into(), subjects: vec![subjects], num_replicas, ..config };
        let advice = "check this user's permissions, and that daemon.fleet.max_megabytes fits the broker's disk";
        jetstream.get_or_create_stream(config).await.with_context(|| format!("cannot open the stream {name}; {advice}"))
    };
    let kept = stream::Config { max_age, max_bytes, ..<_>::default() };
    let alerts = stream::Config { max_bytes: max_bytes / 4, duplicate_window: DUPLICATES, ..kept.clone() };
    stream("AIRLINT_ALERTS", format!("{ALERTS}.>"), alerts).await?;
    let events = stream("AIRLINT_EVENTS", format!("{EVENTS}.>"), kept).await?;
    // A bucket is such a stream. The client's own call for making one cannot read the reply of NATS 2.9.
    let bucket = stream::Config {
        max_messages_per_subject: 1,
        discard: stream::DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..<_>::default()
    };
    stream(&format!("KV_{BOOKMARKS}"), format!("$KV.{BOOKMARKS}.>"), bucket).await?;
    Ok((events, jetstream.get_key_value(BOOKMARKS).await?))
}

/// The partition's durable consumer, made anew: JetStream would deliver again out of order, and cannot rewind.
pub async fn rewind(events: &Stream, partition: u8, start_sequence: u64) -> Result<PullConsumer> {
    let name = format!("partition-{partition}");
    // There may be none. Any other error comes again below.
    events.delete_consumer(&name).await.ok();
    let config = pull::Config {
        durable_name: Some(name),
        filter_subject: format!("{EVENTS}.{partition}.>"),
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
        ack_policy: AckPolicy::All,
        ack_wait: ACK_WAIT,
        max_ack_pending: -1,
        ..<_>::default()
    };
    events.create_consumer(config).await.context("cannot make a consumer")
}
