"""What every benchmark uses: a timer, a result, and peers in environments of their own."""

import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Result(NamedTuple):
    """Our time and the peer's for the same work, in `unit`. Less is better."""

    work: str
    peer: str
    ours: float
    theirs: float
    same_answers: bool
    unit: str = "s"


def best_time(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The least time of several calls, in seconds: by the wall clock, unless another is given."""
    gc.collect()  # once only: a collection empties the CPU's caches, which swamps short work
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def peer_python(name: str, *requirements: str) -> Path:
    """The Python of a virtual environment, kept between runs, that has `requirements`."""
    home = Path(tempfile.gettempdir()) / "polyana-peers" / name
    python, ready = home / "bin" / "python", home / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        ready.touch()
    return python
