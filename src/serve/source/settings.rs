//! What to listen to.

use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::pipe::Pipe;
use crate::capture::{self, Encapsulation, FileSource, LiveSource, Source, UdpSource};
use crate::wire::Value;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Settings {
    /// Names it in logs and metrics, and is the `sensor` of its alerts.
    pub name: String,
    pub input: Input,
    /// A BPF expression.
    pub filter: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Interface(String),
    /// A capture, a named pipe, or `-`.
    File(PathBuf),
    Udp(Udp),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Udp {
    listen: SocketAddr,
    format: Encapsulation,
    senders: Vec<IpAddr>,
}

pub(super) trait Opened: Source {
    /// How many datagrams came from senders that are not listed.
    fn strangers(&self) -> u64 {
        0
    }
}

impl Opened for FileSource {}
impl Opened for LiveSource {}
impl Opened for Pipe {}
impl Opened for UdpSource {
    fn strangers(&self) -> u64 {
        self.refused()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    interface: Option<String>,
    file: Option<PathBuf>,
    udp: Option<Udp>,
    filter: Option<String>,
}

impl TryFrom<Written> for Settings {
    type Error = &'static str;

    fn try_from(Written { name, interface, file, udp, filter }: Written) -> Result<Settings, Self::Error> {
        if udp.is_some() && filter.is_some() {
            return Err("a `udp` source takes no `filter`; filter on the AP");
        }
        let mut inputs =
            [interface.map(Input::Interface), file.map(Input::File), udp.map(Input::Udp)].into_iter().flatten();
        let (Some(input), None) = (inputs.next(), inputs.next()) else {
            return Err("a source needs exactly one of `interface`, `file` and `udp`");
        };
        let settings = Settings::new(input, filter);
        Ok(Settings { name: name.map_or(settings.name, |name| printable(name.as_bytes())), ..settings })
    }
}

fn printable(name: &[u8]) -> String {
    Value::Text(name).to_string()
}

impl Settings {
    pub fn new(input: Input, filter: Option<String>) -> Settings {
        let name = match &input {
            Input::Interface(name) => printable(name.as_bytes()),
            Input::File(_) if input.is_stdin() => "stdin".into(),
            Input::File(path) => printable(path.as_os_str().as_encoded_bytes()),
            Input::Udp(udp) => format!("udp:{}", udp.listen),
        };
        Settings { name, input, filter }
    }

    /// The path, if it is a capture file.
    pub fn file(&self) -> Option<String> {
        self.input.path().filter(|_| !self.input.is_pipe()).map(|path| path.display().to_string())
    }

    pub(super) fn open(&self, kernel_buffer: i32) -> Result<Box<dyn Opened>> {
        let filter = self.filter.clone();
        Ok(match &self.input {
            Input::Interface(name) => Box::new(capture::open_interface(name, filter.as_deref(), kernel_buffer)?),
            Input::Udp(udp) => Box::new(capture::open_udp(udp.listen, udp.format, &udp.senders)?),
            Input::File(path) => {
                let (named, path) = (self.input.recurs().then(|| path.clone()), path.clone());
                let open = move || {
                    let file = capture::open_file(&path)?;
                    Ok(if let Some(filter) = filter { file.with_filter(&filter) } else { file })
                };
                if self.input.is_pipe() { Box::new(Pipe::spawn(named, open)?) } else { Box::new(open()?) }
            }
        })
    }

    /// Opens the source and tries its filter, but takes nothing out of a pipe.
    pub fn check(&self) -> (String, Result<String>) {
        let opens = || self.open(capture::KERNEL_BUFFER)?.next().map(|_| "opens".into());
        (format!("source {}", self.name), if self.input.is_pipe() { Ok("a pipe, left unread".into()) } else { opens() })
    }
}

pub fn validate(sources: &[Settings]) -> Result<()> {
    for (at, source) in sources.iter().enumerate() {
        for other in &sources[..at] {
            ensure!(other.name != source.name, "two sources are named {}: drop one, or set its `name`", other.name);
            ensure!(!(other.input.is_stdin() && source.input.is_stdin()), "only one source can read standard input");
        }
    }
    Ok(())
}

impl Input {
    pub(super) fn path(&self) -> Option<&Path> {
        if let Input::File(path) = self { Some(path) } else { None }
    }

    pub fn is_stdin(&self) -> bool {
        self.path() == Some(Path::new("-"))
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.is_stdin() || self.path().is_some_and(|path| path.metadata().is_ok_and(|m| m.file_type().is_fifo()))
    }

    pub fn is_live(&self) -> bool {
        self.path().is_none() || self.is_pipe()
    }

    /// Whether more may come after its end, from a named pipe's next writer or an interface that returns.
    pub(super) fn recurs(&self) -> bool {
        match self {
            // `<(command)` and /dev/stdin are pipes that nobody else can open.
            Input::File(path) => path.canonicalize().is_ok() && self.is_pipe() && !self.is_stdin(),
            _ => true,
        }
    }

    /// Whether what is not read yet waits, so that nothing need be shed.
    pub fn waits(&self) -> bool {
        self.path().is_some()
    }

    /// Whether it may yet turn up by itself, as an adapter does while the machine starts.
    pub(super) fn is_absent(&self) -> bool {
        let is_up = |name| pcap::Device::list().is_ok_and(|all| all.iter().any(|d| d.name == name && d.flags.is_up()));
        matches!(self, Input::Interface(name) if !is_up(name.as_str()))
    }
}
