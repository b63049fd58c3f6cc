//! With a real Prometheus and a real Alertmanager.

use std::fs::File;
use std::process::Command;

use airlint::wire::Mac;
use airlint::wire::build::{self, Pair};
use serde_json::Value;

use super::air::{AP, Healthy, refused, station};
use super::harness::{Process, Site, free_address, get, wait_for, wait_until};
use crate::support::{has_tool, output_of};

pub fn server(site: &Site, program: &str, address: &str, arguments: &str) -> Process {
    let mut command = Command::new(program);
    command.current_dir(site.path("")).arg(format!("--web.listen-address={address}")).args(arguments.split(' '));
    Process::spawn(command.stderr(site.file("server.log")))
}

pub fn get_json(address: &str, path: &str) -> Option<Value> {
    serde_json::from_str(&get(address, path)?.1).ok()
}

pub fn assert_promtool_accepts(site: &Site, address: &str) {
    site.write("metrics", get(address, "/metrics").unwrap().1);
    output_of(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(site.path("metrics")).unwrap()));
}

#[test]
fn prometheus_scrapes_metrics_that_promtool_accepts_and_that_name_no_station() {
    if !has_tool("prometheus") {
        return;
    }
    let (site, address, healthy) = (Site::with("metrics: {max_bssids: 2}"), free_address(), Healthy::load());
    let mut daemon = site.start("-r -");
    let job =
        format!("{{job_name: airlint, scrape_interval: 250ms, static_configs: [{{targets: ['{}']}}]}}", daemon.metrics);
    site.write("prometheus.yml", format!("scrape_configs: [{job}]"));
    let _prometheus = server(&site, "prometheus", &address, "--config.file=prometheus.yml --storage.tsdb.path=tsdb");
    let mut air = daemon.air();
    air.send(&refused(0));
    for number in 1..=3 {
        air.play(healthy.joins(number..number + 1, Mac([2, 0, 0, 0, 0, number as u8])));
    }
    for (query, expected) in [
        ("airlint_joins_total{outcome='joined'}", "3"),
        ("airlint_joins_total{outcome='failed',stage='association',cause='ap_full'}", "1"),
        ("airlint_bss_joins_total{bssid='other'}", "2"),
        ("airlint_join_duration_seconds_count", "3"),
        ("sum(airlint_alerts_total{cause='ap_full'})", "1"),
        ("airlint_ready", "1"),
    ] {
        let answer = || get_json(&address, &format!("/api/v1/query?query={}", query.replace('=', "%3D")));
        wait_until(|| answer().is_some_and(|answer| answer["data"]["result"][0]["value"][1] == expected));
    }
    assert_promtool_accepts(&site, &daemon.metrics);
    assert!(!daemon.get("/metrics").1.contains("02:11:"));
}

#[test]
fn alertmanager_gets_what_was_raised_while_it_was_down_and_sees_it_resolve() {
    if !has_tool("prometheus-alertmanager") {
        return;
    }
    let address = free_address();
    let site = Site::with(&format!("outputs: {{alertmanager: ['http://user:hidden-word@{address}']}}"));
    let mut daemon = site.start("-r -");
    let (mut air, name) = (daemon.air(), "a\"}\n\x1b[2J");
    let pair = Pair { station: station(1), ap: AP };
    air.time.0 -= 60_000_000_000;
    let mut frames = refused(1);
    frames[2] = pair.up().assoc_request().with(build::ssid(name)).with(build::rates()).sequence(1);
    air.send(&[&vec![build::beacon(AP, name); 4][..], &frames].concat());
    wait_until(|| daemon.metric("airlint_output_errors_total", "alertmanager") > 0.0);

    site.write("alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]");
    let arguments = "--config.file=alertmanager.yml --storage.path=state --cluster.listen-address=";
    let _alertmanager = server(&site, "prometheus-alertmanager", &address, arguments);
    let firing =
        || get_json(&address, "/api/v2/alerts?filter=cause%3Dap_full").map(|alerts| alerts[0]["labels"].clone());
    let labels = wait_for(|| firing().filter(Value::is_object));
    assert_eq!([&labels["station"], &labels["ssid"]], [&station(1).to_string(), r#"a"}\n\u{1b}[2J"#]);

    air.play(Healthy::load().joins(1..2, AP));
    wait_until(|| firing() == Some(Value::Null));
    wait_until(|| site.read("out").contains("(recovered)"));
    assert!(!site.read("log").contains("hidden-word") && !site.read("out").contains('\x1b'));
}
