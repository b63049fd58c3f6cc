//! Other programs that run our models, each in a process of its own that waits for its turns.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::json;
use tch::{Device, Kind};
use tempfile::TempDir;

use super::Settings;
use super::race::{Race, TURN, Turn};
use super::workload::{Job, Subject};

const SCRIPTS: [(&str, &str); 5] = [
    ("losses.py", include_str!("../../tests/peers/losses.py")),
    ("worker.py", include_str!("../../benches/peers/worker.py")),
    ("with_transformers.py", include_str!("../../benches/peers/with_transformers.py")),
    ("with_llama_cpp.py", include_str!("../../benches/peers/with_llama_cpp.py")),
    ("llama_losses.cpp", include_str!("../../benches/peers/llama_losses.cpp")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Peer {
    /// llama.cpp, through its library
    LlamaCpp,
    /// transformers
    Eager,
    /// transformers with torch.compile, which takes up to a minute for each shape
    Compiled,
    /// tshark -T fields
    Tshark,
    /// No peer
    None,
}

/// The peers that were asked for, loaded with one model.
pub(super) struct Peers {
    entrants: Vec<(Peer, usize)>,
    workers: Vec<std::cell::RefCell<Worker>>,
    _folder: TempDir,
}

impl Peers {
    pub fn start(wanted: &[Peer], subject: &Subject, settings: &Settings, on: (Device, Kind)) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let (mut entrants, mut workers, model) = (Vec::new(), Vec::new(), folder.path().join("model.safetensors"));
        for (script, prefix, peers) in [
            ("with_llama_cpp.py", "llama.cpp", &[Peer::LlamaCpp][..]),
            ("with_transformers.py", "peers", &[Peer::Eager, Peer::Compiled]),
        ] {
            let asked = peers.iter().filter(|peer| wanted.contains(peer) && settings.peers.contains(peer));
            let before = entrants.len();
            entrants.extend(asked.map(|&peer| (peer, workers.len())));
            if entrants.len() == before {
                continue;
            }
            let python = settings.peers_dir.join(prefix).join("bin/python");
            ensure!(
                python.exists(),
                "there is no {python:?}. Install the peers with `deploy/setup.sh bench`, or choose others with --peers"
            );
            if workers.is_empty() {
                SCRIPTS.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
                subject.save(&model)?;
            }
            let mut command = Command::new(python);
            command.arg(folder.path().join(script)).arg(&model).arg(settings.threads.to_string());
            command.arg(if on.0.is_cuda() { "cuda" } else { "cpu" });
            command.arg(if on.1 == Kind::BFloat16 { "bfloat16" } else { "float32" });
            // Idle threads spin for this many milliseconds: past any gap in a run, but not into the next turn.
            command.env("KMP_BLOCKTIME", "10").env("OMP_NUM_THREADS", settings.threads.to_string());
            workers.push(Worker::start(command, folder.path().join(prefix).with_extension("log"))?.into());
        }
        Ok(Self { entrants, workers, _folder: folder })
    }

    pub fn versions(&self) -> impl Iterator<Item = String> {
        self.workers.iter().map(|worker| worker.borrow().version.clone())
    }

    pub fn enter<'a>(&'a self, race: &mut Race<'a>, job: &'a Job, training: bool) {
        for &(peer, worker) in &self.entrants {
            let (name, mode) = match peer {
                Peer::LlamaCpp => ("llama.cpp", ""),
                Peer::Compiled => ("transformers, compiled", "compiled"),
                _ => ("transformers, eager", "eager"),
            };
            let mode = if training { format!("{mode} training") } else { mode.into() };
            let streams = job.streams.iter().map(|stream| Vec::from_iter(stream.iter().map(|token| token.value)));
            let job = json!({"mode": mode, "streams": Vec::from_iter(streams), "piece": job.piece});
            let request = json!({"job": job, "seconds": TURN.as_secs_f64()}).to_string();
            race.enter(name, move || self.workers[worker].borrow_mut().turn(&request));
        }
    }
}

struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
    log: PathBuf,
    version: String,
}

impl Worker {
    fn start(mut command: Command, log: PathBuf) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log)?);
        let mut process = command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let replies = BufReader::new(process.stdout.take().expect("it was piped"));
        let mut worker = Self { process, replies, log, version: String::new() };
        worker.version = worker.reply()?;
        Ok(worker)
    }

    fn turn(&mut self, request: &str) -> Result<Turn> {
        // If it has died, the missing reply says why.
        writeln!(self.process.stdin.as_ref().expect("it was piped"), "{request}").ok();
        self.reply()
    }

    fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        if self.replies.read_line(&mut line)? == 0 {
            let (status, log) = (self.process.wait()?, fs::read(&self.log)?);
            let last = String::from_utf8_lossy(&log[log.len().saturating_sub(3000)..]);
            bail!("the peer ended ({status}); --peers can leave it out. Its last words:\n{last}");
        }
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
