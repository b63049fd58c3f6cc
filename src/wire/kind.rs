//! The type and subtype of a frame.

macro_rules! kinds {
    ($($kind:ident $code:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)+
            /// Any other, by its [`Kind::code`].
            Other(u8),
        }

        impl Kind {
            pub const fn from_code(code: u8) -> Kind {
                match code {
                    $($code => Kind::$kind,)+
                    _ => Kind::Other(code),
                }
            }

            /// The type times 16 plus the subtype, as in `wlan.fc.type_subtype`.
            pub const fn code(self) -> u8 {
                match self {
                    $(Kind::$kind => $code,)+
                    Kind::Other(code) => code,
                }
            }
        }
    };
}

kinds! {
    AssocRequest 0x00,
    AssocResponse 0x01,
    ReassocRequest 0x02,
    ReassocResponse 0x03,
    ProbeRequest 0x04,
    ProbeResponse 0x05,
    TimingAdvertisement 0x06,
    Beacon 0x08,
    Atim 0x09,
    Disassoc 0x0a,
    Auth 0x0b,
    Deauth 0x0c,
    Action 0x0d,
    ActionNoAck 0x0e,
    Trigger 0x12,
    Tack 0x13,
    BeamformingPoll 0x14,
    NdpAnnouncement 0x15,
    ControlWrapper 0x17,
    BlockAckRequest 0x18,
    BlockAck 0x19,
    PsPoll 0x1a,
    Rts 0x1b,
    Cts 0x1c,
    Ack 0x1d,
    CfEnd 0x1e,
    CfEndAck 0x1f,
    Data 0x20,
    Null 0x24,
    QosData 0x28,
    QosNull 0x2c,
}

impl Kind {
    /// From the first byte of the frame control field.
    pub(super) const fn from_control(control: u8) -> Kind {
        Kind::from_code((control & 0x0c) << 2 | control >> 4)
    }

    pub const fn is_management(self) -> bool {
        self.code() >> 4 == 0
    }

    pub const fn is_control(self) -> bool {
        self.code() >> 4 == 1
    }

    /// Any frame of the data type, null frames too.
    pub const fn is_data(self) -> bool {
        self.code() >> 4 == 2
    }

    /// A data frame with a QoS Control field.
    pub const fn is_qos(self) -> bool {
        self.is_data() && self.code() & 0x08 != 0
    }

    /// A data frame that is not one of the null subtypes.
    pub const fn has_payload(self) -> bool {
        self.is_data() && self.code() & 0x04 == 0
    }
}
