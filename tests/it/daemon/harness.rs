//! Starts a daemon and asks it things.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use airlint::serve::client::{Client, Options};
use airlint::serve::proto::{Alert, GetStatusRequest, ListAlertsRequest, Status};
use serde_json::Value;
use tempfile::TempDir;

use super::air::Air;
use crate::support::{airlint, cached, has_tool, output_of};

/// Waits for `probe` to find something. The limit only keeps a failure from hanging.
#[track_caller]
pub fn wait_for<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    wait_for(|| holds().then_some(()));
}

/// A process that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Process {
        Process(command.spawn().unwrap())
    }

    pub fn signal(&self, name: &str) {
        output_of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]));
    }

    pub fn exit(&mut self) -> ExitStatus {
        wait_for(|| self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// From the path, or from where `deploy/setup.sh test` puts it.
pub fn grpcurl() -> Option<PathBuf> {
    cached("grpcurl/bin/grpcurl").or_else(|| has_tool("grpcurl").then(|| "grpcurl".into()))
}

pub fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// The status and body, or `None` if nothing listens.
pub fn get(address: &str, path: &str) -> Option<(u16, String)> {
    let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).ok()?;
    stream.read_to_string(&mut reply).ok()?;
    Some((reply.split(' ').nth(1)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.into()))
}

/// The sum of the series of `name` whose labels contain `labels`.
pub fn metric(address: &str, name: &str, labels: &str) -> f64 {
    let text = get(address, "/metrics").unwrap().1;
    let series = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(labels));
    let values = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
    values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no {name} with {labels}"))
}

/// What a command that must fail says.
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!output.status.success() && !said.contains("panicked"), "{said}");
    said
}

/// The values that are whole.
pub fn json_values(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text).into_iter().map_while(Result::ok).collect()
}

/// A working folder with the daemon's settings, output and data.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Site {
        Site::with("")
    }

    pub fn with(settings: &str) -> Site {
        let site = Site(TempDir::new().unwrap());
        site.configure(settings);
        site
    }

    /// `settings` are the keys under `daemon`.
    pub fn configure(&self, settings: &str) {
        self.write("airlint.yaml", format!("daemon: {{{settings}}}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn file(&self, name: &str) -> File {
        File::create(self.path(name)).unwrap()
    }

    /// The program, with a home of its own.
    pub fn airlint(&self, arguments: &str) -> Command {
        let mut command = airlint();
        command.current_dir(&self.0).env("XDG_STATE_HOME", self.0.path()).env("RUST_LOG", "info,airlint=trace");
        command.args(arguments.split_whitespace());
        command
    }

    pub fn data(&self) -> PathBuf {
        self.path("airlint")
    }

    pub fn run(&self, arguments: &str) -> Command {
        let grpc = if arguments.contains("--grpc") { "" } else { "--grpc 127.0.0.1:0" };
        self.airlint(&format!("run -c airlint.yaml {grpc} --metrics 127.0.0.1:0 {arguments}"))
    }

    pub fn start(&self, arguments: &str) -> Daemon<'_> {
        let mut run = self.run(arguments);
        let mut process = Process::spawn(run.stdin(Stdio::piped()).stdout(self.file("out")).stderr(self.file("log")));
        let after = |prefix, end| Some(self.read("log").split_once(prefix)?.1.split_once(end)?.0.to_owned());
        let metrics = wait_for(|| {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", self.read("log"));
            after("metrics on http://", "/")
        });
        Daemon { site: self, process, grpc: after("gRPC on ", "\n").unwrap(), metrics }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let start = |name| self.read(name).lines().take(40).collect::<Vec<_>>().join("\n");
            eprintln!("--- log\n{}\n--- output\n{}", start("log"), start("out"));
        }
    }
}

pub struct Daemon<'a> {
    site: &'a Site,
    pub process: Process,
    pub grpc: String,
    pub metrics: String,
}

impl Daemon<'_> {
    /// Its standard input.
    pub fn air(&mut self) -> Air<ChildStdin> {
        Air::new(self.process.0.stdin.take().unwrap())
    }

    /// One of the program's own clients.
    pub fn ask(&self, arguments: &str) -> Command {
        self.site.airlint(&format!("{arguments} --grpc {}", self.grpc))
    }

    pub fn grpcurl(&self, program: &Path, method: &str, request: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-plaintext", "-d", request, &self.grpc, &format!("airlint.v1.Airlint/{method}")]);
        command
    }

    /// It has the control token.
    pub fn client(&self) -> Client {
        let (grpc, data_dir) = (self.grpc.clone(), Some(self.site.data()));
        Client::new(&Options { grpc, data_dir, token_file: None, ca: None, certificate: None, key: None }).unwrap()
    }

    pub fn status(&self) -> Status {
        self.client().call(async |stub| stub.get_status(GetStatusRequest {}).await).unwrap()
    }

    pub fn alerts(&self) -> Vec<Alert> {
        let request = ListAlertsRequest { page_size: 1000, ..ListAlertsRequest::default() };
        self.client().call(async |stub| stub.list_alerts(request).await).unwrap().alerts
    }

    #[track_caller]
    pub fn alert_for(&self, station: impl ToString) -> Alert {
        wait_for(|| self.alerts().into_iter().find(|alert| alert.station() == station.to_string()))
    }

    #[track_caller]
    pub fn wait_for_sources(&self, states: &[&str]) {
        wait_until(|| self.status().sources.iter().map(|source| &source.state).eq(states));
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(|| self.site.read("log").contains(text));
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        get(&self.metrics, path).unwrap()
    }

    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        metric(&self.metrics, name, labels)
    }

    /// A line of `/proc/PID/status`.
    pub fn megabytes(&self, key: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        status.split_once(key).unwrap().1.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    pub fn stop(mut self) {
        self.process.signal("TERM");
        assert!(self.process.exit().success());
    }
}
