"""Which episodes are recorded.

Each scenario lists its kinds of security: `sae+iwd` uses iwd, and `sae*3` is three episodes.
"""

import zlib
from collections.abc import Iterator

from .episode import HEALTHY, Episode
from .rig.catalogue import SECURITIES

IWD_JOINS = "open wpa1 mixed psk psk256 pmf pmfreq sae saeh2e saeclog saegroups transsae owe owegroups ocv extkey"

TRAIN = {
    "join": " ".join(
        [f"{name}*3" for name in SECURITIES]
        + [f"{name}+iwd" for name in IWD_JOINS.split()]
        + ["open*5 peap*2 peap+iwd*2 ttls+iwd*2 tls+iwd pwd+iwd nak+iwd open+iwd*2 saeh2e+iwd"]
    ),
    "crowd": "open*3 psk*2 mixed sae saeclog transsae owe peap ttls psk+iwd open+iwd",
    "goodbye": "open*3 wep wpa1 psk*3 pmf pmfreq sae*2 saeh2e owe peap tls ftpsk open+iwd psk+iwd sae+iwd peap+iwd",
    "vanish": "open*2 wpa1 psk*2 pmf sae owe peap psk+iwd",
    "idle": "open*2 psk*2 pmf sae peap psk+iwd",
    "shutdown": "open*2 mixed psk*2 pmfreq sae ttls psk+iwd",
    "kick": "open*2 wepshared psk*3 pmf sae saeh2e owe peap ttls open+iwd psk+iwd",
    "reconnect": "open*2 wpa1 psk*2 sae saeh2e peap*2 tls ttls ftpsk psk+iwd",
    "pmksa": "sae*3 saeh2e*3 transsae owe*2 owe20 peap*3 ttls*2 tls pwd eap256 suiteb*2 fils*5",
    "reassoc": "open*2 wpa1 mixed psk*3 peap*2 ttls",
    "wps": "psk*5",
    "anqp": "open peap*2 ttls",
    "rekey_ptk": "wpa1 mixed psk*2 pmf extkey*2 sae owe peap",
    "rekey_gtk": "wpa1 mixed psk*2 pmf beaconprot sae peap psk+iwd",
    "reauth": "peap*2 ttls tls pwd",
    "measure": "open*3 psk*3 sae peap psk+iwd",
    "csa": "open*2 psk*3 ocv sae peap psk+iwd",
    "powersave": "open*2 psk*2 sae peap psk+iwd",
    "wnm_sleep": "open psk pmf",
    "scan": "open psk*2 sae peap",
    "renew": "open*5 psk sae open+iwd",
    "roam": "open*2 mixed psk*3 pmf sae*2 saeh2e owe peap*2 tls ftpsk*6 ftsae*5 fteap*5 "
    "psk+iwd sae+iwd ftpsk+iwd*2 ftsae+iwd fteap+iwd",
    "roam_ds": "ftpsk*4 ftsae*3 fteap*3 ftpsk+iwd",
    "okc": "peap*3 ttls tls eap256",
    "preauth": "peap*2 ttls",
    "btm": "open*2 psk*3 sae ftpsk*2 fteap psk+iwd",
    "btm_stay": "open psk*2 sae",
}

CHECK = {
    HEALTHY: {
        "join": "open wep wepshared wpa1 mixed psk psk256 pmfreq gcmp256 extkey ocv beaconprot sae saeh2e saeclog "
        "saegroups transpsk owe owe21 owegroups peap ttls tls pwd nak suiteb open+iwd psk+iwd sae+iwd peap+iwd",
        "crowd": "open psk",
        "goodbye": "psk sae",
        "vanish": "psk pmf",
        "idle": "psk",
        "shutdown": "psk",
        "kick": "psk sae",
        "reconnect": "psk+iwd",
        "pmksa": "sae peap fils",
        "reassoc": "psk",
        "wps": "psk",
        "anqp": "peap",
        "rekey_ptk": "psk",
        "rekey_gtk": "sae",
        "reauth": "peap",
        "measure": "psk",
        "csa": "psk",
        "powersave": "psk",
        "renew": "open",
        "roam": "psk ftpsk ftsae fteap",
        "roam_ds": "ftpsk",
        "okc": "peap",
        "btm": "psk",
    },
    "bad_password": {"wrong": "wpa1 psk ftpsk sae peap ttls psk+iwd saeh2e+iwd"},
    "eapol_timeout": {
        "no_m1": "psk sae peap",
        "m1_ignored": "psk owe",
        "m2_unsent": "pmf",
        "m3_ignored": "sae",
        "m4_unsent": "psk",
    },
    "invalid_pmkid": {"flush": "sae saeh2e transsae", "cache_lost": "sae", "no_key_holder": "ftsae fteap"},
    "ap_full": {"full": "open psk sae peap psk+iwd", "closed": "owe mixed"},
    "rejected_temporarily": {"lost_deauth": "pmf sae eap256", "twin": "pmfreq", "hasty": "pmf psk256"},
    "security_mismatch": {"group": "psk", "pairwise": "psk*2", "akm": "psk", "needs_pmf": "pmfreq"},
    "refused": {"deny": "psk sae", "allowlist": "open peap", "listen_interval": "psk open"},
    "auth_server_timeout": {"mute": "peap ttls tls peap+iwd", "unreachable": "peap pwd"},
    "certificate_rejected": {
        "unknown_server": "peap ttls tls peap+iwd",
        "misnamed_server": "peap",
        "unknown_client": "tls*2",
    },
    "dhcp_failed": {"no_offer": "open*3 open+iwd", "nak": "open*3"},
    "deauth_loop": {"kicks": "open psk*2 sae peap psk+iwd"},
    "stale_association": {"restart": "open psk*2", "forgotten": "open psk peap pmf"},
    "roam_flapping": {"flap": "open psk*2 ftpsk peap"},
    "bss_changed": {"downgrade": "psk sae peap", "upgrade": "open psk", "hop": "open psk sae"},
}

