"""Programs in the guest, and waiting for what they print."""

import fcntl
import os
import re
import select
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 60.0

Settings = dict[str, object]


class Unmet(Exception):
    """The stacks did not do what the episode's label says."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise Unmet(f"expected {what}")


def wait_until(condition: Callable[[], object], what: str, timeout: float = PATIENCE) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        require(time.monotonic() < deadline, what)
        time.sleep(0.1)


def run(command: str) -> str:
    done = subprocess.run(command.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    require(done.returncode == 0, f"`{command}` to succeed, but it said: {done.stdout.strip()}")
    return done.stdout


def render(settings: Mapping[str, object]) -> str:
    """Lines of `key=value`; a list repeats its key."""
    return "".join(
        f"{key}={item}\n" for key, value in settings.items() for item in (value if isinstance(value, list) else [value])
    )


class Process:
    def __init__(self, *command: str | Path, env: Mapping[str, str] | None = None) -> None:
        self.name = Path(command[0]).name
        self._pipe, writer = os.pipe()
        # Nobody reads while the scenario sleeps, and a full pipe would stall the program.
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, env={**os.environ, **(env or {})}
        )
        os.close(writer)
        self._text = ""

    def _read(self, timeout: float) -> bool:
        if not select.select([self._pipe], [], [], max(timeout, 0))[0]:
            return False
        chunk = os.read(self._pipe, 1 << 20)
        self._text += chunk.decode(errors="replace")
        return bool(chunk)

    @property
    def output(self) -> str:
        self._read(0)
        return self._text

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def expect(self, pattern: str, since: int = 0, timeout: float = PATIENCE) -> re.Match[str]:
        deadline = time.monotonic() + timeout
        while not (found := re.search(pattern, self._text[since:])):
            require(self._read(deadline - time.monotonic()), f"{self.name} to print /{pattern}/")
        return found

    @contextmanager
    def expecting(self, pattern: str) -> Iterator[None]:
        """Waits, after the block, for output that is newer than the block's start."""
        since = len(self.output)
        yield
        self.expect(pattern, since)

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def terminate(self) -> None:
        self._child.terminate()
        self._child.wait()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        self.kill()
        os.close(self._pipe)
