//! `/metrics`, `/healthz` and `/readyz`.

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::serve::net::Listener;

const MAX_CONNECTIONS: usize = 128;

type Failure = (StatusCode, String);

pub trait Health: Send + Sync + 'static {
    fn metrics(&self) -> impl Future<Output = Result<String>> + Send;

    /// What keeps it from being ready.
    fn problems(&self) -> impl Future<Output = Vec<String>> + Send;
}

pub fn spawn<H: Health>(listener: TcpListener, health: Arc<H>) -> Result<()> {
    let router = Router::new()
        .route("/", get(async || "airlint serves /metrics, /healthz and /readyz here\n"))
        .route("/metrics", get(metrics::<H>))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready::<H>))
        .with_state(health);
    tracing::info!("metrics on http://{}/metrics", listener.local_addr()?);
    tokio::spawn(axum::serve(Listener::new(listener, MAX_CONNECTIONS)?, router).into_future());
    Ok(())
}

async fn metrics<H: Health>(State(health): State<Arc<H>>) -> Result<impl IntoResponse, Failure> {
    let text = health.metrics().await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text))
}

async fn ready<H: Health>(State(health): State<Arc<H>>) -> Result<&'static str, Failure> {
    let problems = health.problems().await;
    if problems.is_empty() { Ok("ready\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")) }
}
