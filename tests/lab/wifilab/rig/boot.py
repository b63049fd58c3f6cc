"""Readies the guest, once, for any number of episodes."""

import os

from . import iwd, radio


def prepare() -> None:
    """Call this after all imports: it leaves the host's root, where Python's library is.

    The guest's clock races ahead whenever it waits for the host, so episodes run from memory alone.
    """
    os.chroot("/proc/1/root")
    os.chdir("/")
    radio.set_up()
    iwd.start_bus()
