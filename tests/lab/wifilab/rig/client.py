"""What a client does whichever daemon runs its radio."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from ..paths import LEASE_SCRIPT
from .bench import Bench
from .hostapd import AccessPoint
from .lan import HOST_NAME, Lan
from .process import Process, require, wait_until
from .radio import Mac, Radio
from .security import AKM_SUITES, Security


class Client(ABC):
    CONNECTED: str
    DISCONNECTED: str
    REFUSED: str
    daemon: Process
    ap: AccessPoint

    def __init__(self, bench: Bench, radio: Radio, security: Security, aps: list[AccessPoint]) -> None:
        self.bench = bench
        self.radio = radio
        self.security = security
        self.links: list[tuple[Mac, Mac]] = []
        self.ipv6 = bench.chance(0.6)
        self.dhcp: Process | None = None
        self._aps = aps
        radio.enable_ipv6(self.ipv6)

    @abstractmethod
    def start(self) -> None:
        """Starts the daemon, which joins by itself."""

    @abstractmethod
    def keep_address(self) -> None:
        """Turns MAC randomisation off. Call it before `start`."""

    @abstractmethod
    def disconnect(self) -> None: ...

    @abstractmethod
    def reconnect(self) -> None: ...

    @abstractmethod
    def roam(self, target: AccessPoint) -> None: ...

    def join(self) -> None:
        self.start()
        self.daemon.expect(self.CONNECTED)
        self.confirm()

    @contextmanager
    def joining(self) -> Iterator[None]:
        """The block must make the client join again, here or at another AP."""
        with self.daemon.expecting(self.CONNECTED):
            yield
        self.confirm()

    def confirm(self) -> None:
        """Finds the AP that the kernel has joined, and checks that this AP agrees."""
        link, address = self.radio.run(f"iw dev {self.radio.interface} link"), self.radio.address
        joined = [ap for ap in self._aps if ap.bssid in link]
        require(joined, "the client to be associated")
        self.ap = joined[0]
        wait_until(lambda: self.ap.serves(address), "the AP to authorise the client", 2)
        self.links.append((address, self.ap.bssid))

    def negotiated_its_akm(self) -> bool:
        suite = AKM_SUITES.get(self.security.akm)
        return not suite or bool(re.search(rf"AKMSuiteSelector=[-\w]+-{suite}\n", self.ap.entry(self.radio.address)))

    def joined_only_when_told(self) -> bool:
        return len(re.findall(self.CONNECTED, self.daemon.output)) == len(self.links)

    def ask_for_address(self) -> Process:
        rng, interface, script = self.bench.rng, self.radio.interface, LEASE_SCRIPT
        name = f"{rng.choice(['laptop', 'phone', 'sensor', 'printer'])}-{rng.randrange(1000)}"
        if self.bench.chance(0.35):
            settings = self.bench.write(f"{interface}.dhclient", f'send host-name "{name}";\n')
            leases = self.bench.write(f"{interface}.leases", "")
            command = f"dhclient -d --no-pid -sf {script} -cf {settings} -lf {leases} {interface}"
        else:
            options = rng.sample(["-B", "-C", f"-x hostname:{name}", "-O ntpsrv", "-a"], rng.randrange(3))
            command = f"busybox udhcpc -f -i {interface} -s {script} {' '.join(options)}"
        with self.radio.namespace():
            self.dhcp = self.bench.spawn(*command.split())
        return self.dhcp

    def obtain_address(self) -> None:
        self.ask_for_address().expect("bound to|lease of")
        self.await_address()

    def await_address(self) -> None:
        wait_until(lambda: self.radio.run(f"busybox ip -4 address show {self.radio.interface}"), "an IPv4 address")

    def use_network(self, lan: Lan) -> None:
        """Some ordinary traffic, always with a ping that must be answered."""
        rng, interface = self.bench.rng, self.radio.interface
        ping = f"-c {rng.randint(1, 3)} -i 0.{rng.randint(1, 9)} -s {rng.choice([16, 32, 56, 56, 120])}"
        commands = [f"ping {ping} {lan.gateway}"]
        commands += [f"nslookup -type=a {HOST_NAME} {lan.gateway}"] * self.bench.chance(0.6)
        commands += [f"arping -c 1 -I {interface} {lan.gateway}"] * self.bench.chance(0.15)
        rng.shuffle(commands)
        for command in commands:
            self.radio.run(f"busybox {command}")
        if self.ipv6 and lan.prefix:
            show = f"ip -6 address show {interface} scope link -tentative"
            wait_until(lambda: self.radio.run(show), "an IPv6 address")
            self.radio.run(f"busybox ping6 -c 1 -I {interface} ff02::1")
