//! An incident as users see it. The keys are the same in JSON and in gRPC.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::capture::Timestamp;
use crate::stream::Stage;
use crate::triage::{FrameEvent, Hearing};
use crate::wire::Mac;

macro_rules! words {
    ($(#[$doc:meta])* $kind:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $kind {
            $($(#[$variant_doc])* #[serde(rename = $name)] $variant,)+
        }

        impl $kind {
            pub const ALL: &'static [$kind] = &[$($kind::$variant,)+];

            pub const fn name(self) -> &'static str {
                match self {
                    $($kind::$variant => $name,)+
                }
            }
        }
    };
}

words!(Cause {
    BadPassword "bad_password",
    EapolTimeout "eapol_timeout",
    InvalidPmkid "invalid_pmkid",
    ApFull "ap_full",
    RejectedTemporarily "rejected_temporarily",
    SecurityMismatch "security_mismatch",
    Refused "refused",
    AuthServerTimeout "auth_server_timeout",
    CertificateRejected "certificate_rejected",
    DhcpFailed "dhcp_failed",
    DeauthLoop "deauth_loop",
    StaleAssociation "stale_association",
    RoamFlapping "roam_flapping",
    Flood "flood",
    BssChanged "bss_changed",
    Malformed "malformed",
    HandshakeFailed "handshake_failed",
    Unexpected "unexpected",
});

words!(Severity {
    Info "info",
    Warning "warning",
    Error "error",
});

words!(Finder {
    Model "model",
    Protocol "protocol",
});

words!(State {
    Open "open",
    Closed "closed",
    /// Its station turned out to be one of a flood's made-up addresses.
    Withdrawn "withdrawn",
});

words!(
    /// Which sides of a link the sensor has heard.
    HeardSides {
        Both "both",
        Station "station",
        Ap "ap",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub id: String,
    pub sensor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The capture that holds the first evidence; `None` for a live source.
    pub file: Option<String>,
    /// The time of the first evidence.
    pub time: Timestamp,
    pub last_time: Timestamp,
    pub station: Option<Mac>,
    pub bssid: Option<Mac>,
    /// With control characters and invalid UTF-8 escaped.
    pub ssid: Option<String>,
    pub cause: Cause,
    /// What a classifier makes of the station, and how sure it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f32>,
    pub stage: Stage,
    pub severity: Severity,
    pub state: State,
    pub detected_by: Vec<Finder>,
    pub model: String,
    pub score: f32,
    pub count: u32,
    /// For an alert that sums up a BSS: how many stations failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stations: Option<u32>,
    pub recovered: bool,
    pub radio: Radio,
    pub summary: String,
    /// The next thing to check.
    pub advice: String,
    pub fields: Vec<FieldReport>,
    /// The stream's latest frames, without their secrets.
    #[serde(skip)]
    pub frames: Vec<Arc<FrameEvent>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Radio {
    pub channel: Option<u8>,
    pub station_dbm: Option<i8>,
    pub ap_dbm: Option<i8>,
    pub retry_share: Option<f32>,
    pub heard: Option<HeardSides>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldReport {
    /// As Wireshark counts; `None` for counts that no frame began.
    pub frame: Option<u64>,
    pub name: String,
    pub seen: String,
    /// In nats.
    pub loss: f32,
    /// The part of the loss beyond what healthy devices show.
    pub score: f32,
    pub expected: Vec<Expected>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    pub value: String,
    pub p: f32,
}

impl Radio {
    pub(super) fn of_link(channel: Option<u8>, hearing: &Hearing) -> Self {
        let heard = match (hearing.station_heard, hearing.ap_heard) {
            (true, true) => HeardSides::Both,
            (true, false) => HeardSides::Station,
            (false, _) => HeardSides::Ap,
        };
        let Hearing { station_dbm, ap_dbm, retry_share, .. } = *hearing;
        Self { channel, station_dbm, ap_dbm, retry_share: Some(round(retry_share, 2)), heard: Some(heard) }
    }
}

pub(super) fn round(number: f32, decimals: i32) -> f32 {
    let scale = 10f32.powi(decimals);
    (number * scale).round() / scale
}
