"""Healthy moves between the access points of one network."""

from ..rig.client import Client
from ..rig.hostapd import AccessPoint
from ..rig.process import require, wait_until
from ..rig.world import World, supplicant

FT_AUTHENTICATION = r"authentication OK \(FT\)"


def arrive(w: World, aps: int = 2) -> Client:
    # Every AP must be in the first scan's results, and keys are cached for one address.
    w.site.hidden = False
    w.security.on_ap(ignore_broadcast_ssid=0).on_supplicant(mac_addr=0, preassoc_mac_addr=0, passive_scan=0)
    w.open(aps)
    return w.online()


def unvisited(w: World, client: Client) -> AccessPoint:
    return next(ap for ap in w.aps if ap.bssid not in [bssid for _, bssid in client.links])


def move(client: Client, target: AccessPoint) -> None:
    with client.joining():
        client.roam(target)
    require(client.ap is target, "the client to reach the other AP")


def authenticated_once(w: World) -> None:
    require(w.hostapd.output.count("CTRL-EVENT-EAP-SUCCESS ") == 1, "no second EAP exchange")


def roam(w: World) -> None:
    """With FT, over the air; otherwise with a full authentication."""
    w.security.on_ap(ft_over_ds=0)
    client = arrive(w, w.rng.choice([2, 2, 3]))
    for _ in w.aps[1:]:
        move(client, unvisited(w, client))
        client.use_network(w.lan)
        w.bench.pause(3, 8)
    if client.security.akm.startswith("FT-"):
        w.hostapd.expect(FT_AUTHENTICATION, timeout=0)


def roam_ds(w: World) -> None:
    w.security.on_ap(ft_over_ds=1)
    client = arrive(w)
    target = unvisited(w, client)
    with client.joining():
        if w.iwd:
            client.roam(target)
        else:
            supplicant(client).control.do(f"FT_DS {target.bssid}")
    require(client.ap is target, "the client to reach the other AP")
    require(
        f"{target.radio.interface}: STA {client.radio.address} IEEE 802.11: authentication OK" not in w.hostapd.output,
        "no authentication over the air",
    )
    client.use_network(w.lan)


def okc(w: World) -> None:
    w.security.on_ap(okc=1).on_network(proactive_key_caching=1)
    client = arrive(w)
    move(client, unvisited(w, client))
    authenticated_once(w)
    client.use_network(w.lan)


def preauth(w: World) -> None:
    """The client authenticates to the next AP through the present one."""
    w.security.on_ap(rsn_preauth=1, rsn_preauth_interfaces="br0")
    client = supplicant(arrive(w))
    target = unvisited(w, client)
    wait_until(lambda: target.bssid in client.control.ask("PMKSA"), "a key for the other AP")
    move(client, target)
    client.use_network(w.lan)


def neighbour(ap: AccessPoint) -> str:
    return f"neighbor={ap.bssid},0x0000,{ap.operating_class},{ap.channel},7,0301ff"


def btm(w: World) -> None:
    """802.11v: the AP steers the client to its neighbour."""
    w.security.on_ap(bss_transition=1)
    client = arrive(w)
    target = unvisited(w, client)
    urgency = w.rng.choice(["", "disassoc_imminent=1 disassoc_timer=100"]) if not w.iwd else "disassoc_imminent=1"
    with client.joining():
        client.ap.control.do(f"BSS_TM_REQ {client.radio.address} pref=1 abridged=1 {neighbour(target)} {urgency}")
    require(client.ap is target, "the client to reach the other AP")
    client.use_network(w.lan)


def btm_stay(w: World) -> None:
    """A transition request, or the client's own query, that names no better AP."""
    w.security.on_ap(bss_transition=1)
    w.open()
    client = supplicant(w.online())
    with w.hostapd.expecting("BSS-TM-RESP"):
        if w.bench.chance(0.5):
            client.control.do("WNM_BSS_QUERY 16")
        else:
            client.ap.control.do(f"BSS_TM_REQ {client.radio.address} valid_int=100")
    client.use_network(w.lan)
