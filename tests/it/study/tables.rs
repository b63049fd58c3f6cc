//! Classifiers of tables, on made-up rows with Edge-IIoTset's kinds of column and of leak.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::Folder;
use crate::support::output_of;
use crate::train::{json_lines, messages};

const HEADER: &str = "frame.time,ip.src_host,ip.dst_host,tcp.checksum,tcp.seq,tcp.flags,tcp.len,mqtt.topic,dns.qry.name.len,\
                      Attack_label,Attack_type";
const QUICK: &str = "--preset tiny --window 32 --pretrain-steps 10 --steps 150 --batch 8";

/// Five recordings of each label, an hour apart. Only if it is `telling` does a fair column differ between them.
fn table(telling: bool) -> Vec<String> {
    let (mut rng, mut rows) = (Xoshiro256PlusPlus::seed_from_u64(1), vec![HEADER.to_string()]);
    for (recording, row) in (0..10).flat_map(|recording| (0..20).map(move |row| (recording, row))) {
        let attack = recording % 2;
        let (empty, label) = [("0", "Normal"), ("0.0", "Port_Scanning")][attack];
        let (flags, len) = (if telling && attack == 1 { 2 } else { 24 }, rng.random_range(0..3));
        let leaks = format!(" 2021 {recording:02}:10:{row:02}.5 ,10.0.0.{attack},10.0.1.{attack},{attack}7,{attack}9");
        rows.push(format!("{leaks},{flags:#06x},{len}.5,\"a, b\",{empty},{attack},{label}"));
    }
    rows
}

fn f1(folder: &Folder, options: &str) -> f64 {
    let report = json_lines(&mut folder.airlint(&format!("study rows.csv {QUICK} {options}"))).remove(0);
    assert_eq!(report["cases"], 40);
    report["classifiers"][0]["macro"]["f1"].as_f64().unwrap()
}

#[test]
fn the_known_leaks_teach_nothing_unless_they_are_kept() {
    let folder = Folder::new();
    folder.write("rows.csv", table(false).join("\n"));
    assert!(f1(&folder, "") < 0.75);
    assert_eq!(f1(&folder, "--keep-column TCP.seq"), 1.0);
    folder.write("rows.csv", table(true).join("\n"));
    assert_eq!(f1(&folder, "--scope channel --every-field"), 1.0);
    assert!(f1(&folder, "--drop-column tcp.flags") < 0.75);
}

#[test]
fn rows_are_read_as_spreadsheets_save_them_and_misfits_are_counted() {
    let (folder, rows) = (Folder::new(), table(true));
    folder.write("rows.csv", rows.join("\n"));
    output_of(&mut folder.airlint(&format!("teach rows.csv --out it {QUICK}")));
    let classify = |content: &[u8]| {
        folder.write("new.csv", content);
        let said = json_lines(&mut folder.airlint("classify new.csv --classifier it"));
        Vec::from_iter(said.into_iter().map(|row| [row["label"].clone(), row["confidence"].clone()]))
    };
    let rows = &rows[..41];
    let (plain, expected) = (rows.join("\n"), classify(rows.join("\n").as_bytes()));
    assert_eq!([&expected[0][0], &expected[39][0]], [&Value::from("normal"), &Value::from("port_scanning")]);

    let german = plain.replace(',', ";").replace("a; b", "A, b").replace(".5", ",50").replace("0x0018", "24");
    assert_eq!(
        classify(format!("\u{feff}Export;;\r\n;;\r\n{}", german.replace('\n', ";;\r\n\r\n")).as_bytes()),
        expected
    );
    assert_eq!(
        classify(&Vec::from_iter(format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes))),
        expected
    );
    let unlabelled = Vec::from_iter(rows.iter().map(|row| row.rsplit_once(',').unwrap().0.to_uppercase()));
    assert_eq!(classify(unlabelled.join("\r").as_bytes()), expected);

    let summed = format!("{HEADER}\n(s),,,,,-,Bytes,,,,\n{}\nTotal,,,,,960,61.5,,0,20,", rows[1..].join("\n"));
    assert_eq!(classify(summed.replace("2.5", "２.５").as_bytes()), expected);
    assert_eq!(messages(&mut folder.airlint("classify new.csv --classifier it"), true), "");

    let shifted = format!("6.0,{}", rows[1].split_once(',').unwrap().1);
    assert_eq!(classify(format!("{plain}\n{shifted}\n{},1\n1,2\n", rows[1]).as_bytes()), expected);
    let said = messages(&mut folder.airlint("classify new.csv --classifier it"), true);
    assert!(said.contains("3 of 43 rows do not fit the header and are left out, from lines 42, 43, 44"), "{said}");

    assert!(!said.contains("thousands"), "{said}");
    folder.write("new.csv", plain.replace("0x0018", "\"1,024\""));
    let said = messages(&mut folder.airlint("classify new.csv --classifier it"), true);
    assert!(said.contains("line 2: \"1,024\" in the column \"tcp.flags\" is not read as thousands"), "{said}");

    for (content, reason) in [
        (plain.replace("tcp.len", "length"), "lacks the column \"tcp.len\""),
        (plain.replace("tcp.seq", "tcp.len"), "two columns are called"),
        (plain.replace('"', ""), "40 of 40 rows do not fit"),
        (rows[1..].join("\n"), "has no header"),
        (HEADER.into(), "has no rows"),
    ] {
        folder.write("new.csv", content);
        let said = messages(&mut folder.airlint("classify new.csv --classifier it"), false);
        assert!(said.contains(reason), "{said}");
    }
    assert!(messages(&mut folder.airlint("scan rows.csv --classifier it"), false).contains("taught on tables"));
}

#[test]
fn a_killed_teaching_goes_on_to_the_same_classifier() {
    let folder = Folder::new();
    folder.write("rows.csv", table(true).join("\n"));
    let teach = |out| {
        folder
            .airlint(&format!("teach rows.csv --preset tiny --window 32 --pretrain-steps 100 --steps 300 --out {out}"))
    };
    output_of(&mut teach("unbroken"));
    let mut child = teach("it").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    log.find(|line| line.as_ref().unwrap().contains("step 120 ")).unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!messages(&mut teach("it"), true).contains("step 80 "));
    assert_eq!(std::fs::read(folder.path("it")).unwrap(), std::fs::read(folder.path("unbroken")).unwrap());
}
