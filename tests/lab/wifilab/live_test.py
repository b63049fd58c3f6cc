"""Tests the daemon on a monitor-mode radio: a join with a wrong password must raise its alert."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import guest

LIMIT_SECONDS = 1200


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("airlint", type=Path, help="the program to test")
    program = parser.parse_args().airlint.resolve()
    if not (program.is_file() and os.access(program, os.X_OK)):
        parser.error(f"{program} is not a program. Run `make build` first.")
    with TemporaryDirectory() as share:
        try:
            return guest.run(Path(share), guest.FOR_THE_DAEMON, "wifilab.live", str(program), timeout=LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            sys.exit(f"FAILED: the guest was still running after {LIMIT_SECONDS} s. Try again on a quieter machine.")


if __name__ == "__main__":
    sys.exit(main())
