//! A frame's fields as a list, to look things up in.

use std::ops::Range;

use crate::triage::FrameEvent;
use crate::wire::{Field, Layer, Sink, Value, dissect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    Layer(Layer),
    Field(Field, Value<'a>),
}

/// The layers and fields of one frame, in wire order.
#[derive(Debug, Default)]
pub struct Digest<'a>(Vec<Part<'a>>);

impl<'a> Digest<'a> {
    pub fn of(event: &'a FrameEvent) -> Self {
        let mut digest = Self(Vec::with_capacity(192));
        if let Some(frame) = event.frame() {
            dissect(&frame, &mut digest);
        }
        digest
    }

    pub fn parts(&self) -> &[Part<'a>] {
        &self.0
    }

    pub fn all(&self, field: Field) -> impl Iterator<Item = Value<'a>> {
        self.0.iter().filter_map(move |part| match *part {
            Part::Field(found, value) if found == field => Some(value),
            _ => None,
        })
    }

    pub fn get(&self, field: Field) -> Option<Value<'a>> {
        self.all(field).next()
    }

    pub fn uint(&self, field: Field) -> Option<u64> {
        self.get(field)?.uint()
    }

    pub fn has(&self, field: Field) -> bool {
        self.get(field).is_some()
    }

    pub fn has_layer(&self, layer: Layer) -> bool {
        self.0.contains(&Part::Layer(layer))
    }

    /// Whether the field is there and is not zero.
    pub fn is_set(&self, field: Field) -> bool {
        self.get(field).is_some_and(|value| !is_zero(value))
    }

    pub fn ssid(&self) -> Option<&'a [u8]> {
        match self.get(Field::Ssid).filter(|&ssid| !is_zero(ssid))? {
            Value::Bytes(ssid) | Value::Text(ssid) => Some(ssid),
            _ => None,
        }
    }
}

pub fn is_zero(value: Value) -> bool {
    match value {
        Value::Uint(number) => number == 0,
        Value::Mac(mac) => mac.0 == [0; 6],
        Value::Ip(ip) => ip.is_unspecified(),
        Value::Bytes(bytes) | Value::Text(bytes) | Value::Name(bytes) => bytes.iter().all(|&byte| byte == 0),
    }
}

impl<'a> Sink<'a> for Digest<'a> {
    fn field(&mut self, field: Field, value: Value<'a>, _: Range<usize>) {
        self.0.push(Part::Field(field, value));
    }

    fn layer(&mut self, layer: Layer) {
        self.0.push(Part::Layer(layer));
    }
}
