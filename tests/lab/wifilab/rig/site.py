"""Draws what a site's access points have in common, security aside."""

from dataclasses import dataclass
from random import Random

from .process import Settings

NAMES = ["office", "guest", "Home Net", "lab", "IoT", "warehouse", "Café", "campus-secure", "AP", "会议室"]
UPPER_BAND_COUNTRIES = ["US", "CA", "AU"]
COUNTRIES = [*UPPER_BAND_COUNTRIES, "DE", "GB", "FR", "JP", "NL"]
RATES = {
    "b": [("10 20 55 110", "10 20"), ("10 20 55 110", "10 20 55 110")],
    "g": [("60 90 120 180 240 360 480 540", "60 120 240"), ("110 120 180 240 360 480 540", "110")],
    "a": [("120 180 240 360 480 540", "120 240"), ("240 360 480 540", "240")],
}


def frequency(channel: int) -> int:
    return (2407 if channel < 14 else 5000) + 5 * channel


def sometimes(rng: Random, share: float, **settings: object) -> Settings:
    return settings if rng.random() < share else {}


@dataclass
class Site:
    ssid: bytes
    country: str
    channels: list[int]
    standard: str
    width: int
    hidden: bool
    settings: Settings

    def on_channel(self, channel: int) -> Settings:
        settings = {**self.settings, "channel": channel}
        base = 36 if channel < 149 else 149
        if self.standard in ("n", "ac", "ax"):
            side = "" if self.width == 20 else "[HT40-]" if (channel - base) % 8 else "[HT40+]"
            settings["ht_capab"] = f"{side}{settings.get('ht_capab', '')}"
        if self.width > 20 and self.standard != "n":
            centre = base + 6 if self.width == 80 else base + (channel - base) // 8 * 8 + 2
            for prefix in ("vht", "he"):
                settings[f"{prefix}_oper_chwidth"] = int(self.width == 80)
                settings[f"{prefix}_oper_centr_freq_seg0_idx"] = centre
        return settings


def draw_site(rng: Random, legacy: bool, may_hide: bool) -> Site:
    """`legacy` rules out HT, as WEP and TKIP do."""
    country = rng.choice(COUNTRIES)
    if rng.random() < 0.5:
        channels = rng.sample([1, 6, 11] * 3 + [2, 3, 4, 5, 7, 8, 9, 10], 8)
        standard = rng.choice(["b", "g", "g"] if legacy else ["b", "g", "g", "n", "n", "n", "n", "ax", "ax", "ax"])
        mode, width = "b" if standard == "b" else "g", 20
    else:
        channels = [36, 40, 44, 48] + [149, 153, 157, 161] * (country in UPPER_BAND_COUNTRIES)
        rng.shuffle(channels)
        standard = "a" if legacy else rng.choice(["a", "n", "n", "ac", "ac", "ac", "ax", "ax", "ax"])
        mode = "a"
        width = rng.choice({"a": [20], "n": [20, 40]}.get(standard, [20, 40, 80, 80]))

    ssid = (rng.choice(NAMES) + rng.choice(["", "-5G", f"_{rng.randrange(1 << 16):04X}"])).encode()
    hidden = rng.random() < 0.1 and may_hide
    high_throughput = standard in ("n", "ac", "ax")
    wmm = high_throughput or rng.random() < 0.4
    supported, basic = rng.choice(RATES[mode])
    settings: Settings = {
        "ssid2": ssid.hex(),
        "hw_mode": mode,
        "ignore_broadcast_ssid": rng.choice([1, 2]) if hidden else 0,
        "beacon_int": rng.choice([100] * 7 + [50, 102, 120, 200, 300]),
        "dtim_period": rng.choice([1, 1, 2, 2, 3, 5]),
        "eapol_version": rng.choice([1, 2, 2]),
        "wmm_enabled": int(wmm),
        "ieee80211n": int(high_throughput),
        "ieee80211ac": int(mode == "a" and standard in ("ac", "ax")),
        "ieee80211ax": int(standard == "ax"),
        "ht_capab": "".join(rng.sample(["[SHORT-GI-20]", "[SHORT-GI-40]", "[GF]"], rng.randint(0, 2))),
        "vht_capab": "".join(rng.sample(["[SHORT-GI-80]", "[RXLDPC]", "[TX-STBC-2BY1]", "[MAX-MPDU-11454]"], 2)),
        "he_bss_color": rng.randint(1, 63),
        **sometimes(rng, 0.3, supported_rates=supported, basic_rates=basic),
        **sometimes(rng, 0.4, preamble=1),
        **sometimes(rng, 0.4 * wmm, uapsd_advertisement_enabled=1),
        **sometimes(rng, 0.3, bss_load_update_period=50),
        **sometimes(rng, 0.4, bss_transition=1),
        **sometimes(rng, 0.3, rrm_neighbor_report=1, rrm_beacon_report=1),
        **sometimes(rng, 0.2, utf8_ssid=1),
        **sometimes(rng, 0.15, interworking=1, access_network_type=rng.randrange(4), internet=1),
        **sometimes(rng, 0.1, time_advertisement=2, time_zone="UTC0"),
        **sometimes(rng, 0.2, ap_max_inactivity=rng.choice([120, 600, 1800])),
        **sometimes(rng, 0.3, vendor_elements=f"dd0702{rng.randbytes(6).hex()}"),
    }
    if rng.random() < 0.65:
        settings |= {"country_code": country, "ieee80211d": 1}
        settings |= sometimes(rng, 0.5 * (mode == "a"), ieee80211h=1, local_pwr_constraint=0, spectrum_mgmt_required=1)
    return Site(ssid, country, list(dict.fromkeys(channels)), standard, width, hidden, settings)
