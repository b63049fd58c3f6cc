"""A client run by wpa_supplicant."""

import re

from .bench import Bench
from .client import Client
from .control import Control
from .hostapd import AccessPoint
from .process import Settings, render, require, wait_until
from .radio import Radio
from .security import Security
from .site import Site, frequency, sometimes


class Supplicant(Client):
    CONNECTED = "CTRL-EVENT-CONNECTED"
    DISCONNECTED = "CTRL-EVENT-DISCONNECTED"
    REFUSED = r"-REJECT .*status_code={}\b"

    def __init__(self, bench: Bench, radio: Radio, security: Security, aps: list[AccessPoint], site: Site) -> None:
        super().__init__(bench, radio, security, aps)
        rng = bench.rng
        self.control = Control(bench.folder / "supplicant" / radio.interface)
        self.settings: Settings = {
            "ctrl_interface": self.control.path.parent,
            "p2p_disabled": 1,
            "eapol_version": rng.choice([1, 2]),
            "freq_list": " ".join(str(frequency(channel)) for channel in site.channels[:3]),
            **sometimes(rng, 0.25, mac_addr=rng.choice([1, 2]), preassoc_mac_addr=rng.randrange(2)),
            **sometimes(rng, 0.15 * (not site.hidden), passive_scan=1),
            **sometimes(rng, 0.25, interworking=1, hs20=rng.randrange(2)),
            **sometimes(rng, 0.2, mbo_cell_capa=rng.choice([1, 2])),
        }
        self.network: Settings = {
            "ssid": site.ssid.hex(),
            "scan_ssid": int(site.hidden or bench.chance(0.3)),
            **sometimes(rng, 0.12, disable_ht=1, disable_vht=1),
            **sometimes(rng, 0.12, disable_vht=1),
            **sometimes(rng, 0.2, disable_sgi=1),
            **sometimes(rng, 0.2, ampdu_density=rng.choice([6, 7]), ampdu_factor=rng.randrange(4)),
            **sometimes(rng, 0.3, ht_mcs='"ff 00 00 00 00 00 00 00 00 00"'),
        }

    def keep_address(self) -> None:
        self.settings |= {"mac_addr": 0, "preassoc_mac_addr": 0}

    def start(self) -> None:
        text = render(self.settings | self.security.supplicant)
        if self.network:
            text += "network={\n" + render(self.network | self.security.network) + "}\n"
        settings = self.bench.write(f"{self.radio.interface}.conf", text)
        with self.radio.namespace():
            self.daemon = self.bench.spawn("wpa_supplicant", "-i", self.radio.interface, "-c", settings)

    def await_control(self) -> None:
        wait_until(self.control.path.exists, "wpa_supplicant's control socket")

    def join(self) -> None:
        super().join()
        state = self.control.ask("STATUS") + self.daemon.output
        for sign in self.security.signs:
            require(re.search(sign, state), f"wpa_supplicant to report /{sign}/")

    def disconnect(self) -> None:
        self.control.do("DISCONNECT")

    def reconnect(self) -> None:
        self.control.do("RECONNECT")

    def scan(self) -> None:
        found = self.radio.run(f"iw dev {self.radio.interface} scan flush freq {self.settings['freq_list']}")
        require(self._aps[0].bssid in found, "the scan to find the AP")

    def roam(self, target: AccessPoint) -> None:
        self.control.do(f"ROAM {target.bssid}")
