//! The fields of the MAC header, where every dissection starts.

use super::cursor::{Cursor, Step};
use super::frame::{ADDRESS, ORDER, SEQUENCE_CONTROL};
use super::{Field, Frame, Kind, Layer, Problem, Sink, llc, management};

/// Reports every layer, field and fault of `frame` to `sink`.
pub fn dissect<'a>(frame: &Frame<'a>, sink: &mut impl Sink<'a>) {
    Cursor::run(frame, sink, |c| {
        header(c, frame)?;
        c.seek(frame.header_len());
        body(c, frame)
    });
}

fn header(c: &mut Cursor, frame: &Frame) -> Step {
    let kind = frame.kind();
    c.layer(Layer::Mac);
    let control = if frame.framing().swapped { c.read_be(2) } else { c.read_le(2) }?;
    c.number(Field::TypeSubtype, kind.code().into());
    c.masked(Field::FcVersion, control, 0x03);
    c.masked(Field::FcType, control, 0x0c);
    c.masked(Field::FcSubtype, control, 0xf0);
    let flags = c.number(Field::Flags, control >> 8) as u8;
    let duration = c.read_le(2)?;
    match kind {
        Kind::PsPoll if duration >> 14 == 3 => c.masked(Field::PollAid, duration, 0x3fff),
        _ => c.masked(Field::Duration, duration, 0x7fff),
    }
    addresses(c, frame)?;
    if frame.sequence().is_none() {
        return Ok(());
    }
    if kind.is_qos() {
        c.seek(frame.qos_offset());
        let qos = c.le(Field::Qos, 2)?;
        c.masked(if frame.from_ds() { Field::QosEosp } else { Field::QosBit4 }, qos, 0x0010);
        if kind.has_payload() {
            c.masked(Field::QosAmsdu, qos, 0x0080);
        }
    }
    if flags & ORDER != 0 && (kind.is_qos() || kind.is_management()) {
        c.le(Field::HtControl, 4)?;
    }
    Ok(())
}

/// Reports each address once for every role that it has, and the sequence number that lies among them.
fn addresses(c: &mut Cursor, frame: &Frame) -> Step {
    let roles = frame.roles();
    let roles = [
        (Field::Receiver, Some(ADDRESS[0])),
        (Field::Transmitter, frame.transmitter().map(|_| ADDRESS[1])),
        (Field::Destination, roles.destination),
        (Field::Source, roles.source),
        (Field::Bssid, roles.bssid),
    ];
    for at in ADDRESS {
        if at > SEQUENCE_CONTROL && frame.sequence().is_some() {
            c.seek(SEQUENCE_CONTROL);
            let control = c.read_le(2)?;
            c.masked(Field::Fragment, control, 0x000f);
            c.masked(Field::Sequence, control, 0xfff0);
        }
        for (field, _) in roles.into_iter().filter(|role| role.1 == Some(at)) {
            c.seek(at);
            c.mac(field)?;
        }
    }
    Ok(())
}

fn body(c: &mut Cursor, frame: &Frame) -> Step {
    let kind = frame.kind();
    if kind.is_control() {
        return Ok(());
    }
    if frame.is_readable() && kind.is_management() {
        return management::dissect(c, kind);
    }
    if frame.is_readable() && kind.has_payload() {
        return llc::dissect(c, frame);
    }
    if frame.protected() && (kind.is_management() || kind.has_payload()) {
        security_header(c)?;
    }
    c.opaque();
    Ok(())
}

fn security_header(c: &mut Cursor) -> Step {
    const EXTENDED_IV: u8 = 0x20;
    if c.peek().get(3).ok_or(Problem::Short)? & EXTENDED_IV == 0 {
        c.be(Field::WepIv, 3)?;
    } else {
        c.skip(3)?;
    }
    let key = c.read_le(1)?;
    c.masked(Field::WepKeyIndex, key, 0xc0);
    if key as u8 & EXTENDED_IV != 0 { c.skip(4) } else { Ok(()) }
}
