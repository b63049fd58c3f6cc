"""Has tshark export labelled captures as a table for `airlint study`: a row for each frame of a join.

A station's label goes on its last row. Its earlier rows are context, since a fault cannot be told before it shows.
"""

import argparse
import csv
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from .episode import HEALTHY

FIELDS = [
    *["wlan.fc.type_subtype", "wlan.fc.ds", "wlan.fc.protected", "wlan.fixed.auth.alg", "wlan.fixed.auth_seq"],
    *["wlan.fixed.status_code", "wlan.fixed.reason_code", "wlan.fixed.category_code", "eapol.type", "eap.code"],
    *["wlan_rsna_eapol.keydes.msgnr", "eap.type", "tls.alert_message.desc", "dhcp.option.dhcp"],
]
# Association, authentication, disconnects and action frames.
JOINS = "(wlan.fc.type_subtype in {0..3, 10..13} or eapol or dhcp) and wlan.fc.retry == 0"
UNJUDGED = "either"


def _output(*command: str | Path) -> list[list[str]]:
    # A capture that ends in the middle of a frame makes these programs fail, after they have done their work.
    text = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout
    return [line.split("\t") for line in text.splitlines()]


def _frames(captures: list[Path]) -> Iterator[tuple[int, list[str]]]:
    """Each frame's capture and cells. tshark starts slowly, so it reads the captures as one."""
    ends = list(accumulate(int(count) for _, count, *_ in _output("capinfos", "-Trc", *captures)))
    with TemporaryDirectory() as folder:
        merged = Path(folder) / "all.pcapng"
        _output("mergecap", "-a", "-w", merged, *captures)
        if len(ends) != len(captures) or int(_output("capinfos", "-Trc", merged)[0][1]) != ends[-1]:
            raise SystemExit("mergecap could not join the captures. Its messages are above.")
        fields = [f"-e{field}" for field in ["frame.number", "wlan.ta", "wlan.ra", "wlan.bssid", *FIELDS]]
        for number, *cells in _output("tshark", "-n", "-r", merged, "-Y", JOINS, "-Tfields", "-Eoccurrence=f", *fields):
            yield bisect_left(ends, int(number)), cells


def export(labels_file: Path, table: Path) -> None:
    with labels_file.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["label"] != UNJUDGED]
    groups = {row["path"]: row.get("group", "") for row in rows}
    # A fault at one BSS outranks health at another.
    labels = {(r["path"], r["station"]): r["label"] for r in sorted(rows, key=lambda r: r["label"] != HEALTHY)}
    paths = list(groups)
    table.parent.mkdir(parents=True, exist_ok=True)
    with table.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["recording", "group", "station", *FIELDS, "label"])
        for index, frames in groupby(_frames([labels_file.parent / path for path in paths]), lambda frame: frame[0]):
            path = paths[index]
            owned = [(to if sender == bssid else sender, cells) for _, (sender, to, bssid, *cells) in frames]
            last = {station: at for at, (station, _) in enumerate(owned)}
            for at, (station, cells) in enumerate(owned):
                label = labels.pop((path, station), "") if at == last[station] else ""
                out.writerow([path, groups[path], station, *cells, label])
    print(f"Wrote {table}. Labelled stations without any such frame: {len(labels)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="LABELS=TABLE")
    for pair in parser.parse_args().pairs:
        labels_file, _, table = pair.rpartition("=")
        export(Path(labels_file), Path(table))


if __name__ == "__main__":
    main()
