"""Healthy things that happen while a client stays with its AP."""

import signal

from ..rig.process import require, run
from ..rig.site import frequency
from ..rig.world import World, supplicant


def rekey_ptk(w: World) -> None:
    asked_by_client = not w.iwd and w.bench.chance(0.4)
    if asked_by_client:
        w.security.on_network(wpa_ptk_rekey=w.rng.randint(12, 18))
    w.open()
    client = w.online()
    with w.hostapd.expecting("pairwise key handshake completed"):
        if not asked_by_client:
            client.ap.control.do(f"REKEY_PTK {client.radio.address}")
    w.bench.pause(0.3, 1)
    client.use_network(w.lan)


def rekey_gtk(w: World) -> None:
    w.open()
    client = w.online()
    for _ in range(w.rng.randint(1, 2)):
        with w.hostapd.expecting("group key handshake completed"):
            client.ap.control.do("REKEY_GTK")
        w.bench.pause(1, 6)
    client.use_network(w.lan)


def reauth(w: World) -> None:
    w.open()
    client = w.online()
    with w.hostapd.expecting("(?s)EAP-SUCCESS.*pairwise key handshake completed"):
        # hostapd's own EAP server fails a reauthentication that the AP starts.
        supplicant(client).control.do("REAUTHENTICATE")
    w.bench.pause(0.3, 1)
    client.use_network(w.lan)


def measure(w: World) -> None:
    """802.11k: the AP asks for a beacon report, and the client for a neighbour report."""
    w.security.on_ap(rrm_neighbor_report=1, rrm_beacon_report=1)
    w.open()
    client = w.online()
    mode = w.rng.randrange(3)  # passive, active, from the table
    request = bytes([client.ap.operating_class, client.ap.channel, 0, 0, 120, 0, mode]) + b"\xff" * 6
    with w.hostapd.expecting("BEACON-RESP-RX"):
        client.ap.control.do(f"REQ_BEACON {client.radio.address} {request.hex()}")
    if not w.iwd:
        w.bench.pause(0.2, 3)
        with client.daemon.expecting("RRM-NEIGHBOR-REP-RECEIVED"):
            supplicant(client).control.do("NEIGHBOR_REP_REQUEST")


def csa(w: World) -> None:
    w.site.width = 20
    w.open(next_channel=True)
    client = w.online()
    target = frequency(w.site.channels[1])
    modes = [name for name, key in [("ht", "n"), ("vht", "ac"), ("he", "ax")] if w.site.settings[f"ieee80211{key}"]]
    options = f"bandwidth=20 center_freq1={target} {' '.join(modes)}" if modes else ""
    with w.hostapd.expecting(f"AP-CSA-FINISHED freq={target}"):
        client.ap.control.do(f"CHAN_SWITCH {w.rng.randint(3, 10)} {target} {options}{w.rng.choice(['', ' blocktx'])}")
    w.bench.pause(1, 2)
    client.use_network(w.lan)


def powersave(w: World) -> None:
    w.open()
    client = w.online()
    radio = client.radio
    address = radio.run(f"busybox ip -4 address show {radio.interface}").split("inet ")[1].split("/")[0]
    w.bench.cleanup.callback(radio.run, f"iw dev {radio.interface} set power_save off")
    radio.run(f"iw dev {radio.interface} set power_save on")
    for _ in range(w.rng.randint(2, 4)):
        w.bench.pause(0.5, 3)
        run(f"busybox ping -c 1 {address}")
    require(any(frame.dozing for frame in w.sniffer.frames()), "the client to doze")


def wnm_sleep(w: World) -> None:
    w.security.on_ap(wnm_sleep_mode=1)
    w.open()
    client = supplicant(w.online())
    for action, state in [("enter", True), ("exit", False)]:
        client.control.do(f"WNM_SLEEP {action}")
        w.bench.pause(1, 4)
        require(("[WNM_SLEEP_MODE]" in client.ap.entry(client.radio.address)) == state, f"sleep mode to {action}")


def scan(w: World) -> None:
    """The client looks around in the background, and the AP checks that it is still there."""
    w.open()
    client = supplicant(w.online())
    client.scan()
    w.bench.pause(0.5, 4)
    with w.hostapd.expecting("AP-STA-POLL-OK"):
        client.ap.control.do(f"POLL_STA {client.radio.address}")
    client.use_network(w.lan)


def renew(w: World) -> None:
    w.lan.options.append(f"--dhcp-option=option:T1,{w.rng.randint(12, 20)}")
    w.open()
    client = w.add_client()
    client.join()
    client.obtain_address()
    with w.router.expecting("DHCPACK"):
        client.use_network(w.lan)
        # udhcpc ignores the server's renewal time.
        if client.dhcp and client.dhcp.name == "busybox":
            client.dhcp.signal(signal.SIGUSR1)
