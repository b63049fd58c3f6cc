//! The field of a token: one on the air, or one that airlint works out.

use std::fmt;

use crate::wire::Field;

macro_rules! own_fields {
    ($($(#[$doc:meta])* $own:ident $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Own {
            $($(#[$doc])* $own,)+
        }

        impl Own {
            const ALL: &'static [Own] = &[$(Own::$own,)+];

            const fn name(self) -> &'static str {
                match self {
                    $(Own::$own => concat!("airlint.", $name),)+
                }
            }
        }
    };
}

own_fields! {
    /// What kind of moment this is: `m1`, `assoc_response`, `silence`, `beacon`.
    Step "step",
    /// Whether the sensor has heard both sides of the link.
    Heard "heard",
    /// Whether the sender's sequence numbers show frames that the sensor did not hear.
    Missed "missed",
    Gap "gap_ms",
    /// What a join was waiting for, and how often it had asked, when it went quiet, was disconnected, or began again.
    SilentAwaiting "silent_awaiting",
    EndedAwaiting "ended_awaiting",
    RestartedAwaiting "restarted_awaiting",
    Tries "tries",
    Drops "drops",
    Returns "returns",
    Layer "layer",
    /// `whole`, or the layer that did not parse.
    End "end",
    /// Whether a second transmitter uses the BSSID.
    Twin "twin",
    Disconnects "disconnects",
    Requests "requests",
    NewBssids "new_bssids",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Own(Own),
    Wire(Field),
}

impl Name {
    pub(super) const COUNT: usize = Own::ALL.len() + Field::COUNT;

    pub const fn as_str(self) -> &'static str {
        match self {
            Name::Own(own) => own.name(),
            Name::Wire(field) => field.name(),
        }
    }

    pub fn parse(name: &str) -> Option<Name> {
        let own = Own::ALL.iter().find(|own| own.name() == name);
        own.map(|&own| own.into()).or_else(|| Field::from_name(name).map(Name::Wire))
    }

    /// Whether it measures a join, and is nothing that a frame says or is.
    pub fn is_tally(self) -> bool {
        matches!(self, Name::Own(own) if !matches!(own, Own::Step | Own::Layer | Own::End))
    }

    /// Dense, below [`Name::COUNT`].
    pub(super) const fn index(self) -> usize {
        match self {
            Name::Own(own) => own as usize,
            Name::Wire(field) => Own::ALL.len() + field as usize,
        }
    }
}

impl From<Own> for Name {
    fn from(own: Own) -> Self {
        Name::Own(own)
    }
}

impl From<Field> for Name {
    fn from(field: Field) -> Self {
        Name::Wire(field)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
