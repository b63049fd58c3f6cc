//! What kind of thing each field is. Nothing here says which value is right: the model learns that.

use std::ops::RangeInclusive;

use super::{Class, Name, Own, Token};
use crate::triage::Summary;
use crate::wire::Field::{self, *};

/// How a field's value becomes a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Number,
    /// Only whether it is zero.
    Presence,
    /// The station chooses it in its association request, and must repeat it in M2.
    Negotiated,
    /// A relation of its own, in `relation.rs`.
    Related,
}

/// `None` for a field that is no token.
#[inline]
pub(super) const fn form(field: Field) -> Option<Form> {
    Some(match field {
        Ds | MoreFragments | Retry | PowerManagement | MoreData | Protected | Duration | Fragment | QosTid
        | QosAckPolicy | QosAmsdu => Form::Number,

        CapEss
        | CapIbss
        | CapReserved1
        | CapReserved2
        | CapPrivacy
        | CapShortPreamble
        | CapReserved3
        | CapReserved4
        | CapSpectrumManagement
        | CapQos
        | CapShortSlotTime
        | CapApsd
        | CapRadioMeasurement
        | CapEpd
        | CapReserved5
        | CapReserved6
        | ListenInterval
        | Aid
        | StatusCode
        | ReasonCode
        | AuthSequence
        | SaeSendConfirm
        | Category
        | ActionCode
        | BtmStatus
        | TimeoutType
        | RsnPmkidCount => Form::Number,

        EapolVersion | EapolType | EapolLength | KeyPairwise | KeyIndex | KeyInstall | KeyAck | KeyHasMic
        | KeySecure | KeyError | KeyRequest | KeyEncrypted | KeySmk | KeyDataLength | EapCode | EapLength
        | EapDesiredType | EapTlsHasLength | EapTlsMoreFragments | EapTlsStart | TlsContentType | ArpOpcode
        | DhcpOp | DhcpMessageType | DnsResponse | DnsRcode => Form::Number,

        SaeToken | SaeScalar | SaeElement | SaeConfirm | OwePublicKey | FilsNonce | FtMic | RsnPmkid | KdePmkid
        | KeyIv | KeyRsc | KeyId | KeyMic | EapIdentity | DhcpYourIp => Form::Presence,

        RsnVersion | RsnGroupOui | RsnGroupType | RsnPairwiseCount | RsnPairwiseOui | RsnPairwiseType | RsnAkmCount
        | RsnAkmOui | RsnAkmType | RsnPreauth | RsnNoPairwise | RsnPtksaCounters | RsnGtksaCounters
        | RsnMfpRequired | RsnMfpCapable | RsnJointMultiBand | RsnPeerKey | RsnSppCapable | RsnSppRequired
        | RsnPbac | RsnExtendedKeyId | RsnOcvCapable | RsnManagementOui | RsnManagementType | WpaVersion
        | WpaGroupType | WpaPairwiseCount | WpaPairwiseType | WpaAkmCount | WpaAkmType => Form::Negotiated,

        CurrentAp | Ssid | AuthAlgorithm | SaeGroup | OweGroup | MobilityDomain | FtAnonce | FtSnonce
        | KeyDescriptor | KeyVersion | KeyLength | KeyReplayCounter | KeyNonce | EapId | EapType | DhcpXid => {
            Form::Related
        }

        _ => return None,
    })
}

/// The fields on the air that become tokens of a station's stream.
pub fn tokenized_fields() -> impl Iterator<Item = Field> {
    Field::ALL.iter().copied().filter(|&field| form(field).is_some())
}

/// The lower edges of the buckets, for a quantity. They lie where the standard or a protocol timer draws a line.
pub(super) fn edges(name: Name) -> &'static [u64] {
    const FLOOD: u64 = Summary::FLOOD as u64;
    match name {
        Name::Own(Own::Gap) => &[0, 80, 700, 3000],
        Name::Own(Own::Disconnects | Own::Requests | Own::NewBssids) => &[0, 1, FLOOD],
        // The longest transmit opportunity. Below it, the value is the driver's business.
        Name::Wire(Duration) => &[0, 8192],
        Name::Wire(ListenInterval) => &[0, 1, 2048],
        Name::Wire(Aid) => &[0, 1, 2008],
        Name::Wire(SaeSendConfirm) => &[0, 1],
        Name::Wire(EapolLength | EapLength) => &[0, 4, 5, 2305],
        Name::Wire(KeyDataLength) => &[0, 20, 2305],
        _ => &[],
    }
}

/// Every value, words too.
pub(super) const ANYTHING: RangeInclusive<u64> = 0..=u64::MAX;

