"""Boots the guest and runs one Python module in it."""

import shlex
import subprocess
import sys
from pathlib import Path

from .paths import CACHE, LAB

# Fixed addresses let QEMU reuse translated code from one run of a program to the next.
KERNEL_OPTIONS = "console=ttyS0 loglevel=1 panic=-1 nokaslr norandmaps mitigations=off cryptomgr.notests"

# With -icount the guest's clock counts instructions, so a busy host cannot make a protocol timer overrun.
# Recording also skips idle time. The daemon cannot: it reads its libraries from the host as it goes.
FOR_RECORDING = "-icount shift=0,sleep=off -cpu qemu64,+rdrand -m 768M"
FOR_THE_DAEMON = "-icount shift=0,sleep=on -cpu max -m 2G"


def run(share: Path, machine: str, module: str, *arguments: str, timeout: float | None = None) -> int:
    """Returns the module's exit status. `share` is the only host folder that the guest can write."""
    if not (CACHE / "stamp").exists():
        sys.exit(f"There is no guest in {CACHE}. Run `make lab-guest` first.")
    environment = {"PATH": "/sbin:/bin", "PYTHONPATH": LAB, "TMPDIR": "/run", "HOME": "/run"}
    job = ["env", *(f"{k}={v}" for k, v in environment.items()), "/usr/bin/python3", "-Bum", module, *arguments]
    (share / "job.sh").write_text(shlex.join(job) + "\n")
    qemu = f"qemu-system-x86_64 -accel tcg {machine} -smp 1 -nic none"
    console = "-nodefaults -display none -serial stdio -no-reboot"
    subprocess.run(
        [
            *f"nice -n 10 {qemu} {console}".split(),
            *("-kernel", CACHE / "vmlinuz", "-initrd", CACHE / "initramfs.cpio", "-append", KERNEL_OPTIONS),
            *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
            *("-virtfs", f"local,path={share},mount_tag=share,security_model=none"),
        ],
        stdin=subprocess.DEVNULL,
        check=True,
        timeout=timeout,
    )
    status = share / "status"
    if not status.exists():
        sys.exit("The guest stopped before its job ended. Its console output is above.")
    return int(status.read_text())
