"""Healthy ways to arrive, to leave and to come back."""

import signal

from ..rig.client import Client
from ..rig.process import require
from ..rig.world import World, supplicant


def join(w: World) -> None:
    w.open()
    w.online()


def crowd(w: World) -> None:
    w.open()
    clients = [w.add_client() for _ in range(w.rng.randint(2, 4))]
    for client in clients:
        client.start()
        w.bench.pause(0, 0.3)
    for client in clients:
        client.daemon.expect(client.CONNECTED)
        client.confirm()
    for client in clients:
        w.settle(client)
    if w.bench.chance(0.5):
        leave(w, w.rng.choice(clients))


def leave(w: World, client: Client) -> None:
    with w.hostapd.expecting(f"AP-STA-DISCONNECTED {client.radio.address}"):
        client.disconnect()


def goodbye(w: World) -> None:
    w.open()
    client = w.online()
    with w.hostapd.expecting("AP-STA-DISCONNECTED"):
        w.rng.choice([client.disconnect, client.daemon.terminate, client.radio.release])()


def vanish(w: World) -> None:
    """The client walks away; its AP may notice before the recording ends."""
    noticed = w.bench.chance(0.7)
    if noticed:
        w.security.on_ap(ap_max_inactivity=w.rng.randint(5, 10))
    w.open(on_monitor=True)
    client = w.online()
    client.radio.in_range(False)
    client.daemon.expect(client.DISCONNECTED)
    client.daemon.kill()
    if noticed:
        w.hostapd.expect("deauthenticated due to inactivity")


def idle(w: World) -> None:
    """The AP drops a sleeping client, which comes back when it wakes."""
    w.security.on_ap(ap_max_inactivity=w.rng.randint(6, 10), skip_inactivity_poll=1)
    w.open()
    client = w.online()
    client.radio.enable_ipv6(False)
    client.ipv6 = False
    with client.joining():
        # A running wpa_supplicant would send keep-alives.
        client.daemon.signal(signal.SIGSTOP)
        w.hostapd.expect("deauthenticated due to inactivity")
        w.bench.pause(0.5, 5)
        client.daemon.signal(signal.SIGCONT)


def shutdown(w: World) -> None:
    w.open()
    client = w.online()
    with client.daemon.expecting(client.DISCONNECTED):
        w.hostapd.terminate()


def expel(client: Client, how: str) -> None:
    with client.joining():
        client.ap.control.do(how.format(client.radio.address))


def draw_expulsion(w: World) -> str:
    return w.rng.choice(
        [f"DEAUTHENTICATE {{}} reason={reason}" for reason in (1, 2, 3)]
        + [f"DISASSOCIATE {{}} reason={reason}" for reason in (1, 8)]
    )


def kick(w: World) -> None:
    w.open()
    client = w.online()
    expel(client, draw_expulsion(w))
    client.use_network(w.lan)


def come_back(w: World, client: Client) -> None:
    w.bench.pause(0.3, 5)
    with client.joining():
        client.reconnect()
    client.use_network(w.lan)


def reconnect(w: World) -> None:
    """The client leaves and returns, and authenticates in full."""
    w.open()
    client = w.online()
    leave(w, client)
    if not w.iwd:
        supplicant(client).control.do("PMKSA_FLUSH")
    come_back(w, client)


def pmksa(w: World) -> None:
    w.security.on_supplicant(mac_addr=0, preassoc_mac_addr=0)
    w.open()
    client = supplicant(w.online())
    cached = pmkids(client.control.ask("PMKSA"))
    leave(w, client)
    come_back(w, client)
    require(cached and pmkids(client.control.ask("PMKSA")) == cached, "the cached key to be used again")
    require(client.daemon.output.count("EAP-METHOD EAP vendor") <= 1, "no second EAP exchange")


def pmkids(listing: str) -> list[str]:
    return [line.split()[2] for line in listing.splitlines()[1:]]


def reassoc(w: World) -> None:
    w.security.on_network(ieee80211w=0).signs.clear()  # with PMF, the AP would first refuse with status 30
    w.security.on_ap(ieee80211w=0).on_supplicant(reassoc_same_bss_optim=w.rng.randrange(2), mac_addr=0)
    w.open()
    client = supplicant(w.online())
    with client.joining():
        client.control.do(w.rng.choice(["REASSOCIATE", "REATTACH"]))
    client.use_network(w.lan)


def wps(w: World) -> None:
    """Enrolment, which by design ends in an EAP-Failure, and then an ordinary join."""
    w.security.on_ap(wps_state=2, eap_server=1, ignore_broadcast_ssid=0, config_methods="push_button keypad")
    w.security.on_ap(device_name="Lab AP", manufacturer="Lab", device_type="6-0050F204-1")
    w.security.on_supplicant(mac_addr=0, preassoc_mac_addr=0, passive_scan=0, device_name="Lab client")
    w.open()
    client = supplicant(w.add_client())
    client.network.clear()
    client.start()
    client.await_control()
    on_ap, on_client = w.rng.choice([("WPS_PBC", "WPS_PBC"), ("WPS_PIN any 12345670", "WPS_PIN any 12345670")])
    with client.joining(), w.hostapd.expecting("WPS-SUCCESS"):
        w.aps[0].control.do(on_ap)
        client.control.do(on_client)
    w.settle(client)


def anqp(w: World) -> None:
    """The client asks the AP about its venue and operator before it joins."""
    w.security.on_ap(interworking=1, venue_group=2, venue_type=8, venue_name="eng:Lab", domain_name="lab.example")
    w.security.on_ap(ignore_broadcast_ssid=0).on_network(disabled=1).on_supplicant(interworking=1)
    w.open()
    client = supplicant(w.add_client())
    client.start()
    client.await_control()
    client.scan()
    with client.daemon.expecting("ANQP-QUERY-DONE .* result=SUCCESS"):
        client.control.do(f"ANQP_GET {w.aps[0].bssid} 258,268")
    with client.joining():
        client.control.do("ENABLE_NETWORK 0")
    w.settle(client)
