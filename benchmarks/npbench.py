"""NPBench's NumPy kernels after `auto_schedule`, beside NumPy and Numba, on one thread.

    NPBENCH=checkout python -m benchmarks.npbench [--preset S] [KERNEL...]

It takes the kernels that call no BLAS routine. We compile the NumPy source, and Numba compiles the
version that NPBench has for it. Times are the least CPU time of a few calls on fresh copies, after
one that compiles. Results are compared with NumPy's, up to rounding, since it sums pairwise.
"""

import argparse
import json
import os
import re
import runpy
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import polyana as pa

MOST_ROUNDS, SECONDS = 5, 1
BLAS = re.compile(r"\s@=?\s|np\.(dot|matmul|linalg|cov)\b")
FLAGS = "-O3", "-march=native", "-fno-math-errno"


def arguments_of(info: dict, folder: Path, preset: str) -> list:
    values = dict(info["parameters"][preset])
    if init := info.get("init"):
        make = runpy.run_path(folder / f"{info['module_name']}.py")[init["func_name"]]
        made = make(*(values[name] for name in init["input_args"]))
        values |= zip(init["output_args"], made if isinstance(made, tuple) else [made])
    return [values[name] for name in info["input_args"]]


def timed(function, arguments: list) -> tuple[float, list]:
    """The least time, and all that a call returns or changes."""
    times, end = [], None
    while len(times) < 2 or (len(times) <= MOST_ROUNDS and time.perf_counter() < end):
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        start = time.process_time()
        result = function(*copies)
        times.append(time.process_time() - start)
        end = end or time.perf_counter() + SECONDS
    returned = result if isinstance(result, tuple) else () if result is None else (result,)
    return min(times), [*returned, *copies]


def compare(info: dict, folder: Path, preset: str) -> tuple[float, float | None, float, bool]:
    """The times of NumPy, Numba and ours, and whether ours has NumPy's results."""
    name, arguments = info["func_name"], arguments_of(info, folder, preset)
    path, jitted = (folder / f"{info['module_name']}_{x}.py" for x in ("numpy", "numba_n"))
    original = runpy.run_path(path)[name]
    kernel = pa.load(path, function=name, like=dict(zip(original.__code__.co_varnames, arguments)))
    compiled = kernel.auto_schedule(tile=True, private=True).apply().compile(flags=FLAGS)
    (ours, found), (numpy, expected) = timed(compiled, arguments), timed(original, arguments)
    same = all(np.allclose(x, y, 1e-4, 1e-6, equal_nan=True) for x, y in zip(found, expected))
    numba = timed(runpy.run_path(jitted)[name], arguments)[0] if jitted.exists() else None
    return numpy, numba, ours, same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--preset", default="S", choices=["S", "M", "L", "paper"])
    options, root = parser.parse_args(), Path(os.environ["NPBENCH"])
    print("| Kernel | NumPy | Numba | polyana | Results |\n|---|--:|--:|--:|---|")
    rows, agreed = [], True
    for file in sorted(root.glob("bench_info/*.json")):
        info = json.loads(file.read_text())["benchmark"]
        folder = root / "npbench" / "benchmarks" / info["relative_path"]
        source = (folder / f"{info['module_name']}_numpy.py").read_text()
        if BLAS.search(source) or file.stem not in (options.kernels or [file.stem]):
            continue
        try:
            *times, same = compare(info, folder, options.preset)
        except pa.PolyanaError as error:
            print(f"| {file.stem} | | | | refused: {type(error).__name__} |", flush=True)
            continue
        rows.append([x and x / times[-1] for x in times[:-1]])
        cells = [f"{1000 * x:.3g} ms" if x else "" for x in times]
        print("", file.stem, *cells, "same" if same else "DIFFERENT", "", sep=" | ", flush=True)
        agreed = agreed and same
    means = (f"{geometric_mean(filter(None, column)):.2f}" for column in zip(*rows))
    print("", "Geometric mean of the peer's / ours", *means, "", "", "", sep=" | ")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
