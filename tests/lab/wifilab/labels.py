"""The label files. Here a row's path starts at the recordings' folder, and in a file at that file's own."""

import gzip
import os
from collections.abc import Iterator
from pathlib import Path

from . import frames, plan
from .episode import BSS_CHANGED, HEALTHY, Episode, Row
from .paths import RECORDED

CHECK = RECORDED / "check/labels.tsv"
CHECK_BSS = RECORDED / "check/labels-bss.tsv"
STUDY = RECORDED / "study/labels.tsv"
# The rows of CHECK whose scenario STUDY lacks with any security and any client.
UNSEEN = RECORDED / "study/unseen.tsv"


def read(file: Path) -> list[Row]:
    rows = [Row(*line.split("\t")[: len(Row._fields)]) for line in file.read_text().splitlines()[1:]]
    return [row._replace(path=os.path.relpath(file.parent / row.path, RECORDED)) for row in rows]


def recorded() -> list[Row]:
    return [row for file in (CHECK, CHECK_BSS, STUDY) if file.exists() for row in read(file)]


def _write(file: Path, rows: list[Row], groups: dict[str, str] | None = None) -> None:
    lines = [[*Row._fields, *["group"] * bool(groups)]]
    for row in sorted(rows):
        path = os.path.relpath(RECORDED / row.path, file.parent)
        lines.append([*row._replace(path=path), *([groups[row.path]] if groups else [])])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join("\t".join(line) + "\n" for line in lines))


def _healthy(episode: Episode) -> Iterator[Row]:
    heard = list(frames.unpcap(gzip.decompress((RECORDED / episode.path).read_bytes())))
    for station, bssid in set(frames.associations(heard)):
        yield Row(episode.path, station, bssid, HEALTHY)


def write_all(rows: list[Row]) -> None:
    episodes = {e.path: e for e in plan.episodes() if (RECORDED / e.path).exists()}
    check, study = ([r for r in rows if r.path in episodes and r.path.startswith(to)] for to in ("check", "study"))
    _write(CHECK, [row for row in check if row.label != BSS_CHANGED])
    _write(CHECK_BSS, [row for row in check if row.label == BSS_CHANGED])

    checked = {e.setting for e in episodes.values() if e.purpose == "check"}
    for e in episodes.values():
        if e.purpose == "train" and e.scenario not in plan.UNSTUDIED:
            study += _healthy(e)
    study = [row for row in study if episodes[row.path].setting not in checked]
    _write(STUDY, study, {path: e.setting for path, e in episodes.items()})
    seen = {episodes[row.path].scenario for row in study}
    _write(UNSEEN, [row for row in check if row.label != BSS_CHANGED and episodes[row.path].scenario not in seen])
