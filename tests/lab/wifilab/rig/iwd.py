"""A client run by iwd, with its own DHCP client."""

import os
import re
import socket
from pathlib import Path

from .bench import Bench
from .client import Client
from .hostapd import AccessPoint
from .process import Process, Settings, render, run
from .radio import Radio
from .security import Security
from .site import Site, sometimes

BUS = "unix:path=/run/bus"
BUS_SETTINGS = f"""<busconfig><listen>{BUS}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


def start_bus() -> Process:
    settings = Path("/run/bus.conf")
    settings.write_text(BUS_SETTINGS)
    os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = BUS
    bus = Process("dbus-daemon", "--nofork", "--nosyslog", "--print-address", f"--config-file={settings}")
    bus.expect(BUS)
    return bus


class Iwd(Client):
    CONNECTED = "new state: connected"
    DISCONNECTED = "new state: disconnected"
    REFUSED = r"station_connect_cb.* result: [1-9]"  # iwd does not print the status

    def __init__(self, bench: Bench, radio: Radio, security: Security, aps: list[AccessPoint], site: Site) -> None:
        super().__init__(bench, radio, security, aps)
        self._site = site
        self._randomisation = sometimes(bench.rng, 0.3, AddressRandomization="network")
        with radio.namespace():
            self._device = f"/net/connman/iwd/{radio.index}/{socket.if_nametoindex(radio.interface)}"

    def keep_address(self) -> None:
        self._randomisation.clear()

    def start(self) -> None:
        general: Settings = {
            "UseDefaultInterface": "true",
            "EnableNetworkConfiguration": "true",
            "ManagementFrameProtection": int(bool(self.security.network.get("ieee80211w"))),
            **self._randomisation,
        }
        main = self.bench.write("iwd/main.conf", f"[General]\n{render(general)}[Network]\nNameResolvingService=none\n")
        ssid = self._site.ssid
        name = ssid.decode() if re.fullmatch(rb"[-\w ]+", ssid) else f"={ssid.hex()}"
        self.bench.write(
            f"iwd/{name}.{self.security.iwd_kind}",
            f"[Security]\n{render(self.security.iwd)}",
        )
        folders = dict.fromkeys(["STATE_DIRECTORY", "CONFIGURATION_DIRECTORY"], str(main.parent))
        with self.radio.namespace():
            self.daemon = self.bench.spawn("iwd", "--developer", "--debug", env=folders)
        self.daemon.expect("Creating netconfig")
        self.reconnect()

    def _call(self, method: str, argument: str = "") -> None:
        run(f"dbus-send --system --type=method_call --dest=net.connman.iwd {self._device} {method} {argument}")

    def disconnect(self) -> None:
        self._call("net.connman.iwd.Station.Disconnect")

    def reconnect(self) -> None:
        # Developer mode, which `roam` needs, starts with this off.
        setting = "string:net.connman.iwd.StationDebug string:AutoConnect variant:boolean:true"
        self._call("org.freedesktop.DBus.Properties.Set", setting)

    def roam(self, target: AccessPoint) -> None:
        octets = ",".join(f"0x{octet}" for octet in target.bssid.split(":"))
        self._call("net.connman.iwd.StationDebug.Roam", f"array:byte:{octets}")

    def ask_for_address(self) -> Process:
        return self.daemon

    def obtain_address(self) -> None:
        self.await_address()
