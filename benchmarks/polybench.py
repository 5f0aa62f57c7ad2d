"""`polyana transform --auto` beside gcc, Polly and Pluto, in PolyBench's own harness.

    POLYBENCH=checkout PLUTO_PROGRAM=pluto python -m benchmarks.polybench [--threads 2] [KERNEL...]

Every side has the large data, `-O3 -march=native` and `restrict`. On one thread the timer reads
the process's CPU time. On more it reads the clock, and the peers are gcc's serial code and
`pluto --parallel`.

Each side's arrays are compared in full precision with gcc's. Compilers fuse multiplies and adds as
they please, so where two differ by more than rounding, both are built again without that, and must
then agree in every bit. A peer that does not is named, since its time says nothing.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import numpy as np

FLAGS = ["-O3", "-march=native", "-DPOLYBENCH_USE_RESTRICT", "-DLARGE_DATASET"]
POLLY = ["clang-22", "-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"]
MOST_ROUNDS, SECONDS = 5, 2
SCOP = re.compile(r"#pragma scop.*#pragma endscop", re.DOTALL)
PLUTO_MACROS = """#include <math.h>
#define ceild(n, d) (((n) < 0) ? -((-(n)) / (d)) : ((n) + (d) - 1) / (d))
#define floord(n, d) (((n) < 0) ? -((-(n) + (d) - 1) / (d)) : (n) / (d))
#define max(x, y) ((x) > (y) ? (x) : (y))
#define min(x, y) ((x) < (y) ? (x) : (y))
"""
# The harness prints two decimals, and takes longer over it than over most kernels.
HOOKS = r"""
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
int dump(FILE *stream, const char *format, ...) {
  static FILE *file;
  if (format[0] != '%' || format[1] == 's') return 0;
  va_list rest;
  va_start(rest, format);
  double value = strchr(format, 'd') ? va_arg(rest, int) : va_arg(rest, double);
  va_end(rest);
  return fwrite(&value, sizeof value, 1, file ? file : (file = fopen("arrays", "wb")));
}
int timer(struct timeval *now, void *zone) {
  struct timespec exact;
  clock_gettime(CLOCK, &exact);
  now->tv_sec = exact.tv_sec, now->tv_usec = exact.tv_nsec / 1000;
  return 0;
}
"""


def kernels() -> dict[str, Path]:
    root = Path(os.environ["POLYBENCH"])
    return {Path(x).stem: root / x for x in (root / "utilities/benchmark_list").read_text().split()}


def includes(path: Path) -> list[str]:
    return ["-I", str(Path(os.environ["POLYBENCH"], "utilities")), "-I", str(path.parent)]


def call(*command, folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def source_for(side: str, path: Path, threads: int, folder: Path) -> str:
    if side == "polyana":
        command = [sys.executable, "-m", "polyana", "transform", path, "--auto", *includes(path)]
        return call(*command, *["--parallel"] * (threads > 1), folder=Path.cwd())
    if side != "Pluto":
        return path.read_text()
    mode = "--parallel" if threads > 1 else "--noparallel"
    # Pluto reads no casts, and confuses its parameters if a statement uses one as a value.
    (folder / "in.c").write_text(path.read_text().replace("/(DATA_TYPE)_PB_", "/REAL_PB_"))
    call(os.environ["PLUTO_PROGRAM"], "in.c", "--tile", mode, "-o", "body.c", folder=folder)
    body = (folder / "body.c").read_text().replace("#include <omp.h>", "")
    body = body.replace("REAL_PB_", "(DATA_TYPE)_PB_")
    return PLUTO_MACROS + SCOP.sub(lambda _: f"{{\n{body}}}", path.read_text())


def build(side: str, source: str, path: Path, threads: int, folder: Path, *more: str) -> None:
    (folder / "kernel.c").write_text(source)
    (folder / "hooks.c").write_text(HOOKS)
    clock = "CLOCK_MONOTONIC" if threads > 1 else "CLOCK_PROCESS_CPUTIME_ID"
    call("gcc", "-O2", f"-DCLOCK={clock}", "-c", "hooks.c", folder=folder)
    call(
        *(POLLY if side == "Polly" else ["gcc"]),
        *(*FLAGS, *more, *includes(path), *["-fopenmp"] * (threads > 1)),
        *("-DPOLYBENCH_TIME", "-DPOLYBENCH_DUMP_ARRAYS", "-Dfprintf=dump", "-Dgettimeofday=timer"),
        *("kernel.c", Path(os.environ["POLYBENCH"], "utilities/polybench.c"), "hooks.o", "-lm"),
        folder=folder,
    )


def timed(folder: Path) -> tuple[float, np.ndarray]:
    """The least time of the program, and its arrays. Slow programs run once."""
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < MOST_ROUNDS and time.perf_counter() < end:
        times.append(float(call("./a.out", folder=folder)))
    return min(times), np.fromfile(folder / "arrays")


def compare(path: Path, sides: list[str], threads: int) -> tuple[list[float], float, list[str]]:
    """The time of each side, the time that the last took to transform, and those that are wrong."""
    with tempfile.TemporaryDirectory() as name:
        folder, sources = Path(name), {}

        @cache
        def measure(side: str, *flags: str) -> tuple[float, np.ndarray]:
            build(side, sources[side], path, threads, folder, *flags)
            return timed(folder)

        def is_right(side: str) -> bool:
            pair = side, "gcc"
            if np.allclose(*(measure(x)[1] for x in pair), rtol=1e-9, atol=1e-12):
                return True
            unfused = (measure(x, "-ffp-contract=off")[1] for x in pair)
            return np.array_equal(*unfused, equal_nan=True)

        for side in sides:
            before = sum(os.times()[2:4])
            sources[side] = source_for(side, path, threads, folder)
        transforming = sum(os.times()[2:4]) - before
        times = [measure(side)[0] for side in sides]
        return times, transforming, [side for side in sides[1:] if not is_right(side)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    peers = ["gcc", "Polly", "Pluto"] if options.threads == 1 else ["gcc", "Pluto"]
    titles = ["Kernel", *peers, "polyana", "Best peer's / ours", "Transforming", "Arrays"]
    print("", *titles, "", sep=" | ")
    print("|---" + "|--:" * (len(titles) - 2) + "|---|")
    rows, agreed = [], True
    for name in options.kernels or sorted(kernels()):
        times, transforming, wrong = compare(kernels()[name], [*peers, "polyana"], options.threads)
        rows.append([x / times[-1] for x in (*times[:-1], min(times[:-1]))])
        cells = [*(f"{x:.3g} s" for x in times), f"{rows[-1][-1]:.2f}", f"{transforming:.1f} s"]
        arrays = f"WRONG: {', '.join(wrong)}" if wrong else "same"
        print("", name, *cells, arrays, "", sep=" | ", flush=True)
        agreed = agreed and "polyana" not in wrong
    *means, best = (f"{geometric_mean(column):.2f}" for column in zip(*rows))
    print("", "Geometric mean of the peer's / ours", *means, "", best, "", "", "", sep=" | ")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
