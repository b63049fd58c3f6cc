"""The control socket that hostapd and wpa_supplicant share."""

import socket
from pathlib import Path

from .process import PATIENCE, require


class Control:
    def __init__(self, path: Path) -> None:
        self.path = path

    def ask(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            # An abstract address would not cross network namespaces.
            own = self.path.with_suffix(".client")
            own.unlink(missing_ok=True)
            client.bind(str(own))
            client.settimeout(PATIENCE)
            client.sendto(command.encode(), str(self.path))
            return client.recv(8192).decode(errors="replace")

    def do(self, command: str) -> None:
        reply = self.ask(command)
        require(not reply.startswith(("FAIL", "UNKNOWN")), f"`{command}` to succeed, not {reply.strip()}")
