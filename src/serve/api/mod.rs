//! The gRPC server.

mod access;
mod limits;
mod request;
mod service;

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::serve::Listener as _;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::{Connected, TcpConnectInfo};
use tonic_health::ServingStatus;

pub use self::access::{Credentials, DEFAULT_ADDRESS, Settings, read_pem};
pub use self::limits::MAX_CHECKPOINT_BYTES;
use self::limits::{Limited, MAX_CONNECTIONS, MAX_REQUEST_BYTES, MAX_STREAMS};
use self::service::Service;
use super::daemon::Daemon;
use super::net::{Connection, Listener};
use super::proto::DESCRIPTOR;
use super::proto::airlint_server::AirlintServer;

/// The server, which ends its open streams and returns once `stop` is cancelled.
pub async fn serve(
    listener: &TcpListener,
    credentials: &Credentials,
    control_token: &str,
    daemon: Arc<Daemon>,
    stop: CancellationToken,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let (listener, guard) = (Listener::new(listener.try_clone()?, MAX_CONNECTIONS)?, credentials.guard(control_token));
    let (mut reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<Limited>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let v1 = reflection().build_v1()?.max_decoding_message_size(MAX_REQUEST_BYTES);
    let v1alpha = reflection().build_v1alpha()?.max_decoding_message_size(MAX_REQUEST_BYTES);
    let router = credentials
        .server()?
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        .max_concurrent_streams(MAX_STREAMS)
        .add_service(health.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(InterceptedService::new(Limited(AirlintServer::new(Service::new(daemon, stop.clone()))), guard))
        .add_service(InterceptedService::new(v1, guard))
        .add_service(InterceptedService::new(v1alpha, guard));
    let stopped = async move {
        stop.cancelled().await;
        // The empty name is the whole server's. Clearing a name ends the streams that watch it.
        for name in ["", Limited::NAME] {
            reporter.set_service_status(name, ServingStatus::NotServing).await;
            reporter.clear_service_status(name).await;
        }
    };
    Ok(async move { Ok(router.serve_with_incoming_shutdown(incoming(listener), stopped).await?) })
}

fn incoming(mut listener: Listener) -> ReceiverStream<Result<Connection, Infallible>> {
    let (accepted, incoming) = mpsc::channel(1);
    tokio::spawn(async move {
        tokio::select! {
            () = accepted.closed() => {}
            () = async { while accepted.send(Ok(listener.accept().await.0)).await.is_ok() {} } => {}
        }
    });
    incoming.into()
}

/// tonic finds a client's certificates only behind this type of address.
impl Connected for Connection {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.stream.connect_info()
    }
}
