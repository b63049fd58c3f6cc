//! `airlint run`: the daemon.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use tracing_subscriber::EnvFilter;

use super::scoring::Scoring;
use crate::config::Config;
use crate::serve::source::{self, Input};
use crate::serve::{self, Plan};

/// Watch live sources, store their alerts, and serve them over gRPC and to Prometheus
///
/// Alerts go to standard output and the log to standard error. SIGHUP reloads the settings and the model.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint run -i mon0\n  ssh ap tcpdump -i mon0 -U -w - | airlint run -r -")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

/// Each of these overrides the settings file.
#[derive(clap::Args)]
pub struct Options {
    /// Capture on this interface, which must be in monitor mode (repeatable)
    #[arg(short, long, value_name = "IFACE")]
    interface: Vec<String>,
    /// Read this capture, named pipe, or - for standard input, and keep serving after its end (repeatable)
    #[arg(short, long, value_name = "FILE")]
    read: Vec<PathBuf>,
    /// A BPF filter for the sources of -i and -r
    #[arg(short, long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// A YAML settings file
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to serve gRPC [default: 127.0.0.1:50051]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    grpc: Option<SocketAddr>,
    /// Where to serve /metrics, /healthz and /readyz [default: 127.0.0.1:9811]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Where to keep alerts, loaded models and keys [default: ~/.local/state/airlint]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1).parse().map_err(|_| "write IP:PORT, such as 127.0.0.1:9000")
}

impl Options {
    pub fn plan(&self) -> Result<Plan> {
        let config = self.config.as_deref().map(Config::load).transpose()?;
        let Config { mut daemon, mut triage, mut detect } = config.unwrap_or_default();
        let inputs =
            self.interface.iter().cloned().map(Input::Interface).chain(self.read.iter().cloned().map(Input::File));
        let sources: Vec<_> = inputs.map(|input| source::Settings::new(input, self.filter.clone())).collect();
        if sources.is_empty() {
            anyhow::ensure!(
                self.filter.is_none(),
                "--filter goes with -i or -r; in the settings each source has its own"
            );
        } else {
            daemon.sources = sources;
        }
        daemon.grpc.listen = self.grpc.unwrap_or(daemon.grpc.listen);
        daemon.metrics.listen = self.metrics.unwrap_or(daemon.metrics.listen);
        daemon.data_dir = self.data_dir.clone().or(daemon.data_dir);
        daemon.model = self.scoring.model.clone().or(daemon.model);
        daemon.device = self.scoring.device.unwrap_or(daemon.device);
        self.scoring.adjust(&mut triage, &mut detect);
        Ok(Plan { daemon, triage, detect })
    }
}

pub fn run(args: Args) -> Result<()> {
    let filter = EnvFilter::builder().with_default_directive(tracing::Level::INFO.into()).from_env_lossy();
    let colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_ansi(colours);
    // Its report of a failed write would panic, and a reader of the log that has gone must not stop the daemon.
    log.with_writer(std::io::stderr).log_internal_errors(false).init();
    serve::run(|| args.options.plan())
}
