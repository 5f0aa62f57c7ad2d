"""Legality questions, as a search asks them: many matrices, and one step with its check.

The second part needs POLYBENCH, and installs tadashi in an environment of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import islpy as isl
import numpy as np

import polyana as pa
from benchmarks.harness import ROOT, Result, best_time, peer_python

MATRICES = 10_000
ROUNDS = 30

# Each step is ours, and tadashi's for the same loop. Its bands count in source order, as our loops.
KERNELS = {
    "stencils/seidel-2d": ("t", "i", "j"),
    "linear-algebra/blas/gemm": ("i", "k", "j.1"),
    "stencils/jacobi-2d": ("t", "i.0", "j.0"),
    "stencils/heat-3d": ("t", "i.0", "j.0"),
    "linear-algebra/solvers/cholesky": ("i", "j", "k.0"),
}


def unimodular(count: int) -> np.ndarray:
    rng, found = np.random.default_rng(0), np.zeros((0, 3, 3), np.int64)
    while len(found) < count:
        drawn = rng.integers(-2, 3, (10 * count, 3, 3))
        found = np.concatenate([found, drawn[np.abs(np.linalg.det(drawn)).round() == 1]])
    return found[:count]


def distance_set(kernel) -> isl.Set:
    """The peer's cached set: all distances of a perfect nest, at any sizes."""
    distances = isl.Set("{ [a, b, c] : false }")
    for dependence in kernel.dependences():
        own = pa.to_isl(dependence.relation).deltas().reset_tuple_id()
        distances |= own.project_out(isl.dim_type.param, 0, own.dim(isl.dim_type.param))
    return distances.coalesce()


def with_islpy(distances: isl.Set, matrices: np.ndarray) -> list[bool]:
    backward = isl.Set("{ [a, b, c] : a < 0 or (a = 0 and (b < 0 or (b = 0 and c <= 0))) }")
    zero = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(distances.get_space()))
    identity = isl.MultiAff.identity(distances.get_space().map_from_set())
    answers = []
    for matrix in matrices.tolist():
        function = identity
        for position, line in enumerate(matrix):
            row = zero
            for column, entry in enumerate(line):
                row = row.set_coefficient_val(isl.dim_type.in_, column, entry)
            function = function.set_at(position, row)
        answers.append(distances.apply(isl.Map.from_multi_aff(function)).is_disjoint(backward))
    return answers


def matrices_of(name: str) -> Result:
    """Our time includes the dependence analysis of a fresh kernel; the peer's set is ready."""
    path, matrices = ROOT / "examples" / name, unimodular(MATRICES)
    kernel, fresh = pa.load(path), [pa.load(path) for _ in range(5)]
    loops, distances = [loop.name for loop in kernel.loops], distance_set(kernel)
    answers = []
    ours = best_time(lambda: answers.append(fresh.pop().legal_matrices(loops, matrices).tolist()))
    theirs = best_time(lambda: answers.append(with_islpy(distances, matrices)), 2)
    work = f"legal_matrices, {MATRICES:,} matrices on {name}"
    return Result(work, "islpy on a cached distance set", ours, theirs, answers[0] == answers[-1])


def steps_of(directory: str, polybench: Path) -> Result:
    """Both sides analyse the kernel beforehand, and then do each step and its test afresh."""
    name = Path(directory).name
    path, utilities = polybench / directory / f"{name}.c", polybench / "utilities"
    kernel = pa.load(path, include=[utilities])
    start, order = kernel.schedule(), [loop.name for loop in kernel.loops]
    _, outer, inner = KERNELS[directory]
    steps = [(loop, "SET_PARALLEL", [0], "parallelize", [loop]) for loop in KERNELS[directory]]
    steps += [(loop, "TILE_1D", [32], "strip_mine", [loop, 32]) for loop in KERNELS[directory]]
    steps += [(inner, "FULL_SHIFT_VAL", [1], "shift", [inner, 1])]
    steps += [(inner, "FULL_SHIFT_VAR", [0, 1], "skew", [inner, order[0]])]
    if len(kernel.loop(outer)._model.node.body) == 1:
        steps += [(outer, "INTERCHANGE", [], "interchange", [outer, inner])]
        steps += [(outer, "TILE_2D", [32, 32], "tile", [{outer: 32, inner: 32}])]

    def once() -> list[bool]:
        return [bool(getattr(start, method)(*values).check()) for *_, method, values in steps]

    ours = best_time(lambda: [once() for _ in range(ROUNDS)]) / ROUNDS
    theirs = [(order.index(loop), step, values) for loop, step, values, *_ in steps]
    script = Path(__file__).with_name("_tadashi.py")
    command = [
        peer_python("tadashi", "tadashi==0.5.*"),
        "-P",
        script,
        path,
        utilities,
        json.dumps(theirs),
    ]
    peer = json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
    )
    times = (1e6 * seconds / len(steps) for seconds in (ours, peer["seconds"]))
    return Result(
        f"One step and check(), {name}", "tadashi 0.5", *times, once() == peer["legal"], "µs"
    )


def run() -> list[Result]:
    results = [matrices_of(name) for name in ("gauss_seidel.c", "matmul_update.c")]
    if not os.environ.get("POLYBENCH"):
        print("POLYBENCH is not set, so steps are not compared with tadashi", file=sys.stderr)
        return results
    return results + [steps_of(x, Path(os.environ["POLYBENCH"])) for x in KERNELS]
