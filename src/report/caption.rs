//! What an engineer calls a frame, and the few values that say most about it.

use crate::stream::{Digest, Step};
use crate::triage::{FrameEvent, Side};
use crate::wire::{Field, Kind, Layer, Value};

pub(super) struct Caption {
    pub title: &'static str,
    pub notes: Vec<String>,
}

impl Caption {
    /// `role` is `None` for a frame that belongs to no station.
    pub fn of(frame: &FrameEvent, role: Option<(Step, Side)>) -> Self {
        let (digest, kind) = (Digest::of(frame), frame.frame().map(|frame| frame.kind()));
        let title = match (kind, role) {
            (Some(Kind::Beacon), _) => "Beacon",
            (Some(Kind::ProbeResponse), _) => "Probe response",
            (Some(Kind::AssocRequest), _) => "Association request",
            (Some(Kind::AssocResponse), _) => "Association response",
            (Some(Kind::ReassocRequest), _) => "Reassociation request",
            (Some(Kind::ReassocResponse), _) => "Reassociation response",
            (Some(Kind::Deauth), _) => "Deauthentication",
            (Some(Kind::Disassoc), _) => "Disassociation",
            (Some(Kind::Action | Kind::ActionNoAck), _) => action(&digest),
            (Some(Kind::Null | Kind::QosNull), _) => "Null data",
            (_, Some((step, from))) => message(step, from, &digest),
            (_, None) => "Frame",
        };
        Self { title, notes: notes(&digest) }
    }
}

fn action(digest: &Digest) -> &'static str {
    match digest.uint(Field::Category) {
        Some(0) => "Spectrum management",
        Some(3) => "Block Ack action",
        Some(4) => "Public action",
        Some(5) => "Radio measurement",
        Some(6) => "FT action",
        Some(8) => "SA Query",
        Some(10) => "WNM action",
        _ => "Action",
    }
}

fn message(step: Step, from: Side, digest: &Digest) -> &'static str {
    match step {
        Step::Auth => match (digest.uint(Field::AuthAlgorithm), digest.uint(Field::AuthSequence), from) {
            (Some(3), Some(1), _) => "SAE commit",
            (Some(3), Some(2), _) => "SAE confirm",
            (Some(2), ..) => "FT authentication",
            (.., Side::Station) => "Authentication request",
            (.., Side::Ap) => "Authentication response",
        },
        Step::Eapol => match digest.uint(Field::EapolType) {
            Some(1) => "EAPOL-Start",
            Some(2) => "EAPOL-Logoff",
            _ => "EAPOL",
        },
        Step::Eap | Step::EapResult => match digest.uint(Field::EapCode) {
            Some(1) => "EAP request",
            Some(2) => "EAP response",
            Some(3) => "EAP-Success",
            Some(4) => "EAP-Failure",
            _ => "EAP",
        },
        Step::M1 => "EAPOL-Key M1",
        Step::M2 => "EAPOL-Key M2",
        Step::M3 => "EAPOL-Key M3",
        Step::M4 => "EAPOL-Key M4",
        Step::GroupKey => "Group key",
        Step::Dhcp => match digest.uint(Field::DhcpMessageType) {
            Some(1) => "DHCP Discover",
            Some(2) => "DHCP Offer",
            Some(3) => "DHCP Request",
            Some(4) => "DHCP Decline",
            Some(5) => "DHCP ACK",
            Some(6) => "DHCP NAK",
            Some(7) => "DHCP Release",
            _ => "DHCP",
        },
        _ if digest.has_layer(Layer::Arp) => "ARP",
        _ if digest.has_layer(Layer::Dns) => "DNS",
        _ => "Data",
    }
}

fn notes(digest: &Digest) -> Vec<String> {
    let numbered = |word, field| digest.uint(field).map(|number| format!("{word} {number}"));
    [
        digest.ssid().map(|ssid| format!("“{}”", Value::Text(ssid))),
        numbered("channel", Field::DsChannel),
        digest.uint(Field::EapType).map(eap_method),
        numbered("TLS alert", Field::TlsAlertDescription),
        numbered("status", Field::StatusCode),
        numbered("reason", Field::ReasonCode),
        numbered("replay counter", Field::KeyReplayCounter),
        digest.is_set(Field::Protected).then(|| "protected".into()),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn eap_method(number: u64) -> String {
    let name = match number {
        1 => "Identity",
        3 => "Nak",
        13 => "TLS",
        18 => "SIM",
        21 => "TTLS",
        23 => "AKA",
        25 => "PEAP",
        43 => "FAST",
        52 => "pwd",
        _ => return format!("method {number}"),
    };
    name.into()
}
