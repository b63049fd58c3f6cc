//! The commands in a shell: pipes, colours, and a newcomer's mistakes.

use std::fs;
use std::process::Command;

use airlint::wire::build;

use crate::daemon::air::{AP, Air, refused};
use crate::daemon::harness::{Site, refusal};
use crate::support::output_of;
use crate::train::messages;

const STATION: &str = "02:11:00:00:00:01";

/// With `a.pcap`, in which the AP of `office` refuses [`STATION`].
fn site() -> Site {
    let site = Site::new();
    Air::new(site.file("a.pcap")).send(&refused(1));
    site
}

fn unheard(command: &mut Command) -> &mut Command {
    command.stdout(std::io::pipe().unwrap().1)
}

#[test]
fn a_closed_pipe_ends_a_command_in_silence_but_hides_no_failed_check() {
    let site = site();
    let daemon = site.start("-r a.pcap");
    daemon.wait_for_sources(&["finished"]);
    let [explain, generate] = ["explain", "generate"].map(|name| format!("{name} a.pcap --station {STATION}"));
    let alone = ["scan a.pcap", "dissect a.pcap", &explain, &generate, "model show", "check -r a.pcap", "--help"];
    let clients = ["alerts --follow", "status"].map(|arguments| daemon.ask(arguments));
    for mut command in alone.map(|arguments| site.airlint(arguments)).into_iter().chain(clients) {
        assert_eq!(messages(unheard(&mut command), true), "", "{command:?}");
    }
    assert!(messages(unheard(&mut site.airlint("check -r b.pcap")), false).contains("1 of 5 checks failed"));
}

#[test]
fn colours_are_left_out_of_a_pipe_and_under_no_color() {
    let site = site();
    for (variables, is_coloured) in
        [(&[][..], false), (&["CLICOLOR_FORCE"], true), (&["CLICOLOR_FORCE", "NO_COLOR"], false)]
    {
        // The daemon logs that it stops, as its file is missing.
        for arguments in ["scan a.pcap", "run -r b.pcap --grpc 127.0.0.1:0 --metrics 127.0.0.1:0"] {
            let mut command = site.airlint(arguments);
            command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").envs(variables.iter().map(|name| (name, "1")));
            let output = command.output().unwrap();
            assert_eq!([output.stdout, output.stderr].concat().contains(&0x1b), is_coloured, "{command:?}");
        }
    }
}

#[test]
fn arguments_in_the_wrong_form_are_answered_with_examples() {
    let site = site();
    for (arguments, example) in [("a.pcap", "scan lobby.pcap"), ("run a.pcap", "run -i"), ("model load", "load site")] {
        let said = refusal(&mut site.airlint(arguments));
        assert!(said.split_once("Example").is_some_and(|(_, examples)| examples.contains(example)), "{said}");
    }
}

#[test]
fn a_near_miss_is_taken_or_named() {
    let site = site();
    let explain =
        |rate| output_of(&mut site.airlint(&format!("explain a.pcap --station {STATION} --false-alarm-rate {rate}")));
    assert_eq!(explain("2%"), explain("0.02"));
    assert!(refusal(&mut site.airlint("model show tiny")).contains("put --preset"));
    assert!(refusal(site.airlint("alerts --grpc 127.0.0.1:0").arg(STATION)).contains("put --station"));
    assert!(
        messages(site.airlint("dissect a.pcap --filter").arg("type ctl"), true).contains("no 802.11 frames that match")
    );
}

#[test]
fn a_classifier_is_described_like_any_model() {
    let site = site();
    site.write("rows.csv", "colour,label\nred,hot\nblue,cold\n");
    output_of(&mut site.airlint("teach rows.csv --preset tiny --pretrain-steps 0 --steps 1 --out rows"));
    let shown = output_of(&mut site.airlint("model show rows --json"));
    assert!(shown.contains(r#""labels":["cold","hot"]"#) && shown.contains(r#""reads":"tables""#), "{shown}");
    assert!(refusal(&mut site.airlint("model show a.pcap")).contains("not a safetensors file"));
}

#[test]
fn a_quiet_scan_says_when_it_had_nothing_to_judge() {
    let site = site();
    let said = |arguments| messages(&mut site.airlint(arguments), true);
    assert!(!said("scan a.pcap --ssid office --bssid 02:aa:bb:cc:dd:01").contains("airlint:"));
    let mistaken = said("scan a.pcap --ssid Office --bssid 02:11:00:00:00:01 --html report.html");
    assert!(mistaken.contains(r#"--ssid "Office" matches no network; the names heard include "office""#), "{mistaken}");
    assert!(
        mistaken.contains(&format!("{STATION} matches no AP")) && site.read("report.html").contains("matches no AP")
    );

    Air::new(site.file("b.pcap")).send(&[build::beacon(AP, "office")]);
    assert!(said("scan b.pcap").contains("no station was heard joining"));
    assert!(!said("scan b.pcap a.pcap").contains("airlint:"));
}

#[test]
fn the_clients_tell_no_match_from_no_alert_spare_a_capture_and_load_the_built_in_model() {
    let site = site();
    let daemon = site.start("-r a.pcap");
    let (id, capture) = (daemon.alert_for(STATION).id, fs::read(site.path("a.pcap")).unwrap());
    assert!(messages(&mut daemon.ask("alerts --cause FLOOD"), true).contains("no alerts match, of 1 stored"));
    assert!(output_of(&mut daemon.ask("alerts --cause AP_FULL")).contains(&id));

    let save = |file| daemon.ask(&format!("alerts {id} --evidence {file}"));
    assert!(refusal(&mut save("a.pcap")).contains("holds something else"));
    assert_eq!(fs::read(site.path("a.pcap")).unwrap(), capture);
    output_of(&mut save("b.pcapng"));
    output_of(&mut save("b.pcapng"));
    assert_eq!(save("-").output().unwrap().stdout, fs::read(site.path("b.pcapng")).unwrap());

    let builtin = daemon.status().model.unwrap().id;
    assert!(
        !output_of(daemon.ask("model load").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/models/gpt.safetensors")))
            .contains(&builtin)
    );
    assert!(output_of(&mut daemon.ask("status")).contains("a rollback returns to built-in"));
    assert!(output_of(&mut daemon.ask("model load default")).contains(&builtin));
}
