"""Counts against barvinok, which runs in an environment of its own because it replaces islpy.

Both sides end with a formula. Ours is a sympy formula, made with sympy's cache emptied before each
pass, and no count is kept from one call to the next. We start from the model of a loaded kernel.
barvinok starts from sets that are built afresh before its clock starts. Footprints have two
rows: in one it is given the cells, and in the other it finds them from the accesses, as we do.
Answers are compared at two large, unequal sizes.
"""

import functools
import json
import subprocess
import sys

import islpy as isl
from sympy.core.cache import clear_cache

import polyana as pa
from benchmarks.harness import ROOT, Result, best_time, peer_python
from tests.support.polybench import CHECKOUT, ENTRIES, load_polybench

REPEATS = 15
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
import functools, json, sys, time
import islpy as isl

job, times = json.load(sys.stdin), []
for _ in range(job["repeats"]):
    sets = [isl.Set(text) for text in job["sets"]]
    accesses = [[isl.Map(text) for text in texts] for texts in job["accesses"]]
    start = time.perf_counter()
    if accesses:
        sets = [functools.reduce(isl.Set.union, [x.range() for x in maps]) for maps in accesses]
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


def compare(work: str, sets: list, ours, accesses=(), sizes=SIZES, repeats=REPEATS) -> Result:
    """Time `ours`, which counts the `sets`, and barvinok on those, or on the `accesses` to them."""
    texts = [str(pa.to_isl(points)) for points in sets]
    job = json.dumps({"sets": texts, "accesses": accesses, "sizes": sizes, "repeats": repeats})
    command = [peer_python("barvinok", "islpy-barvinok"), "-c", PEER]
    peer = json.loads(
        subprocess.run(command, input=job, text=True, stdout=subprocess.PIPE, check=True).stdout
    )

    def value(formula, names, sizes):
        return pa.evaluate(formula, **dict(zip(names, sizes)))

    def cold():
        clear_cache()
        return ours()

    values = [
        [value(formula, points.symbol_names, each) for each in sizes]
        for formula, points in zip(cold(), sets, strict=True)
    ]
    work = f"{len(sets)} {work}"
    return Result(
        work, "barvinok", best_time(cold, repeats), peer["time"], values == peer["values"]
    )


def instances(work: str, kernels: list, repeats=REPEATS) -> Result:
    statements = [s for kernel in kernels for s in kernel.statements]
    return compare(
        work, [s.domain for s in statements], lambda: [s.count for s in statements], repeats=repeats
    )


def footprints(work: str, kernels: list) -> list[Result]:
    arrays = [(k, name) for k in kernels for name in k._arrays(None)]
    sets, texts = [], []
    for kernel, name in arrays:
        accesses = [a for s in kernel.statements for a in s.reads + s.writes if a.array == name]
        maps = [pa.to_isl(access.relation) for access in accesses]
        sets.append(pa.from_isl(functools.reduce(isl.Set.union, [x.range() for x in maps])))
        texts.append(list(dict.fromkeys(map(str, maps))))

    def ours():
        return [kernel.footprint(name) for kernel, name in arrays]

    return [
        compare(f"{work}; the peer is given the cells", sets, ours),
        compare(f"{work}; both start from the accesses", sets, ours, texts),
    ]


def skewed_tile() -> Result:
    """The peer writes every cut tile in closed form. We write the full one, and defer the rest."""
    sweep = pa.load(ROOT / "examples" / "jacobi_2d.c").schedule()
    kernel = sweep.skew("i.0", by="t", factor=2).skew("j.0", by="t", factor=2).apply()
    sizes = {loop.name: TILE for loop in kernel.statements[0].loops}
    tiles = [[100, 1000, 1, 9, 12], [100, 1000, 0, 0, 1], [45, 1003, 1, 33, 20], [70, 50, 2, 5, 4]]
    return compare(
        "`region.count` of a skewed jacobi-2d tile, with cut tiles deferred",
        [kernel.tile_region(sizes, "A").cells],
        lambda: [kernel.tile_region(sizes, "A").count],
        sizes=tiles,
        repeats=2,
    )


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
    results = [
        instances(f"statement counts of three loops tiled by {TILE}", tiled, 3),
        skewed_tile(),
    ]
    if not (CHECKOUT / "utilities").is_dir():
        print("POLYBENCH is not set, so its counts are left out", file=sys.stderr)
        return results
    kernels = [load_polybench(name) for name in ENTRIES]
    return [
        instances("statement counts of PolyBench", kernels),
        *footprints("array footprints of PolyBench", kernels),
        *results,
    ]
