"""What the peers of `airlint bench` share: a line of JSON in for each turn, and a line out."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from safetensors import safe_open

# A run this short may be faster on one thread, so it is tried there too.
SHORT_SECONDS = 0.1

# Whatever a library prints, also while it loads a model, must stay out of the replies.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


@dataclass(frozen=True)
class Job:
    """Streams of one length, which start afresh and arrive `piece` tokens at a time."""

    mode: str
    streams: list[list[int]]
    piece: int


@dataclass(frozen=True)
class Work:
    # Gives the losses, stream after stream, as something with `tolist`.
    run: Callable[[], Any]
    # Absent where the number of threads is compiled in.
    use_threads: Callable[[int], object] | None = None


def read_checkpoint(path: str, framework: str) -> tuple[dict[str, Any], dict[str, Any]]:
    with safe_open(path, framework) as file:
        names = file.keys()
        return json.loads(file.metadata()["airlint"])["architecture"], {name: file.get_tensor(name) for name in names}


def fastest(run: Callable[[], Any], seconds: float) -> tuple[float, Any]:
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        losses = run()
        times.append(time.perf_counter() - start)
    return min(times), losses


def serve(version: str, threads: int, prepare: Callable[[Job], Work]) -> None:
    print(json.dumps(version), file=replies, flush=True)
    prepared: dict[tuple[str, int, int], Work] = {}
    for line in sys.stdin:
        request = json.loads(line)
        job = Job(**request["job"])
        key = (job.mode, len(job.streams), len(job.streams[0]))
        if key not in prepared:
            prepared[key] = prepare(job)
        work = prepared[key]
        seconds, losses = fastest(work.run, request["seconds"])
        if work.use_threads and threads > 1 and seconds < SHORT_SECONDS:
            work.use_threads(1)
            seconds = min(seconds, fastest(work.run, request["seconds"] / 2)[0])
            work.use_threads(threads)
        print(json.dumps({"seconds": seconds, "losses": losses.tolist()}), file=replies, flush=True)
