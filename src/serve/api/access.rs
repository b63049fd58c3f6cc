//! Who may call the API.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tonic::service::Interceptor;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};

use crate::serve::data_dir::{CONTROL_TOKEN, read_secret};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 50051);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    pub token_file: Option<PathBuf>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { listen: DEFAULT_ADDRESS, token_file: None, tls: None }
    }
}

/// What the files in [`Settings`] hold.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    /// Hashes compare in constant time.
    token: Option<blake3::Hash>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
    client_ca: Option<Vec<u8>>,
}

impl Credentials {
    pub fn load(Settings { listen, token_file, tls }: &Settings) -> Result<Credentials> {
        let client_ca = tls.as_ref().and_then(|tls| tls.client_ca.as_deref());
        ensure!(
            listen.ip().to_canonical().is_loopback() || tls.is_some() && (token_file.is_some() || client_ca.is_some()),
            "gRPC on {listen} would be open to the network: set daemon.grpc.tls, and with it daemon.grpc.token_file \
             or daemon.grpc.tls.client_ca; or listen on 127.0.0.1"
        );
        let identity = tls.as_ref().map(|tls| anyhow::Ok((read_pem(&tls.certificate)?, read_pem(&tls.key)?)));
        let credentials = Credentials {
            token: token_file.as_deref().map(read_secret).transpose()?.map(|token| blake3::hash(token.as_bytes())),
            identity: identity.transpose()?,
            client_ca: client_ca.map(read_pem).transpose()?,
        };
        credentials.server()?;
        Ok(credentials)
    }

    pub(super) fn server(&self) -> Result<Server> {
        let Some((certificate, key)) = &self.identity else { return Ok(Server::builder()) };
        let mut tls =
            ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)).timeout(Duration::from_secs(10));
        if let Some(ca) = &self.client_ca {
            // A token will do instead, and `Guard` refuses those who bring neither.
            tls = tls.client_ca_root(Certificate::from_pem(ca)).client_auth_optional(true);
        }
        Server::builder().tls_config(tls).context("daemon.grpc.tls needs a certificate and its own key, both in PEM")
    }

    pub(super) fn guard(&self, control_token: &str) -> Guard {
        let open = self.token.is_none() && self.client_ca.is_none();
        Guard { open, read: self.token, control: blake3::hash(control_token.as_bytes()) }
    }
}

pub fn read_pem(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {path:?}"))
}

/// Admits those who may read, and marks the requests of those who may also control.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    open: bool,
    read: Option<blake3::Hash>,
    control: blake3::Hash,
}

#[derive(Clone, Copy)]
pub(super) struct Control;

impl Interceptor for Guard {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let header = request.metadata().get("authorization").and_then(|header| header.to_str().ok()?.split_once(' '));
        let bearer = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = bearer.map(|(_, token)| blake3::hash(token.trim().as_bytes()));
        // TLS has already refused any certificate that the client CA did not sign.
        let certified = request.peer_certs().is_some_and(|chain| !chain.is_empty());
        if token == Some(self.control) {
            request.extensions_mut().insert(Control);
        } else if !(self.open || certified || token.is_some() && token == self.read) {
            return Err(Status::unauthenticated("send a valid `authorization: Bearer TOKEN`, or a client certificate"));
        }
        Ok(request)
    }
}

pub(super) fn require_control<T>(request: &Request<T>) -> Result<(), Status> {
    request.extensions().get::<Control>().map(drop).ok_or_else(|| {
        Status::permission_denied(format!("this call needs the token in {CONTROL_TOKEN}, in the daemon's data folder"))
    })
}
