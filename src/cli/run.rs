//! `airlint run`: the daemon.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::Result;

use super::inputs::{self, Inputs, address};
use super::scoring::Scoring;
use crate::config::Config;
use crate::serve::{self, Plan, Share};

/// Watch live sources, store their alerts, and serve them over gRPC and to Prometheus
///
/// Alerts go to standard output and the log to standard error. It keeps serving after the end of a file. With a
/// broker, it also scores what `airlint sensor` publishes there. SIGHUP reloads the settings and the model.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint run -i mon0
  airlint run -r lobby.pcap
  ssh ap tcpdump -i mon0 -U -w - | airlint run -r -
  airlint run -c fleet.yaml --share 1/2")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

/// Each of these overrides the settings file.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    inputs: Inputs,
    /// With a broker: which of how many scorers this is [default: 1/1]
    #[arg(long, value_name = "N/OF")]
    share: Option<Share>,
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

impl Options {
    pub fn plan(&self) -> Result<Plan> {
        let Config { mut daemon, nats, mut triage, mut detect, .. } =
            self.inputs.config(|config| &mut config.daemon.sources)?;
        daemon.fleet.share = self.share.unwrap_or(daemon.fleet.share);
        daemon.grpc.listen = self.grpc.unwrap_or(daemon.grpc.listen);
        daemon.metrics.listen = self.metrics.unwrap_or(daemon.metrics.listen);
        daemon.data_dir = self.data_dir.clone().or(daemon.data_dir);
        daemon.model = self.scoring.model.clone().or(daemon.model);
        daemon.device = self.scoring.device.unwrap_or(daemon.device);
        self.scoring.adjust(&mut triage, &mut detect);
        Ok(Plan { daemon, nats, triage, detect })
    }
}

pub fn run(args: Args) -> Result<()> {
    inputs::start_log();
    if std::io::stderr().is_terminal() {
        eprintln!("The daemon serves until Ctrl-C, also after a file's end. Try `airlint alerts` in another terminal.");
    }
    serve::run(|| args.options.plan())
}
