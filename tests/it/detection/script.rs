//! A small language for what happens on the air. Words are played in order, on one link at a time.
//!
//! | Word | Meaning |
//! |---|---|
//! | `auth`, `assoc`, `commit`, `m2`, `discover` | A frame. [`Player::frame`] has them all |
//! | `auth:17`, `assoc:0`, `commit:76` | The AP's answer, with its status |
//! | `admit`, `keys`, `join` | Several frames: [`PHRASES`] |
//! | `sae`, `sta:3`, `next`, `only-ap` | A change of scene. [`Player::set`] has them all |
//! | `300ms`, `5s` | Time passes, while each AP beacons |
//! | `4x( m1 1s )` | A repeat |
//! | `*m1` | The next expected alert must cite this frame |
//! | `-m1`, `-5s` | The sensor misses it |
//! | `~m1`, `!m1`, `%assoc` | It is retransmitted; has a wrong checksum; ends in a broken element |

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use airlint::wire::build::{self, Draft, Key, Pair, Payload, Rsn};
use airlint::wire::{Frame, Framing, Kind, Mac};

use super::air::{Air, BROKEN_ELEMENT, Fate, Network, ap, station};

const PHRASES: [(&str, &str); 7] = [
    ("admit", "auth auth:0 assoc assoc:0"),
    ("admit-sae", "commit commit:0 confirm confirm:0 assoc assoc:0"),
    ("keys", "m1 m2 m3 m4"),
    ("join", "admit keys data ap-data"),
    ("identify", "ask:1 answer:1"),
    ("tunnel", "tls-start tls:22 ap-tls:22 tls:22 ap-tls:20 tls-ack ap-tls:23 tls:23 ap-tls:23 tls:23"),
    ("lease", "discover offer request ack"),
];
const PEAP: u8 = 25;

/// The counters of one station's conversation.
#[derive(Default)]
struct Talk {
    attempt: u8,
    replay: u64,
    confirms: u16,
    eap_id: u8,
}

#[derive(Default)]
pub struct Player {
    pub air: Air,
    station: u32,
    ap: u32,
    talks: HashMap<u32, Talk>,
    /// The time between frames.
    pace: Option<Duration>,
    /// If the sensor hears one side only, whether that is the AP.
    hears_ap: Option<bool>,
}

pub fn play(script: &str) -> Air {
    let mut player = Player::default();
    player.play(script);
    player.air
}

impl Player {
    pub fn play(&mut self, script: &str) {
        self.network();
        let mut words = script.split_whitespace();
        while let Some(word) = words.next() {
            if let Some(times) = word.strip_suffix("x(") {
                let body = words.by_ref().take_while(|&word| word != ")").collect::<Vec<_>>().join(" ");
                (0..times.parse::<u32>().unwrap()).for_each(|_| self.play(&body));
            } else if let Some((_, phrase)) = PHRASES.iter().find(|&&(name, _)| name == word) {
                self.play(phrase);
            } else {
                self.word(word);
            }
        }
    }

    pub fn network(&mut self) -> &mut Network {
        self.air.networks.entry(ap(self.ap)).or_default()
    }

