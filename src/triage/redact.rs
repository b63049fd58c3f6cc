//! Removes what would let a reader guess a passphrase, name a person or read their traffic.

use std::ops::Range;
use std::sync::LazyLock;

use crate::wire::{Fault, Field, Frame, Framing, Layer, Sink, Value, dissect};

/// One key for the process, so that equal secrets stay equal across merged files. It is never stored.
static KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);

pub(super) struct Redacted {
    pub bytes: Box<[u8]>,
    pub framing: Framing,
    pub fault: Option<Layer>,
}

/// Replaces each secret by a keyed hash of its length, zeroes what was not dissected, and cuts after the last field.
pub(super) fn redact(frame: &Frame) -> Redacted {
    let mut copy =
        Copy { bytes: frame.bytes().to_vec(), keep: frame.header_len(), eapol_end: 0, fault: None, private: false };
    dissect(frame, &mut copy);
    let Copy { mut bytes, keep, fault, .. } = copy;
    let mut framing = frame.framing();
    framing.cut |= keep < bytes.len() || fault.is_some();
    bytes.truncate(keep);
    Redacted { bytes: bytes.into(), framing, fault }
}

/// Apart, because a hasher's 2 KB of stack would slow every other field.
#[cold]
#[inline(never)]
fn disguise(secret: &mut [u8]) {
    blake3::Hasher::new_keyed(&KEY).update(secret).finalize_xof().fill(secret);
    // A short hash could come out as zero, which has a meaning.
    secret[0] |= u8::from(secret.iter().all(|&b| b == 0));
}

struct Copy {
    bytes: Vec<u8>,
    keep: usize,
    eapol_end: usize,
    fault: Option<Layer>,
    /// The rest of the frame says what somebody is looking up.
    private: bool,
}

impl Sink<'_> for Copy {
    fn field(&mut self, field: Field, value: Value, at: Range<usize>) {
        self.private |= field == Field::DnsQueryName;
        if self.private {
            return;
        }
        self.keep = self.keep.max(at.end);
        // A TLS record is known by its header and the byte after it.
        if field == Field::TlsContentType {
            self.keep = self.keep.max(at.end + 5);
        }
        // The length of an EAPOL-Key packet tells the length of its MIC, so it is kept whole.
        match (field, value) {
            (Field::EapolLength, Value::Uint(len)) => self.eapol_end = at.end + len as usize,
            (Field::KeyDescriptor, _) => self.keep = self.keep.max(self.eapol_end),
            _ => {}
        }
        // An element is kept whole, also where none of its fields has a name here.
        if let (Field::TagLength | Field::ExtTagLength, Value::Uint(len)) = (field, value) {
            self.keep = self.keep.max(at.end + len as usize + usize::from(field == Field::ExtTagLength));
        }
        if field.is_secret()
            && let Some(secret) = self.bytes.get_mut(at).filter(|bytes| bytes.iter().any(|&b| b != 0))
        {
            disguise(secret);
        }
    }

    fn fault(&mut self, fault: Fault) {
        self.fault.get_or_insert(fault.layer);
    }

    fn opaque(&mut self, at: Range<usize>) {
        self.bytes.get_mut(at).unwrap_or_default().fill(0);
    }
}
