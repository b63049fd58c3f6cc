//! Tells a damaged frame from a sensor, or a file, that damages all of them.

use crate::wire::Fcs;

/// A right checksum outweighs this many wrong ones, so that a noisy radio is not taken for an anonymised file.
const RIGHT_WEIGHT: i32 = 4;
const CHECKSUM_MEMORY: i32 = 64;
/// A second malformed management frame within this many casts doubt on the sensor.
const CLEAN_RUN: u32 = 50;

pub(super) struct Health {
    /// Positive while checksums are mostly right.
    checksums: i32,
    /// Management frames since the last malformed one. It starts just short of trust.
    clean: u32,
    /// The share of recent management frames that were malformed.
    damage: f32,
}

impl Default for Health {
    fn default() -> Self {
        Self { checksums: 0, clean: CLEAN_RUN - 2, damage: 0.0 }
    }
}

impl Health {
    /// Some drivers pass corrupt frames unflagged, while anonymisers leave nearly every checksum wrong.
    pub fn is_corrupt(&mut self, fcs: Fcs) -> bool {
        match fcs {
            Fcs::Absent => false,
            Fcs::Flagged => true,
            Fcs::Good => {
                self.checksums = (self.checksums + RIGHT_WEIGHT).min(CHECKSUM_MEMORY);
                false
            }
            Fcs::Wrong => {
                let corrupt = self.checksums > 0;
                self.checksums = (self.checksums - 1).max(-CHECKSUM_MEMORY);
                corrupt
            }
        }
    }

    /// Notes whether a frame parsed, and says whether its sender is to blame if it did not.
    pub fn blames_sender(&mut self, malformed: bool, fcs: Fcs) -> bool {
        let trusted = fcs == Fcs::Good || self.clean >= CLEAN_RUN;
        self.clean = if malformed { 0 } else { self.clean.saturating_add(1) };
        self.damage += (f32::from(malformed && !trusted) - self.damage) / 32.0;
        malformed && trusted
    }

    pub fn is_damaged(&self) -> bool {
        self.damage > 0.05
    }
}
