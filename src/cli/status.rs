//! `airlint status`: how a running daemon is doing.

use std::io::Write;

use anyhow::Result;

use crate::serve::client::{Client, Options};
use crate::serve::proto::{GetStatusRequest, Source, Status};
use crate::wire::plain;

/// Show a running daemon's sources, model and store
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint status
  airlint status --grpc wifi.example.org:50051 --ca ca.pem --token-file read.token")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: Options,
}

pub fn run(args: Args) -> Result<()> {
    let status = Client::new(&args.daemon)?.call(async |stub| stub.get_status(GetStatusRequest {}).await)?;
    let lines = if args.json { vec![serde_json::to_string(&status)?] } else { lines(status) };
    let mut out = std::io::stdout().lock();
    Ok(lines.iter().try_for_each(|line| writeln!(out, "{}", plain(line)))?)
}

fn lines(status: Status) -> Vec<String> {
    let ready = if status.ready() { "ready" } else { "not ready" };
    let (model, store) = (status.model.unwrap_or_default(), status.store.unwrap_or_default());
    let megabytes = store.bytes() as f64 / f64::from(1 << 20);
    let rollback = model.previous.first().map(|id| format!("; a rollback returns to {id}")).unwrap_or_default();
    let mut lines = vec![
        format!("daemon   {ready}, version {}, since {}", status.version, status.started),
        format!("model    {}, since {}{rollback}", model.id, model.since),
        format!("alerts   {} open, {} stored, {megabytes:.1} MB", store.open(), store.alerts()),
    ];
    lines.extend(status.sources.iter().map(source));
    lines.extend(status.problems.iter().map(|problem| format!("problem  {problem}")));
    lines
}

fn source(source: &Source) -> String {
    let (Source { name, state, .. }, seen, scored) = (source, source.frames(), source.frames_scored());
    let dropped = source.dropped.iter().filter(|&(_, &frames)| frames > 0);
    let dropped: String = dropped.map(|(reason, frames)| format!(", {frames} dropped ({reason})")).collect();
    format!("source   {name}: {state}, {seen} frames seen, {scored} scored{dropped}")
}