# The faults that the study's classifiers learn from. No entry is also in CHECK, and where a label has two scenarios
# that reach the same failure by different means, one is missing altogether.
STUDY = {
    "bad_password": {"wrong": "mixed*2 pmf*2 psk256 saeh2e*2 transsae nak*2 eap256*2 wpa1eap sae+iwd peap+iwd pmf+iwd"},
    "eapol_timeout": {
        "no_m1": "wpa1 pmf owe ttls saeh2e",
        "m1_ignored": "mixed pmf sae peap psk256",
        "m3_ignored": "psk*2 pmf ttls",
        "m4_unsent": "mixed pmf sae peap",
    },
    "invalid_pmkid": {"flush": "saeclog*3 saegroups*3 ftsae*3", "no_key_holder": "ftpsk*4"},
    "ap_full": {"full": "wpa1 mixed pmf owe saeh2e ttls open+iwd sae+iwd"},
    "rejected_temporarily": {"lost_deauth": "pmfreq*2 psk256 saeh2e*2 owe", "twin": "pmf*2 sae psk256"},
    "security_mismatch": {"group": "pmf*3", "pairwise": "pmf*3", "akm": "pmf*3", "needs_pmf": "pmf*3"},
    "refused": {"deny": "open mixed pmf saeh2e owe ttls", "listen_interval": "pmf sae peap wpa1"},
    "auth_server_timeout": {"mute": "pwd*2 nak*2 eap256*2 wpa1eap ttls+iwd tls+iwd"},
    "certificate_rejected": {
        "unknown_server": "suiteb*2 eap256*3 wpa1eap*2 fteap*2 ttls+iwd tls+iwd",
        "unknown_client": "suiteb*3 tls+iwd*2",
    },
    "dhcp_failed": {"no_pool": "open*4 open+iwd*2", "nak": "open+iwd"},
    "deauth_loop": {"kicks": "wpa1 mixed pmf pmfreq owe saeh2e ttls open+iwd sae+iwd"},
    "stale_association": {"forgotten": "wep wpa1 mixed*2 pmfreq sae owe ttls*2 psk256"},
    "roam_flapping": {"flap": "mixed*2 wpa1 ttls*2 fteap*2 wep"},
}
# Healthy scenarios of TRAIN that the study leaves out.
UNSTUDIED = {"crowd", "vanish", "powersave", "measure", "okc", "rekey_gtk"}
# No seed is shared between two sets.
FIRST_SEED = {"check": 1000, "train": 10000, "study": 20000}


def _expand(purpose: str, label: str, scenarios: dict[str, str]) -> Iterator[Episode]:
    for scenario, entries in scenarios.items():
        counts: dict[str, int] = {}
        for entry in entries.split():
            kind, _, count = entry.partition("*")
            counts[kind] = counts.get(kind, 0) + int(count or 1)
        for kind, total in counts.items():
            # A seed depends on no other entry, so editing the plan leaves the other episodes as they are.
            first = zlib.crc32(f"{scenario} {kind}".encode()) % 8000 + FIRST_SEED[purpose]
            for seed in range(first, first + total):
                yield Episode(purpose, label, scenario, kind.removesuffix("+iwd"), kind.endswith("+iwd"), seed)


def episodes() -> list[Episode]:
    planned = list(_expand("train", HEALTHY, TRAIN))
    for purpose, labels in [("check", CHECK), ("study", STUDY)]:
        for label, scenarios in labels.items():
            planned += _expand(purpose, label, scenarios)
    return planned
