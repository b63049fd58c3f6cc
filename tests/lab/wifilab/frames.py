"""Just enough 802.11 to write a capture and to point at the frame that shows a failure."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

STATUS_FIELD = "wlan.fixed.status_code"
EAP_FIELD = "eap.code"
ALERT_FIELD = "tls.alert_message.desc"

# Success, and the steps of a healthy SAE or OWE join: anti-clogging, another group, hash-to-element.
BENIGN_STATUSES = {0, 76, 77, 126}
STATUS_OFFSET = {0x10: 26, 0x30: 26, 0xB0: 28}  # (re)association response, authentication
EAPOL_SNAP = bytes.fromhex("aaaa03000000888e")
EAP_FAILURE = 4
TLS_METHODS = {13, 21, 25}
CLEARTEXT_ALERT = re.compile(rb"\x15\x03.\x00\x02\x02(.)$", re.DOTALL)
RADIOTAP_LINK_TYPE = 127


@dataclass(frozen=True)
class Frame:
    seconds: int
    microseconds: int
    packet: bytes

    @property
    def mpdu(self) -> bytes:
        return self.packet[int.from_bytes(self.packet[2:4], "little") :]

    @property
    def frequency(self) -> int:
        # The simulator puts a TSFT before the channel in every frame but an ACK.
        has_tsft = self.packet[4] & 1
        at = 18 if has_tsft else 10
        return int.from_bytes(self.packet[at : at + 2], "little")

    @property
    def dozing(self) -> bool:
        return bool(self.mpdu[1] & 0x10)


@dataclass(frozen=True)
class Refusal:
    frame: int
    field: str
    value: int
    station: str


def refusals(frames: Sequence[Frame]) -> Iterator[Refusal]:
    """Each refusing status, cleartext TLS alert and EAP-Failure, with frames counted from 1."""
    for number, frame in enumerate(frames, 1):
        mpdu = frame.mpdu
        kind, receiver = mpdu[0], mpdu[4:10].hex(":")
        if mpdu[1] & 0x40:
            continue
        if at := STATUS_OFFSET.get(kind):
            status = int.from_bytes(mpdu[at : at + 2], "little")
            if status not in BENIGN_STATUSES:
                yield Refusal(number, STATUS_FIELD, status, receiver)
        elif kind in (0x08, 0x88):
            body = mpdu[26 if kind == 0x88 else 24 :]
            if not body.startswith(EAPOL_SNAP) or body[9] != 0:
                continue
            eap = body[12 : 12 + int.from_bytes(body[10:12], "big")]
            if eap[0] == EAP_FAILURE:
                yield Refusal(number, EAP_FIELD, EAP_FAILURE, receiver)
            elif len(eap) > 4 and eap[4] in TLS_METHODS and (alert := CLEARTEXT_ALERT.search(eap)):
                to_ap = mpdu[1] & 0x01
                yield Refusal(number, ALERT_FIELD, alert[1][0], mpdu[10:16].hex(":") if to_ap else receiver)


def associations(frames: Sequence[Frame]) -> Iterator[tuple[str, str]]:
    """The station and BSSID of each accepted association."""
    for mpdu in (frame.mpdu for frame in frames):
        if mpdu[0] in (0x10, 0x30) and mpdu[26:28] == bytes(2):
            yield mpdu[4:10].hex(":"), mpdu[16:22].hex(":")


def unpcap(file: bytes) -> Iterator[Frame]:
    at = 24
    while at < len(file):
        seconds, microseconds, length, _ = struct.unpack_from("<IIII", file, at)
        at += 16 + length
        yield Frame(seconds, microseconds, file[at - length : at])


def pcap(frames: Sequence[Frame]) -> bytes:
    header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, RADIOTAP_LINK_TYPE)
    return header + b"".join(
        struct.pack("<IIII", f.seconds, f.microseconds, len(f.packet), len(f.packet)) + f.packet for f in frames
    )
