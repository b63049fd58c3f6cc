"""Each kind of security, under the name that it has in a recording's file name."""

from collections.abc import Callable
from random import Random

from . import eap
from . import security as s


def _any_pmf(rng: Random, security: s.Security) -> s.Security:
    return security.with_pmf(rng.choice([0, 0, 0, 1, 2]))


def _protected(rng: Random) -> s.Security:
    return s.personal(rng).with_pmf(rng.choice([1, 2])) if rng.random() < 0.5 else s.sae(rng, rng.random() < 0.5)


def _personal(rng: Random) -> s.Security:
    return s.psk(rng) if rng.random() < 0.5 else _protected(rng)


SECURITIES: dict[str, Callable[[Random], s.Security]] = {
    "open": lambda _: s.Security(),
    "wep": lambda rng: s.wep(rng, shared=False),
    "wepshared": lambda rng: s.wep(rng, shared=True),
    "wpa1": lambda rng: s.as_wpa1(rng, s.personal(rng)),
    "wpa1eap": lambda rng: s.as_wpa1(rng, eap.any_method(rng)),
    "mixed": s.mixed,
    "psk": s.psk,
    "psk256": lambda rng: s.personal(rng, "WPA-PSK-SHA256").with_pmf(rng.choice([1, 2])),
    "pmf": lambda rng: s.personal(rng).with_pmf(1),
    "pmfreq": lambda rng: s.personal(rng).with_pmf(2),
    "gcmp": lambda rng: _personal(rng).with_cipher("GCMP"),
    "gcmp256": lambda rng: _personal(rng).with_cipher("GCMP-256"),
    "ccmp256": lambda rng: _personal(rng).with_cipher("CCMP-256"),
    "extkey": lambda rng: _personal(rng).on_ap(extended_key_id=rng.choice([1, 2])).on_supplicant(extended_key_id=1),
    "ocv": lambda rng: _protected(rng).both(ocv=1),
    "beaconprot": lambda rng: _protected(rng).both(beacon_prot=1),
    "sae": lambda rng: s.sae(rng, h2e=False),
    "saeh2e": lambda rng: s.sae(rng, h2e=True),
    "saeclog": lambda rng: s.sae(rng, rng.random() < 0.5).on_ap(anti_clogging_threshold=0),
    "saegroups": s.sae_other_group,
    "transsae": lambda rng: s.transition(rng, "SAE"),
    "transpsk": lambda rng: s.transition(rng, "WPA-PSK"),
    "owe": lambda _: s.owe(19),
    "owe20": lambda _: s.owe(20),
    "owe21": lambda _: s.owe(21),
    "owegroups": s.owe_other_group,
    "peap": lambda rng: _any_pmf(rng, eap.enterprise(rng, "PEAP")),
    "ttls": lambda rng: _any_pmf(rng, eap.enterprise(rng, "TTLS")),
    "tls": lambda rng: _any_pmf(rng, eap.enterprise(rng, "TLS")),
    "pwd": lambda rng: _any_pmf(rng, eap.enterprise(rng, "PWD")),
    "nak": lambda rng: _any_pmf(rng, eap.any_method(rng, nak=True)),
    "eap256": lambda rng: eap.any_method(rng, "WPA-EAP-SHA256").with_pmf(2),
    "suiteb": eap.suite_b,
    "fils": eap.fils,
    "ftpsk": lambda rng: s.fast_transition(rng, _any_pmf(rng, s.personal(rng, "FT-PSK")), "WPA-PSK"),
    "ftsae": lambda rng: s.fast_transition(rng, s.sae(rng, rng.random() < 0.5, "FT-SAE"), "SAE"),
    "fteap": lambda rng: s.fast_transition(rng, _any_pmf(rng, eap.any_method(rng, "FT-EAP")), "WPA-EAP"),
}
