//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::serve::Daemon;

type Failure = (StatusCode, String);

pub fn router(daemon: Arc<Daemon>) -> Router {
    Router::new()
        .route("/", get(async || "airlint serves /metrics, /healthz and /readyz here\n"))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(daemon)
}

async fn metrics(State(daemon): State<Arc<Daemon>>) -> Result<impl IntoResponse, Failure> {
    let text = daemon.metrics.render(&daemon.status().await);
    let text = text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

async fn ready(State(daemon): State<Arc<Daemon>>) -> Result<&'static str, Failure> {
    let problems = daemon.status().await.problems;
    if problems.is_empty() { Ok("ready\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")) }
}
