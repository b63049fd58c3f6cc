"""Runs in the guest: the body of `live_test`."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import mkdtemp

from .paths import HOST_ROOT
from .rig import boot
from .rig.bench import Bench
from .rig.process import Process, Unmet, require, wait_until
from .rig.radio import MONITOR
from .rig.world import World
from .scenarios.verdict import victim

CAUSE = "bad_password"
# Inside the guest, which has no network beyond its radios.
METRICS = ("127.0.0.1", 9811)
DAEMON_LOG = Path("/run/airlint.log")


def ready(daemon: Process) -> bool:
    require(daemon.running, "the daemon to keep running")
    with socket.socket() as connection:
        connection.settimeout(10)
        try:
            connection.connect(METRICS)
            connection.sendall(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
            return b" 200 " in connection.recv(32)
        except OSError:
            return False


def check(bench: Bench, program: str) -> str:
    """Returns the alerts that the daemon printed."""
    w = World(bench, "psk", iwd=False)
    w.open(on_monitor=True)
    # Only stdout is judged: the log might name a cause or a station too.
    command = f'exec "$0" run -i {MONITOR.interface} --data-dir /run/airlint 2>{DAEMON_LOG}'
    daemon = bench.spawn("chroot", HOST_ROOT, "/bin/sh", "-c", command, program)
    wait_until(lambda: ready(daemon), "the daemon to become ready", timeout=300)

    w.online()
    bench.pause(5, 5)
    require(CAUSE not in daemon.output, f"no {CAUSE} alert for the right password")

    w.security.mistype_password()
    client = victim(w)
    station = client.radio.address
    with daemon.expecting(f"(?s){CAUSE}.*{station}|{station}.*{CAUSE}"):
        client.start()
        w.hostapd.expect(f"POSSIBLE-PSK-MISMATCH {station}")
    return daemon.output


def main() -> int:
    boot.prepare()
    DAEMON_LOG.touch()
    with ExitStack() as cleanup:
        bench = Bench(Random(1), Path(mkdtemp()), cleanup)
        try:
            print(f"{check(bench, sys.argv[1])}PASSED: the daemon reported {CAUSE} for the right station")
        except Unmet as error:
            print(f"{bench.post_mortem()}== the daemon's log\n{DAEMON_LOG.read_text()}FAILED: {error}")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
