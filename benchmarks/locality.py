"""Predicted cache misses against the simulator, and predicted traffic against measured time.

`python -m benchmarks locality` gives the ratios of time. `python -m benchmarks.locality` gives
the accuracy on each kernel, and the rank correlations. Both need POLYBENCH.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import polyana as pa
from benchmarks.harness import Result
from polyana.runtime.interpreter import evaluate
from tests.support.external import POLYBENCH
from tests.support.polybench import ENTRIES, load_dataset

CACHES = 4096, 32768, 2**20


class Comparison(NamedTuple):
    """`worst` is the greatest error, as a share of 3% of the misses plus 0.05% of the accesses."""

    predicting: float
    simulating: float
    accesses: int
    worst: float
    within_bound: bool


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """With the CPU time that it took, the compiler's included."""

    def clock() -> float:
        return time.process_time() + sum(os.times()[2:4])

    start = clock()
    return work(), clock() - start


def compared(x: Any, sizes: dict[str, int]) -> Comparison:
    found, predicting = timed(lambda: x.traffic(CACHES, **sizes))
    truths, simulating = timed(
        lambda: [x.simulate_cache([size], progress=False, **sizes)[0] for size in CACHES]
    )
    errors = [abs(int(a.misses) - b.misses) for a, b in zip(found, truths)]
    worst = max(e / (0.03 * x.misses + 0.0005 * x.accesses) for e, x in zip(errors, truths))
    bounded = all(e <= x.error for e, x in zip(errors, found))
    return Comparison(predicting, simulating, truths[0].accesses, worst, bounded)


def comparisons(tiled: bool) -> Iterator[tuple[str, Comparison]]:
    for name in ENTRIES:
        kernel, sizes = load_dataset(name, "MEDIUM")
        yield name, compared(kernel.auto_schedule(tile=32) if tiled else kernel, sizes)


def run() -> list[Result]:
    results = []
    for tiled in (False, True) if POLYBENCH else ():
        found = [x for _, x in comparisons(tiled)]
        times = (sum(x.predicting for x in found), sum(x.simulating for x in found))
        work = f"misses of PolyBench at three cache sizes{', tiled' * tiled}"
        results.append(Result(work, "our simulator", *times, all(x.worst <= 1 for x in found)))
    return results


def schedules(kernel: pa.Kernel, count: int) -> list[pa.Schedule]:
    """Seeded legal schedules: the automatic one, with random tile sizes and orders."""
    rng, found = random.Random(0), {kernel.schedule(): None}
    while len(found) < count:
        schedule = kernel.auto_schedule()
        for band in schedule.tilable_bands():
            order = rng.choice(schedule.legal_permutations(band))
            schedule = schedule.permute(order)
            if len(band) > 1 and rng.random() < 0.85:
                schedule = schedule.tile({x: 2 ** rng.randint(2, 8) for x in order})
        if schedule.check():
            found[schedule] = None
    return list(found)


def correlations(name: str, sizes: dict[str, int]) -> list[float]:
    """Spearman's coefficient between time and the traffic into each of this machine's caches."""
    from scipy.stats import spearmanr

    kernel, _ = load_dataset(name, "MEDIUM", POLYBENCH_USE_C99_PROTO=1)
    rng, shapes = np.random.default_rng(0), kernel.bind(**sizes).program.arrays
    data = {x.name: rng.random([evaluate(n, {}) for n in x.shape]) for x in shapes}
    seconds, traffic = [], []
    for schedule in schedules(kernel, 50):
        compiled = schedule.apply().compile(flags=("-O3", "-march=native"))
        seconds.append(min(timed(lambda f=compiled: f(**sizes, **data))[1] for _ in range(3)))
        traffic.append([int(level.traffic) for level in schedule.traffic(**sizes)])
    return [spearmanr(level, seconds).statistic for level in zip(*traffic)]


def main() -> None:
    print("| Kernel | Seconds | Error / allowed | Within its bound | Simulated accesses a second |")
    for tiled in (False, True):
        for name, x in comparisons(tiled):
            rate = len(CACHES) * x.accesses / x.simulating
            cells = f"{x.predicting:.2f} | {x.worst:.2f} | {x.within_bound} | {rate:.2g}"
            print(f"| {name}{', tiled' * tiled} | {cells} |", flush=True)
    gemm, _ = load_dataset("gemm", "MEDIUM", POLYBENCH_USE_C99_PROTO=1)
    for n in (200, 8000):
        sized = [gemm.bind(ni=n + more, nj=n, nk=n) for more in range(5)]  # none is cached
        seconds = min(timed(lambda k=k: k.cache_misses(32768))[1] for k in sized)
        print(f"gemm at N = {n}: {seconds:.3f} s")
    for name, sizes in {
        "gemm": dict.fromkeys(["ni", "nj", "nk"], 500),
        "2mm": dict.fromkeys(["ni", "nj", "nk", "nl"], 400),
        "jacobi-2d": {"tsteps": 10, "n": 1500},
    }.items():
        print(name, sizes, [f"{x:.2f}" for x in correlations(name, sizes)], flush=True)


if __name__ == "__main__":
    main()
