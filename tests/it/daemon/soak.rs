//! A week of capture time through one daemon, after which nothing that it holds may still be growing.

mod town;

use std::collections::VecDeque;
use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use airlint::detect::Model;
use airlint::serve::proto::{GetAlertRequest, ListStationsRequest, RollbackModelRequest, WatchAlertsRequest};

use self::town::Town;
use super::air::recording;
use super::harness::{Daemon, Process, Site, wait_until};
use crate::support::output_of;

/// `AIRLINT_SOAK_DAYS` asks for more.
const DAYS: usize = 7;
/// By the end of this day the store and the labels of BSSs are full, and every rollback is possible.
const SETTLED: usize = 3;
const STORE_MEGABYTES: u64 = 4;
const HOURS_A_MODEL: usize = 6;

/// What the daemon holds at the end of a day.
#[derive(Debug)]
struct Holdings {
    /// The least and the most of its hours.
    megabytes: [u64; 2],
    descriptors: usize,
    /// Without tokio's pool, which follows the load of the last seconds.
    threads: usize,
    series: usize,
    store_kilobytes: u64,
    folder_kilobytes: u64,
    stations: usize,
    open_alerts: u64,
}

impl Holdings {
    fn of(daemon: &Daemon, site: &Site, megabytes: &[u64]) -> Holdings {
        wait_until(|| daemon.status().store.unwrap().bytes() <= STORE_MEGABYTES << 20);
        let request = ListStationsRequest { page_size: 1000, ..ListStationsRequest::default() };
        let stations = daemon.client().call(async |stub| stub.list_stations(request).await).unwrap().stations.len();
        let store = daemon.status().store.unwrap();
        let files = walkdir::WalkDir::new(site.data()).into_iter().flatten().filter_map(|file| file.metadata().ok());
        let list = |folder| fs::read_dir(format!("/proc/{}/{folder}", daemon.process.0.id())).unwrap().flatten();
        let names = list("task").filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
        Holdings {
            megabytes: [megabytes.iter().min(), megabytes.iter().max()].map(|hour| *hour.unwrap()),
            series: daemon.get("/metrics").1.lines().filter(|line| !line.starts_with('#')).count(),
            store_kilobytes: store.bytes() >> 10,
            folder_kilobytes: files.map(|file| file.len()).sum::<u64>() >> 10,
            stations,
            open_alerts: store.open(),
            descriptors: list("fd").count(),
            threads: names.filter(|name| !name.starts_with("tokio")).count(),
        }
    }
}

/// It takes whatever is posted.
fn alertmanager() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let service = axum::Router::new().fallback(async |_: axum::body::Bytes| ());
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), service).await
        })
    });
    format!("http://{address}")
}

/// Each day has a file and a named pipe of its own, in place of those of the day before.
fn configure(site: &Site, alertmanager: &str, day: usize) {
    output_of(Command::new("mkfifo").arg(site.path(&format!("pipe-{day}"))));
    fs::copy(recording("ap_full/full-psk-5415"), site.path(&format!("file-{day}"))).unwrap();
    site.configure(&format!(
        "sources: [{{file: '-'}}, {{file: file-{day}}}, {{file: pipe-{day}}}], deaf_after_seconds: 3600, \
         store: {{max_megabytes: {STORE_MEGABYTES}}}, outputs: {{json_lines: lines, alertmanager: ['{alertmanager}']}}"
    ));
}

/// A model that the daemon has not had before, then a file that is none, then there and back again.
fn swap(daemon: &Daemon, site: &Site, number: usize) {
    let (mut client, mut checkpoint) = (daemon.client(), Model::builtin().unwrap().checkpoint().clone());
    checkpoint.meta.calibration.order_allowance += 0.001 * number as f32;
    let bytes = checkpoint.to_bytes().unwrap();
    site.write("model", &bytes);
    client.load_model(&site.path("model")).unwrap();
    site.write("model", &bytes[..bytes.len() / 2]);
    client.load_model(&site.path("model")).unwrap_err();
    client.load_model(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("models/gpt.safetensors")).unwrap();
    client.call(async |stub| stub.rollback_model(RollbackModelRequest {}).await).unwrap();
}

