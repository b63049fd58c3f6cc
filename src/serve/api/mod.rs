//! The gRPC server.

mod access;
mod request;
mod service;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;

pub use self::access::{Credentials, DEFAULT_ADDRESS, Settings, read_pem};
pub use self::service::MAX_CHECKPOINT_BYTES;
use self::service::Service;
use super::daemon::Daemon;
use super::proto::DESCRIPTOR;
use super::proto::airlint_server::AirlintServer;

const MAX_CHUNK_BYTES: usize = 16 << 20;

/// The server, which ends its open streams and returns once `stop` is cancelled.
pub async fn serve(
    listener: &TcpListener,
    credentials: &Credentials,
    control_token: &str,
    daemon: Arc<Daemon>,
    stop: CancellationToken,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let incoming =
        TcpIncoming::from(tokio::net::TcpListener::from_std(listener.try_clone()?)?).with_nodelay(Some(true));
    let guard = credentials.guard(control_token);
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<AirlintServer<Service>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service =
        AirlintServer::new(Service::new(daemon, stop.clone())).max_decoding_message_size(MAX_CHUNK_BYTES + 16);
    let router = credentials
        .server()?
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .max_concurrent_streams(128)
        .add_service(health)
        .add_service(InterceptedService::new(service, guard))
        .add_service(InterceptedService::new(reflection().build_v1()?, guard))
        .add_service(InterceptedService::new(reflection().build_v1alpha()?, guard));
    Ok(async move { Ok(router.serve_with_incoming_shutdown(incoming, stop.cancelled_owned()).await?) })
}
