"""Faults of a client that has joined, and of the BSS itself."""

from ..rig.catalogue import SECURITIES
from ..rig.client import Client
from ..rig.process import require
from ..rig.world import World
from .joins import draw_expulsion, expel
from .roaming import arrive, move
from .verdict import Fault, fault, victim


def kicks(w: World) -> Fault:
    w.open()
    client = w.online(victim(w))
    how = draw_expulsion(w)
    for _ in range(w.rng.randint(5, 8)):
        expel(client, how)
        w.bench.pause(0.3, 3)
    return fault(w, client)


def _talk_to_a_stranger(w: World, client: Client) -> Fault:
    # With PMF the client ignores the AP's unprotected reason 7, and leaves when its SA Query goes unanswered.
    with client.radio.namespace():
        w.bench.spawn("busybox", "ping", "-c", "10", "-i", "0.5", w.lan.gateway)
    client.daemon.expect(f"{client.DISCONNECTED} .* reason={'2' if client.security.pmf else '[67]'}\\b")
    return fault(w, client)


def restart(w: World) -> Fault:
    """The AP crashes and is back before its client gives up on it."""
    w.security.on_ap(broadcast_deauth=0, beacon_int=200)
    w.site.width = 20  # a bonded channel would cost a scan at start
    w.open(on_monitor=True)
    client = w.online(victim(w))
    w.hostapd.kill()
    w.start_aps()
    return _talk_to_a_stranger(w, client)


def forgotten(w: World) -> Fault:
    w.open()
    client = w.online(victim(w))
    client.ap.control.do(f"DEAUTHENTICATE {client.radio.address} tx=0")
    return _talk_to_a_stranger(w, client)


def flap(w: World) -> Fault:
    w.security.on_network(ieee80211w=0).signs.clear()  # with PMF, going back would meet status 30
    client = arrive(w)
    for _ in range(w.rng.randint(6, 10)):
        move(client, next(ap for ap in w.aps if ap is not client.ap))
        w.bench.pause(0.5, 2.5)
    return Fault(client.radio.address, client.ap.bssid)


def _run_for_a_while(w: World, next_channel: bool = False) -> None:
    w.site.width = 20
    w.open(next_channel=next_channel)
    if w.bench.chance(0.5):
        w.online()
    w.bench.pause(10, 20)
    w.hostapd.terminate()


def _change_security(w: World, name: str) -> Fault:
    _run_for_a_while(w)
    w.security = SECURITIES[name](w.rng)
    w.start_aps()
    offered = w.aps[0].control.ask("GET_CONFIG")
    require(("key_mgmt" not in offered) if name == "open" else w.security.akm in offered, f"the AP to offer {name}")
    return Fault(None, w.aps[0].bssid)


def downgrade(w: World) -> Fault:
    return _change_security(w, "open" if w.security.akm == "WPA-PSK" else "psk")


def upgrade(w: World) -> Fault:
    return _change_security(w, "sae" if w.security.akm == "WPA-PSK" else "psk")


def hop(w: World) -> Fault:
    """The BSS turns up on another channel with no announcement."""
    _run_for_a_while(w, next_channel=True)
    ap = w.aps[0]
    ap.channel = w.site.channels[1]
    w.start_aps()
    require(f"\nchannel={ap.channel}\n" in ap.control.ask("STATUS"), "the AP to use the other channel")
    return Fault(None, ap.bssid)
