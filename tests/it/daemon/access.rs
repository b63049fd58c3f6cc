//! Who may call what.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::harness::{Site, grpcurl, refusal};
use crate::support::tap::isolate_network;
use crate::support::{has_tool, output_of};

const TOKEN: &str = "a-token-for-reading";
const TLS: &str = "certificate: server.pem, key: server.key";

#[test]
fn model_control_needs_the_token_even_on_loopback() {
    let Some(grpcurl) = grpcurl() else { return };
    let site = Site::new();
    let daemon = site.start("-r -");
    output_of(&mut daemon.grpcurl(&grpcurl, "GetModel", "{}"));
    for method in ["LoadModel", "RollbackModel"] {
        assert!(refusal(&mut daemon.grpcurl(&grpcurl, method, "{}")).contains("PermissionDenied"));
    }
    site.write("token", TOKEN);
    assert!(refusal(&mut daemon.ask("model rollback --token-file token")).contains("control.token"));
    assert!(refusal(&mut daemon.ask("model rollback --data-dir airlint")).contains("no earlier model"));
    for name in ["", "control.token", "alerts.db", "alerts.db-wal"] {
        assert_eq!(site.data().join(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn another_address_is_refused_without_tls_and_a_way_to_tell_clients() {
    for grpc in [String::new(), "token_file: token".into(), format!("tls: {{{TLS}}}")] {
        let site = Site::with(&format!("grpc: {{listen: '0.0.0.0:0', {grpc}}}"));
        assert!(refusal(&mut site.airlint("check -c airlint.yaml -r -")).contains("open to the network"));
    }
    if isolate_network() {
        assert!(refusal(&mut Site::new().run("-r - --grpc 0.0.0.0:0")).contains("open to the network"));
    }
}

pub fn certify(site: &Site, name: &str, issuer: Option<&str>) {
    let mut arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
    );
    if let Some(issuer) = issuer {
        arguments += &format!(" -CA {issuer}.pem -CAkey {issuer}.key -addext basicConstraints=CA:FALSE");
        arguments += " -addext subjectAltName=IP:127.0.0.1";
    }
    output_of(Command::new("openssl").args(arguments.split(' ')).current_dir(site.path("")));
}

#[test]
fn over_tls_a_token_or_a_certificate_lets_a_client_read_and_a_hangup_withdraws_it() {
    let Some(grpcurl) = grpcurl().filter(|_| has_tool("openssl") && isolate_network()) else { return };
    let site = Site::with(&format!("grpc: {{token_file: token, tls: {{{TLS}, client_ca: ca.pem}}}}"));
    site.write("token", TOKEN);
    for (name, issuer) in
        [("ca", None), ("other", None), ("server", Some("ca")), ("friend", Some("ca")), ("stranger", Some("other"))]
    {
        certify(&site, name, issuer);
    }
    let mut daemon = site.start("-r - --grpc 0.0.0.0:0");
    daemon.grpc = daemon.grpc.replace("0.0.0.0", "127.0.0.1");
    let call = |options: &[&str], method: &str| {
        let mut command = Command::new(&grpcurl);
        command.current_dir(site.path("")).args(["-connect-timeout", "5", "-cacert", "ca.pem"]).args(options);
        command.args([&daemon.grpc, &format!("airlint.v1.Airlint/{method}")]);
        command
    };
    let bearer = format!("authorization: Bearer {TOKEN}");
    for admitted in [&["-H", &bearer][..], &["-cert", "friend.pem", "-key", "friend.key"]] {
        output_of(&mut call(admitted, "ListAlerts"));
        assert!(refusal(&mut call(admitted, "RollbackModel")).contains("PermissionDenied"));
    }
    for unknown in [&[][..], &["-H", "authorization: Bearer another-token-altogether"]] {
        assert!(refusal(&mut call(unknown, "ListAlerts")).contains("Unauthenticated"));
    }
    let status = |options: &str| daemon.ask(&format!("status {options}"));
    assert!(refusal(&mut status("")).contains("--ca if it uses TLS"));
    refusal(status("--ca ca.pem --certificate stranger.pem --key stranger.key").env("XDG_STATE_HOME", "/nowhere"));
    output_of(status("--ca ca.pem --certificate friend.pem --key friend.key").env("XDG_STATE_HOME", "/nowhere"));

    std::fs::rename(site.path("token"), site.path("old")).unwrap();
    site.write("token", "the-token-that-follows");
    certify(&site, "server", Some("other"));
    daemon.process.signal("HUP");
    daemon.wait_for_log("INFO reloaded");
    assert!(refusal(&mut status("--ca other.pem --token-file old")).contains("send a valid"));
    output_of(&mut status("--ca other.pem --token-file token"));
}
