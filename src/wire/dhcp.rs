//! DHCP for IPv4.

use super::Field::*;
use super::Layer;
use super::cursor::{Cursor, Step};

pub(super) const COOKIE: [u8; 4] = [0x63, 0x82, 0x53, 0x63];
pub(super) const MESSAGE_TYPE: u8 = 53;
pub(super) const END: u8 = 255;
const CLIENT_ID: u8 = 61;
const PAD: u8 = 0;

pub(super) fn dissect(c: &mut Cursor) -> Step {
    c.layer(Layer::Dhcp);
    c.byte(DhcpOp)?;
    let [hardware, address_len, _hops] = c.array()?;
    c.be(DhcpXid, 4)?;
    c.skip(8)?;
    c.ip::<4>(DhcpYourIp)?;
    c.skip(8)?;
    if matches!((hardware, address_len), (1 | 6, 6)) { c.mac(DhcpClientMac) } else { c.skip(6) }?;
    // The rest of the hardware address, the server's name and the boot file.
    c.hide(10 + 64 + 128)?;
    if !c.peek().starts_with(&COOKIE) {
        return Ok(());
    }
    c.skip(COOKIE.len())?;
    while c.more() {
        match c.array()? {
            [PAD] => {}
            [END] => break,
            [option] => {
                let len = c.read_be(1)? as usize;
                c.within(len, |c| match (option, c.peek()) {
                    (MESSAGE_TYPE, _) => c.each(&[(DhcpMessageType, 1)]),
                    (CLIENT_ID, [1, _, _, _, _, _, _]) => c.skip(1).and_then(|()| c.mac(DhcpClientMac)),
                    (CLIENT_ID, [_, ..]) => c.skip(1).and_then(|()| c.hide(len - 1)),
                    _ => c.hide(len),
                });
            }
        }
    }
    Ok(())
}
