//! What a dissection reports, and to whom.

use std::fmt;
use std::ops::Range;

use super::{Field, Value};

/// Receives the parts of one frame in wire order. Ranges index [`Frame::bytes`](super::Frame::bytes).
pub trait Sink<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, at: Range<usize>);

    /// A field that the sender left out, with the value that the standard then gives it.
    fn implied(&mut self, _field: Field, _number: u64) {}

    /// A layer begins.
    fn layer(&mut self, _layer: Layer) {}

    /// Something did not parse. Dissection goes on with the next element where there is one.
    fn fault(&mut self, _fault: Fault) {}

    /// Bytes that are not dissected and may be private: payloads, ciphertext, the data of an EAP method, and whatever
    /// is left after a fault or a cut. Zeroing them takes no field away and changes none.
    fn opaque(&mut self, _at: Range<usize>) {}

    /// A field whose contents are reported next as fields of their own, which is cleartext key data. It does not go to
    /// [`Sink::field`], so that whoever overwrites secret fields keeps the elements inside.
    fn container(&mut self, _field: Field, _value: Value<'a>) {}
}

macro_rules! layers {
    ($($layer:ident $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Layer {
            $($layer,)+
        }

        impl Layer {
            pub const ALL: &'static [Layer] = &[$(Layer::$layer,)+];

            /// Wireshark's name for the protocol.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Layer::$layer => $name,)+
                }
            }
        }
    };
}

layers! {
    Radio "wlan_radio",
    Tunnel "tunnel",
    Mac "wlan",
    Management "wlan.mgt",
    Llc "llc",
    Eapol "eapol",
    EapolKey "wlan_rsna_eapol",
    KeyData "wlan_rsna_eapol.keydes.data",
    Eap "eap",
    Tls "tls",
    Arp "arp",
    Ipv4 "ip",
    Ipv6 "ipv6",
    Icmp "icmp",
    Icmpv6 "icmpv6",
    Udp "udp",
    Tcp "tcp",
    Dhcp "dhcp",
    Dns "dns",
}

/// Where and why bytes did not parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{} at byte {offset}: {problem}", layer.name())]
pub struct Fault {
    pub layer: Layer,
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Problem {
    /// The bytes end before a field does, or a length points past their end.
    Short,
    /// A version or a value that the protocol does not allow.
    Invalid,
    /// The packet is sound, but holds no 802.11 frame: other traffic on a wire, or a radio header alone.
    NoFrame,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Problem::Short => "too short",
            Problem::Invalid => "invalid value",
            Problem::NoFrame => "no 802.11 frame",
        })
    }
}
