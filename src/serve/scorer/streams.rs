//! What a scorer keeps in JetStream. It makes what is missing, and leaves what is there as it is.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::stream::{self, RetentionPolicy, Stream};
use async_nats::jetstream::{Context, ErrorCode, kv};

use super::Settings;
use super::bookmark::MAX_BYTES;
use crate::serve::nats::subject::{ALERTS, EVENTS, PARTITIONS};
use crate::serve::nats::suits;

const EVENTS_STREAM: &str = "AIRLINT_EVENTS";
const BOOKMARKS: &str = "airlint_bookmarks";
/// An alert that is published again within this time is stored once.
const DUPLICATES: Duration = Duration::from_secs(3600);
/// Waiting for an episode's end is no reason to deliver again.
const ACK_WAIT: Duration = Duration::from_secs(365 * 86_400);

/// The events, and the bookmarks.
pub async fn provide(jetstream: &Context, settings: &Settings) -> Result<(Stream, kv::Store)> {
    suits(&jetstream.client().server_info())?;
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
    let events = stream(EVENTS_STREAM, format!("{EVENTS}.>"), kept).await?;
    outlasts_consumers(&events)?;
    // A bucket is such a stream. The client's own call for making one cannot read the reply of NATS 2.9.
    let bucket = stream::Config {
        max_messages_per_subject: 1,
        // An account may require a limit of every stream.
        max_bytes: (MAX_BYTES * (usize::from(PARTITIONS) + 2)) as i64,
        discard: stream::DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..<_>::default()
    };
    stream(&format!("KV_{BOOKMARKS}"), format!("$KV.{BOOKMARKS}.>"), bucket).await?;
    Ok((events, jetstream.get_key_value(BOOKMARKS).await?))
}

/// Whether JetStream answers this user. It makes nothing.
pub async fn probe(jetstream: &Context) -> Result<()> {
    match jetstream.get_stream(EVENTS_STREAM).await.map_err(|error| (error.kind(), error.to_string())) {
        Ok(events) => outlasts_consumers(&events),
        Err((GetStreamErrorKind::JetStream(error), _)) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(()),
        Err((_, error)) => bail!("JetStream does not answer ({error:?}): turn it on for this user's account"),
    }
}

/// Under the policy `interest`, [`rewind`] would delete every batch that waits.
fn outlasts_consumers(events: &Stream) -> Result<()> {
    let retention = events.cached_info().config.retention;
    ensure!(retention == RetentionPolicy::Limits, "the stream {EVENTS_STREAM} needs the retention policy `limits`");
    Ok(())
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
