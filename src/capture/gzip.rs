//! gzip as a stream, with a limit on how far it may expand.

use std::io::{self, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

/// Times and checksums keep a capture far below this. Deflate reaches 1,032 on a run of one byte.
const MAX_RATIO: u64 = 500;
/// The ratio of fewer bytes than this does no harm.
const FREE_BYTES: u64 = 64 << 20;

pub(super) struct Gunzip<R> {
    decoder: MultiGzDecoder<io::Take<R>>,
    inflated: u64,
}

impl<R: Read> Gunzip<R> {
    pub fn new(reader: R) -> Self {
        // `Take` counts what is read.
        Gunzip { decoder: MultiGzDecoder::new(reader.take(u64::MAX)), inflated: 0 }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let deflated = u64::MAX - self.decoder.get_ref().limit();
        if self.inflated > FREE_BYTES.max(deflated.saturating_mul(MAX_RATIO)) {
            return Err(io::Error::other(format!(
                "this expands to more than {MAX_RATIO} times its size, which is the limit. If it is a real capture, \
                 pipe it in with `zcat FILE |` and name `-`"
            )));
        }
        let read = self.decoder.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => io::Error::other(format!(
                "its compression is damaged ({error}). Copy it again, or read what is left with `zcat FILE |` and name `-`"
            )),
            _ => error,
        })?;
        self.inflated += read as u64;
        Ok(read)
    }
}
