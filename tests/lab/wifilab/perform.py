"""Runs in the guest: performs the episodes that the host asked for, and leaves the confirmed ones in the share."""

import json
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from . import frames
from .episode import HEALTHY, Episode, Row
from .paths import SHARE
from .rig import boot
from .rig.bench import Bench
from .rig.process import Unmet, require
from .rig.world import World
from .scenarios import handshakes, instability, joins, refusals, roaming, upkeep
from .scenarios.verdict import Fault

MODULES = [joins, upkeep, roaming, refusals, handshakes, instability]
AP_TROUBLE = (
    r"PSK-MISMATCH|sending [13]/4.*\n.*EAPOL-Key timeout|handshake failed|EAP-TIMEOUT|EAP-RETRANSMIT|OCV-FAILURE"
)
# Longer than any of a detector's timers.
TAIL_SECONDS = 16
# For this long, the kernel would offer a client the access points of the episode before.
SCAN_CACHE_SECONDS = 31


def scenario(name: str) -> Callable[[World], Fault | None]:
    found: set[Callable[[World], Fault | None]] = {getattr(m, name) for m in MODULES if hasattr(m, name)}
    (function,) = found
    return function


def healthy_rows(episode: Episode, w: World, refused: list[frames.Refusal]) -> list[Row]:
    trouble = re.search(AP_TROUBLE, w.hostapd.output)
    require(not trouble, f"no trouble at the AP, but it said {trouble and trouble[0]}")
    require(all(client.joined_only_when_told() for client in w.clients), "no join beyond the scenario's own")
    # The kernel gets past status 30 without telling either daemon, so the air has the last word.
    unexplained = [r for r in refused if not (episode.scenario == "wps" and r.field == frames.EAP_FIELD)]
    require(not unexplained, f"no refusal on the air, but found {unexplained[:1]}")
    links = dict.fromkeys(link for client in w.clients for link in client.links)
    return [Row(episode.path, station, bssid, HEALTHY) for station, bssid in links]


def fault_row(episode: Episode, fault: Fault, refused: list[frames.Refusal]) -> Row:
    row = Row(episode.path, fault.station or "-", fault.bssid, episode.label)
    first = next((refusal for refusal in refused if refusal.station == fault.station), None)
    return row._replace(frame=str(first.frame), field=first.field) if first else row


def perform(episode: Episode, bench: Bench) -> None:
    w = World(bench, episode.security, episode.iwd)
    fault = scenario(episode.scenario)(w)
    time.sleep(TAIL_SECONDS if episode.purpose != "train" or bench.chance(0.25) else bench.rng.uniform(0.5, 4))
    heard = w.sniffer.frames()
    refused = list(frames.refusals(heard))
    rows = [fault_row(episode, fault, refused)] if fault else healthy_rows(episode, w, refused)
    (SHARE / f"{episode.name}.pcap").write_bytes(frames.pcap(heard))
    (SHARE / f"{episode.name}.json").write_text(json.dumps(rows))


def main() -> None:
    boot.prepare()
    episodes = [Episode(**fields) for fields in json.loads((SHARE / "episodes").read_text())]
    for number, episode in enumerate(episodes, 1):
        time.sleep(SCAN_CACHE_SECONDS)
        with TemporaryDirectory() as folder, ExitStack() as cleanup:
            bench = Bench(Random(episode.name), Path(folder), cleanup)
            try:
                perform(episode, bench)
                outcome = "kept"
            except (Unmet, OSError) as error:
                outcome = f"DROPPED: {error}"
                (SHARE / f"{episode.name}.log").write_text(f"{outcome}\n{bench.post_mortem()}")
        print(f"{number}/{len(episodes)} {episode.name} {outcome}")


if __name__ == "__main__":
    main()
