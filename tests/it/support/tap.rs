//! A stand-in for a monitor interface: a tap device with the link type of radiotap.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;

use super::{output_of, skip};

/// Moves this thread, and the threads and processes that it starts, into an empty network namespace with loopback up.
/// Without the privilege for that, it says that the test is skipped.
#[allow(unsafe_code)]
pub fn isolate_network() -> bool {
    // SAFETY: `unshare` takes no pointer.
    let possible = File::open("/dev/net/tun").is_ok() && unsafe { libc::unshare(libc::CLONE_NEWNET) } == 0;
    if possible {
        ip(&["link", "set", "lo", "up"]);
    } else {
        skip("this needs /dev/net/tun and the privilege to make a network namespace");
    }
    possible
}

pub fn ip(arguments: &[&str]) {
    output_of(Command::new("ip").args(arguments));
}

/// Dropping it removes the interface.
pub struct Tap(File);

impl Tap {
    /// Call [`isolate_network`] first.
    #[allow(unsafe_code)]
    pub fn monitor(name: &str) -> Tap {
        let device = File::options().read(true).write(true).open("/dev/net/tun").unwrap();
        let mut request = [0u8; size_of::<libc::ifreq>()];
        request[..name.len()].copy_from_slice(name.as_bytes());
        request[libc::IFNAMSIZ..][..2].copy_from_slice(&((libc::IFF_TAP | libc::IFF_NO_PI) as u16).to_ne_bytes());
        let radiotap = libc::c_ulong::from(libc::ARPHRD_IEEE80211_RADIOTAP);
        // SAFETY: `request` has the size and layout of an `ifreq` and outlives the call. The link type is an integer.
        unsafe {
            assert_eq!(libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()), 0);
            assert_eq!(libc::ioctl(device.as_raw_fd(), libc::TUNSETLINK, radiotap), 0);
        }
        ip(&["link", "set", name, "up"]);
        Tap(device)
    }

    pub fn send(&mut self, packet: &[u8]) {
        self.0.write_all(packet).unwrap();
    }
}
