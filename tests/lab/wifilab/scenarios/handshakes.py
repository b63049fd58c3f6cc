"""Joins that fail in SAE, EAP, the 4-way handshake or DHCP."""

import select
import socket

from ..rig import eap
from ..rig.client import Client
from ..rig.process import PATIENCE, require
from ..rig.radio import Radio
from ..rig.world import World
from .verdict import Fault, fault, first_on_air, give_up, victim

# tc matches on the two octets of an EAPOL-Key frame's key information.
M1 = "match u8 0 0x01 at 5"
M2 = "match u8 1 0x03 at 5"
M3 = "match u8 0x40 0x40 at 6"
M4 = "match u8 3 0x03 at 5"
EAP_FAILURE = "CTRL-EVENT-EAP-FAILURE"
RADIUS_PORT = 1812


def _attempt(w: World) -> Client:
    w.open()
    client = victim(w)
    client.start()
    return client


def wrong(w: World) -> Fault:
    w.security.mistype_password()
    client = _attempt(w)
    if client.security.akm == "SAE":
        w.hostapd.expect("RX confirm")
        w.bench.pause(0.2, 0.3)
        require("AP-STA-CONNECTED" not in w.hostapd.output, "SAE to fail")
        first_on_air(w, 1)
    elif client.security.eap_users:
        w.hostapd.expect(EAP_FAILURE)
    else:
        w.hostapd.expect("(?s)POSSIBLE-PSK-MISMATCH.*(PTKSTART: Retry limit|deauthenticated|disassociated)")
    return give_up(w, client)


def _discard(w: World, radio: Radio, direction: str, message: str) -> None:
    radio.discard_eapol_key(direction, message)
    w.bench.cleanup.callback(radio.run, f"tc qdisc delete dev {radio.interface} clsact")


def _timed_out(w: World, client: Client, stalled_at: str) -> Fault:
    client.start()
    client.daemon.expect(client.DISCONNECTED)
    log = w.hostapd.output
    require("EAPOL-Key timeout" in log and "MISMATCH" not in log, "the AP to time out")
    require(("sending 3/4" in log) == (stalled_at == M3), "the handshake to stall at the chosen message")
    require(not w.aps[0].serves(client.radio.address), "the handshake to fail")
    return give_up(w, client)


def _lose_at_client(w: World, direction: str, message: str) -> Fault:
    # On the control port, EAPOL would bypass the filter.
    w.security.on_supplicant(driver_param="control_port=0")
    w.open()
    client = victim(w)
    _discard(w, client.radio, direction, message)
    return _timed_out(w, client, M1 if message in (M1, M2) else M3)


def m1_ignored(w: World) -> Fault:
    return _lose_at_client(w, "ingress", M1)


def m2_unsent(w: World) -> Fault:
    return _lose_at_client(w, "egress", M2)


def m3_ignored(w: World) -> Fault:
    return _lose_at_client(w, "ingress", M3)


def m4_unsent(w: World) -> Fault:
    return _lose_at_client(w, "egress", M4)


def no_m1(w: World) -> Fault:
    """The AP accepts the association and sends no key. Either side may lose patience first."""
    w.security.on_ap(driver_params="control_port=0", wpa_pairwise_update_count=w.rng.choice([4, 20]))
    w.open()
    _discard(w, w.aps[0].radio, "egress", M1)
    return _timed_out(w, victim(w), M1)


def _use_radius(w: World) -> None:
    w.security.on_ap(
        eap_server=0, auth_server_addr="127.0.0.1", auth_server_port=RADIUS_PORT, auth_server_shared_secret="lab"
    )


def _server_silent(w: World, client: Client) -> Fault:
    w.hostapd.expect("RADIUS: Resending RADIUS message")
    client.daemon.expect(client.DISCONNECTED, timeout=120)
    return give_up(w, client)


def mute(w: World) -> Fault:
    """The RADIUS server takes requests and never answers."""
    server = w.bench.cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    server.bind(("127.0.0.1", RADIUS_PORT))
    _use_radius(w)
    client = _attempt(w)
    require(select.select([server], [], [], PATIENCE)[0], "a RADIUS request")
    return _server_silent(w, client)


def unreachable(w: World) -> Fault:
    _use_radius(w)
    return _server_silent(w, _attempt(w))


def _client_objects(w: World) -> Fault:
    client = _attempt(w)
    client.daemon.expect("CTRL-EVENT-EAP-TLS-CERT-ERROR|Tunnel has disconnected with alert: (bad_cert|unknown_ca)")
    client.daemon.expect(client.DISCONNECTED)
    return give_up(w, client)


def unknown_server(w: World) -> Fault:
    eap.trust(w.security, "stranger")
    return _client_objects(w)


def misnamed_server(w: World) -> Fault:
    w.security.on_network(domain_match='"radius.other.example"')
    return _client_objects(w)


def unknown_client(w: World) -> Fault:
    eap.present(w.security, "stranger")
    client = _attempt(w)
    w.hostapd.expect(f"(?s)Certificate verification failed.*{EAP_FAILURE}")
    return give_up(w, client)


def _without_address(w: World, server_says: str) -> Fault:
    w.open()
    client = victim(w)
    client.start()
    w.hostapd.expect(f"AP-STA-CONNECTED {client.radio.address}")
    dhcp = client.ask_for_address()
    w.router.expect(server_says)
    w.bench.pause(15, 30)
    require("DHCPACK" not in w.router.output, "no lease")
    if dhcp is not client.daemon:
        dhcp.kill()
    return fault(w, client)


def no_offer(w: World) -> Fault:
    w.lan.options.append("--dhcp-ignore=tag:!known")
    return _without_address(w, "DHCPDISCOVER.* ignored")


def no_pool(w: World) -> Fault:
    """The server has addresses only for hosts that it knows."""
    w.lan.options[0] = f"--dhcp-range={w.lan.subnet}.0,static"
    return _without_address(w, "DHCPDISCOVER.* no address available")


def nak(w: World) -> Fault:
    w.lan.options.append("--dhcp-lease-max=0")
    return _without_address(w, "DHCPNAK")
