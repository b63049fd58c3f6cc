"""Matching security settings for hostapd, wpa_supplicant and iwd, and the kinds that use no EAP."""

from dataclasses import dataclass, field
from random import Random
from typing import Self

from .process import Settings
from .site import sometimes

# The last octet of each suite selector, by which hostapd reports what a client negotiated.
AKM_SUITES = {
    "WPA-EAP": 1,
    "WPA-PSK": 2,
    "FT-EAP": 3,
    "FT-PSK": 4,
    "WPA-EAP-SHA256": 5,
    "WPA-PSK-SHA256": 6,
    "SAE": 8,
    "FT-SAE": 9,
    "WPA-EAP-SUITE-B-192": 12,
    "FILS-SHA256": 14,
    "FILS-SHA384": 15,
    "OWE": 18,
}


@dataclass
class Security:
    ap: Settings = field(default_factory=dict)
    network: Settings = field(default_factory=lambda: {"key_mgmt": "NONE"})
    supplicant: Settings = field(default_factory=dict)
    iwd_kind: str = "open"
    iwd: Settings = field(default_factory=dict)
    eap_users: str = ""
    legacy: bool = False
    # Patterns that wpa_supplicant's status and output must show once it has joined.
    signs: list[str] = field(default_factory=list)

    @property
    def akm(self) -> str:
        return str(self.network["key_mgmt"])

    @property
    def pmf(self) -> bool:
        return bool(self.ap.get("ieee80211w") and self.network.get("ieee80211w"))

    def both(self, **settings: object) -> Self:
        self.ap |= settings
        self.network |= settings
        return self

    def on_ap(self, **settings: object) -> Self:
        self.ap |= settings
        return self

    def on_network(self, **settings: object) -> Self:
        self.network |= settings
        return self

    def on_supplicant(self, **settings: object) -> Self:
        self.supplicant |= settings
        return self

    def showing(self, *signs: str) -> Self:
        self.signs += signs
        return self

    def with_pmf(self, level: int) -> Self:
        return self.both(ieee80211w=level).showing("pmf=[12]") if level else self

    def with_cipher(self, cipher: str) -> Self:
        self.on_ap(rsn_pairwise=cipher, group_cipher=cipher).on_network(pairwise=cipher, group=cipher)
        return self.showing(f"pairwise_cipher={cipher}\n")

    def mistype_password(self) -> None:
        for key in {"psk", "password", "wep_key0"} & self.network.keys():
            self.network[key] = '"?' + str(self.network[key])[2:]
        for key in self.iwd:
            if key.endswith(("Passphrase", "Password")):
                self.iwd[key] = f"?{self.iwd[key]}"


def rsn(akm: str) -> Security:
    return Security({"wpa": 2, "wpa_key_mgmt": akm, "rsn_pairwise": "CCMP"}, {"key_mgmt": akm})


def personal(rng: Random, akm: str = "WPA-PSK") -> Security:
    passphrase = rng.randbytes(rng.randint(4, 12)).hex()
    security = rsn(akm).on_ap(wpa_passphrase=passphrase).on_network(psk=f'"{passphrase}"')
    security.iwd_kind, security.iwd = "psk", {"Passphrase": passphrase}
    return security


def wep(rng: Random, shared: bool) -> Security:
    key = '"' + rng.randbytes(7).hex()[: rng.choice([5, 13])] + '"'
    security = Security(legacy=True).both(wep_key0=key).on_ap(wep_default_key=0, auth_algs=3 if shared else 1)
    return security.on_network(auth_alg="SHARED" if shared else "OPEN").showing("pairwise_cipher=WEP")


def as_wpa1(rng: Random, security: Security) -> Security:
    cipher = rng.choice(["TKIP", "TKIP", "CCMP"])
    security.legacy = cipher == "TKIP"
    return security.on_ap(wpa=1, wpa_pairwise=cipher, rsn_pairwise=cipher).showing("key_mgmt=WPA[-/]")


def mixed(rng: Random) -> Security:
    security = personal(rng).on_ap(wpa=3, wpa_pairwise=rng.choice(["TKIP", "TKIP CCMP"]))
    security.on_ap(rsn_pairwise=rng.choice(["CCMP", "TKIP CCMP"]))
    return security.on_network(proto=rng.choice(["RSN", "RSN", "WPA"])).showing("group_cipher=TKIP")


def psk(rng: Random) -> Security:
    security = personal(rng)
    # Either side may offer PMF to a peer that does not.
    rng.choice([security.ap, security.network]).update(sometimes(rng, 0.4, ieee80211w=1))
    return security


def sae(rng: Random, h2e: bool, akm: str = "SAE") -> Security:
    ap, client = rng.choice([(1, 1), (2, 1), (1, 2), (2, 2)] if h2e else [(0, 0), (0, 0), (0, 2), (2, 0)])
    group = rng.choice([19] * 6 + [20, 21])
    security = personal(rng, akm).with_pmf(2).on_ap(sae_pwe=ap, sae_groups=" ".join(map(str, {19, group})))
    security.ap |= sometimes(rng, 0.3, sae_confirm_immediate=1)
    return security.on_supplicant(sae_pwe=client, sae_groups=group).showing(f"sae_h2e={int(h2e)}")


def sae_other_group(rng: Random) -> Security:
    refused, accepted = rng.choice([("20", 19), ("21", 19), ("21 20", 19), ("19", 20)])
    security = sae(rng, rng.random() < 0.5).on_ap(sae_groups=accepted)
    return security.on_supplicant(sae_groups=f"{refused} {accepted}").showing(f"sae_group={accepted}")


def transition(rng: Random, akm: str) -> Security:
    security = sae(rng, rng.random() < 0.5) if akm == "SAE" else psk(rng)
    offered = rng.choice(["WPA-PSK SAE", "WPA-PSK WPA-PSK-SHA256 SAE"])
    return security.on_ap(wpa_key_mgmt=offered, ieee80211w=1, sae_require_mfp=1)


def owe(group: int) -> Security:
    return rsn("OWE").with_pmf(2).on_network(owe_group=group)


def owe_other_group(rng: Random) -> Security:
    return rsn("OWE").with_pmf(2).on_ap(owe_groups=rng.choice([20, 21])).showing("status_code=77")


def fast_transition(rng: Random, security: Security, plain_akm: str) -> Security:
    return security.on_ap(
        wpa_key_mgmt=rng.choice([security.akm, f"{plain_akm} {security.akm}"]),
        mobility_domain=rng.randbytes(2).hex(),
        ft_over_ds=rng.randrange(2),
        pmk_r1_push=rng.randrange(2),
        ft_psk_generate_local=int(security.akm == "FT-PSK" and rng.random() < 0.5),
    )
