//! `airlint alerts`: what a running daemon has found.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::detect::{Alert, Cause, Severity, State};
use crate::report::{evidence, text};
use crate::serve::client::{Client, Options};
use crate::serve::proto::{self, GetAlertRequest, GetStatusRequest, ListAlertsRequest};
use crate::wire::{Mac, plain};

/// List a running daemon's alerts, newest last
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  airlint alerts --since 2h --cause bad_password\n  airlint alerts --follow\n  \
                        airlint alerts 5f0c2a9e71d4b386 --evidence join.pcapng")]
pub struct Args {
    /// Show only the alert with this id, which ends each alert in the list
    #[arg(conflicts_with_all = ["follow", "Filters"], value_parser = id)]
    id: Option<String>,
    /// Save that alert's frames for Wireshark; - prints them in place of the alert
    #[arg(long, value_name = "FILE", requires = "id")]
    evidence: Option<PathBuf>,
    /// Then wait, and print each change
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,
    /// How many of the newest to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    limit: u32,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    daemon: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// From this time (2027-01-02T09:00Z), or this long ago (90m, 2d)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Of this station
    #[arg(long, value_name = "MAC")]
    station: Option<Mac>,
    /// In this BSS
    #[arg(long, value_name = "MAC")]
    bssid: Option<Mac>,
    /// With this cause
    #[arg(long, ignore_case = true, value_parser = one_of(Cause::ALL, Cause::name))]
    cause: Option<String>,
    /// With this severity
    #[arg(long, ignore_case = true, value_parser = one_of(Severity::ALL, Severity::name))]
    severity: Option<String>,
    /// In this state [default: open or closed]
    #[arg(long, ignore_case = true, value_parser = one_of(State::ALL, State::name))]
    state: Option<String>,
}

fn id(text: &str) -> Result<String, &'static str> {
    match text.parse::<Mac>() {
        Ok(_) => Err("that is an address and no id: put --station or --bssid before it"),
        Err(_) => Ok(text.trim().to_lowercase()),
    }
}

fn one_of<T: Copy>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(all.iter().copied().map(name)).map(|typed| typed.to_lowercase())
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = |span: Span| Timestamp::now().checked_sub(span.to_duration(SpanRelativeTo::days_are_24_hours())?.abs());
    let time = text.parse().or_else(|_| text.parse().and_then(ago)).or_else(|_| format!("{text}T00:00Z").parse());
    time.map_err(|_| "write a date in UTC (2027-01-02), a time with its zone (2027-01-02T09:00Z), or a span (90m, 2d)")
}

impl Filters {
    fn request(&self) -> ListAlertsRequest {
        let time =
            |time: Timestamp| prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() };
        let mac = |mac: Option<Mac>| mac.map(|mac| mac.to_string()).unwrap_or_default();
        ListAlertsRequest {
            since: self.since.map(time),
            until: self.until.map(time),
            station: mac(self.station),
            bssid: mac(self.bssid),
            cause: self.cause.clone().unwrap_or_default(),
            severity: self.severity.clone().unwrap_or_default(),
            state: self.state.clone().unwrap_or_default(),
            ..ListAlertsRequest::default()
        }
    }

    /// A watch brings every change.
    fn pass(&self, alert: &Alert) -> bool {
        let is = |wanted: &Option<String>, name| wanted.as_deref().is_none_or(|wanted| wanted == name);
        self.since.is_none_or(|since| since.as_nanosecond() <= alert.time.0.into())
            && self.station.is_none_or(|station| alert.station == Some(station))
            && self.bssid.is_none_or(|bssid| alert.bssid == Some(bssid))
            && is(&self.cause, alert.cause.name())
            && is(&self.severity, alert.severity.name())
            && is(&self.state, alert.state.name())
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut client = Client::new(&args.daemon)?;
    let print = |alert: &proto::Alert| {
        let alert = Alert::try_from(alert).context("the daemon is newer than this program; upgrade it")?;
        let text = if args.json {
            serde_json::to_string(&alert)?
        } else {
            format!("{}  {} {}\n", text::alert(&alert), alert.state.name(), plain(&alert.id))
        };
        anyhow::Ok((alert, text))
    };
    let mut out = anstream::stdout().lock();
    if let Some(id) = args.id.clone() {
        let request = GetAlertRequest { id };
        let alert = client.call(async |stub| stub.get_alert(request.clone()).await)?;
        if let Some(path) = &args.evidence {
            let pcapng = client.call(async |stub| stub.get_evidence(request).await)?.pcapng;
            if path == Path::new("-") {
                ensure!(!io::stdout().is_terminal(), "the evidence is a capture: name a file, or pipe it to a program");
                return Ok(io::stdout().write_all(&pcapng).and_then(|()| io::stdout().flush())?);
            }
            evidence::write(path, &pcapng)?;
        }
        return Ok(writeln!(out, "{}", print(&alert)?.1)?);
    }

    let (mut request, mut alerts, mut revision) = (args.filters.request(), Vec::new(), None);
    loop {
        request.page_size = args.limit.saturating_sub(alerts.len() as u32).max(1);
        let page = client.call(async |stub| stub.list_alerts(request.clone()).await)?;
        revision.get_or_insert(page.revision);
        alerts.extend(page.alerts);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() || alerts.len() >= args.limit as usize {
            break;
        }
    }
    for alert in alerts.iter().take(args.limit as usize).rev() {
        writeln!(out, "{}", print(alert)?.1)?;
    }
    if args.follow {
        if io::stderr().is_terminal() {
            eprintln!("waiting for changes; Ctrl-C ends this");
        }
        return client.follow(revision.unwrap_or_default(), |change| match print(&change.alert.unwrap_or_default())? {
            (alert, text) if args.filters.pass(&alert) => Ok(writeln!(out, "{text}")?),
            _ => Ok(()),
        });
    } else if !request.page_token.is_empty() {
        eprintln!("airlint: there are older alerts; raise --limit to see them");
    } else if alerts.is_empty() && !args.json {
        let store = client.call(async |stub| stub.get_status(GetStatusRequest {}).await)?.store.unwrap_or_default();
        let is_timed = args.filters.since.or(args.filters.until).is_some();
        let hint = if is_timed { "; an alert's time is that of its frames, also in an old capture" } else { "" };
        match store.alerts() {
            0 => eprintln!("no alerts; `airlint status` shows whether the sources hear anything"),
            stored => eprintln!("no alerts match, of {stored} stored{hint}"),
        }
    }
    Ok(())
}
