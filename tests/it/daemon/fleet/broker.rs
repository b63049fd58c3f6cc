//! A real nats-server on loopback, with TLS, and the users and permissions of `docs/fleet.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};

use airlint::serve::nats::subject::Sender;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::{self, Context};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::daemon::access::certify;
use crate::daemon::harness::{Process, Site, wait_for};
use crate::support::has_tool;

pub struct Broker {
    pub site: Site,
    pub port: String,
    process: Option<Process>,
    runtime: Runtime,
}

impl Broker {
    /// Each of `sensors` is a user, who may publish as that sensor of the site `hq` alone.
    pub fn new(sensors: &[impl AsRef<str>]) -> Option<Broker> {
        let site = (has_tool("nats-server") && has_tool("openssl")).then(Site::new)?;
        certify(&site, "ca", None);
        certify(&site, "server", Some("ca"));
        site.write("password", "sesame\r\n");
        let user = |name: &str| {
            let permissions = format!("publish: 'airlint.events.*.hq.{name}', subscribe: '_INBOX.hq.{name}.>'");
            format!("{{user: {name}, password: sesame, permissions: {{{permissions}}}}}\n")
        };
        let users: String = sensors.iter().map(|name| user(name.as_ref())).collect();
        let scorer = "publish: ['$JS.API.>', '$JS.ACK.>', '$KV.airlint_bookmarks.>', 'airlint.alerts.>']";
        let scorer =
            format!("{{user: scorer, password: sesame, permissions: {{{scorer}, subscribe: '_INBOX_scorer.>'}}}}");
        site.write(
            "nats.conf",
            format!(
                "host: 127.0.0.1\njetstream {{store_dir: store}}\n\
                 tls {{cert_file: server.pem, key_file: server.key, timeout: 30}}\n\
                 authorization {{timeout: 30, users: [{users}{scorer}\n{{user: admin, password: sesame}}]}}\n"
            ),
        );
        let mut broker = Broker { site, port: "-1".into(), process: None, runtime: Runtime::new().unwrap() };
        broker.start();
        Some(broker)
    }

    pub fn start(&mut self) {
        let mut server = Command::new("nats-server");
        server.current_dir(self.site.path("")).args(["-c", "nats.conf", "-p", &self.port]);
        self.process = Some(Process::spawn(server.stderr(self.site.file("log"))));
        let port = || Some(self.site.read("log").split_once("connections on 127.0.0.1:")?.1.split_once('\n')?.0.into());
        self.port = wait_for(port);
    }

    /// Starts it again with `to` in place of `from` in its settings.
    pub fn change(&mut self, from: &str, to: &str) {
        self.kill();
        self.site.write("nats.conf", self.site.read("nats.conf").replace(from, to));
        self.start();
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// A folder whose settings are `rest` and this broker.
    pub fn site_of(&self, user: &str, rest: &str) -> Site {
        let (site, [ca, password]) = (Site::new(), ["ca.pem", "password"].map(|name| self.site.path(name)));
        let nats =
            format!("servers: ['127.0.0.1:{}'], ca: {ca:?}, user: {user}, password_file: {password:?}", self.port);
        site.write("airlint.yaml", format!("nats: {{{nats}}}\n{rest}"));
        site
    }

    pub fn scorer(&self) -> Site {
        self.site_of("scorer", "daemon: {fleet: {bookmark_seconds: 1, max_megabytes: 64}}")
    }

    /// `settings` are further keys under `sensor`.
    pub fn sensor(&self, name: &str, settings: &str) -> (Site, Process) {
        let site = self.site_of(name, &format!("sensor: {{site: hq, name: {name}, {settings}}}"));
        let mut sensor = site.airlint("sensor -c airlint.yaml --metrics 127.0.0.1:0");
        let process = Process::spawn(sensor.stdin(Stdio::piped()).stderr(site.file("log")));
        (site, process)
    }

    pub fn admin<T>(&self, work: impl AsyncFnOnce(Context) -> T) -> T {
        let options = async_nats::ConnectOptions::with_user_and_password("admin".into(), "sesame".into());
        let connect =
            options.add_root_certificates(self.site.path("ca.pem")).connect(format!("127.0.0.1:{}", self.port));
        self.runtime.block_on(async { work(jetstream::new(connect.await.unwrap())).await })
    }

    pub fn publish(&self, batches: impl IntoIterator<Item = (String, Vec<u8>)>) {
        self.admin(async |jetstream| {
            for (subject, batch) in batches {
                jetstream.publish(subject, batch.into()).await.unwrap().await.unwrap();
            }
        });
    }

    pub fn messages(&self, stream: &str) -> Vec<StreamMessage> {
        self.admin(async |jetstream| {
            let (stream, mut messages) = (jetstream.get_stream(stream).await.unwrap(), Vec::new());
            for sequence in 1..=stream.cached_info().state.last_sequence {
                messages.push(stream.get_raw_message(sequence).await.unwrap());
            }
            messages
        })
    }

    /// Each incident in its latest state. No change may have come twice, or after its incident's end.
    pub fn incidents(&self) -> Vec<Value> {
        let (mut latest, mut seen) = (BTreeMap::<String, Value>::new(), BTreeSet::new());
        for message in self.messages("AIRLINT_ALERTS") {
            let change: Value = serde_json::from_slice(&message.payload).unwrap();
            let sensor = change["sensor"].as_str().unwrap().split('/').next().unwrap();
            assert_eq!(message.subject.as_str(), format!("airlint.alerts.hq.{sensor}"));
            assert!(seen.insert(change.to_string()), "{change}");
            let before = latest.insert(change["id"].to_string(), change);
            assert!(before.as_ref().is_none_or(|before| before["state"] == "open"), "{before:?}");
        }
        latest.into_values().filter(|alert| alert["state"] != "withdrawn").collect()
    }

    /// The one that reads this sensor.
    pub fn consumer(&self, sensor: &str) -> jetstream::consumer::Info {
        let partition = Sender::new("hq", sensor).unwrap().partition();
        self.admin(async |jetstream| {
            let stream = jetstream.get_stream("AIRLINT_EVENTS").await.unwrap();
            stream.consumer_info(format!("partition-{partition}")).await.unwrap()
        })
    }
}
