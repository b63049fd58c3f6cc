//! `airlint eval`, against what `scan` says of the same captures.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{airlint, output_of};
use crate::train::{json_lines, messages, recordings};

const HEADER: &str = "path\tstation\tbssid\tlabel\tframe\tfield";

fn check_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/recorded/check")
}

/// The lab's labels, with whole paths.
fn rows() -> Vec<Vec<String>> {
    let labels = fs::read_to_string(check_folder().join("labels.tsv")).unwrap();
    let row = |line| format!("{}/{line}", check_folder().display()).split('\t').map(String::from).collect();
    labels.lines().skip(1).map(row).collect()
}

fn table(rows: &[Vec<String>]) -> String {
    rows.iter().fold(format!("{HEADER}\n"), |table, row| table + &row.join("\t") + "\n")
}

fn saved(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn eval(labels: impl AsRef<[u8]>) -> Value {
    json_lines(airlint().arg("eval").arg(saved(labels).path())).remove(0)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn both_shipped_models_are_quiet_and_find_faults_by_themselves() {
    for name in ["default", "gpt"] {
        let model = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("models/{name}.safetensors"));
        let scan = |label: &str| {
            let folder = check_folder().join(label);
            json_lines(airlint().args(["scan", "--model"]).arg(&model).arg(folder))
        };
        assert_eq!(scan("healthy"), [] as [Value; 0], "{name}");
        for cause in ["bad_password", "invalid_pmkid", "ap_full", "rejected_temporarily", "bss_changed"] {
            let alerts = Vec::from_iter(scan(cause).into_iter().filter(|alert| alert["cause"] == cause));
            let by_model = |alert: &Value| alert["detected_by"].as_array().unwrap().contains(&json!("model"));
            assert!(alerts.len() >= 6 && alerts.iter().all(by_model), "{name}: {alerts:?}");
        }
    }
}

#[test]
fn its_figures_equal_those_worked_out_from_a_scan() {
    // Every fifth label is made wrong, so that no figure is a trivial 0 or 1.
    let mut rows = rows();
    for row in rows.iter_mut().step_by(5) {
        row[3] = if row[3] == "healthy" { "ap_full" } else { "healthy" }.into();
    }
    let (report, files) = (eval(table(&rows)), recordings("check", ""));
    let scan = |options: &[&str]| json_lines(airlint().arg("scan").args(&files).args(options));
    let of = |lines: &[Value], row: &[String]| -> Vec<Value> {
        let is_its = |line: &&Value| match row[3] == "healthy" {
            true => line["bssid"] == row[2] && (line["station"] == row[1] || line["station"].is_null()),
            false => line["station"] == row[1],
        };
        lines.iter().filter(|line| line["file"] == row[0]).filter(is_its).cloned().collect()
    };
    let [healthy, faulty] =
        ["healthy", "ap_full"].map(|label| Vec::from_iter(rows.iter().filter(|row| row[3] == label)));
    let check = |figure: &Value, expected: f64| {
        assert!(
            expected > 0.0 && expected < 1.0 && (figure.as_f64().unwrap() - expected).abs() < 1e-9,
            "{figure} {expected}"
        );
    };
    let figures = &report["faults"]["ap_full"];
    for (method, score) in [("model", "worst-field"), ("frame_mean", "frame-mean")] {
        let links = scan(&["--links", "--score", score]);
        let score = |row| of(&links, row).iter().map(|link| link["score"].as_f64().unwrap()).fold(0.0, f64::max);
        let pairs = faulty.iter().flat_map(|fault| healthy.iter().map(|other| (score(fault), score(other))));
        check(&figures[method]["auroc"], mean(pairs.map(|(p, n)| f64::from(p > n) + f64::from(p == n) / 2.0)));
    }
    let alerts = scan(&[]);
    let share = |rows: &[&Vec<String>], hit: &dyn Fn(&Value) -> bool| {
        mean(rows.iter().map(|row| of(&alerts, row).first().is_some_and(hit).into()))
    };
    check(&figures["product"]["recall"], share(&faulty, &|_| true));
    check(&figures["product"]["cause_accuracy"], share(&faulty, &|alert| alert["cause"] == "ap_full"));
    check(&report["healthy"]["product"]["false_alarms_per_link"], share(&healthy, &|_| true));
    assert_eq!((&figures["links"], &figures["model"]["cause_accuracy"]), (&json!(faulty.len()), &Value::Null));
}

#[test]
fn it_compares_with_a_baseline_counts_alarms_on_air_and_fits_a_terminal() {
    let run = || {
        let mut command = airlint();
        command.arg("eval").args(["labels.tsv", "labels-bss.tsv"].map(|name| check_folder().join(name)));
        command.args(["--baseline-preset", "tiny", "--baseline"]).args(recordings("train", "join-"));
        command
    };
    let report = json_lines(&mut run()).remove(0);
    let figure = |method: &str, name: &str| report["healthy"][method][name].as_f64().unwrap();
    assert!(figure("model", "loss") < figure("ngram", "loss") && figure("ngram", "loss") < 1.0, "{report}");
    assert!(0.8 < figure("ngram", "top_1") && figure("ngram", "top_1") < figure("ngram", "top_5"));
    assert_eq!(figure("model", "perplexity").ln() as f32, figure("model", "loss") as f32);
    let recall = |fault: &str, method: &str| report["faults"][fault][method]["recall"].as_f64().unwrap();
    assert_eq!([recall("bss_changed", "product"), recall("bss_changed", "protocol")], [1.0, 0.0]);
    assert!(recall("ap_full", "ngram") > 0.5);
    let text = output_of(&mut run());
    assert!(text.contains("n-gram") && text.lines().all(|line| line.chars().count() <= 80), "{text}");
    assert!(messages(run().args(recordings("check", "full-psk-5")), false).contains("both learnt from and judged"));

    // Of two failures in the air, one has a label.
    let (mut rows, air) = (rows(), recordings("check", "full-psk"));
    rows.retain(|row| Path::new(&row[0]) == air[0]);
    rows.iter_mut().for_each(|row| row[3] = "either".into());
    let report = json_lines(airlint().arg("eval").arg(saved(table(&rows)).path()).arg("--air").args(&air)).remove(0);
    let (air, alarms) = (&report["air"], json_lines(airlint().arg("scan").arg(&air[1])).len());
    assert_eq!((&air["false_alarms"]["product"], &report["faults"]), (&json!(alarms), &json!({})));
    let hourly = air["false_alarms_per_hour"]["product"].as_f64().unwrap();
    assert!(alarms > 0 && (hourly * air["seconds"].as_f64().unwrap() / 3600.0 - alarms as f64).abs() < 1e-9);
}

#[test]
fn labels_are_read_as_people_save_them() {
    let rows = &rows()[..2];
    let (plain, expected) = (table(rows), eval(table(rows)));
    assert_eq!(expected["faults"]["ap_full"]["product"]["field_accuracy"], 1.0);
    let typed = |row: &Vec<String>| {
        let (station, bssid) = (row[1].to_uppercase().replace(':', "-"), row[2].replace(':', ""));
        format!("AP full;{};{bssid}; {station} ;\"{}\";{};\"a; b\"\r\n\r\n", row[4], row[0], row[5].to_uppercase())
    };
    let sheet = "\u{feff}Lobby, May;;\r\n;;\r\nLabel;FRAME;Bssid;Station;Path;Field;Note\r\n".to_string();
    assert_eq!(eval(rows.iter().map(typed).fold(sheet, |sheet, row| sheet + &row)), expected);
    assert_eq!(
        eval(plain.replace("\t18\t", "\t１８\t").replace("\t7\t", "\t7,00E+00\t") + "Total\t\t\t\t25\t"),
        expected
    );
    let french =
        plain.replacen("\tap_full\t", "\tAccès refusé\t", 1).replace("\tap_full\t", "\tacce\u{300}s_refuse\u{301}\t");
    assert_eq!(eval(french)["faults"]["accès_refusé"]["links"], 2);
    assert_eq!(eval(plain.replace('\t', ",").replace('\n', "\r")), expected);
    assert_eq!(eval(Vec::from_iter(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes))), expected);
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    let rows = &rows()[..2];
    let refusal = |labels: String| messages(airlint().arg("eval").arg(saved(labels).path()), false);
    for (column, cell, reason) in [
        (0, "nothing.pcap", "cannot find"),
        (1, "02:00:00:00:00", "not a MAC address"),
        (1, "02:00:00:00:00:01", "holds no link from 02:00:00:00:00:01"),
        (3, "", "has no label"),
        (3, "*healthy*", "may hold only"),
        (4, "soon", "not a frame's number"),
        (4, "2.000", "not a frame's number"),
        (5, "status", "no field is called"),
    ] {
        let mut row = rows[1].clone();
        row[column] = cell.into();
        let said = refusal(format!("{}\r\n{}", table(&rows[..1]), row.join("\t")));
        assert!(said.contains(reason) && said.contains("line 4"), "{said}");
    }
    assert!(refusal(table(&[rows[0].clone(), rows[0].clone()])).contains("already has a label"));
    assert!(refusal(table(&[])).contains("no labels") && refusal(rows[0].join("\t")).contains("no header"));
}
