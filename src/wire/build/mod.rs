//! Builds frames, so that a test or an example says what a frame means and not what its bytes are.
//!
//! ```
//! use airlint::wire::Mac;
//! use airlint::wire::build::{self, Pair, Rsn};
//!
//! let pair = Pair { station: Mac([2, 0, 0, 0, 0, 1]), ap: Mac([2, 0, 0, 0, 0, 2]) };
//! let request = pair.up().assoc_request().with(build::ssid("office")).with(Rsn::psk().element()).sequence(7);
//! let refusal = pair.down().assoc_response(17, 0).retry();
//! let packets = [request.radiotap(), refusal.radiotap()];
//! ```
//!
//! Unlike the rest of `wire`, builders allocate, and panic when a body is too long for its length field.

mod element;
mod payload;

pub use element::{Rsn, channel, element, extension, pmkid_kde, rates, ssid, timeout_interval};
pub use payload::{Key, Payload};

use super::frame::{FROM_DS, PROTECTED, RETRY, SEQUENCE_CONTROL, TO_DS};
use super::{Kind, Mac, Radio, llc, radiotap};

/// The link type of the packets that [`Draft::radiotap`] makes.
pub const RADIOTAP: u32 = 127;

/// ESS, privacy, short preamble and short slot time.
const CAPABILITIES: u16 = 0x0431;
const LISTEN_INTERVAL: u16 = 10;
const BEACON_INTERVAL: u16 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub station: Mac,
    pub ap: Mac,
}

impl Pair {
    /// For frames from the station to the AP.
    pub fn up(self) -> Sender {
        Sender { from: self.station, to: self.ap, bssid: self.ap }
    }

    /// For frames from the AP to the station.
    pub fn down(self) -> Sender {
        Sender { from: self.ap, to: self.station, bssid: self.ap }
    }
}

/// A beacon with an SSID and rates.
pub fn beacon(ap: Mac, name: impl AsRef<[u8]>) -> Draft {
    Pair { station: Mac::BROADCAST, ap }.down().advertise(Kind::Beacon, name)
}

/// One direction of a [`Pair`].
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    from: Mac,
    to: Mac,
    bssid: Mac,
}

impl Sender {
    /// The header alone, of any kind of frame.
    pub fn frame(self, kind: Kind) -> Draft {
        let direction = if self.from == self.bssid { FROM_DS } else { TO_DS };
        let control = [kind.code() << 4 | kind.code() >> 4 << 2, if kind.is_data() { direction } else { 0 }];
        let draft = Draft(control.to_vec()).with([0, 0]).with(self.to.0);
        match kind {
            Kind::Ack | Kind::Cts => draft,
            _ if kind.is_control() => draft.with(self.from.0),
            _ => draft.with(self.from.0).with(self.bssid.0).words(if kind.is_qos() { &[0, 0] } else { &[0] }),
        }
    }

    pub fn probe_request(self, name: impl AsRef<[u8]>) -> Draft {
        self.frame(Kind::ProbeRequest).with(ssid(name)).with(rates())
    }

    pub fn probe_response(self, name: impl AsRef<[u8]>) -> Draft {
        self.advertise(Kind::ProbeResponse, name)
    }

    fn advertise(self, kind: Kind, name: impl AsRef<[u8]>) -> Draft {
        self.frame(kind).with([0; 8]).words(&[BEACON_INTERVAL, CAPABILITIES]).with(ssid(name)).with(rates())
    }

    pub fn auth(self, algorithm: u16, sequence: u16, status: u16) -> Draft {
        self.frame(Kind::Auth).words(&[algorithm, sequence, status])
    }

    /// An SAE commit in group 19, whose scalar and element repeat `fill`.
    pub fn sae_commit(self, status: u16, fill: u8) -> Draft {
        self.auth(3, 1, status).words(&[19]).with([fill; 96])
    }

    pub fn sae_confirm(self, send_confirm: u16, fill: u8) -> Draft {
        self.auth(3, 2, 0).words(&[send_confirm]).with([fill; 32])
    }

