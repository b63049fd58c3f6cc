"""The simulated radios. Each client's radio has a network namespace of its own."""

import ctypes
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NewType

from .process import require, run

Mac = NewType("Mac", str)

LIBC = ctypes.CDLL(None)


def draw_mac(rng: Random) -> Mac:
    octets = bytearray(rng.randbytes(6))
    octets[0] = octets[0] & 0xFC | rng.choice([0, 2])
    return Mac(octets.hex(":"))


def _enter(namespace: str) -> None:
    with open(namespace) as file:
        require(LIBC.setns(file.fileno(), 0) == 0, f"to enter {namespace}")


@dataclass(frozen=True)
class Radio:
    index: int
    isolated: bool = False

    @property
    def interface(self) -> str:
        return f"wlan{self.index}"

    @contextmanager
    def namespace(self) -> Iterator[None]:
        """Programs and sockets made in this block live beside the radio."""
        if self.isolated:
            _enter(f"/run/netns/{self.interface}")
        try:
            yield
        finally:
            _enter("/proc/1/ns/net")

    def run(self, command: str) -> str:
        with self.namespace():
            return run(command)

    @property
    def address(self) -> Mac:
        with self.namespace(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as probe:
            probe.bind((self.interface, 0))
            return Mac(probe.getsockname()[4].hex(":"))

    def knob(self, name: str, value: int) -> None:
        """These files refuse a minus sign, and take two's complement instead."""
        Path(f"/sys/kernel/debug/ieee80211/phy{self.index}/hwsim/{name}").write_text(str(value % (1 << 32)))

    def in_range(self, audible: bool) -> None:
        self.knob("group", 1 if audible else 2 << self.index)

    def enable_ipv6(self, enabled: bool) -> None:
        with self.namespace():
            Path(f"/proc/sys/net/ipv6/conf/{self.interface}/disable_ipv6").write_text(str(int(not enabled)))

    def prepare(self, address: Mac, rng: Random) -> None:
        self.run(f"busybox ip link set {self.interface} address {address}")
        self.in_range(True)
        # Others hear this plus the transmit power, about 20 dBm. Below -70 dBm iwd would look for another AP.
        self.knob("rx_rssi", rng.randint(-82, -55))

    def release(self) -> None:
        self.run(f"busybox ip link set {self.interface} down")
        self.run(f"busybox ip -4 address flush dev {self.interface}")

    def discard_eapol_key(self, direction: str, match: str) -> None:
        """Loses EAPOL-Key frames between the radio and its daemon: the air still shows what was sent."""
        self.run(f"tc qdisc add dev {self.interface} clsact")
        self.run(
            f"tc filter add dev {self.interface} {direction} protocol 0x888e "
            f"u32 match u8 3 0xff at 1 {match} action trap"
        )


MONITOR = Radio(0)
AP_RADIOS = [Radio(index) for index in (1, 2, 3)]
CLIENT_RADIOS = [Radio(index, isolated=True) for index in (4, 5, 6, 7)]


def set_up() -> None:
    run("busybox ip link set lo up")
    run("busybox ip link set hwsim0 up")
    run(f"iw dev {MONITOR.interface} set type monitor")
    run(f"busybox ip link set {MONITOR.interface} up")
    for radio in AP_RADIOS:
        radio.enable_ipv6(False)
    for radio in CLIENT_RADIOS:
        run(f"ip netns add {radio.interface}")
        run(f"iw phy phy{radio.index} set netns name {radio.interface}")
