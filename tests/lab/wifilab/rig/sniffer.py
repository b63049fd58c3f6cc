"""Records the air."""

import socket
import struct
from collections.abc import Collection

from ..frames import Frame
from .process import run
from .radio import MONITOR

ETH_P_ALL = 3
SO_TIMESTAMP = 29
SO_RCVBUFFORCE = 33


class Sniffer:
    """Either a monitor-mode radio, which has signal levels but no ACKs, or the simulator's own tap.

    The tap hears ACKs, several channels at once, and radios that are out of range.
    """

    def __init__(self, frequencies: Collection[int], tap: bool) -> None:
        self._frequencies = frequencies
        self._frames: list[Frame] = []
        if not tap:
            (frequency,) = frequencies
            run(f"iw dev {MONITOR.interface} set freq {frequency}")
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        # The kernel holds the whole episode, so nothing has to run beside the scenario.
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._socket.bind(("hwsim0" if tap else MONITOR.interface, ETH_P_ALL))
        self._socket.setblocking(False)

    def frames(self) -> list[Frame]:
        while True:
            try:
                packet, [(_, _, stamp)], _, _ = self._socket.recvmsg(8192, 64)
            except BlockingIOError:
                return self._frames
            seconds, microseconds = struct.unpack("qq", stamp)
            frame = Frame(seconds, microseconds, packet)
            if frame.frequency in self._frequencies:
                self._frames.append(frame)

    def close(self) -> None:
        self._socket.close()
