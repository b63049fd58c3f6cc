//! The Grafana dashboard and the alert rules of `deploy/`, on a real Prometheus that scrapes a scorer and a sensor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::air::{AP, Healthy, refused};
use super::fleet::broker::Broker;
use super::fleet::{metrics_address, ready};
use super::harness::{free_address, wait_for, wait_until};
use super::monitoring::{assert_promtool_accepts, get_json, server};
use crate::support::{has_tool, output_of};

fn deployed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy").join(name)
}

/// Every string under `key`, at any depth.
fn strings<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| strings(item, key)).collect(),
        Value::Object(map) => {
            let own = map.get(key).and_then(Value::as_str);
            own.into_iter().chain(map.values().flat_map(|item| strings(item, key))).collect()
        }
        _ => Vec::new(),
    }
}

/// The series that have a number, with Grafana's variables filled in.
fn series(address: &str, query: &str) -> Vec<Value> {
    let query = query.replace("$__rate_interval", "1m").replace("$__interval", "1m").replace("$__range", "1m");
    let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let Some(answer) = get_json(address, &format!("/api/v1/query?query={encoded}")) else { return Vec::new() };
    assert_eq!(answer["status"], "success", "{query}: {answer}");
    answer["data"]["result"].as_array().unwrap().iter().filter(|series| series["value"][1] != "NaN").cloned().collect()
}

#[test]
fn the_rules_pass_their_promtool_tests_and_each_has_one() {
    if !has_tool("promtool") {
        return;
    }
    output_of(Command::new("promtool").args(["check", "config"]).arg(deployed("prometheus/prometheus.yml")));
    output_of(Command::new("promtool").args(["test", "rules"]).arg(deployed("prometheus/rules.test.yml")));
    let [rules, tests] = ["prometheus/rules.yml", "prometheus/rules.test.yml"]
        .map(|name| serde_yaml::from_str::<Value>(&std::fs::read_to_string(deployed(name)).unwrap()).unwrap());
    assert_eq!(BTreeSet::from_iter(strings(&rules, "alert")), BTreeSet::from_iter(strings(&tests, "alertname")));
}

#[test]
fn every_dashboard_query_and_every_metric_of_the_rules_has_data() {
    let Some(broker) = has_tool("prometheus").then(|| Broker::new(&["lobby"])).flatten() else { return };
    let (address, healthy, site) = (free_address(), Healthy::load(), broker.scorer());
    let (mut daemon, (home, _sensor)) = (ready(&site, "-r -"), broker.sensor("lobby", "sources: [{file: '-'}]"));
    let targets = [daemon.metrics.clone(), metrics_address(&home)];
    targets.iter().for_each(|target| assert_promtool_accepts(&site, target));
    let read = |name| std::fs::read_to_string(deployed(name)).unwrap();
    let settings =
        read("prometheus/prometheus.yml").replace("127.0.0.1:9811", &targets.join("\", \"")).replace("15s", "200ms");
    site.write("prometheus.yml", settings);
    site.write("rules.yml", read("prometheus/rules.yml"));
    let _prometheus = server(&site, "prometheus", &address, "--config.file=prometheus.yml --storage.tsdb.path=tsdb");
    wait_until(|| series(&address, "airlint_ready").len() == 2);

    // A cause's very first failure must count.
    let (mut air, mut number) = (daemon.air(), 0);
    air.send(&refused(number));
    wait_until(|| !series(&address, "increase(airlint_joins_total{cause='ap_full'}[1m]) > 0").is_empty());

    let dashboard: Value = serde_json::from_str(&read("grafana/dashboards/airlint.json")).unwrap();
    let targets: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|panel| panel["targets"].as_array())
        .flatten()
        .collect();
    assert!(targets.len() > 20 && targets.len() == strings(&dashboard, "expr").len());
    for target in targets {
        let query = target["expr"].as_str().unwrap();
        eprintln!("{query}");
        let found = wait_for(|| {
            number += 2;
            air.send(&refused(number));
            air.play(healthy.joins(number + 1..number + 2, AP));
            series(&address, &query.replace("$instance", &daemon.metrics)).pop()
        });
        let legend = target["legendFormat"].as_str().unwrap_or_default().split("{{").skip(1);
        for label in legend.map(|rest| rest.split_once("}}").unwrap().0) {
            assert!(found["metric"][label].is_string(), "no label {label} in {found}");
        }
    }

    // A sensor among the daemons would have its frames counted twice.
    let daemons = strings(&dashboard["templating"], "definition")[0].split(['(', ',']).nth(1).unwrap();
    assert_eq!(strings(&series(&address, daemons).into(), "instance"), [&daemon.metrics]);

    let rules = get_json(&address, "/api/v1/rules").unwrap();
    assert!(strings(&rules, "lastError").is_empty(), "{rules}");
    let queries = [strings(&rules, "query"), strings(&dashboard["templating"], "definition")].concat();
    let words = queries.iter().flat_map(|query| query.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let metrics: BTreeSet<_> = words.filter(|word| word.starts_with("airlint_")).collect();
    assert!(metrics.len() > 5);
    metrics.into_iter().for_each(|metric| assert!(!series(&address, metric).is_empty(), "{metric}"));
}