    fn word(&mut self, word: &str) {
        let bare = word.trim_start_matches(['*', '-', '~', '!', '%']);
        let marked = |mark| word[..word.len() - bare.len()].contains(mark);
        let fates = [('-', Fate::Missed), ('~', Fate::Retried), ('!', Fate::Corrupt)];
        let fate = fates.into_iter().find(|&(mark, _)| marked(mark)).map_or(Fate::Heard, |(_, fate)| fate);
        let lasts = |unit, millis| Some(Duration::from_millis(bare.strip_suffix(unit)?.parse::<u64>().ok()? * millis));
        if let Some(time) = lasts("ms", 1).or(lasts("s", 1000)) {
            return self.air.wait(time, fate);
        }
        let (name, number) = bare.split_once(':').map_or((bare, None), |(name, n)| (name, Some(n.parse().unwrap())));
        if self.set(name, number) {
            return;
        }
        let beacons = if self.hears_ap == Some(false) { Fate::Missed } else { Fate::Heard };
        self.air.wait(self.pace.unwrap_or(Duration::from_millis(2)), beacons);
        let pair = Pair { station: station(self.station), ap: ap(self.ap) };
        let draft = self.frame(pair, name, number.map(|number| number as u16));
        let draft = if marked('%') { draft.with(BROKEN_ELEMENT) } else { draft };
        if marked('*') {
            self.air.cited.push((self.air.next_number(), pair));
        }
        let from_ap = Frame::parse(&draft.0, Framing::default()).unwrap().transmitter() != Some(pair.station);
        let channel = self.network().channel;
        self.air.send(draft, channel, if self.hears_ap == Some(!from_ap) { Fate::Missed } else { fate });
    }

    /// Says whether the word changes the scene.
    fn set(&mut self, name: &str, number: Option<i64>) -> bool {
        match (name, number) {
            ("sta", Some(number)) => self.station = number as u32,
            ("next", None) => self.station += 1,
            ("ap", Some(number)) => self.ap = number as u32,
            ("open", None) => self.network().rsn = None,
            ("psk", None) => self.network().rsn = Some(Rsn::psk()),
            ("sae", None) => self.network().rsn = Some(Rsn::sae()),
            ("enterprise", None) => self.network().rsn = Some(Rsn::enterprise()),
            ("guest", None) => self.network().ssid = b"guest".into(),
            ("announce", Some(channel)) => self.network().announced = Some(channel as u8),
            ("channel", Some(channel)) => (self.network().channel, self.network().announced) = (channel as u8, None),
            ("reboot", None) => self.network().booted = self.air.elapsed,
            ("pace-us", Some(micros)) => self.pace = Some(Duration::from_micros(micros as u64)),
            ("set-clock-s", Some(seconds)) => self.air.offset += seconds * 1_000_000_000,
            ("dbm", Some(dbm)) => self.air.dbm = Some(dbm as i8),
            ("only-ap" | "only-station", None) => self.hears_ap = Some(name == "only-ap"),
            ("garbling", None) => self.air.garbling = true,
            ("loss", None) => self.air.losses.push(self.air.next_number()),
            _ => return false,
        }
        true
    }

