"""What tuning adds to `--auto`: `python -m benchmarks.tuning [KERNEL...]`, with POLYBENCH set.

Each kernel is tuned at PolyBench's large sizes. The automatic schedule and the winner are then
timed afresh, in turns, so that the figures are not those by which the winner was chosen.
"""

import argparse
import os

from tests.support.polybench import ENTRIES, load_dataset

FLAGS = "-O3", "-march=native"


def row(name: str, dataset: str, seconds: float) -> str:
    kernel, sizes = load_dataset(name, dataset)
    tuned = kernel.tune(seconds, flags=FLAGS, values=sizes)
    load = os.getloadavg()[0]
    codes = kernel.auto_schedule(tile=True, private=True).apply(), tuned.apply()
    rounds = [[x.time(sizes, repeats=2, timeout=600, flags=FLAGS) for x in codes] for _ in range(2)]
    automatic, best = map(min, zip(*rounds))
    times = (f"{x * 1e3:.0f} ms" for x in (automatic, best))
    cells = name, *times, f"{automatic / best:.2f}", max(len(tuned.trials) - 1, 0), f"{load:.0f}"
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(ENTRIES))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--dataset", default="LARGE")
    options = parser.parse_args()
    print("| Kernel | `--auto` | Tuned | Gain | Candidates | Load |\n|---|--:|--:|--:|--:|--:|")
    for name in options.kernels:
        print(row(name, options.dataset, options.seconds), flush=True)


if __name__ == "__main__":
    main()
