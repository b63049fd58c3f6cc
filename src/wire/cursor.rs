//! Reads a frame from front to back and reports what it reads. Every protocol is written against it, so bounds are
//! checked in this one place.

use std::net::IpAddr;

use super::{Fault, Field, Frame, Layer, Mac, Problem, Sink, Value};

pub(super) type Step<T = ()> = Result<T, Problem>;

pub(super) struct Cursor<'a, 's> {
    bytes: &'a [u8],
    sink: &'s mut dyn Sink<'a>,
    layer: Layer,
    /// Where the bytes of the latest read begin.
    last: usize,
    at: usize,
    /// Where the bytes of the present region end.
    end: usize,
    /// How many bytes more the region claims to have.
    missing: usize,
    /// Whether running out of bytes is already accounted for: by a cut, or by the fault of a length too long.
    excused: bool,
}

impl<'a, 's> Cursor<'a, 's> {
    pub fn run(frame: &Frame<'a>, sink: &'s mut dyn Sink<'a>, read: impl FnOnce(&mut Self) -> Step) {
        let (bytes, excused) = (frame.bytes(), frame.framing().cut || frame.more_fragments());
        let mut cursor =
            Cursor { bytes, sink, layer: Layer::Mac, last: 0, at: 0, end: bytes.len(), missing: 0, excused };
        let result = read(&mut cursor);
        cursor.settle(result);
    }

    /// Reads the next `len` bytes as a region of their own. A failure inside is reported, and reading goes on after it.
    pub fn within(&mut self, len: usize, read: impl FnOnce(&mut Self) -> Step) {
        let outer = (self.end, self.missing, self.excused, self.layer);
        let missing = len.saturating_sub(self.end - self.at);
        if missing > 0 && (!self.excused || self.missing > 0 && missing > self.missing) {
            self.fault(Problem::Short);
        }
        (self.end, self.missing, self.excused) = (self.at + len - missing, missing, missing > 0);
        let result = read(self);
        self.settle(result);
        self.at = self.end;
        (self.end, self.missing, self.excused, self.layer) = outer;
    }

    /// The contents of the region may go on in another, so running out of bytes in it is no fault.
    pub fn may_go_on(&mut self) {
        self.excused = true;
    }

    fn settle(&mut self, result: Step) {
        let Err(problem) = result else { return };
        if problem != Problem::Short || !self.excused {
            self.fault(problem);
        }
        self.opaque();
    }

    pub fn fault(&mut self, problem: Problem) {
        self.sink.fault(Fault { layer: self.layer, offset: self.at, problem });
    }

    pub fn layer(&mut self, layer: Layer) {
        self.layer = layer;
        self.sink.layer(layer);
    }

    /// The bytes that are left in the region.
    #[inline]
    pub fn peek(&self) -> &'a [u8] {
        &self.bytes[self.at..self.end]
    }

    #[inline]
    pub fn more(&self) -> bool {
        self.at < self.end
    }

    /// How many bytes the region claims to have left.
    #[inline]
    pub fn left(&self) -> usize {
        self.end - self.at + self.missing
    }

    /// Moves to an offset in the frame, for the fields that are reported twice or out of order.
    #[inline]
    pub fn seek(&mut self, at: usize) {
        self.at = at.min(self.end);
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Step<&'a [u8]> {
        let bytes = self.peek().get(..len).ok_or(Problem::Short)?;
        (self.last, self.at) = (self.at, self.at + len);
        Ok(bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Problem::Short)
    }

    pub fn skip(&mut self, len: usize) -> Step {
        self.take(len).map(drop)
    }

    /// Passes over the rest of the region as something that may be private.
    pub fn opaque(&mut self) {
        if self.more() {
            self.sink.opaque(self.at..self.end);
        }
        self.at = self.end;
    }

    /// Passes over `len` bytes that may be private.
    pub fn hide(&mut self, len: usize) -> Step {
        if !self.take(len)?.is_empty() {
            self.sink.opaque(self.last..self.at);
        }
        Ok(())
    }

    pub fn container(&mut self, field: Field) {
        if self.missing == 0 {
            self.sink.container(field, Value::Bytes(self.peek()));
        }
    }

    /// Reports a value that comes from the bytes of the latest read.
    #[inline]
    pub fn put(&mut self, field: Field, value: Value<'a>) {
        self.sink.field(field, value, self.last..self.at);
    }

    /// Reports a number that comes from the bytes of the latest read, and then its bit fields.
    #[inline]
    pub fn number(&mut self, field: Field, word: u64) -> u64 {
        self.put(field, Value::Uint(word));
        for &(part, mask) in field.parts() {
            self.put(part, Value::Uint(bits(word, mask)));
        }
        word
    }

    /// Reports what holds for fields that are left out, unless they are only cut off.
    pub fn imply(&mut self, fields: &[(Field, u64)]) {
        for &(field, word) in fields.iter().filter(|_| self.missing == 0) {
            self.sink.implied(field, word);
            field.parts().iter().for_each(|&(part, mask)| self.sink.implied(part, bits(word, mask)));
        }
    }

    /// Reports the bits of `word` under `mask`.
    #[inline]
    pub fn masked(&mut self, field: Field, word: u64, mask: u64) {
        self.number(field, bits(word, mask));
    }

    #[inline]
    pub fn read_le(&mut self, len: usize) -> Step<u64> {
        Ok(self.take(len)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn read_be(&mut self, len: usize) -> Step<u64> {
        Ok(self.take(len)?.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn byte(&mut self, field: Field) -> Step<u8> {
        self.le(field, 1).map(|byte| byte as u8)
    }

    #[inline]
    pub fn le(&mut self, field: Field, len: usize) -> Step<u64> {
        self.read_le(len).map(|word| self.number(field, word))
    }

    #[inline]
    pub fn be(&mut self, field: Field, len: usize) -> Step<u64> {
        self.read_be(len).map(|word| self.number(field, word))
    }

    /// Reads little-endian numbers, each given with its length.
    pub fn each(&mut self, fields: &[(Field, usize)]) -> Step {
        fields.iter().try_for_each(|&(field, len)| self.le(field, len).map(drop))
    }

    #[inline]
    pub fn mac(&mut self, field: Field) -> Step {
        self.array().map(|bytes| self.put(field, Value::Mac(Mac(bytes))))
    }

    pub fn ip<const N: usize>(&mut self, field: Field) -> Step
    where
        IpAddr: From<[u8; N]>,
    {
        self.array::<N>().map(|bytes| self.put(field, Value::Ip(bytes.into())))
    }

    pub fn bytes(&mut self, field: Field, len: usize) -> Step {
        self.take(len).map(|bytes| self.put(field, Value::Bytes(bytes)))
    }

    pub fn text(&mut self, field: Field, len: usize) -> Step {
        self.take(len).map(|text| self.put(field, Value::Text(text)))
    }

    pub fn rest(&mut self, field: Field) -> Step {
        self.bytes(field, self.left())
    }
}

#[inline]
fn bits(word: u64, mask: u64) -> u64 {
    (word & mask) >> mask.trailing_zeros()
}
