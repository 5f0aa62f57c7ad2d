"""`NPBENCH=checkout python -m benchmarks.numpy_reading`: reading and analysing NPBench's kernels.

Each is timed once, in CPU seconds: loading the file, finding every dependence, and deciding which
loops are parallel. The command fails if one takes two seconds.
"""

import sys
import time

import polyana as pa
from tests.support.npbench import benchmarks

MOST_SECONDS = 2


def measure(benchmark):
    like, start = benchmark.inputs(), time.process_time()
    kernel = pa.load(benchmark.path(), like=like)
    loaded = time.process_time()
    parallel, dependences = [x.parallel for x in kernel.loops], len(kernel.dependences())
    return len(parallel), dependences, loaded - start, time.process_time() - loaded


def main():
    if not benchmarks():
        sys.exit("set NPBENCH to a checkout of NPBench")
    print("| Kernel | Loops | Dependences | Reading | Analysis |\n|---|--:|--:|--:|--:|")
    totals = {}
    for name, benchmark in benchmarks().items():
        try:
            loops, dependences, reading, analysis = measure(benchmark)
        except pa.SourceError as error:
            print(f"| {name} | refused: {error.problem} | | | |")
            continue
        totals[name] = reading + analysis
        print(
            f"| {name} | {loops} | {dependences} | {reading:.2f} s | {analysis:.2f} s |", flush=True
        )
    slowest, times = max(totals, key=totals.get), sorted(totals.values())
    print(f"\nMedian {times[len(times) // 2]:.2f} s; slowest {slowest}, {times[-1]:.2f} s")
    return int(times[-1] >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
