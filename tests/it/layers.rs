//! The code keeps to the table in `docs/architecture.md`.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The modules that `code` names from the crate's root, as in `crate::wire::Mac` and `crate::{serve, triage::Link}`.
fn imports(code: &str) -> Vec<&str> {
    let mut starts = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            starts.push(path);
            continue;
        };
        starts.push(group);
        let mut depth = 1;
        for (at, byte) in group.bytes().enumerate() {
            match byte {
                b'{' => depth += 1,
                b'}' if depth == 1 => break,
                b'}' => depth -= 1,
                b',' if depth == 1 => starts.push(&group[at + 1..]),
                _ => {}
            }
        }
    }
    let names =
        starts.iter().filter_map(|path| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.filter(|name| !name.is_empty()).collect()
}

#[test]
fn each_module_imports_only_from_the_rows_above_it() {
    assert_eq!(imports("use crate::{a::{x, y}, b,\n}; use std::{z, w}; crate::c::f();"), ["a", "b", "c"]);
    let table = include_str!("../../docs/architecture.md").split_once("| `src/` |").unwrap().1;
    let rows = table.lines().skip(2).map_while(|row| row.strip_prefix("| `")?.split(['/', '.']).next());
    let (rows, src) = (Vec::from_iter(rows), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let (mut faults, mut modules) = (Vec::new(), Vec::new());
    for file in WalkDir::new(&src).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = file.strip_prefix(&src).unwrap().to_str().unwrap();
        if !name.ends_with(".rs") || ["lib.rs", "main.rs"].contains(&name) {
            continue;
        }
        let (module, code) = (name.split(['/', '.']).next().unwrap(), fs::read_to_string(&file).unwrap());
        let row = rows.iter().position(|&row| row == module).unwrap_or_else(|| panic!("the table lacks {module}"));
        modules.push(rows[row]);
        let upward = imports(&code).into_iter().filter(|other| !rows[..=row].contains(other));
        let fenced = ["tokio::", "tonic::"].into_iter().filter(|library| module != "serve" && code.contains(library));
        faults.extend(upward.chain(fenced).map(|other| format!("{name} uses {other}")));
    }
    assert_eq!(faults, [""; 0]);
    assert!(rows.iter().all(|row| modules.contains(row)), "the table has a row too many: {rows:?}");
}
