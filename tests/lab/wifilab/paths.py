"""Where things are."""

import os
from pathlib import Path

LAB = Path(__file__).resolve().parent.parent
RECORDED = LAB / "recorded"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "airlint/lab"

# In the guest.
HOST_ROOT = Path("/host")
PKI = Path("/pki")
LEASE_SCRIPT = Path("/lease.sh")
SHARE = Path("/run/share")
