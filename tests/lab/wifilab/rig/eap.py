"""The kinds of security that use EAP, answered by hostapd's own server."""

from random import Random

from ..paths import PKI
from .security import Security, rsn
from .site import sometimes

METHOD_NUMBERS = {"TLS": 13, "TTLS": 21, "PEAP": 25, "PWD": 52}
REALM = "lab.example"
# wpa_supplicant's name for each inner method, and iwd's.
INNER = {
    "PEAP": [("auth=MSCHAPV2", "MSCHAPV2")] * 3 + [("auth=GTC", "GTC")],
    "TTLS": [("auth=PAP", "Tunneled-PAP"), ("auth=MSCHAPV2", "Tunneled-MSCHAPv2"), ("autheap=MSCHAPV2", "MSCHAPV2")],
}


def trust(security: Security, authority: str) -> None:
    certificate = PKI / f"{authority}-ca.pem"
    security.network["ca_cert"] = f'"{certificate}"'
    security.iwd[f"EAP-{security.network['eap']}-CACert"] = certificate


def present(security: Security, authority: str) -> None:
    certificate, key = PKI / f"{authority}-client.pem", PKI / f"{authority}-client.key"
    security.on_network(client_cert=f'"{certificate}"', private_key=f'"{key}"')
    security.iwd |= {"EAP-TLS-ClientCert": certificate, "EAP-TLS-ClientKey": key}


def enterprise(rng: Random, method: str, akm: str = "WPA-EAP", *, authority: str = "", nak: bool = False) -> Security:
    """With `nak`, the server first proposes a method that the client does not use."""
    authority = authority or rng.choice(["rsa2048", "rsa2048", "rsa3072", "p256"])
    user = f"u{rng.randbytes(rng.randint(1, 6)).hex()}@{REALM}"
    password = rng.randbytes(6).hex()
    outer = rng.choice([user, f"anonymous@{REALM}"]) if method in INNER else user
    offered = [rng.choice([m for m in METHOD_NUMBERS if m != method]), method] if nak else [method]

    security = rsn(akm).showing(f"selectedMethod={METHOD_NUMBERS[method]} ", *["-> NAK"] * nak)
    security.eap_users = (
        f'"{outer}" {",".join(offered)} "{password}"\n"{user}" MSCHAPV2,GTC,TTLS-PAP,TTLS-MSCHAPV2 "{password}" [2]\n'
    )
    security.on_ap(
        ieee8021x=1,
        eap_server=1,
        ca_cert=PKI / f"{authority}-ca.pem",
        server_cert=PKI / f"{authority}-server.pem",
        private_key=PKI / f"{authority}-server.key",
        **sometimes(rng, 0.6, fragment_size=rng.choice([300, 500, 1000, 1024, 1200])),
        **sometimes(rng, 0.5, tls_session_lifetime=3600),
        **sometimes(rng, 0.2, eap_message="networkid=lab,nasid=ap,portid=0"),
    )
    security.on_network(eap=method, identity=f'"{user}"', password=f'"{password}"')
    security.network |= sometimes(rng, 0.5, fragment_size=rng.choice([200, 500, 1020, 1266]))
    security.iwd_kind, security.iwd = "8021x", {"EAP-Method": method, "EAP-Identity": outer}

    if method == "PWD":
        security.iwd["EAP-Password"] = password
        return security.on_ap(pwd_group=rng.choice([19, 19, 20]))
    trust(security, authority)
    if method == "TLS":
        present(security, authority)
        if rng.random() < 0.3:
            security.on_ap(tls_flags="[ENABLE-TLSv1.3]").on_network(phase1='"tls_disable_tlsv1_3=0"')
        return security
    inner, iwd_inner = rng.choice(INNER[method])
    prefix = f"EAP-{method}-Phase2"
    security.iwd |= {f"{prefix}-Method": iwd_inner, f"{prefix}-Identity": user, f"{prefix}-Password": password}
    security.network |= sometimes(rng, 0.5 * (method == "PEAP"), phase1='"peapver=0"')
    return security.on_network(anonymous_identity=f'"{outer}"', phase2=f'"{inner}"')


def any_method(rng: Random, akm: str = "WPA-EAP", *, nak: bool = False) -> Security:
    return enterprise(rng, rng.choice(["PEAP", "PEAP", "TTLS", "TLS", "PWD"]), akm, nak=nak)


def suite_b(rng: Random) -> Security:
    security = enterprise(rng, "TLS", "WPA-EAP-SUITE-B-192", authority=rng.choice(["p384", "rsa3072"]))
    security.with_pmf(2).with_cipher("GCMP-256")
    return security.on_ap(group_mgmt_cipher="BIP-GMAC-256").on_network(group_mgmt="BIP-GMAC-256")


def fils(rng: Random) -> Security:
    security = enterprise(rng, rng.choice(["PWD", "TTLS", "PEAP"]), rng.choice(["FILS-SHA256", "FILS-SHA384"]))
    security.on_ap(eap_server_erp=1, erp_domain=REALM, fils_realm=REALM, fils_cache_id=rng.randbytes(2).hex())
    return security.on_network(erp=1).with_pmf(rng.randrange(3))
