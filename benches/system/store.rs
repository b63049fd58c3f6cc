//! The gRPC queries as the store grows to a million alerts. Each asks for the same amount, so none should slow down.

use std::path::Path;
use std::time::Instant;

use airlint::bench::Figure;
use airlint::serve::client::Client;
use airlint::serve::proto::{GetAlertRequest, GetStatusRequest, ListAlertsRequest, WatchAlertsRequest};
use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::air::{refused, station};
use crate::fastest;
use crate::harness::Site;

const SIZES: [u64; 3] = [10_000, 100_000, 1_000_000];
/// Deeper indexes may cost this factor for ten times the alerts. A query that reads them all costs ten.
const GROWTH: f64 = 3.0;

pub fn growth() -> Result<()> {
    let site = Site::with("store: {max_megabytes: 4096}");
    let mut daemon = site.start("-r -");
    daemon.air().send(&refused(1));
    daemon.alert_for(station(1));
    daemon.wait_for_sources(&["finished"]);
    daemon.stop();

    let mut times = Vec::new();
    for size in SIZES {
        multiply(&site.data().join("alerts.db"), size)?;
        let (start, daemon) = (Instant::now(), site.start("-r -"));
        let started = start.elapsed().as_secs_f64();
        ensure!(daemon.status().store.and_then(|store| store.alerts) >= Some(size * 99 / 100), "alerts are missing");
        times.push([vec![("start-up", started)], queries(&mut daemon.client(), size)?].concat());
    }
    for (query, &(name, _)) in times[0].iter().enumerate() {
        let [small, usual, large] = [0, 1, 2].map(|size| 1e3 * times[size][query].1);
        let case = format!("{name}: {small:.2}, {usual:.2} and {large:.2} ms with {SIZES:?} alerts");
        println!("{}", Figure::new(case, large / usual, "times as long").at_most(GROWTH));
    }
    Ok(())
}

/// Adds copies of the first alert, a second apart, for 50 stations at each of 20 BSSs. One in ten has another cause.
fn multiply(path: &Path, size: u64) -> Result<()> {
    let database = Connection::open(path)?;
    Ok(database.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; BEGIN;
         CREATE TEMP TABLE new AS
         WITH RECURSIVE numbers(n) AS
             (SELECT max(revision) + 1 FROM changes UNION ALL SELECT n + 1 FROM numbers WHERE n < {size})
         SELECT printf('%016x', n) AS id, n, 1000 * (1700000000 + n) AS time_ms,
             printf('02:00:00:00:%02x:%02x', n % 20, n / 20 % 50) AS station,
             printf('02:aa:00:00:00:%02x', n % 20) AS bssid, iif(n % 10, 'ap_full', 'refused') AS cause FROM numbers;
         INSERT INTO changes
         SELECT n, n - 1, stored_ms, json_set(alert, '$.id', id, '$.station', station, '$.bssid', bssid, '$.cause', cause,
             '$.state', 'closed', '$.time', strftime('%Y-%m-%dT%H:%M:%SZ', time_ms / 1000, 'unixepoch'))
         FROM (SELECT stored_ms, alert FROM changes WHERE revision = 1) CROSS JOIN new;
         INSERT INTO alerts SELECT id, n, time_ms, station, bssid, cause, 'error', 'closed' FROM new;
         COMMIT;"
    ))?)
}

fn queries(client: &mut Client, size: u64) -> Result<Vec<(&'static str, f64)>> {
    let (mut times, all) = (Vec::new(), || ListAlertsRequest { page_size: 5, ..Default::default() });
    let (middle, bssid) = (format!("{:016x}", size / 2), || "02:aa:00:00:00:01".to_owned());
    let page_token = format!("{}.{middle}", 1000 * (1_700_000_000 + size / 2));
    for (name, request, expected) in [
        ("ListAlerts, 100 newest", ListAlertsRequest::default(), 100),
        ("ListAlerts, a page from the middle", ListAlertsRequest { page_token, ..all() }, 5),
        ("ListAlerts of a station", ListAlertsRequest { station: "02:00:00:00:01:01".into(), ..all() }, 5),
        ("ListAlerts of a BSS", ListAlertsRequest { bssid: bssid(), ..all() }, 5),
        ("ListAlerts of a cause", ListAlertsRequest { cause: "refused".into(), ..all() }, 5),
        ("ListAlerts of a severity that none has", ListAlertsRequest { severity: "info".into(), ..all() }, 0),
        (
            "ListAlerts of a BSS and a cause that it never had",
            ListAlertsRequest { bssid: bssid(), cause: "refused".into(), ..all() },
            0,
        ),
        (
            "ListAlerts of a cause and a severity that it never had",
            ListAlertsRequest { cause: "ap_full".into(), severity: "info".into(), ..all() },
            0,
        ),
    ] {
        let list = || {
            let found = client.call(async |stub| stub.list_alerts(request.clone()).await)?.alerts.len();
            ensure!(found == expected, "{name} found {found}");
            Ok(())
        };
        times.push((name, fastest(0.05, list)?));
    }
    let get = || client.call(async |stub| stub.get_alert(GetAlertRequest { id: middle.clone() }).await).map(drop);
    times.push(("GetAlert", fastest(0.05, get)?));
    let status = || client.call(async |stub| stub.get_status(GetStatusRequest {}).await).map(drop);
    times.push(("GetStatus, which /metrics and /readyz use too", fastest(0.05, status)?));
    let watch = || {
        let first = client.call(async |stub| {
            let mut changes = stub.watch_alerts(WatchAlertsRequest { after_revision: size / 2 }).await?.into_inner();
            changes.message().await.map(tonic::Response::new)
        })?;
        ensure!(first.is_some_and(|change| change.revision == size / 2 + 1), "the watch began elsewhere");
        Ok(())
    };
    times.push(("WatchAlerts, the first change from the middle", fastest(0.05, watch)?));
    Ok(times)
}