/// The values that a standard defines for a choice. One of them that the corpus lacks is new, but not wrong.
pub(super) fn defined(name: Name) -> &'static [RangeInclusive<u64>] {
    let field = match name {
        Name::Own(Own::Tries) => return &[1..=3],
        Name::Own(Own::Layer) => return &[ANYTHING],
        Name::Own(_) => return &[],
        Name::Wire(field) => field,
    };
    match field {
        CurrentAp | RsnPmkid | KdePmkid | EapIdentity | DhcpYourIp | DhcpXid | SaeSendConfirm | RsnPmkidCount => {
            &[ANYTHING]
        }
        Retry
        | CapShortPreamble
        | CapSpectrumManagement
        | CapQos
        | CapShortSlotTime
        | CapApsd
        | CapRadioMeasurement
        | RsnPreauth
        | RsnMfpRequired
        | RsnMfpCapable
        | RsnSppCapable
        | RsnExtendedKeyId
        | RsnOcvCapable
        | EapTlsHasLength
        | EapTlsMoreFragments => &[0..=1],
        RsnPtksaCounters | RsnGtksaCounters => &[0..=3],
        // Acknowledged at once, or in the trigger-based uplink of Wi-Fi 6.
        QosAckPolicy => &[0..=0, 2..=2],
        QosTid | AuthAlgorithm => &[0..=7],
        ReasonCode => &[0..=0xffff],
        Category | ActionCode | BtmStatus | EapType | EapDesiredType | TimeoutType | DnsRcode => &[0..=255],
        SaeGroup | OweGroup => &[15..=30],
        // The IEEE, Cisco and the Wi-Fi Alliance.
        RsnAkmOui => &[0x000fac..=0x000fac, 0x004096..=0x004096, 0x506f9a..=0x506f9a],
        RsnAkmType => &[0..=25],
        RsnPairwiseCount | RsnAkmCount | WpaPairwiseCount | WpaAkmCount => &[1..=8],
        RsnGroupType | RsnPairwiseType | RsnManagementType | WpaGroupType | WpaPairwiseType => &[1..=2, 4..=13],
        WpaAkmType => &[0..=2],
        EapolVersion => &[1..=3],
        DhcpMessageType => &[1..=8],
        _ => &[],
    }
}

/// How far a value is the sender's own business. Training uses it to keep the model from memorising devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Habit {
    /// The protocol, or what came before, settles it.
    Bound,
    /// A choice that settles what comes after. Any defined value may be chosen.
    Choice,
    /// It differs from device to device and settles nothing, but only among the values seen in this kind of frame.
    Usual,
    /// Likewise, but any value that is defined, or seen in any frame, is as good.
    Free,
}

impl Token {
    /// `step` is the kind of moment that the token is part of.
    pub fn habit(&self, step: &str) -> Habit {
        let field = match self.name {
            Name::Own(Own::Disconnects | Own::Requests | Own::NewBssids) => return Habit::Usual,
            Name::Own(Own::SilentAwaiting | Own::EndedAwaiting | Own::RestartedAwaiting) => return Habit::Usual,
            Name::Own(Own::Tries) => return Habit::Free,
            Name::Own(Own::Layer) if step.ends_with("traffic") => return Habit::Free,
            Name::Wire(field) if step != "beacon" => field,
            _ => return Habit::Bound,
        };
        let defined = defined(self.name);
        match (field, self.class) {
            _ if defined == [ANYTHING] => Habit::Free,
            // An AP may or may not name the PMKID in M1, and lists all that it offers.
            (KeyDataLength, _) if step == "m1" => Habit::Usual,
            _ if form(field) == Some(Form::Negotiated) && matches!(step, "auth_response" | "assoc_response" | "m3") => {
                if defined.is_empty() {
                    Habit::Usual
                } else {
                    Habit::Free
                }
            }
            (EapId, _) if step != "eap_response" => Habit::Usual,
            (KeyId | KeyIv | KeyRsc | Ssid, _) => Habit::Usual,
            // Some stations clear their nonce in M4, and some repeat it.
            (KeyNonce, _) if step == "m4" => Habit::Usual,
            (_, Class::Word(_)) => Habit::Bound,
            (AuthAlgorithm | RsnAkmOui | RsnAkmType | RsnPairwiseType | WpaAkmType | WpaPairwiseType | EapType, _) => {
                Habit::Choice
            }
            (RsnPairwiseCount | RsnAkmCount | WpaPairwiseCount | WpaAkmCount, _) => Habit::Bound,
            (KeyLength, _) if matches!(step, "m2" | "m4") => Habit::Usual,
            (
                Duration | PowerManagement | MoreData | CapPrivacy | CapReserved1 | CapReserved2 | CapReserved3
                | CapReserved4 | CapEpd | CapReserved5 | CapReserved6 | ListenInterval | RsnNoPairwise
                | RsnJointMultiBand | RsnPeerKey | RsnSppRequired | RsnPbac | TlsContentType | ArpOpcode | DnsResponse
                | QosAmsdu,
                _,
            ) => Habit::Usual,
            _ if defined.is_empty() => Habit::Bound,
            _ => Habit::Free,
        }
    }
}
