//! From what was seen to its cause, in one sentence, with the next thing to check.

use serde::{Deserialize, Serialize};

use super::{Cause, FieldReport, Radio, Severity};
use crate::stream::Symptom;
use crate::token::{Name, Own};
use crate::triage::Summary;
use crate::wire::Field;

/// Below this signal, or above this share of retries, lost frames explain a timeout better than a fault does.
const WEAK_DBM: i8 = -80;
const WEAK_RETRY_SHARE: f32 = 0.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Diagnosis {
    pub cause: Cause,
    pub severity: Severity,
    /// What happened, and after a colon, why.
    what: String,
    why: String,
}

impl Diagnosis {
    fn new(cause: Cause, severity: Severity, what: impl Into<String>, why: impl Into<String>) -> Self {
        Self { cause, severity, what: what.into(), why: why.into() }
    }

    /// `step` is the name of the stage at which it showed.
    pub fn of_symptom(symptom: Symptom, step: &str) -> Self {
        use Cause::*;
        let error = |cause, what: &str, why: &str| Self::new(cause, Severity::Error, what, why);
        let (keys, eap) = ("The key exchange failed", "EAP authentication failed");
        let stale = "The station believes that it is associated";
        match symptom {
            Symptom::Refused { status, proof } => {
                let (cause, severity, meaning) = refusal(status, proof);
                Self::new(cause, severity, format!("The AP refused the {step}"), format!("{meaning} (status {status})"))
            }
            Symptom::ConfirmIgnored { tries } => {
                error(BadPassword, "SAE failed", &format!("the AP ignored {tries} confirms, so the passwords differ"))
            }
            Symptom::Ignored { tries } => {
                let why = format!("the AP answered none of {tries} requests, or the station heard no answer");
                Self::new(Refused, Severity::Warning, format!("The {step} got nowhere"), why)
            }
            Symptom::Dismissed { times, reason } => {
                let why = format!("it answered {times} associations in a minute with a disconnect{}", cite(reason));
                error(Refused, "The AP turns the station away", &why)
            }
            Symptom::Abandoned { times } => {
                error(HandshakeFailed, "The handshake keeps failing", &format!("{times} in a minute ended unfinished"))
            }
            Symptom::M2Rejected { tries, passphrase: true } => {
                error(BadPassword, keys, &format!("the AP accepted none of {tries} M2s, so the passwords differ"))
            }
            Symptom::M2Rejected { tries, passphrase: false } => {
                let why = format!("the AP accepted none of {tries} M2s, so the keys from SAE, EAP or a cache differ");
                error(HandshakeFailed, keys, &why)
            }
            Symptom::M4Ignored { tries } => {
                let why = format!("the AP sent M3 {tries} times, and did not hear or accept the station's M4");
                error(EapolTimeout, "The join timed out", &why)
            }
            Symptom::Unanswered { message, tries } => error(
                EapolTimeout,
                "The join timed out",
                &format!("the AP sent {message} {tries} times and got no answer"),
            ),
            Symptom::NoFirstKey => {
                error(EapolTimeout, "The join timed out", "the AP accepted the station but sent no M1")
            }
            Symptom::ParametersRejected { reason } => error(
                SecurityMismatch,
                keys,
                &format!("the two sides disagree on the security settings (reason {reason})"),
            ),
            Symptom::Broken => {
                error(HandshakeFailed, "The handshake failed", "the frames that were heard do not tell why")
            }
            Symptom::EapRejected { method } => error(
                BadPassword,
                eap,
                &format!("the server rejected the {}", if method.is_some() { "credentials" } else { "identity" }),
            ),
            Symptom::NoCommonMethod => error(SecurityMismatch, eap, "station and server have no EAP method in common"),
            Symptom::TlsAborted { by_station, alert } => {
                let who =
                    if by_station { "the station rejected the server's" } else { "the server rejected the station's" };
                let alert = alert.map(|alert| format!(" (TLS alert {alert})")).unwrap_or_default();
                error(CertificateRejected, eap, &format!("{who} certificate or TLS settings{alert}"))
            }
            Symptom::ServerSilent => error(AuthServerTimeout, eap, "the station answered, but the server did not"),
            Symptom::NoOffer { tries } => {
                error(DhcpFailed, "The station got no address", &format!("it asked {tries} times without an answer"))
            }
            Symptom::LeaseRefused { .. } => {
                error(DhcpFailed, "The station got no address", "the server keeps refusing (NAK)")
            }
            Symptom::LeaseDeclined { times } => {
                error(DhcpFailed, "The station got no address", &format!("it found {times} in a minute already in use"))
            }
            Symptom::Dropped { times, reason } => {
                let reason = cite(reason);
                error(
                    DeauthLoop,
                    "The station cannot stay connected",
                    &format!("the AP dropped it {times} times in a minute{reason}"),
                )
            }
            Symptom::Forgotten { times: 1 } => {
                Self::new(StaleAssociation, Severity::Info, stale, "the AP, which was serving it, says that it is not")
            }
            Symptom::Forgotten { times } => {
                let why = format!("the AP told it {times} times that it is not, and it has not joined again");
                Self::new(StaleAssociation, Severity::Warning, stale, why)
            }
            Symptom::Flapping { returns } => {
                let why = format!("it went back {returns} times in a minute");
                Self::new(RoamFlapping, Severity::Warning, "The station keeps moving between APs", why)
            }
        }
    }

