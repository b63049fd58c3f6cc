//! `scan --html` in a real Chromium, and `scan --evidence` in tshark.

use std::fs;
use std::process::{Command, Stdio};

use airlint::detect::{Detector, Engine, Model};
use airlint::model::DeviceChoice;
use airlint::report::evidence;
use airlint::report::findings::Findings;
use airlint::wire::Mac;
use airlint::wire::build::{self, Draft, Pair};
use serde_json::{Value, json};

use crate::daemon::air::{AP, Air, recording, refused, station};
use crate::daemon::harness::{Site, json_values, refusal};
use crate::support::wrappers::{self, Wrapped};
use crate::support::{has_tool, output_of, pcapng};

/// What each probe may use.
const PRELUDE: &str = r#"
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const press = (selector, text) => all(selector).find((node) => node.textContent.includes(text)).click();
    const type = (value) => Object.assign(all("input")[0], { value }).dispatchEvent(new Event("input"));
"#;
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";

/// Opens `report.html`, runs the body of a function after the page's own scripts, and gives what it returns.
fn probe(site: &Site, fragment: &str, body: &str) -> Value {
    let script = format!(
        "<script>{{ {PRELUDE} let found; try {{ found = (() => {{ {body} }})(); }} catch (error) {{ found = error.stack; }}
         document.documentElement.textContent = 'FOUND ' + [...new TextEncoder().encode(JSON.stringify(found))] + ' '; }}</script>"
    );
    site.write("probed.html", site.read("report.html") + &script);
    let mut chromium = Command::new("chromium");
    chromium.current_dir(site.path("")).args(FLAGS.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.args((output_of(Command::new("id").arg("-u")).trim() == "0").then_some("--no-sandbox"));
    let page = output_of(chromium.arg(format!("file://{}#{fragment}", site.path("probed.html").display())));
    let bytes = page.split_once("FOUND ").unwrap().1.split_once(' ').unwrap().0.split(',');
    serde_json::from_slice(&bytes.map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>()).unwrap()
}

fn record(site: &Site, name: &str, frames: &[Draft]) {
    Air::new(site.file(name)).send(frames);
}

#[test]
fn the_page_shows_the_exchange_and_the_field_and_follows_its_filters() {
    if !has_tool("chromium") {
        return;
    }
    let site = Site::new();
    record(&site, "full.pcap", &refused(1));
    let recordings = ["invalid_pmkid/flush-transsae-2085", "bad_password/wrong-psk-5847"].map(recording);
    let printed = output_of(site.airlint("scan --json full.pcap --html report.html").args(&recordings));
    assert_eq!(printed, output_of(site.airlint("scan --json full.pcap").args(&recordings)));
    let found = probe(
        &site,
        json_values(&printed)[0]["id"].as_str().unwrap(),
        r#"const found = { rows: texts(".row b"), lanes: all(".plot .lane").length, linked: texts("article h2") };
        found.rungs = all(".arrow").map((arrow) => `${arrow.classList[1]} ${arrow.firstChild.textContent}`);
        found.marked = texts(".rung.evidence span.frame").includes("4");
        found.callout = texts(".callout").includes("wlan.fixed.status_code = 17expected0");
        const shade = (name) => getComputedStyle(all(`.rung:last-of-type .cell[title^="${name} "]`)[0]).backgroundColor;
        const heat = (name) => parseInt(all(`.rung:last-of-type .cell[title^="${name} "]`)[0].style.getPropertyValue("--heat"));
        found.shaded = heat("wlan.fixed.status_code") > heat("airlint.end") + 30 && shade("wlan.fixed.status_code") !== shade("airlint.end");
        press(".rung summary", "Association response");
        found.opened = texts(".rung tr").filter((row) => /^(wlan.fixed.status_code170|airlint.endwhole)/.test(row)).length;
        press(".tile", "info");
        found.info = [texts(".row b"), texts(".outcome").at(-1).includes("Joined")];
        press(".link", "Show all");
        press("button.lane", "Bad password");
        found.cause = texts(".row b");
        press(".link", "Show all");
        type("0211.0000.0001");
        found.searched = texts(".row b");
        type("no such thing");
        found.nothing = [texts(".row"), texts("article")];
        press(".link", "Show all");
        dispatchEvent(new Event("beforeprint"));
        found.printed = all(".printed .ladder").length;
        found.fetched = performance.getEntriesByType("resource");
        return found;"#,
    );
    let mut rows: Vec<_> = found["rows"].as_array().unwrap_or_else(|| panic!("{found}")).iter().collect();
    rows[..2].sort_by_key(|row| row.as_str());
    assert_eq!(rows, ["AP full", "Bad password", "Invalid PMKID"]);
    let rungs = [
        "from-station Authentication request",
        "from-ap Authentication response",
        "from-station Association request",
        "from-ap Association response",
    ];
    let expected = json!({
        "rows": found["rows"], "lanes": 4, "linked": ["AP full"], "rungs": rungs, "marked": true,
        "callout": true, "shaded": true, "opened": 2, "info": [["Invalid PMKID"], true],
        "cause": ["Bad password"], "searched": ["AP full"], "nothing": [[], []], "printed": 3, "fetched": [],
    });
    assert_eq!(found, expected);
}

