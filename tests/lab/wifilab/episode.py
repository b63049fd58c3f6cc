"""An episode's name, and the label rows that recording it yields."""

from dataclasses import dataclass
from typing import NamedTuple

HEALTHY = "healthy"
BSS_CHANGED = "bss_changed"


@dataclass(frozen=True)
class Episode:
    purpose: str
    label: str
    scenario: str
    security: str
    iwd: bool
    seed: int

    @property
    def setting(self) -> str:
        return f"{self.scenario}-{self.security}{'-iwd' * self.iwd}"

    @property
    def name(self) -> str:
        return f"{self.setting}-{self.seed}"

    @property
    def path(self) -> str:
        folder = self.purpose if self.purpose == "train" else f"{self.purpose}/{self.label}"
        return f"{folder}/{self.name}.pcap.gz"


class Row(NamedTuple):
    path: str
    station: str
    bssid: str
    label: str
    frame: str = "-"
    field: str = "-"
