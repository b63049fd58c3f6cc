//! Traffic for a daemon.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use airlint::capture::{self, Next, Source, Timestamp};
use airlint::wire::build::{self, Draft, Key, Pair, Rsn};
use airlint::wire::{self, Kind, Link, Mac};

pub const AP: Mac = Mac([2, 0xaa, 0xbb, 0xcc, 0xdd, 1]);
const MILLISECOND: Duration = Duration::from_millis(1);

pub fn station(number: u32) -> Mac {
    let [a, b, c, d] = number.to_be_bytes();
    Mac([2, 0x11, a, b, c, d])
}

/// A recording of the lab that the model was not trained on.
pub fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/lab/recorded/check/{name}.pcap.gz"))
}

pub fn association(pair: Pair, status: u16) -> Vec<Draft> {
    let request = pair.up().assoc_request().with(build::ssid("office")).with(build::rates()).with(Rsn::psk().element());
    let response = pair.down().assoc_response(status, 1).with(build::rates());
    vec![pair.up().auth(0, 1, 0), pair.down().auth(0, 2, 0), request.sequence(1), response.sequence(1)]
}

/// A join that ends with status 17, in frame 4.
pub fn refused(number: u32) -> Vec<Draft> {
    association(Pair { station: station(number), ap: AP }, 17)
}

/// A join in which the station leaves M1 unanswered. Only the silence after it shows a failure.
pub fn stalled(number: u32) -> Vec<Draft> {
    let pair = Pair { station: station(number), ap: AP };
    let m1 = |tries: u16| pair.down().data(Key::m1(tries.into(), [7; 32])).sequence(tries);
    [association(pair, 0), (1..=3).map(m1).collect()].concat()
}

/// The rest of a [`stalled`] join, if its station answers after all.
pub fn resumed(number: u32) -> Vec<Draft> {
    let pair = Pair { station: station(number), ap: AP };
    let m2 = pair.up().data(Key::m2(3, [8; 32], Rsn::psk().element()));
    vec![m2, pair.down().data(Key::m3(4, [7; 32])).sequence(4), pair.up().data(Key::m4(4)).sequence(1)]
}

/// A real WPA2 join, for any station to repeat.
pub struct Healthy {
    recorded: Pair,
    beacons: Vec<Vec<u8>>,
    frames: Vec<(Duration, Vec<u8>)>,
}

impl Healthy {
    pub fn load() -> Healthy {
        let mut source = capture::open_file(&recording("healthy/join-psk-2955")).unwrap();
        let (mut first, mut beacons, mut frames) = (None, Vec::new(), Vec::new());
        while let Next::Packet(packet) = source.next().unwrap() {
            let frame = wire::unwrap(Link::Radiotap, packet.data, packet.wire_len).unwrap().frame;
            if frame.kind() == Kind::Beacon {
                beacons.push(frame.bytes().to_vec());
            } else if frame.kind() == Kind::Auth || first.is_some() && !frame.receiver().is_group() {
                let link = Pair { station: frame.transmitter().unwrap(), ap: frame.receiver() };
                frames.push((packet.time.since(first.get_or_insert((packet.time, link)).0), frame.bytes().to_vec()));
            }
        }
        Healthy { recorded: first.unwrap().1, beacons, frames }
    }

    pub fn beacons(&self, ap: Mac) -> Vec<Draft> {
        self.beacons.iter().map(|bytes| self.readdress(bytes, Pair { ap, ..self.recorded })).collect()
    }

    /// The frames, each with its time since the first, of stations that all join at once through `ap`.
    pub fn joins(&self, numbers: Range<u32>, ap: Mac) -> impl Iterator<Item = (Duration, Draft)> {
        self.frames.iter().flat_map(move |(time, bytes)| {
            numbers.clone().map(move |number| (*time, self.readdress(bytes, Pair { station: station(number), ap })))
        })
    }

    fn readdress(&self, bytes: &[u8], pair: Pair) -> Draft {
        let mut bytes = bytes.to_vec();
        for address in bytes[4..22].chunks_mut(6) {
            if address == self.recorded.station.0 {
                address.copy_from_slice(&pair.station.0);
            } else if address == self.recorded.ap.0 {
                address.copy_from_slice(&pair.ap.0);
            }
        }
        Draft(bytes)
    }
}

/// A pcap stream, as `tcpdump -w -` writes it.
pub struct Air<W: Write> {
    out: BufWriter<W>,
    pub time: Timestamp,
    pub frames: u64,
}

impl<W: Write> Air<W> {
    pub fn new(out: W) -> Air<W> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        out.write_all([0xa1b2_3c4d, 0x0004_0002, 0, 0, 65_535, build::RADIOTAP].map(u32::to_le_bytes).as_flattened())
            .unwrap();
        Air { out, time: Timestamp::now(), frames: 0 }
    }

    pub fn queue(&mut self, after: Duration, frame: &Draft) -> io::Result<()> {
        (self.time, self.frames) = (self.time + after, self.frames + 1);
        let (time, packet) = (self.time.since(Timestamp(0)), frame.radiotap());
        let header = [time.as_secs() as u32, time.subsec_nanos(), packet.len() as u32, packet.len() as u32];
        self.out.write_all(&[header.map(u32::to_le_bytes).as_flattened(), &packet].concat())
    }

    pub fn try_send(&mut self, frames: &[Draft]) -> io::Result<()> {
        frames.iter().try_for_each(|frame| self.queue(MILLISECOND, frame))?;
        self.out.flush()
    }

    pub fn send(&mut self, frames: &[Draft]) {
        self.try_send(frames).unwrap();
    }

    pub fn play(&mut self, frames: impl Iterator<Item = (Duration, Draft)>) {
        let start = self.time;
        frames.for_each(|(time, frame)| self.queue((start + time).since(self.time), &frame).unwrap());
        self.send(&[]);
    }
}
