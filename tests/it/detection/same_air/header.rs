//! What comes before and after a frame in a packet: the shared wrappers, and radiotap as various drivers write it.

use std::fmt;

use airlint::wire::build::{self, RADIOTAP};
use airlint::wire::{Fcs, Mac, Radio};

use super::habit::{Checksum, Habit, Heard};
use crate::capture::Owned;
use crate::support::wrappers;

const RADIO: Radio = Radio { mhz: Some(5180), dbm: Some(-61) };
/// These do not say whether a frame ends in an FCS, so only a right one is recognised.
const SILENT_ON_FCS: [&str; 2] = ["bare with FCS", "ERM pcap"];

#[derive(Clone)]
pub enum Header {
    Wrapper { index: usize, name: &'static str, radio: Radio, fcs: Fcs },
    Radiotap(Layout, Driver),
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// A presence word for each antenna, which leaves the TSF to be aligned.
    Antennas,
    /// The signal comes in a second namespace, after the HE fields.
    He,
    /// U-SIG and EHT follow as TLVs.
    Eht,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Plain,
    NoFcs,
    ZeroFcs,
    Padding,
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Header::Wrapper { name, .. } => f.write_str(name),
            Header::Radiotap(layout, driver) => write!(f, "radiotap {layout:?} {driver:?}"),
        }
    }
}

impl Header {
    pub fn all() -> Vec<Header> {
        let wrapped = wrappers::all(&build::beacon(Mac::default(), "")).into_iter().enumerate();
        let shared = wrapped.map(|(index, it)| Header::Wrapper { index, name: it.name, radio: it.radio, fcs: it.fcs });
        let drivers = [Driver::Plain, Driver::NoFcs, Driver::ZeroFcs, Driver::Padding];
        let layouts = [Layout::Antennas, Layout::He, Layout::Eht].into_iter();
        shared.chain(layouts.flat_map(|layout| drivers.map(|driver| Header::Radiotap(layout, driver)))).collect()
    }

    pub fn radio(&self) -> Radio {
        if let Header::Wrapper { radio, .. } = self { *radio } else { RADIO }
    }

    /// Whether a packet with this header can still tell all that `habits` need told.
    pub fn carries(&self, air: &[Heard], habits: &[Habit]) -> bool {
        let has = |habit| habits.contains(&habit);
        match *self {
            Header::Radiotap(_, Driver::NoFcs | Driver::ZeroFcs) => !has(Habit::UnflaggedNoise),
            Header::Radiotap(..) => true,
            _ if has(Habit::FlaggedNoise) => false,
            // Cisco's swapped bytes are told by which flags are usual, and an AP forwards no ACK.
            Header::Wrapper { name, .. } if name.contains("CAPWAP") => {
                let needs = [Habit::HtControl, Habit::Acks, Habit::ClockSetBack, Habit::UnflaggedNoise];
                !needs.into_iter().any(has) && air.iter().all(|heard| !heard.parsed().kind().is_control())
            }
            Header::Wrapper { name, .. } if SILENT_ON_FCS.contains(&name) => {
                !has(Habit::UnflaggedNoise) && !has(Habit::Anonymised)
            }
            Header::Wrapper { fcs, .. } => fcs == Fcs::Good || !has(Habit::UnflaggedNoise),
        }
    }

    pub fn wrap(&self, heard: &Heard) -> Owned {
        let (link_type, mut data, has_fcs) = match *self {
            Header::Wrapper { index, fcs, .. } => {
                let wrapped = wrappers::all(&heard.frame).swap_remove(index);
                (wrapped.link_type, wrapped.packet, fcs == Fcs::Good)
            }
            Header::Radiotap(layout, driver) => {
                (RADIOTAP, radiotap(layout, driver, heard), matches!(driver, Driver::Plain | Driver::Padding))
            }
        };
        *data.last_mut().unwrap() ^= u8::from(has_fcs && heard.checksum != Checksum::Right);
        let wire_len = data.len();
        data.truncate(wire_len - heard.cut);
        Owned { number: heard.original, time: heard.time, link_type, data, wire_len }
    }
}

fn radiotap(layout: Layout, driver: Driver, heard: &Heard) -> Vec<u8> {
    const TSF_FLAGS_CHANNEL: u32 = 0b1011;
    const SIGNAL: u32 = 1 << 5;
    const ANTENNA: u32 = 1 << 11;
    const HE: u32 = 1 << 23;
    const TLVS: u32 = 1 << 28;
    const ANOTHER: u32 = 0xa000_0000;
    let (mut frame, mut flags) = (heard.frame.with_fcs(), 0x10 | u8::from(heard.checksum == Checksum::Flagged) << 6);
    let (header_len, len) = (heard.parsed().header_len(), heard.frame.0.len());
    match driver {
        Driver::Plain => {}
        Driver::NoFcs => (frame, flags) = (heard.frame.0.clone(), flags & !0x10),
        Driver::ZeroFcs => frame[len..].fill(0),
        Driver::Padding => {
            flags |= 0x20;
            frame.splice(header_len..header_len, vec![0xee; header_len.wrapping_neg() % 4]);
        }
    }
    let ([low, high], dbm) = (RADIO.mhz.unwrap().to_le_bytes(), RADIO.dbm.unwrap() as u8);
    let tlv = |kind: u8, len: u8| [vec![kind, 0, len, 0], vec![0; len.into()]].concat();
    // The words, and the fields after the channel, each with its alignment.
    let (words, rest) = match layout {
        Layout::Antennas => (
            [vec![TSF_FLAGS_CHANNEL | SIGNAL | ANOTHER], vec![SIGNAL | ANTENNA | ANOTHER; 2], vec![SIGNAL | ANTENNA]]
                .concat(),
            vec![(1, vec![dbm, dbm - 3, 0, dbm - 5, 1, dbm - 9, 2])],
        ),
        Layout::He => (
            vec![TSF_FLAGS_CHANNEL | ANTENNA | HE | ANOTHER, SIGNAL],
            vec![(1, vec![0]), (2, vec![0; 12]), (1, vec![dbm])],
        ),
        Layout::Eht => {
            (vec![TSF_FLAGS_CHANNEL | SIGNAL | TLVS], vec![(1, vec![dbm]), (4, tlv(33, 12)), (4, tlv(34, 44))])
        }
    };
    let mut header = Vec::from_iter([0].iter().chain(&words).flat_map(|word| word.to_le_bytes()));
    for (alignment, field) in [(8, vec![7; 8]), (1, vec![flags]), (2, vec![low, high, 0x40, 1])].into_iter().chain(rest)
    {
        header.resize(header.len().next_multiple_of(alignment), 0);
        header.extend(field);
    }
    header[2] = header.len() as u8;
    [header, frame].concat()
}
