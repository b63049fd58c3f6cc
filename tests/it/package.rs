//! What the package is made of. `tests/install.sh` installs the package itself.

use std::fs;
use std::process::Command;

use crate::daemon::harness::Site;
use crate::support::{has_tool, output_of};

#[test]
fn every_command_has_a_man_page_that_formats_cleanly() {
    if !has_tool("man") {
        return;
    }
    let site = Site::new();
    output_of(&mut site.airlint("manual man1"));
    let help = output_of(&mut site.airlint("-h"));
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"scan"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert!(fs::exists(site.path(&format!("man1/airlint-{command}.1"))).unwrap(), "{command}");
    }
    let shown = Command::new("man").args(["--warnings", "-l"]).arg(site.path("man1/airlint-scan.1")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&shown.stderr), "");
    assert!(
        String::from_utf8_lossy(&shown.stdout)
            .contains(" airlint scan lobby.pcap --html report.html --evidence frames/\n")
    );
}

#[test]
fn bash_completes_commands_options_and_values() {
    let site = Site::new();
    site.write("airlint.bash", output_of(&mut site.airlint("completions bash")));
    let script = r#". "$0"; COMP_WORDS=(airlint "$@"); COMP_CWORD=$#
        _airlint airlint "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[@]}""#;
    for (typed, offered) in [("sca", "scan"), ("scan --ht", "--html"), ("run --device cp", "cpu")] {
        let mut bash = Command::new("bash");
        assert_eq!(output_of(bash.args(["-c", script]).arg(site.path("airlint.bash")).args(typed.split(' '))), offered);
    }
}
