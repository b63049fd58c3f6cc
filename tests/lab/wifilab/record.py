"""Records the planned episodes into tests/lab/recorded, and keeps the label files in step."""

import argparse
import gzip
import json
import re
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from . import guest, labels, plan
from .episode import Episode, Row
from .paths import CACHE, RECORDED

DROPPED = CACHE / "dropped"


def collect(episodes: list[Episode], share: Path) -> int:
    """Moves the guest's results into place, and returns how many episodes it confirmed."""
    rows, kept = labels.recorded(), 0
    shutil.rmtree(DROPPED, ignore_errors=True)
    DROPPED.mkdir()
    for episode in episodes:
        target, result, log = RECORDED / episode.path, share / f"{episode.name}.json", share / f"{episode.name}.log"
        if log.exists():
            shutil.copy(log, DROPPED)
            target.unlink(missing_ok=True)
        elif result.exists():
            kept += 1
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(gzip.compress(result.with_suffix(".pcap").read_bytes(), mtime=0))
            rows = [row for row in rows if row.path != episode.path]
            rows += [Row(*fields) for fields in json.loads(result.read_text())]
    labels.write_all(rows)
    return kept


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="record only the paths that match")
    parser.add_argument("--missing", action="store_true", help="record only what has no recording yet")
    arguments = parser.parse_args()
    try:
        only = re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    episodes = [e for e in plan.episodes() if only.search(e.path)]
    if not episodes:
        parser.error("--only matches no episode. Paths look like train/join-sae-12345.pcap.gz")
    episodes = [e for e in episodes if not (arguments.missing and (RECORDED / e.path).exists())]

    with TemporaryDirectory() as folder:
        share = Path(folder)
        (share / "episodes").write_text(json.dumps([asdict(episode) for episode in episodes]))
        try:
            status = guest.run(share, guest.FOR_RECORDING, "wifilab.perform")
        finally:
            kept = collect(episodes, share)
    print(f"Kept {kept} of {len(episodes)} episodes. The logs of dropped ones are in {DROPPED}.")
    return status or int(bool(episodes) and not kept)


if __name__ == "__main__":
    sys.exit(main())
