//! Builds information elements.

use crate::wire::element::{EXTENSION, VENDOR};

const IEEE: [u8; 3] = [0x00, 0x0f, 0xac];

pub fn element(id: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [&[id, body.len().try_into().expect("an element holds at most 255 bytes")], body].concat()
}

pub fn extension(id: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    element(EXTENSION, [&[id], body.as_ref()].concat())
}

pub fn ssid(name: impl AsRef<[u8]>) -> Vec<u8> {
    element(0, name)
}

/// 1 to 18 Mbit/s.
pub fn rates() -> Vec<u8> {
    element(1, [0x82, 0x84, 0x8b, 0x96, 0x0c, 0x12, 0x18, 0x24])
}

pub fn channel(number: u8) -> Vec<u8> {
    element(3, [number])
}

/// Type 3 is the association comeback time, in units of 1,024 µs.
pub fn timeout_interval(kind: u8, value: u32) -> Vec<u8> {
    element(56, [&[kind], &value.to_le_bytes()[..]].concat())
}

/// The key data of an M1 that names a PMKID.
pub fn pmkid_kde(pmkid: [u8; 16]) -> Vec<u8> {
    element(VENDOR, [&IEEE[..], &[4], &pmkid].concat())
}

/// An RSN element. Each suite is given by its type under the IEEE's OUI.
#[derive(Clone, Debug)]
pub struct Rsn {
    pub group: u8,
    pub pairwise: Vec<u8>,
    pub akms: Vec<u8>,
    pub capabilities: u16,
    pub pmkids: Vec<[u8; 16]>,
    pub management: Option<u8>,
}

impl Rsn {
    /// WPA2-Personal with CCMP.
    pub fn psk() -> Rsn {
        Rsn { group: 4, pairwise: vec![4], akms: vec![2], capabilities: 0, pmkids: vec![], management: None }
    }

    /// WPA3-Personal, which requires protected management frames.
    pub fn sae() -> Rsn {
        Rsn { akms: vec![8], capabilities: 0x00c0, management: Some(6), ..Rsn::psk() }
    }

    pub fn enterprise() -> Rsn {
        Rsn { akms: vec![1], ..Rsn::psk() }
    }

    pub fn element(&self) -> Vec<u8> {
        let suite = |&kind: &u8| [IEEE[0], IEEE[1], IEEE[2], kind];
        let count = |len: usize| (len as u16).to_le_bytes();
        let mut body = [&[1, 0], &suite(&self.group)[..]].concat();
        for list in [&self.pairwise, &self.akms] {
            body.extend(count(list.len()));
            body.extend(list.iter().flat_map(suite));
        }
        body.extend(self.capabilities.to_le_bytes());
        if !self.pmkids.is_empty() || self.management.is_some() {
            body.extend(count(self.pmkids.len()));
            body.extend(self.pmkids.as_flattened());
        }
        body.extend(self.management.iter().flat_map(suite));
        element(48, body)
    }
}
