"""What every piece of equipment in one episode shares: chance, a folder, and being cleared away."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from time import sleep

from .process import Process


@dataclass
class Bench:
    rng: Random
    folder: Path
    cleanup: ExitStack
    processes: list[Process] = field(default_factory=list)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def spawn(self, *command: str | Path, env: Mapping[str, str] | None = None) -> Process:
        process = Process(*command, env=env)
        self.processes.append(process)
        self.cleanup.callback(process.close)
        return process

    def post_mortem(self) -> str:
        settings = [f"== {path.name}\n{path.read_text()}" for path in sorted(self.folder.glob("*.conf"))]
        return "".join(settings + [f"== {process.name}\n{process.output}" for process in self.processes])

    def pause(self, shortest: float, longest: float) -> None:
        sleep(self.rng.uniform(shortest, longest))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share