    /// For what only the model found, in a station's frame.
    pub fn of_surprise(name: Name, report: &FieldReport) -> Self {
        if name == Name::Own(Own::End) && report.seen != "whole" {
            let why = format!("its {} part does not parse", report.seen);
            return Self::new(Cause::Malformed, Severity::Warning, "A frame was malformed", why);
        }
        Self::new(Cause::Unexpected, Severity::Warning, "A frame was unlike healthy traffic", contrast(report))
    }

    pub fn of_advert(name: Name, report: &FieldReport) -> Self {
        let changed = |what: &str, why: String| Self::new(Cause::BssChanged, Severity::Warning, what, why);
        match name {
            Name::Own(_) => changed("A second transmitter uses this BSSID", "its beacons follow two clocks".into()),
            Name::Wire(Field::DsChannel) => changed("The BSS changed channel unannounced", contrast(report)),
            Name::Wire(Field::Ssid) => changed("The BSS changed its name", "its beacons carry another SSID".into()),
            Name::Wire(_) => changed("The BSS changed its security", contrast(report)),
        }
    }

    pub fn of_flood(summary: &Summary) -> Self {
        let (count, what) = [
            (summary.disconnects, "deauthentications and disassociations"),
            (summary.requests, "requests from addresses that went no further"),
            (summary.new_bssids, "new BSSIDs"),
        ]
        .into_iter()
        .fold((0, ""), |most, this| most.max(this));
        let why = format!("{count} {what} within {} s", Summary::WINDOW.as_secs());
        Self::new(Cause::Flood, Severity::Error, "The channel is being flooded", why)
    }

    /// The same failure, for all the stations of a BSS.
    pub fn for_many(&self, stations: u32) -> Self {
        Self { what: format!("{stations} stations are failing alike"), ..self.clone() }
    }

    pub fn summary(&self, count: u32, radio: &Radio) -> String {
        use Cause::*;
        let counted = count > 1 && !matches!(self.cause, Flood | DeauthLoop | StaleAssociation | RoamFlapping);
        let times = if counted { format!(" {count} times") } else { String::new() };
        let weak = self.weak_link(radio).map(|sign| format!("; a weak link is the likelier reason ({sign})"));
        format!("{}{times}: {}{}.", self.what, self.why, weak.unwrap_or_default())
    }

