//! A blocking client of the daemon.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, Result, anyhow, ensure};
use tokio::runtime::Runtime;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Response, Status};

use super::api::{DEFAULT_ADDRESS, read_pem};
use super::data_dir::{self, CONTROL_TOKEN, read_secret};
use super::net::is_loopback;
use super::proto::airlint_client::AirlintClient;
use super::proto::{Change, Model, ModelChunk, WatchAlertsRequest};
use crate::wire::plain;

/// For TCP and then for TLS. No call has a deadline, for the keepalive finds a daemon that has stopped answering.
const CONNECTING: Duration = Duration::from_secs(5);
const CHUNK_BYTES: usize = 1 << 20;
const MAX_CHECKPOINT_BYTES: u64 = super::api::MAX_CHECKPOINT_BYTES as u64;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reaching the daemon")]
pub struct Options {
    /// Its gRPC address
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS.to_string())]
    pub grpc: String,
    /// Its data folder, which holds the control token [default: ~/.local/state/airlint]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Send the token in this file instead
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Use TLS, and trust this certificate authority
    #[arg(long, value_name = "PEM")]
    pub ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "PEM", requires_all = ["ca", "key"])]
    pub certificate: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "PEM", requires = "certificate")]
    pub key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0 {
            request.metadata_mut().insert("authorization", token.clone());
        }
        Ok(request)
    }
}

pub type Stub = AirlintClient<InterceptedService<Channel, Bearer>>;

pub struct Client {
    runtime: Runtime,
    stub: Stub,
    address: String,
}

impl Client {
    pub fn new(options: &Options) -> Result<Client> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (address, scheme) = (options.grpc.clone(), if options.ca.is_some() { "https" } else { "http" });
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}")).ok();
        let mut endpoint = endpoint
            .filter(|endpoint| endpoint.uri().port().is_some())
            .with_context(|| format!("--grpc takes HOST:PORT, such as {DEFAULT_ADDRESS}, not {address:?}"))?
            .connect_timeout(CONNECTING)
            .http2_keep_alive_interval(Duration::from_secs(10));
        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        if let Some(ca) = &options.ca {
            let mut tls =
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_pem(ca)?)).domain_name(&host);
            if let (Some(certificate), Some(key)) = (&options.certificate, &options.key) {
                tls = tls.identity(Identity::from_pem(read_pem(certificate)?, read_pem(key)?));
            }
            endpoint =
                endpoint.tls_config(tls.timeout(CONNECTING)).context("--ca, --certificate and --key take PEM files")?;
        }
        let is_local = is_loopback(&host);
        let token = options.token(is_local)?;
        ensure!(token.is_none() || is_local || options.ca.is_some(), "a token must not travel in clear: pass --ca");
        let bearer = Bearer(token.map(|token| format!("Bearer {token}").parse()).transpose()?);
        let channel = runtime.block_on(async { endpoint.connect_lazy() });
        let stub = AirlintClient::with_interceptor(channel, bearer).max_decoding_message_size(64 << 20);
        Ok(Client { runtime, stub, address })
    }

    pub fn call<T>(&mut self, call: impl AsyncFnOnce(&mut Stub) -> Result<Response<T>, Status>) -> Result<T> {
        self.runtime.block_on(call(&mut self.stub)).map(Response::into_inner).map_err(|status| self.explain(&status))
    }

    pub fn load_model(&mut self, path: &Path) -> Result<Model> {
        let read = || {
            let (file, mut bytes) = (File::open(path)?, Vec::new());
            if file.metadata()?.len() > MAX_CHECKPOINT_BYTES {
                return Err(std::io::Error::new(ErrorKind::FileTooLarge, "a checkpoint may have at most 1 GiB"));
            }
            file.take(MAX_CHECKPOINT_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().with_context(|| format!("cannot read {path:?}"))?;
        let chunks: Vec<_> = bytes.chunks(CHUNK_BYTES).map(|data| ModelChunk { data: data.into() }).collect();
        self.call(async |stub| stub.load_model(tokio_stream::iter(chunks)).await)
    }

    /// Hands on each change after `after_revision` exactly once, also across restarts of the daemon.
    pub fn follow(&mut self, mut after_revision: u64, mut each: impl FnMut(Change) -> Result<()>) -> Result<()> {
        let mut connected = true;
        loop {
            let ended = self.runtime.block_on(async {
                let mut stream = self.stub.watch_alerts(WatchAlertsRequest { after_revision }).await?.into_inner();
                connected = true;
                while let Some(change) = stream.message().await? {
                    after_revision = change.revision;
                    each(change)?;
                }
                anyhow::Ok(())
            });
            match ended.map_err(anyhow::Error::downcast::<Status>) {
                Err(Err(error)) => return Err(error),
                Err(Ok(status)) if !is_transport(&status) => return Err(self.explain(&status)),
                _ if std::mem::take(&mut connected) => eprintln!("airlint: waiting for the daemon at {}", self.address),
                _ => std::thread::sleep(Duration::from_millis(500)),
            }
        }
    }

    fn explain(&self, status: &Status) -> anyhow::Error {
        let message = plain(status.message());
        let root = std::iter::successors(std::error::Error::source(status), |error| error.source()).last();
        match status.code() {
            code if code == Code::Unimplemented || is_transport(status) => anyhow!(
                "no answer from a daemon at {} ({}). Start one with `airlint run`, or pass its address with --grpc, \
                 and --ca if it uses TLS",
                self.address,
                root.map_or(message, ToString::to_string)
            ),
            Code::Unauthenticated | Code::PermissionDenied => {
                anyhow!("{message}. Pass --token-file, or pass the daemon's --data-dir as a user who can read it")
            }
            _ => anyhow!(message),
        }
    }
}

fn is_transport(status: &Status) -> bool {
    status.code() == Code::Unavailable || std::error::Error::source(status).is_some()
}

impl Options {
    /// The token in the default folder is for a daemon on this machine, and goes to no other.
    fn token(&self, is_local: bool) -> Result<Option<String>> {
        let in_folder = |folder: Option<&Path>| read_secret(&data_dir::locate(folder)?.join(CONTROL_TOKEN));
        match (&self.token_file, &self.data_dir) {
            (Some(file), _) => read_secret(file).map(Some),
            (None, Some(folder)) => in_folder(Some(folder)).map(Some).context("found no control token in --data-dir"),
            (None, None) => Ok(is_local.then(|| in_folder(None).ok()).flatten()),
        }
    }
}