#[test]
fn a_hostile_name_stays_text() {
    if !has_tool("chromium") {
        return;
    }
    let names = [
        "</script><script>ran=1</script>",
        "<img src=x onerror=ran=1>",
        "<!--<script>",
        "</pre>&lt;\"'{data}`${ran=1}`",
    ];
    let (site, file) = (Site::new(), "<img src=x onerror=ran=1>.pcap");
    let join = |(name, number): (&str, u32)| {
        let (pair, mut frames) = (Pair { station: station(number), ap: AP }, refused(number));
        frames[2] = pair.up().assoc_request().with(build::ssid(name)).with(build::rates()).sequence(1);
        frames
    };
    record(&site, file, &names.into_iter().zip(0..).flat_map(join).collect::<Vec<_>>());
    output_of(site.airlint("scan --html report.html").arg(file));
    let body = r#"const shown = all(".row").map((row) => (row.click(), [texts(".facts .ssid")[0], texts(".arrow bdi")[2]]));
        return [shown, texts(".top bdi")[0], typeof ran, all("img").length, all("script").length];"#;
    let shown = names.map(|name| [name.to_owned(), format!("“{name}”")]);
    assert_eq!(probe(&site, "", body), json!([shown, file, "undefined", 0, 5]));
}

#[test]
fn a_thousand_incidents_make_a_small_page_that_draws_few_and_reaches_all() {
    if !has_tool("chromium") {
        return;
    }
    let (site, pause) = (Site::new(), std::time::Duration::from_secs(1));
    let mut air = Air::new(site.file("many.pcap"));
    for number in 0..1000 {
        air.queue(pause, &build::beacon(Mac([2, 0, 0, 0, 0, 9]), "other")).unwrap();
        air.send(&refused(number));
    }
    let alerts = json_values(&output_of(&mut site.airlint("scan --json many.pcap --html report.html")));
    assert!(alerts.len() > 1000 && site.read("report.html").len() < 4 << 20);
    let body = r#"const found = [all("*").length < 3000, texts("article h3")[0].startsWith("What one of"), all(".rung").length];
        type("02:11:00:00:03:e7");
        found.push(texts(".party code")[0], all(".rung").length);
        type("");
        while (all(".more").length) press(".more", "");
        return [...found, all(".row").length];"#;
    assert_eq!(probe(&site, "", body), json!([true, true, 4, station(999), 4, alerts.len()]));
}

