"""Counts against barvinok, which runs in an environment of its own because it replaces islpy.

Both sides start from a built set and end with a formula; ours is a sympy formula, made with
sympy's cache emptied before each pass. Answers are compared at two large, unequal sizes.
"""

import functools
import json
import subprocess
import sys

import islpy as isl
import sympy
from sympy.core.cache import clear_cache

import polyana as pa
from benchmarks.harness import ROOT, Result, best_time, peer_python
from tests.support.polybench import CHECKOUT, ENTRIES, load_polybench

REPEATS = 5
TILE = 32
TILED_EXAMPLES = {
    "matmul_update.c": lambda s: s.tile(dict.fromkeys("ijk", TILE)),
    "gauss_seidel.c": lambda s: s.tile(dict.fromkeys("tij", TILE)).repair(),
}
TILED_NESTS = {
    "box": ("N", "M", "K"),
    "triangle": ("N", "i + 1", "K"),
    "tetrahedron": ("N", "i", "j"),
    "elimination": ("N", "M", "min(i, j)"),
}

PEER = """
import json, sys, time
import islpy as isl

job, times = json.load(sys.stdin), []
for _ in range(job["repeats"]):
    sets = [isl.Set(text) for text in job["sets"]]
    start = time.perf_counter()
    counts = [points.card() for points in sets]
    times.append(time.perf_counter() - start)

def value(count, sizes):
    point = isl.Point.zero(count.get_domain_space())
    for position in range(count.dim(isl.dim_type.param)):
        point = point.set_coordinate_val(isl.dim_type.param, position, sizes[position])
    return count.eval(point).to_python()

values = [[value(count, sizes) for sizes in job["sizes"]] for count in counts]
json.dump({"time": min(times), "values": values}, sys.stdout)
"""
SIZES = [[1000 + 37 * i for i in range(8)], [2_000_003 - 100_001 * i for i in range(8)]]


def compare(work: str, sets: list, ours) -> Result:
    """Time `ours`, which counts the `sets`, and barvinok on the same sets."""
    texts = [str(pa.to_isl(points)) for points in sets]
    job = json.dumps({"sets": texts, "sizes": SIZES, "repeats": REPEATS})
    command = [peer_python("barvinok", "islpy-barvinok"), "-c", PEER]
    peer = json.loads(
        subprocess.run(command, input=job, text=True, stdout=subprocess.PIPE, check=True).stdout
    )

    def value(formula, names, sizes):
        return formula.subs({sympy.Symbol(x, integer=True): n for x, n in zip(names, sizes)})

    def cold():
        clear_cache()
        return ours()

    values = [
        [value(formula, points.symbol_names, sizes) for sizes in SIZES]
        for formula, points in zip(cold(), sets, strict=True)
    ]
    work = f"{len(sets)} {work}"
    return Result(
        work, "barvinok", best_time(cold, REPEATS), peer["time"], values == peer["values"]
    )


def instances(work: str, kernels: list) -> Result:
    statements = [s for kernel in kernels for s in kernel.statements]
    return compare(work, [s.domain for s in statements], lambda: [s.count for s in statements])


def footprints(work: str, kernels: list) -> Result:
    """The peer gets the cells as isl finds them from each access's relation."""
    arrays = [(k, name) for k in kernels for name in k._arrays(None)]
    sets = []
    for kernel, name in arrays:
        accesses = [a for s in kernel.statements for a in s.reads + s.writes if a.array == name]
        cells = [pa.to_isl(access.relation).range() for access in accesses]
        sets.append(pa.from_isl(functools.reduce(isl.Set.union, cells)))
    return compare(work, sets, lambda: [k.footprint(name) for k, name in arrays])


def tiled_nest(*bounds: str):
    """Three loops as a person tiles them, with a statement per point and one per tile."""
    lines = ["def tiled(N: int, M: int, K: int, A, s):"]
    outer = [bounds[0], *({"M": "M", "K": "K"}.get(bound, "N") for bound in bounds[1:])]
    headers = [f"for {x}{x} in range(0, {stop}, {TILE}):" for x, stop in zip("ijk", outer)]
    for x, stop in zip("ijk", bounds):
        headers.append(f"for {x} in range({x}{x}, min({x}{x} + {TILE}, {stop})):")
    for depth, header in enumerate(headers, 1):
        lines += ["    " * depth + "s[0] += 1"] * (depth == 4) + ["    " * depth + header]
    return pa.loads("\n".join([*lines, "    " * 7 + "A[i, j] += k"]), format="python")


def run() -> list[Result]:
    tiled = [tiled_nest(*bounds) for bounds in TILED_NESTS.values()]
    for name, steps in TILED_EXAMPLES.items():
        tiled.append(steps(pa.load(ROOT / "examples" / name).schedule()).apply())
    results = [instances(f"statement counts of three loops tiled by {TILE}", tiled)]
    if not (CHECKOUT / "utilities").is_dir():
        print("POLYBENCH is not set, so its counts are left out", file=sys.stderr)
        return results
    kernels = [load_polybench(name) for name in ENTRIES]
    return [
        instances("statement counts of PolyBench", kernels),
        footprints("array footprints of PolyBench", kernels),
        *results,
    ]