    /// The fixed fields alone: add the elements with [`Draft::with`].
    pub fn assoc_request(self) -> Draft {
        self.frame(Kind::AssocRequest).words(&[CAPABILITIES, LISTEN_INTERVAL])
    }

    pub fn reassoc_request(self, current_ap: Mac) -> Draft {
        self.frame(Kind::ReassocRequest).words(&[CAPABILITIES, LISTEN_INTERVAL]).with(current_ap.0)
    }

    pub fn assoc_response(self, status: u16, aid: u16) -> Draft {
        self.frame(Kind::AssocResponse).words(&[CAPABILITIES, status, aid | 0xc000])
    }

    pub fn reassoc_response(self, status: u16, aid: u16) -> Draft {
        self.frame(Kind::ReassocResponse).words(&[CAPABILITIES, status, aid | 0xc000])
    }

    pub fn deauth(self, reason: u16) -> Draft {
        self.frame(Kind::Deauth).words(&[reason])
    }

    pub fn disassoc(self, reason: u16) -> Draft {
        self.frame(Kind::Disassoc).words(&[reason])
    }

    pub fn action(self, category: u8, action: u8) -> Draft {
        self.frame(Kind::Action).with([category, action])
    }

    pub fn null(self) -> Draft {
        self.frame(Kind::Null)
    }

    /// A cleartext QoS data frame.
    pub fn data(self, payload: impl Into<Payload>) -> Draft {
        let Payload { ethertype, bytes } = payload.into();
        self.frame(Kind::QosData).with(llc::SNAP).with(ethertype.to_be_bytes()).with(bytes)
    }

    /// A frame of `kind` with a CCMP header and a stand-in for ciphertext.
    pub fn protected(self, kind: Kind) -> Draft {
        self.frame(kind).flags(PROTECTED).with([1, 0, 0, 0x20, 0, 0, 0, 0]).with([0xc5; 40])
    }
}

/// The bytes of a MAC frame, without an FCS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft(pub Vec<u8>);

impl Draft {
    /// Appends an element, or any other bytes.
    pub fn with(mut self, bytes: impl AsRef<[u8]>) -> Draft {
        self.0.extend(bytes.as_ref());
        self
    }

    /// Appends little-endian fields of two bytes.
    pub fn words(self, words: &[u16]) -> Draft {
        words.iter().fold(self, |draft, word| draft.with(word.to_le_bytes()))
    }

    /// Sets the sequence number of a management or data frame.
    pub fn sequence(mut self, number: u16) -> Draft {
        self.0[SEQUENCE_CONTROL..][..2].copy_from_slice(&(number << 4).to_le_bytes());
        self
    }

    pub fn retry(self) -> Draft {
        self.flags(RETRY)
    }

    /// Sets bits of `wlan.flags`.
    pub fn flags(mut self, flags: u8) -> Draft {
        self.0[1] |= flags;
        self
    }

    pub fn with_fcs(&self) -> Vec<u8> {
        [&self.0[..], &crc32fast::hash(&self.0).to_le_bytes()].concat()
    }

    /// A packet as a monitor interface on channel 6 gives it, at -50 dBm and with a good FCS.
    pub fn radiotap(&self) -> Vec<u8> {
        self.radiotap_at(Radio { mhz: Some(2437), dbm: Some(-50) })
    }

    pub fn radiotap_at(&self, radio: Radio) -> Vec<u8> {
        let mut present = 1u32 << radiotap::FLAGS;
        let mut fields = vec![radiotap::HAS_FCS];
        if let Some([low, high]) = radio.mhz.map(u16::to_le_bytes) {
            present |= 1 << radiotap::CHANNEL;
            fields.extend([0, low, high, 0, 0]);
        }
        if let Some(dbm) = radio.dbm {
            present |= 1 << radiotap::SIGNAL;
            fields.push(dbm as u8);
        }
        [&[0, 0, 8 + fields.len() as u8, 0], &present.to_le_bytes()[..], &fields, &self.with_fcs()].concat()
    }
}