    pub fn advice(&self, radio: &Radio) -> &'static str {
        match self.cause {
            _ if self.weak_link(radio).is_some() => "Check coverage and interference where the station is.",
            Cause::BadPassword => "Check the password or account saved on the station.",
            Cause::EapolTimeout => {
                "Check the driver and supplicant of the side that fell silent, and the AP's EAPOL timeout."
            }
            Cause::InvalidPmkid => "If it keeps happening, check key caching and the 802.11r key holders on the APs.",
            Cause::ApFull => "Check the AP's client limit and load balancing.",
            Cause::RejectedTemporarily => "If it keeps happening, look for a second device with this address.",
            Cause::SecurityMismatch => {
                "Compare the station's profile with the network's AKM, ciphers, PMF and EAP methods."
            }
            Cause::Refused => "Check the AP's access lists and steering, and its log for this station.",
            Cause::AuthServerTimeout => {
                "Check that the AP reaches its RADIUS server, and that the shared secret is right."
            }
            Cause::CertificateRejected => "Check the certificate's expiry, name and issuer, and both clocks.",
            Cause::DhcpFailed => "Check the DHCP pool, the relay, and the VLAN of this SSID.",
            Cause::DeauthLoop => {
                "Check the AP's log for why it drops this station, and require PMF against forged frames."
            }
            Cause::StaleAssociation => {
                "Check whether the AP restarted or timed the station out, and reconnect the station."
            }
            Cause::RoamFlapping => "Check the overlap and power of these APs, and band steering.",
            Cause::Flood => "Locate the transmitter by its signal, and require PMF.",
            Cause::BssChanged => "If nobody reconfigured this AP, look for another device that uses its BSSID.",
            Cause::Malformed => "Open the frame in Wireshark, and check the sender's driver or firmware.",
            Cause::HandshakeFailed => {
                "Check the station's credentials and its log, and that the sensor hears both sides."
            }
            Cause::Unexpected => {
                "Look at this field with `airlint explain`. If it is normal here, mute it or train on this site."
            }
        }
    }

    fn weak_link(&self, radio: &Radio) -> Option<String> {
        use Cause::*;
        if !matches!(
            self.cause,
            EapolTimeout | HandshakeFailed | DhcpFailed | DeauthLoop | StaleAssociation | RoamFlapping
        ) {
            return None;
        }
        let faint = radio.station_dbm.filter(|&dbm| dbm <= WEAK_DBM).map(|dbm| format!("{dbm} dBm"));
        let retries = radio.retry_share.filter(|&share| share >= WEAK_RETRY_SHARE);
        faint.or(retries.map(|share| format!("{:.0}% retries", share * 100.0)))
    }
}

fn cite(reason: Option<u16>) -> String {
    reason.map(|reason| format!(" (reason {reason})")).unwrap_or_default()
}

fn contrast(report: &FieldReport) -> String {
    // A value can be odd only as a relation: an answer that is right, but to no open question.
    let expected = report.expected.first().map(|expected| match expected.value == report.seen {
        true => ", which does not fit the frames before it".into(),
        false => format!(", expected {}", expected.value),
    });
    format!("{} was {}{}", report.name, report.seen, expected.unwrap_or_default())
}

/// Refusals that clients normally get past are `Info`.
fn refusal(status: u16, proof: bool) -> (Cause, Severity, &'static str) {
    use Cause::*;
    use Severity::{Error, Info};
    match status {
        1 | 15 if proof => (BadPassword, Error, "the passwords differ"),
        15 | 112 => (BadPassword, Error, "the station failed the challenge"),
        123 => (BadPassword, Error, "it does not know the password identifier"),
        17 => (ApFull, Error, "it cannot take more stations"),
        30 => (RejectedTemporarily, Info, "the station must come back later"),
        53 => (InvalidPmkid, Info, "it does not know the station's cached key"),
        13 => (SecurityMismatch, Info, "it does not support this authentication algorithm"),
        31 => (SecurityMismatch, Error, "the two sides disagree on management frame protection"),
        41 => (SecurityMismatch, Error, "the group cipher is not its own"),
        42 => (SecurityMismatch, Error, "it does not offer this pairwise cipher"),
        43 => (SecurityMismatch, Error, "it does not offer this key management"),
        40 | 44..=46 | 72 => (SecurityMismatch, Error, "it does not accept the station's security element"),
        54 | 55 => (SecurityMismatch, Error, "it does not accept the fast-transition elements"),
        77 => (SecurityMismatch, Error, "the two sides have no Diffie-Hellman group in common"),
        113 => (AuthServerTimeout, Error, "it does not know the authentication server"),
        10 | 18 | 19 | 22..=25 | 27 | 104 | 124 => {
            (Refused, Error, "the station lacks a rate or capability that it requires")
        }
        33 => (Refused, Error, "it has too little bandwidth left"),
        34 => (Refused, Info, "it finds the signal too poor"),
        51 => (Refused, Error, "the listen interval is too long"),
        82 => (Refused, Info, "it steers the station to another BSS"),
        _ => (Refused, Error, "it gave no specific reason"),
    }
}
