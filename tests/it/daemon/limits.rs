//! What a client may ask of the servers.

use std::io::Read;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use airlint::serve::proto::{ModelChunk, WatchAlertsRequest};

use super::harness::{Process, Site, get, grpcurl, refusal, wait_until};

#[test]
fn a_connection_beyond_the_limit_is_closed_at_once_and_one_that_ends_makes_room() {
    let site = Site::new();
    let daemon = site.start("-r -");
    for (address, limit) in [(&daemon.grpc, 512), (&daemon.metrics, 128)] {
        let connections: Vec<_> = (0..=limit).map(|_| TcpStream::connect(address).unwrap()).collect();
        let mut last = &connections[limit];
        last.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(last.read(&mut [0]).unwrap(), 0);
        daemon.wait_for_log(&format!("{address} has {limit} connections"));
    }
    wait_until(|| {
        get(&daemon.metrics, "/healthz").is_some() && daemon.ask("status").output().unwrap().status.success()
    });
}

#[test]
fn only_an_upload_may_be_large_and_watchers_are_counted() {
    let Some(grpcurl) = grpcurl() else { return };
    let site = Site::new();
    let daemon = site.start("-r -");
    let request = format!(r#"{{"id": "{}"}}"#, "x".repeat(16 << 10));
    assert!(refusal(&mut daemon.grpcurl(&grpcurl, "GetAlert", &request)).contains("the limit is: 16384 bytes"));
    for (bytes, expected) in [(16 << 20, "checkpoint was refused"), (17 << 20, "too large")] {
        let chunks = tokio_stream::iter([ModelChunk { data: vec![0; bytes] }]);
        let error = daemon.client().call(async |stub| stub.load_model(chunks).await).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }

    let mut clients = [(); 3].map(|()| daemon.client());
    let mut watch =
        |at: usize| clients[at / 128].call(async |stub| stub.watch_alerts(WatchAlertsRequest::default()).await);
    let _watchers: Vec<_> = (0..256).map(|at| watch(at).unwrap()).collect();
    assert!(watch(256).unwrap_err().to_string().contains("256 watchers already"));
}

#[test]
fn a_watcher_of_the_health_hears_that_the_daemon_stops() {
    let Some(grpcurl) = grpcurl() else { return };
    let site = Site::new();
    let daemon = site.start("-r -");
    let watch = ["-plaintext", &daemon.grpc, "grpc.health.v1.Health/Watch"];
    let mut watcher = Process::spawn(Command::new(grpcurl).args(watch).stdout(site.file("health")));
    wait_until(|| site.read("health").contains("SERVING"));
    daemon.stop();
    assert!(watcher.exit().success() && site.read("health").contains("NOT_SERVING"));
}
