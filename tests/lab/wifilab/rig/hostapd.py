"""The access points of one network."""

from collections.abc import Sequence

from .bench import Bench
from .control import Control
from .lan import BRIDGE
from .process import Process, Settings, render
from .radio import Mac, Radio, draw_mac
from .security import Security
from .site import Site


class AccessPoint:
    def __init__(self, bench: Bench, radio: Radio, channel: int) -> None:
        self.radio = radio
        self.channel = channel
        self.bssid = draw_mac(bench.rng)
        self.control = Control(bench.folder / "hostapd" / radio.interface)
        radio.prepare(self.bssid, bench.rng)
        bench.cleanup.callback(radio.release)

    @property
    def nas_identifier(self) -> str:
        return self.bssid.replace(":", "")

    @property
    def operating_class(self) -> int:
        return 81 if self.channel < 14 else 115 if self.channel < 149 else 124

    def entry(self, station: Mac) -> str:
        return self.control.ask(f"STA {station}")

    def serves(self, station: Mac) -> bool:
        return "[AUTHORIZED]" in self.entry(station)


def key_holders(aps: Sequence[AccessPoint]) -> Settings:
    key = "5a" * 32
    return {
        "r0kh": [f"{ap.bssid} {ap.nas_identifier} {key}" for ap in aps],
        "r1kh": [f"{ap.bssid} {ap.bssid} {key}" for ap in aps],
    }


def start(bench: Bench, aps: Sequence[AccessPoint], site: Site, security: Security) -> Process:
    """One process runs them all, which lets them share cached and FT keys."""
    files = []
    for ap in aps:
        settings: Settings = {
            "interface": ap.radio.interface,
            "bridge": BRIDGE,
            "ctrl_interface": ap.control.path.parent,
            "logger_syslog": 0,
            "logger_stdout": -1,
            "logger_stdout_level": 0,
            "nas_identifier": ap.nas_identifier,
            **site.on_channel(ap.channel),
        }
        if security.eap_users:
            settings["eap_user_file"] = bench.write("eap-users", security.eap_users)
        if "mobility_domain" in security.ap:
            settings |= key_holders(aps)
        files.append(bench.write(f"{ap.radio.interface}.conf", render(settings | security.ap)))
    process = bench.spawn("hostapd", *files)
    for ap in aps:
        process.expect(f"{ap.radio.interface}: AP-ENABLED")
    return process
