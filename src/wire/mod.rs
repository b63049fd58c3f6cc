//! Bytes to typed fields. Views are borrowed, nothing is allocated, and no input causes a panic.
//!
//! [`unwrap`] takes the radio header and the FCS off a packet, [`Frame`] answers cheap questions about the MAC header,
//! and [`dissect`] reports every field to a [`Sink`]. [`build`] goes the other way.

mod action;
pub mod build;
mod cursor;
mod dhcp;
mod dns;
mod eap;
mod eapol;
mod element;
mod export;
mod field;
mod frame;
mod ft;
mod header;
mod ip;
mod kind;
mod link;
mod llc;
mod mac;
mod management;
mod phy;
mod radio;
mod radiotap;
mod rsn;
mod sae;
mod sink;
mod tunnel;
mod value;

pub use field::Field;
pub use frame::{Frame, Framing};
pub use header::dissect;
pub use kind::Kind;
pub use link::{Fcs, Link, Mpdu, unwrap};
pub use mac::{Mac, ParseMacError};
pub use radio::Radio;
pub use sae::SAE;
pub use sink::{Fault, Layer, Problem, Sink};
pub use value::{Value, plain};
