//! `airlint sensor`: capture here, score elsewhere.

use std::net::SocketAddr;

use anyhow::Result;

use super::inputs::{self, Inputs, address};
use crate::config::Config;
use crate::serve::nats::subject::Name;
use crate::serve::sensor::{self, Plan};

/// Capture, remove secrets, and publish what is worth scoring to NATS for `airlint run` to score
///
/// It buffers while the broker is away. It exits when its sources have ended and the broker has all their events.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  airlint sensor -c /etc/airlint/airlint.yaml --check
  airlint sensor -c /etc/airlint/airlint.yaml -i mon0 --site hq --name lobby
  airlint sensor -r lobby.pcap --site hq --name lobby --nats 127.0.0.1:4222")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The `site` of its alerts
    #[arg(long)]
    site: Option<Name>,
    /// The `sensor` of its alerts; no other sensor of the site may have it
    #[arg(long)]
    name: Option<Name>,
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Try the settings, the broker and each source, and exit
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Config { mut sensor, nats, triage, .. } = args.inputs.config(|config| &mut config.sensor.sources)?;
    sensor.site = args.site.or(sensor.site);
    sensor.name = args.name.or(sensor.name);
    sensor.metrics = args.metrics.or(sensor.metrics);
    let plan = Plan { sensor, nats, triage };
    if args.check {
        return inputs::report(&sensor::check(&plan));
    }
    inputs::start_log();
    sensor::run(&plan)
}
