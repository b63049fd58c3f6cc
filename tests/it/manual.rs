//! The manual and `--help` say what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use airlint::cli::Cli;
use clap::error::ErrorKind;
use clap::{Command, CommandFactory, Parser};

use crate::daemon::harness::{Site, wait_for};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let files = ["", "docs", "models"].into_iter().flat_map(|folder| Path::new(ROOT).join(folder).read_dir().unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// The words of each call of the program in shell code.
fn calls(code: &str) -> Vec<Vec<String>> {
    let code = code.replace("\\\n", " ").replace(" MAC", " 02:11:22:33:44:55");
    let lines = code.lines().filter(|line| line.contains("airlint ")).filter_map(shlex::split);
    let commands = |words: Vec<String>| {
        let commands = words.split(|word| ["|", "&&", ">", "<", "$", "sudo"].contains(&word.as_str()));
        let is_call =
            |words: &&[String]| words.len() > 1 && ["airlint", "target/release/airlint"].contains(&&*words[0]);
        Vec::from_iter(commands.filter(is_call).map(Vec::from))
    };
    lines.flat_map(commands).collect()
}

fn check(call: &[String], place: &str) {
    let error = Cli::try_parse_from(call).err().filter(|error| error.kind() != ErrorKind::DisplayHelp);
    assert!(error.is_none(), "{place}: {}\n{}", call.join(" "), error.unwrap());
}

fn check_examples(command: &Command) {
    let (name, examples) =
        (command.get_name(), calls(&command.get_after_help().cloned().unwrap_or_default().to_string()));
    assert!(examples.iter().flatten().any(|word| word == name), "{name} has no example");
    examples.iter().for_each(|call| check(call, name));
    command.get_subcommands().for_each(check_examples);
}

#[test]
fn every_command_has_examples_whose_arguments_it_takes() {
    check_examples(&Cli::command());
}

#[test]
fn the_program_takes_the_arguments_of_every_call_in_the_manual() {
    let mut count = 0;
    for (path, text) in pages() {
        for call in text.split("```").skip(1).step_by(2).flat_map(calls) {
            check(&call, path.to_str().unwrap());
            count += 1;
        }
    }
    assert!(count > 50, "{count}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let (mut broken, mut linked) = (Vec::new(), Vec::new());
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_heading = |page: String| page.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !heading.is_empty() && !fs::read_to_string(&target).is_ok_and(has_heading) {
                broken.push(format!("{}: {link}", path.display()));
            }
            linked.push(target);
        }
    }
    assert_eq!(broken, [""; 0]);
    for (path, _) in pages().filter(|(path, _)| path.parent() != Some(Path::new(ROOT))) {
        assert!(linked.contains(&path), "nothing links to {path:?}");
    }
}

#[test]
fn the_readme_shows_what_the_sample_gives() {
    let shown = include_str!("../../README.md").split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    let site = Site::new();
    site.write("sample.pcap", include_bytes!("../samples/ap-full.pcap"));
    let _daemon = site.start("-r sample.pcap");
    let printed = wait_for(|| Some(site.read("out")).filter(|out| out.ends_with("\n\n")));
    assert!(shown.lines().count() > 3 && printed.starts_with(shown), "{printed}");
}
