//! The RSN, RSNX and WPA elements, and key data encapsulations.

use super::Field::{self, *};
use super::Problem;
use super::cursor::{Cursor, Step};

/// The fields of the part that RSN and WPA have in common. A suite is an OUI and a type.
struct Suites {
    version: Field,
    group: [Field; 2],
    lists: [(Field, [Field; 2]); 2],
    /// What holds where the group suite is left out, and where each list is.
    defaults: [&'static [(Field, u64)]; 3],
}

pub(super) const IEEE: u64 = 0x000fac;
const CCMP: u64 = 4;
const DOT1X: u64 = 1;

const RSN: Suites = Suites {
    version: RsnVersion,
    group: [RsnGroupOui, RsnGroupType],
    lists: [(RsnPairwiseCount, [RsnPairwiseOui, RsnPairwiseType]), (RsnAkmCount, [RsnAkmOui, RsnAkmType])],
    defaults: [
        &[(RsnGroupOui, IEEE), (RsnGroupType, CCMP)],
        &[(RsnPairwiseCount, 1), (RsnPairwiseOui, IEEE), (RsnPairwiseType, CCMP)],
        &[(RsnAkmCount, 1), (RsnAkmOui, IEEE), (RsnAkmType, DOT1X)],
    ],
};

const WPA: Suites = Suites {
    version: WpaVersion,
    group: [WpaGroupOui, WpaGroupType],
    lists: [(WpaPairwiseCount, [WpaPairwiseOui, WpaPairwiseType]), (WpaAkmCount, [WpaAkmOui, WpaAkmType])],
    defaults: [&[]; 3],
};

/// Everything after the version is optional: the element may end after any part.
pub(super) fn rsn(c: &mut Cursor) -> Step {
    suites(c, &RSN)?;
    if c.more() {
        c.le(RsnCapabilities, 2)?;
    } else {
        c.imply(&[(RsnCapabilities, 0)]);
    }
    if c.more() {
        for _ in 0..c.le(RsnPmkidCount, 2)? {
            c.bytes(RsnPmkid, 16)?;
        }
    }
    if c.more() {
        suite(c, [RsnManagementOui, RsnManagementType])?;
    }
    c.opaque();
    Ok(())
}

pub(super) fn wpa(c: &mut Cursor) -> Step {
    suites(c, &WPA)
}

fn suites(c: &mut Cursor, names: &Suites) -> Step {
    c.le(names.version, 2)?;
    if c.more() {
        suite(c, names.group)?;
    } else {
        c.imply(names.defaults[0]);
    }
    for ((count, fields), default) in names.lists.into_iter().zip(&names.defaults[1..]) {
        if c.more() {
            for _ in 0..c.le(count, 2)? {
                suite(c, fields)?;
            }
        } else {
            c.imply(default);
        }
    }
    Ok(())
}

fn suite(c: &mut Cursor, [oui, kind]: [Field; 2]) -> Step {
    c.peek().get(..4).ok_or(Problem::Short)?;
    c.be(oui, 3)?;
    c.byte(kind).map(drop)
}

pub(super) fn extension(c: &mut Cursor) -> Step {
    let first = c.le(Rsnx, 1)?;
    c.masked(RsnxLength, first, 0x0f);
    c.masked(RsnxProtectedTwt, first, 0x10);
    c.masked(RsnxHashToElement, first, 0x20);
    c.masked(RsnxSaePk, first, 0x40);
    if c.more() {
        c.byte(Rsnx)?;
    }
    Ok(())
}

/// The body of a KDE, after its OUI and type.
pub(super) fn key_data_encapsulation(c: &mut Cursor, kind: u8) -> Step {
    match kind {
        1 => c.skip(2).and_then(|()| c.rest(KdeGtk))?,
        3 => c.mac(KdeAddress)?,
        4 => c.bytes(KdePmkid, 16)?,
        9 => c.skip(8).and_then(|()| c.rest(KdeIgtk))?,
        _ => {}
    }
    c.opaque();
    Ok(())
}
