//! What part a frame plays in a join.

use serde::{Deserialize, Serialize};

use super::Digest;
use crate::triage::Side;
use crate::wire::{Field, Kind, Layer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Discovery,
    Authentication,
    Association,
    Eap,
    KeyExchange,
    Addressing,
    Connected,
}

impl Stage {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Discovery => "discovery",
            Self::Authentication => "authentication",
            Self::Association => "association",
            Self::Eap => "eap",
            Self::KeyExchange => "key_exchange",
            Self::Addressing => "addressing",
            Self::Connected => "connected",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Auth,
    Assoc,
    /// EAPOL-Start, Logoff, and types unknown here.
    Eapol,
    Eap,
    /// EAP-Success or EAP-Failure.
    EapResult,
    /// The EAP-Failure with which WPS ends, also when it succeeds.
    WpsResult,
    M1,
    M2,
    M3,
    M4,
    GroupKey,
    Dhcp,
    Disconnect,
    Action,
    Traffic,
}

/// The least key data that holds an RSN or WPA element with all its suites.
pub const MIN_SECURITY_ELEMENT: u64 = 20;
/// The length of an EAPOL-Key packet with a 16-byte MIC and no key data.
const BARE_KEY_PACKET: u64 = 95;

impl Step {
    pub fn of(kind: Kind, from: Side, digest: &Digest, stage: Stage) -> Step {
        match kind {
            Kind::Auth => Step::Auth,
            Kind::AssocRequest | Kind::AssocResponse | Kind::ReassocRequest | Kind::ReassocResponse => Step::Assoc,
            Kind::Deauth | Kind::Disassoc => Step::Disconnect,
            Kind::Action if digest.has(Field::Category) => Step::Action,
            _ if digest.has(Field::KeyDescriptor) => key_message(from, digest, stage),
            _ if digest.has_layer(Layer::Eap) && from == Side::Ap && !digest.has(Field::EapType) => Step::EapResult,
            _ if digest.has_layer(Layer::Eap) => Step::Eap,
            _ if digest.has_layer(Layer::Eapol) => Step::Eapol,
            _ if digest.has_layer(Layer::Dhcp) => Step::Dhcp,
            _ => Step::Traffic,
        }
    }

    /// Whether a frame that was cut short may have lost fields that say something.
    pub(super) fn needs_end(self, from: Side, digest: &Digest) -> bool {
        let lacks = |fields: &[Field]| !fields.iter().any(|&field| digest.has(field));
        let lacks_akm = lacks(&[Field::RsnAkmType, Field::WpaAkmType]);
        match self {
            // Nothing can be read of an encrypted body.
            _ if digest.is_set(Field::Protected) => false,
            Step::Auth => lacks(&[Field::SaeElement, Field::SaeConfirm]),
            Step::Assoc => from == Side::Station && lacks_akm,
            Step::M2 => lacks_akm && !digest.is_set(Field::KeyEncrypted) || lacks(&[Field::KeyDataLength]),
            Step::M1 | Step::M3 | Step::M4 | Step::GroupKey => lacks(&[Field::KeyDataLength]),
            Step::Eap => lacks(&[Field::EapType]),
            Step::Dhcp => lacks(&[Field::DhcpMessageType]),
            _ => false,
        }
    }

    /// Whether it is one of the messages that get a station onto the network.
    pub const fn is_join(self) -> bool {
        !matches!(self, Step::GroupKey | Step::Dhcp | Step::Disconnect | Step::Action | Step::Traffic)
    }

    pub const fn name(self, from: Side) -> &'static str {
        let (station, ap) = match self {
            Step::Auth => ("auth_request", "auth_response"),
            Step::Assoc => ("assoc_request", "assoc_response"),
            Step::Eapol => ("eapol", "eapol"),
            Step::Eap => ("eap_response", "eap_request"),
            Step::EapResult => ("eap_result", "eap_result"),
            Step::WpsResult => ("wps_result", "wps_result"),
            Step::M1 | Step::M2 => ("m2", "m1"),
            Step::M3 | Step::M4 => ("m4", "m3"),
            Step::GroupKey => ("group_key_reply", "group_key"),
            Step::Dhcp => ("dhcp_request", "dhcp_reply"),
            Step::Disconnect => ("station_disconnect", "ap_disconnect"),
            Step::Action => ("station_action", "ap_action"),
            Step::Traffic => ("station_traffic", "ap_traffic"),
        };
        match from {
            Side::Station => station,
            Side::Ap => ap,
        }
    }
}

/// Several signs vote, so that a message with one wrong field is still that message, and the field gets the blame.
fn key_message(from: Side, digest: &Digest, stage: Stage) -> Step {
    let set = |field| digest.is_set(field);
    let votes = |signs: &[bool]| signs.iter().filter(|&&sign| sign).count();
    let long = |field, bare| digest.uint(field).is_some_and(|len| len >= bare + MIN_SECURITY_ELEMENT);
    let has_element = digest.has(Field::RsnVersion) || digest.has(Field::WpaVersion);
    if !set(Field::KeyPairwise) && set(Field::KeySecure) && stage != Stage::KeyExchange {
        return Step::GroupKey;
    }
    match from {
        Side::Ap if votes(&[set(Field::KeyInstall), set(Field::KeyHasMic), set(Field::KeyMic)]) >= 2 => Step::M3,
        Side::Ap => Step::M1,
        Side::Station => {
            let has_data = has_element || long(Field::KeyDataLength, 0) || long(Field::EapolLength, BARE_KEY_PACKET);
            let signs = [has_data, has_element, set(Field::KeyNonce), !set(Field::KeySecure)];
            if has_data && votes(&signs) >= 2 { Step::M2 } else { Step::M4 }
        }
    }
}
