//! What `run`, `check` and `sensor` share.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Result, ensure};
use tracing_subscriber::EnvFilter;

use crate::config::Config;
use crate::serve::Checked;
use crate::serve::source::{self, Input};

/// Each of these overrides the settings file.
#[derive(clap::Args)]
pub struct Inputs {
    /// Capture on this interface, which must be in monitor mode (repeatable)
    #[arg(short, long, value_name = "IFACE")]
    interface: Vec<String>,
    /// Read this capture, named pipe, or - for standard input (repeatable)
    #[arg(short, long, value_name = "FILE")]
    read: Vec<PathBuf>,
    /// A BPF filter for the sources of -i and -r
    #[arg(short, long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// A YAML settings file
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The fleet's broker, such as tls://nats.example.org:4222; its credentials go in the settings file (repeatable)
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    nats: Vec<String>,
}

impl Inputs {
    /// `sources` finds the list that -i and -r replace.
    pub fn config(&self, sources: fn(&mut Config) -> &mut Vec<source::Settings>) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let inputs =
            self.interface.iter().cloned().map(Input::Interface).chain(self.read.iter().cloned().map(Input::File));
        let given: Vec<_> = inputs.map(|input| source::Settings::new(input, self.filter.clone())).collect();
        if given.is_empty() {
            ensure!(self.filter.is_none(), "--filter goes with -i or -r; in the settings each source has its own");
        } else {
            *sources(&mut config) = given;
        }
        if !self.nats.is_empty() {
            config.nats.servers = self.nats.clone();
        }
        Ok(config)
    }
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1).parse().map_err(|_| "write IP:PORT, such as 127.0.0.1:9000")
}

pub fn start_log() {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.is_empty());
    // The NATS client would report each attempt to connect.
    let filter = EnvFilter::builder().parse_lossy(format!("async_nats=off,{}", wanted.as_deref().unwrap_or("info")));
    let colours = AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_ansi(colours);
    // Its report of a failed write would panic, and a reader of the log that has gone must not stop the daemon.
    log.with_writer(std::io::stderr).log_internal_errors(false).init();
}

pub fn report(findings: &Checked) -> Result<()> {
    let mut out = std::io::stdout().lock();
    let printed = findings.iter().try_for_each(|(what, found)| match found {
        Ok(found) => writeln!(out, "ok      {what}: {found}"),
        Err(error) => writeln!(out, "FAILED  {what}: {error:#}"),
    });
    // A closed pipe must not pass for success.
    let failed = findings.iter().filter(|(_, found)| found.is_err()).count();
    ensure!(failed == 0, "{failed} of {} checks failed", findings.len());
    Ok(printed?)
}