    fn frame(&mut self, pair: Pair, name: &str, number: Option<u16>) -> Draft {
        let network = self.network().clone();
        let (up, down, talk) = (pair.up(), pair.down(), self.talks.entry(self.station).or_default());
        talk.attempt = talk.attempt.wrapping_add(u8::from((name, number) == ("assoc", None)));
        talk.replay += u64::from(matches!(name, "m1" | "m3"));
        talk.confirms =
            if name == "commit" { 0 } else { talk.confirms + u16::from((name, number) == ("confirm", None)) };
        talk.eap_id += u8::from(matches!(name, "ask" | "tls-start" | "ap-tls" | "ap-alert"));
        let Talk { attempt, replay, confirms, eap_id } = *talk;
        let (anonce, snonce) = ([attempt | 0x80; 32], [attempt & 0x3f | 0x40; 32]);
        // The number of a key message flips bits of its key information.
        let key = |key: Key| {
            let version = if network.rsn.as_ref().is_some_and(|rsn| rsn.akms == [8]) { 0 } else { 2 };
            Key { info: (key.info & !7 | version) ^ number.unwrap_or_default(), ..key }
        };
        let request = |data: &[u8]| down.data(Payload::eap(1, eap_id, data));
        let response = |data: &[u8]| up.data(Payload::eap(2, eap_id, data));
        let record = |content: u16| [&[PEAP, 0, content as u8, 3, 3, 0, 40][..], &[0xe7; 40]].concat();
        let alert = |description: u16| [PEAP, 0, 21, 3, 3, 0, 2, 2, description as u8];
        let dhcp = |kind, host| Payload::dhcp(kind, 0x5eed, pair.station, Ipv4Addr::from_bits(host));
        match (name, number) {
            ("auth", None) => up.auth(0, 1, 0),
            ("auth", Some(status)) => down.auth(0, 2, status),
            ("commit", None) => up.sae_commit(0, 0x51),
            ("commit", Some(status @ (0 | 126))) => down.sae_commit(status, 0x52),
            ("commit", Some(76)) => down.auth(3, 1, 76).words(&[19]).with([0x70; 32]),
            ("commit", Some(status)) => down.auth(3, 1, status).words(&[19]),
            ("commit-h2e", None) => up.sae_commit(126, 0x51),
            ("confirm", None) => up.sae_confirm(confirms, 0x53),
            ("confirm", Some(0)) => down.sae_confirm(1, 0x54),
            ("confirm", Some(status)) => down.auth(3, 2, status),
            ("assoc", None) => {
                let elements = [build::ssid(&network.ssid), build::rates(), network.rsn_element()];
                network.with_privacy(up.assoc_request().with(elements.concat()), 24)
            }
            ("assoc", Some(status)) => {
                network.with_privacy(down.assoc_response(status, (status == 0).into()).with(build::rates()), 24)
            }
            ("ft", Some(status)) => down.action(6, 2).with(pair.station.0).with(ap(self.ap + 1).0).words(&[status]),
            ("m1", _) => down.data(key(Key::m1(replay, anonce))),
            ("m2", _) => up.data(key(Key::m2(replay, snonce, network.rsn_element()))),
            ("m3", _) => down.data(key(Key::m3(replay, anonce))),
            ("m4", _) => up.data(key(Key::m4(replay))),
            ("ask" | "ask-again", Some(method)) => request(&[method as u8]),
            ("answer", Some(1)) => response(b"\x01alice@example.org"),
            ("answer", Some(method)) => response(&[method as u8]),
            ("decline", Some(wanted)) => response(&[3, wanted as u8]),
            ("tls-start", None) => request(&[PEAP, 0x20]),
            ("tls-ack", None) => response(&[PEAP, 0]),
            ("tls", Some(content)) => response(&record(content)),
            ("ap-tls", Some(content)) => request(&record(content)),
            ("alert", Some(description)) => response(&alert(description)),
            ("ap-alert", Some(description)) => request(&alert(description)),
            ("success", None) => down.data(Payload::eap(3, eap_id, &[])),
            ("failure", None) => down.data(Payload::eap(4, eap_id, &[])),
            ("discover", None) => up.data(dhcp(1, 0)),
            ("offer", None) => down.data(dhcp(2, 0xc000_0264)),
            ("request", None) => up.data(dhcp(3, 0)),
            ("ack", None) => down.data(dhcp(5, 0xc000_0264)),
            ("in-use", None) => up.data(dhcp(4, 0)),
            ("pasn", None) => up.auth(7, 1, 0),
            ("pasn", Some(status)) => down.auth(7, 2, status),
            ("nak", None) => down.data(dhcp(6, 0)),
            ("data", None) => up.protected(Kind::QosData),
            ("ap-data", None) => down.protected(Kind::QosData),
            ("leave", Some(reason)) => up.deauth(reason),
            ("deauth", Some(reason)) => down.deauth(reason),
            ("deauth", None) => down.protected(Kind::Deauth),
            ("deauth-all", Some(reason)) => Pair { station: Mac::BROADCAST, ..pair }.down().deauth(reason),
            ("beacon", None) => network.beacon(pair.ap, self.air.uptime(&network)),
            ("twin", None) => network.beacon(pair.ap, self.air.uptime(&network) + Duration::from_secs(9000)),
            ("made-up-beacon", None) => network.beacon(ap(1000 + self.station), Duration::ZERO),
            _ => panic!("no word is {name} with {number:?}"),
        }
    }
}
