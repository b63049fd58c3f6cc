"""Joins that the AP refuses with a status code."""

from ..rig.client import Client
from ..rig.process import require, run, wait_until
from ..rig.world import World, supplicant
from .joins import leave
from .roaming import arrive, unvisited
from .verdict import Fault, fault, give_up, refused_with, victim

TKIP, CCMP, GCMP = "000fac02", "000fac04", "000fac08"
PSK, PSK_SHA256 = "000fac02", "000fac06"


def _turned_away(w: World, client: Client, status: int) -> Fault:
    client.start()
    refused_with(w, client, status)
    return give_up(w, client)


def full(w: World) -> Fault:
    places = w.rng.randint(1, 2)
    w.security.on_ap(max_num_sta=places)
    w.open()
    client = victim(w)
    for _ in range(places):
        w.online()
    return _turned_away(w, client, 17)


def closed(w: World) -> Fault:
    w.security.on_ap(max_num_sta=0)
    w.open()
    return _turned_away(w, victim(w), 17)


def _listen_only(w: World) -> None:
    # A barred client gets no probe response.
    w.security.on_supplicant(passive_scan=1).on_ap(ignore_broadcast_ssid=0, beacon_int=100).on_network(scan_ssid=0)


def deny(w: World) -> Fault:
    _listen_only(w)
    w.open()
    client = victim(w)
    w.aps[0].control.do(f"DENY_ACL ADD_MAC {client.radio.address}")
    return _turned_away(w, client, 1)


def allowlist(w: World) -> Fault:
    _listen_only(w)
    w.security.on_ap(macaddr_acl=1)
    w.open()
    return _turned_away(w, victim(w), 1)


def listen_interval(w: World) -> Fault:
    w.security.on_ap(max_listen_interval=0)
    w.open()
    return _turned_away(w, victim(w), 51)


def _misadvertise(w: World, status: int, group: str = CCMP, pairwise: str = CCMP, akm: str = PSK) -> Fault:
    """The AP advertises suites that it does not accept."""
    capabilities = "8c00" if akm == PSK_SHA256 else "0c00"
    w.security.on_ap(own_ie_override=f"30140100{group}0100{pairwise}0100{akm}{capabilities}")
    w.open()
    return _turned_away(w, victim(w), status)


def group(w: World) -> Fault:
    return _misadvertise(w, 41, group=TKIP)


def pairwise(w: World) -> Fault:
    w.security.on_network(pairwise="CCMP GCMP")
    return _misadvertise(w, 42, pairwise=GCMP)


def akm(w: World) -> Fault:
    w.security.on_network(key_mgmt="WPA-PSK WPA-PSK-SHA256", ieee80211w=1)
    return _misadvertise(w, 43, akm=PSK_SHA256)


def needs_pmf(w: World) -> Fault:
    w.security.on_ap(ieee80211w=2).on_network(ieee80211w=0)
    return _misadvertise(w, 31)


def _return_with_stale_key(w: World, client: Client) -> Fault:
    w.bench.pause(0.5, 3)
    client.reconnect()
    refused_with(w, client, 53)
    return fault(w, client)


def flush(w: World) -> Fault:
    w.open()
    client = w.online(victim(w))
    leave(w, client)
    client.ap.control.do("PMKSA_FLUSH")
    return _return_with_stale_key(w, client)


def cache_lost(w: World) -> Fault:
    w.open()
    client = w.online(victim(w))
    leave(w, client)
    w.hostapd.terminate()
    w.start_aps()
    return _return_with_stale_key(w, client)


def no_key_holder(w: World) -> Fault:
    """An FT roam to an AP that cannot fetch the client's key."""
    w.security.on_ap(r0kh=[], r1kh=[], pmk_r1_push=0)
    client = arrive(w)
    target = unvisited(w, client)
    client.roam(target)
    refused_with(w, client, 53)
    return Fault(client.radio.address, target.bssid)


def _open_with_clear_log(w: World, on_monitor: bool = False) -> Client:
    run("busybox dmesg -c")
    w.open(on_monitor=on_monitor)
    return w.online(victim(w))


def _told_to_come_back(w: World, client: Client) -> Fault:
    # The kernel handles status 30 itself.
    wait_until(lambda: "rejected association temporarily" in run("busybox dmesg -c"), "status 30")
    return fault(w, client)


def lost_deauth(w: World) -> Fault:
    client = _open_with_clear_log(w, on_monitor=True)
    client.radio.in_range(False)
    with client.daemon.expecting(client.DISCONNECTED):
        client.disconnect()
    w.bench.pause(0.5, 3)
    require(client.ap.serves(client.radio.address), "the AP to miss the deauthentication")
    client.radio.in_range(True)
    client.reconnect()
    return _told_to_come_back(w, client)


def twin(w: World) -> Fault:
    """A second device has the address of a connected one."""
    first = _open_with_clear_log(w)
    second = w.add_client(first.radio.address)
    second.keep_address()
    second.start()
    _told_to_come_back(w, second)
    return give_up(w, second)


def hasty(w: World) -> Fault:
    """The client associates again without saying goodbye."""
    client = _open_with_clear_log(w)
    supplicant(client).control.do("REASSOCIATE")
    return _told_to_come_back(w, client)
