"""What the failing scenarios share."""

from dataclasses import dataclass

from ..frames import refusals
from ..rig.client import Client
from ..rig.process import require
from ..rig.radio import Mac
from ..rig.world import World


@dataclass(frozen=True)
class Fault:
    """`station` is None when the fault is the BSS's own."""

    station: Mac | None
    bssid: Mac


def victim(w: World) -> Client:
    """A client that keeps one address, so that its label names one station."""
    client = w.add_client()
    client.keep_address()
    return client


def fault(w: World, client: Client) -> Fault:
    return Fault(client.radio.address, w.aps[0].bssid)


def give_up(w: World, client: Client) -> Fault:
    """The client may try again for a while before it is switched off."""
    w.bench.pause(*w.rng.choice([(0.3, 1), (2, 6), (10, 25)]))
    client.daemon.kill()
    return fault(w, client)


def refused_with(w: World, client: Client, status: int) -> None:
    """The client must report the status, and it must be the first refusal on the air."""
    client.daemon.expect(client.REFUSED.format(status))
    first_on_air(w, status)


def first_on_air(w: World, status: int) -> None:
    first = next(refusals(w.sniffer.frames()), None)
    require(first and first.value == status, f"status {status} to come first, not {first}")