/// Some ask and leave, and some hang up in mid-request. Gives a watcher that reads nothing.
fn visit(daemon: &Daemon) -> impl Sized + use<> {
    let mut client = daemon.client();
    if let Some(alert) = daemon.alerts().into_iter().find(|alert| alert.station.is_some()) {
        client.call(async |stub| stub.get_evidence(GetAlertRequest { id: alert.id }).await).unwrap();
    }
    assert_eq!(daemon.get("/metrics").0, 200);
    for (address, start) in [(&daemon.grpc, "PRI * HTTP/2.0\r\n"), (&daemon.metrics, "GET /metrics HTTP/1.1\r\n")] {
        TcpStream::connect(address).unwrap().write_all(start.as_bytes()).unwrap();
    }
    let stream = client.call(async |stub| stub.watch_alerts(WatchAlertsRequest::default()).await).unwrap();
    (stream, client)
}

#[test]
#[ignore = "takes a minute or two: make test-slow"]
fn a_week_leaves_nothing_growing() {
    let (site, alertmanager, mut town, mut days) = (Site::new(), alertmanager(), Town::load(), Vec::new());
    configure(&site, &alertmanager, 0);
    let mut daemon = site.start("");
    let mut air = daemon.air();
    let total = |name, labels| daemon.metric(&format!("airlint_{name}_total"), labels) as u64;
    for day in 1..=std::env::var("AIRLINT_SOAK_DAYS").map_or(DAYS, |days| DAYS.max(days.parse().unwrap())) {
        configure(&site, &alertmanager, day);
        daemon.process.signal("HUP");
        wait_until(|| daemon.status().sources.iter().any(|source| source.name == format!("pipe-{day}")));
        let (mut watchers, mut megabytes) = (VecDeque::new(), Vec::new());
        let follower = Process::spawn(daemon.ask("alerts --follow").stdout(Stdio::null()).stderr(Stdio::null()));
        for hour in 0..24 {
            town.hour(&mut air, hour == 12);
            watchers.push_front(visit(&daemon));
            watchers.truncate(8);
            megabytes.push(daemon.megabytes("VmRSS"));
            if hour % HOURS_A_MODEL == 1 {
                swap(&daemon, &site, (24 * day + hour) / HOURS_A_MODEL);
            }
        }
        drop((watchers, follower));
        wait_until(|| total("frames", "stdin") == air.frames);
        days.push(Holdings::of(&daemon, &site, &megabytes));
        eprintln!("day {day}: {:?}", days[day - 1]);
    }

    let (joins, alerts, swaps) = (total("joins", "joined"), total("alerts", ""), total("model_swaps", "swapped"));
    let (frames, addresses) = (air.frames, town.addresses());
    eprintln!("{frames} frames, {addresses} addresses, {joins} joins, {alerts} alerts, {swaps} swaps");
    assert!(joins >= town.healthy && alerts >= town.faulty * 9 / 10, "of {} and {}", town.healthy, town.faulty);
    assert!(total("alerts", "flood") >= days.len() as u64 && total("bss_joins", "other") > 0);
    assert!(daemon.status().store.unwrap().alerts() < alerts / 2, "the store never filled");
    assert_eq!([total("links_evicted", ""), total("output_errors", "")], [0, 0]);

    // Two days each, because a day may end with a buffer not yet freed or a connection not yet closed.
    let (early, late) = (&days[SETTLED - 1..=SETTLED], &days[days.len() - 2..]);
    let is_level = |slack: u64, figure: fn(&Holdings) -> u64| {
        late.iter().map(figure).min().unwrap() <= early.iter().map(figure).max().unwrap() + slack
    };
    assert!(is_level(8, |day| day.megabytes[1]), "memory grows");
    assert!(is_level(0, |day| day.descriptors as u64), "descriptors grow");
    assert!(is_level(0, |day| day.threads as u64), "threads grow");
    assert!(is_level(0, |day| day.series as u64), "series grow");
    assert!(is_level(256, |day| day.store_kilobytes) && is_level(1024, |day| day.folder_kilobytes), "the disk fills");
    assert!(is_level(20, |day| day.stations as u64) && is_level(20, |day| day.open_alerts), "what is over is kept");
    drop(air);
    daemon.stop();
}
