"""The wired side: a bridge that joins the access points, and a router with DHCP, DNS and IPv6."""

from .bench import Bench
from .process import Process, run
from .radio import draw_mac

BRIDGE = "br0"
HOST_NAME = "www.lab.example"


class Lan:
    def __init__(self, bench: Bench) -> None:
        rng = bench.rng
        self._bench = bench
        self.subnet = f"{rng.choice(['192.168', '10.0', '10.42', '172.16'])}.{rng.randrange(255)}"
        self.gateway = f"{self.subnet}.{rng.choice([1, 1, 254])}"
        self.prefix = f"fd{rng.randrange(256):02x}:{rng.randrange(1 << 16):x}::" if bench.chance(0.4) else None
        self.options = [f"--dhcp-range={self.subnet}.20,{self.subnet}.200,{rng.choice(['10m', '1h', '12h', '7d'])}"]
        for share, option in [(0.85, "no-ping"), (0.6, "dhcp-authoritative"), (0.2, "dhcp-broadcast")]:
            self.options += [f"--{option}"] * bench.chance(share)

        run(f"busybox ip link add {BRIDGE} type bridge")
        bench.cleanup.callback(run, f"busybox ip link delete {BRIDGE}")
        run(f"busybox ip link set {BRIDGE} address {draw_mac(rng)} up")
        run(f"busybox ip address add {self.gateway}/24 dev {BRIDGE}")
        if self.prefix:
            run(f"ip address add {self.prefix}1/64 dev {BRIDGE} nodad")
            self.options += ["--enable-ra", f"--dhcp-range={self.prefix},ra-only"]

    def serve(self) -> Process:
        server = self._bench.spawn(
            *["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--leasefile-ro"],
            *["--log-facility=-", f"--interface={BRIDGE}", f"--address=/{HOST_NAME}/{self.gateway}"],
            *["--local=/lab.example/", *self.options],
        )
        server.expect("started, version")
        return server