#[test]
fn a_quiet_page_says_what_it_could_not_read() {
    if !has_tool("chromium") {
        return;
    }
    let site = Site::new();
    site.write("notes.pcap", "not a capture at all, only words");
    let said = refusal(site.airlint("scan --html report.html notes.pcap").arg(recording("healthy/join-psk-2955")));
    assert!(said.contains("1 of 2 files could not be read"), "{said}");
    let found = probe(&site, "", r#"return [texts(".quiet > *"), texts(".doubts code")];"#);
    assert_eq!(found, json!([["No incidents", "1 join completed."], ["notes.pcap"]]));
}

#[test]
fn a_capture_is_never_taken_for_the_page_and_a_closed_pipe_costs_no_file() {
    let site = Site::new();
    record(&site, "a.pcap", &refused(1));
    let capture = fs::read(site.path("a.pcap")).unwrap();
    assert!(refusal(&mut site.airlint("scan --html a.pcap a.pcap")).contains("holds something else"));
    assert!(refusal(&mut site.airlint("scan --html - a.pcap")).contains("name a file"));
    assert!(refusal(&mut site.airlint("scan --evidence a.pcap a.pcap")).contains("name a folder"));
    assert!(refusal(&mut site.airlint("scan --html no/report.html a.pcap")).contains("cannot write the page"));
    assert_eq!(fs::read(site.path("a.pcap")).unwrap(), capture);

    site.write("report.html", "<!DOCTYPE html>an earlier page");
    let closed = std::io::pipe().unwrap().1;
    let mut scan = site.airlint("scan a.pcap a.pcap --html report.html --evidence frames");
    assert!(scan.stdout(closed).stderr(Stdio::null()).status().unwrap().success());
    assert_eq!(site.read("report.html").matches("<pre>error ap_full").count(), 2);
    assert_eq!(fs::read_dir(site.path("frames")).unwrap().count(), 2);
}

#[test]
fn evidence_points_tshark_at_the_frame_and_neither_it_nor_the_page_has_a_secret() {
    if !has_tool("tshark") {
        return;
    }
    let (site, capture) = (Site::new(), recording("bad_password/wrong-psk-5847"));
    let printed = output_of(site.airlint("scan --json --html report.html --evidence a/b").arg(&capture));
    let name = format!("bad_password-{}.pcapng", json_values(&printed)[0]["id"].as_str().unwrap());
    let (evidence, page) = (site.path("a/b").join(&name), site.read("report.html"));
    let tshark = |file, filter, field| {
        output_of(Command::new("tshark").arg("-r").arg(file).args(["-Y", filter, "-Tfields", "-e", field]))
    };
    assert!(page.contains(&name));
    assert!(tshark(&evidence, "eapol", "frame.comment").contains("airlint bad_password: The key exchange failed"));

    let nonces = |file| tshark(file, "eapol", "wlan_rsna_eapol.keydes.nonce");
    let (real, kept) = (nonces(&capture), nonces(&evidence));
    assert!(real.lines().count() >= 4 && kept.lines().count() >= 4);
    assert!(real.lines().all(|nonce| !kept.contains(nonce) && !page.contains(nonce)));
}

#[test]
fn evidence_holds_the_frames_as_they_were_on_the_air_whatever_wrapped_them() {
    let (site, frames) = (Site::new(), refused(1));
    let engine = Engine::new(Model::builtin().unwrap().into(), DeviceChoice::Cpu).unwrap();
    let mut detector = Detector::new(engine, Default::default());
    let wrapped = Vec::from_iter(frames.iter().map(wrappers::all));
    for (index, Wrapped { name, link_type, .. }) in wrapped[0].iter().enumerate() {
        let packets = Vec::from_iter(wrapped.iter().map(|all| all[index].packet.clone()));
        site.write("a.pcapng", pcapng(*link_type, &packets));
        let mut findings = Findings::default();
        detector.scan(&[site.path("a.pcapng")], &Default::default(), &mut findings).unwrap();
        let evidence = evidence::pcapng(findings.alerts().first().expect(name)).unwrap();
        let holds = |frame: &Draft| evidence.windows(frame.0.len()).any(|bytes| bytes == frame.0);
        assert!(frames.iter().all(holds), "{name}");
    }
}
