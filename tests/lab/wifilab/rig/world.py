"""One episode's network: a scenario adjusts `site`, `security` and `lan`, opens it, and adds clients."""

from copy import deepcopy

from . import hostapd
from .bench import Bench
from .catalogue import SECURITIES
from .client import Client
from .iwd import Iwd
from .lan import Lan
from .process import Process, require, run
from .radio import AP_RADIOS, CLIENT_RADIOS, Mac, draw_mac
from .site import draw_site, frequency
from .sniffer import Sniffer
from .supplicant import Supplicant


class World:
    sniffer: Sniffer
    hostapd: Process
    router: Process

    def __init__(self, bench: Bench, security: str, iwd: bool) -> None:
        self.bench = bench
        self.rng = bench.rng
        self.iwd = iwd
        self.security = SECURITIES[security](self.rng)
        self.site = draw_site(self.rng, self.security.legacy, may_hide=not iwd)
        self.aps: list[hostapd.AccessPoint] = []
        self.clients: list[Client] = []
        run(f"iw reg set {self.site.country}")
        self.lan = Lan(bench)

    def open(self, aps: int = 1, *, next_channel: bool = False, on_monitor: bool = False) -> None:
        """Starts the network and the recording.

        `next_channel` records the site's second channel too. `on_monitor` rules out the
        simulator's tap, which would still hear a radio that has gone out of range.
        """
        channels = self.site.channels[:aps] if self.bench.chance(0.4) else self.site.channels[:1] * aps
        if aps > 1:
            self.site.width = 20  # hostapd would swap primary channels to suit its neighbour
        for radio, channel in zip(AP_RADIOS, channels, strict=False):
            self.aps.append(hostapd.AccessPoint(self.bench, radio, channel))
        self.start_aps()
        self.router = self.lan.serve()
        heard = {frequency(channel) for channel in channels + self.site.channels[1:2] * next_channel}
        self.sniffer = Sniffer(heard, tap=len(heard) > 1 or (not on_monitor and self.bench.chance(0.3)))
        self.bench.cleanup.callback(self.sniffer.close)
        self.bench.pause(0.2, 1.2)

    def start_aps(self) -> None:
        self.hostapd = hostapd.start(self.bench, self.aps, self.site, self.security)

    def add_client(self, address: Mac | None = None) -> Client:
        """A client that has yet to start. In an iwd episode, the first one runs iwd."""
        radio = CLIENT_RADIOS[len(self.clients)]
        radio.prepare(address or draw_mac(self.rng), self.rng)
        self.bench.cleanup.callback(radio.release)
        kind = Iwd if self.iwd and not self.clients else Supplicant
        self.clients.append(kind(self.bench, radio, deepcopy(self.security), self.aps, self.site))
        return self.clients[-1]

    def online(self, client: Client | None = None) -> Client:
        """A client that has joined, has an address and has used the network."""
        client = client or self.add_client()
        client.join()
        self.settle(client)
        return client

    def settle(self, client: Client) -> None:
        require(client.negotiated_its_akm(), f"the AP to report {client.security.akm}")
        if self.iwd or self.bench.chance(0.9):
            client.obtain_address()
        else:
            radio = client.radio
            radio.run(f"busybox ip address add {self.lan.subnet}.{radio.index}/24 dev {radio.interface}")
        client.use_network(self.lan)
        self.bench.pause(0.1, 2)


def supplicant(client: Client) -> Supplicant:
    if not isinstance(client, Supplicant):
        raise TypeError("this scenario needs wpa_supplicant: remove its iwd variant from the plan")
    return client
