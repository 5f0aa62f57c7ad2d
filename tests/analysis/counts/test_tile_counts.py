"""`region.count` of skewed and tiled stencils, against the cells that a walk of the loops meets."""

import itertools
import pickle
import random
import sys
from collections import defaultdict

import numpy as np
import pytest
import sympy

import polyana as pa
from polyana.counting.deferred import PointCount
from tests.support.external import EXAMPLES

STAR = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]


def skewed_stencil(skews, offsets, guard="True"):
    """A sweep whose loops over `i` and `j` start `skews` further on at each step of time."""
    a, b, c = skews
    i, j = f"i - {a} * t", f"j - {b} * t - {c} * i"
    reads = " + ".join(f"A[{i} + {x}, {j} + {y}]" for x, y in offsets)
    text = f"""
def sweep(T, N, A, B):
    for t in range(T):
        for i in range({a} * t + 1, {a} * t + N - 1):
            for j in range({b} * t + {c} * i + 1, {b} * t + {c} * i + N - 1):
                if {guard}:
                    B[{i}, {j}] = {reads}
"""
    return text, pa.loads(text, format="python")


def walked(text, sizes, **parameters):
    """By tile, the cells of A that CPython reads and the number of instances."""
    cells, instances = defaultdict(set), defaultdict(int)

    class Array:
        def __getitem__(self, cell):
            cells[tile()].add(cell)
            return 0

        def __setitem__(self, cell, value):
            instances[tile()] += 1

    def tile():
        indices = sys._getframe(2).f_locals
        return tuple(indices[x] // size for x, size in zip("tij", sizes))

    exec(text, scope := {})
    scope["sweep"](**parameters, A=Array(), B=Array())
    return cells, instances


@pytest.mark.parametrize("seed", range(6))
def test_against_a_walk(seed):
    rng = random.Random(seed)
    skews = (2, 2, 0) if seed == 0 else (rng.randint(0, 2), rng.randint(0, 2), rng.randint(0, 1))
    offsets = rng.sample([*itertools.product((-1, 0, 1), repeat=2)], 3) if seed else STAR
    text, kernel = skewed_stencil(skews, offsets, "i + j > 6" if seed % 3 == 2 else "True")
    sizes = [rng.randint(2, 4) for _ in "tij"]
    region = kernel.tile_region(dict(zip("tij", sizes)), "A")
    count, names = region.count, region.cells.symbol_names
    for steps, n in [(7, 21), (2, 4)]:
        cells, instances = walked(text, sizes, T=steps, N=n)
        values = {tile: dict(zip(names, (steps, n, *tile))) for tile in cells}
        full = [tile for tile in cells if instances[tile] == np.prod(sizes)]
        assert full or n == 4
        first = count.args[0]
        for tile in full[:: 1 + len(full) // 20]:
            assert pa.evaluate(first.args, **values[tile]) == (len(cells[tile]), True)
        for tile in rng.sample(sorted(cells), min(len(cells), 6)):
            assert pa.evaluate(count, **values[tile]) == len(cells[tile])


@pytest.fixture(scope="module")
def jacobi():
    skewed = pa.load(EXAMPLES / "jacobi_2d.c").schedule()
    kernel = skewed.skew("i.0", by="t", factor=2).skew("j.0", by="t", factor=2).apply()
    return kernel.tile_region({loop.name: 32 for loop in kernel.statements[0].loops}, "A")


def test_the_full_tile_comes_first_and_the_formula_is_short(jacobi):
    (full, _), (rest, _) = jacobi.count.args
    points = itertools.product(range(32), range(32), range(32), STAR[1:])
    assert full == len({(i - 2 * t + x, j - 2 * t + y) for t, i, j, (x, y) in points})
    assert isinstance(rest, PointCount)
    assert len(str(jacobi.count)) < 300


def test_a_deferred_count_works_as_a_formula(jacobi):
    count = pickle.loads(pickle.dumps(jacobi.count))
    symbols = sympy.symbols(jacobi.cells.symbol_names, integer=True)
    corner = (1, 5, 0, 0, 0)  # one step on a grid with 3 by 3 inner points
    assert count.atoms(PointCount) == jacobi.count.atoms(PointCount)
    assert count.subs(dict(zip(symbols, corner))) == 21
    assert "PointCount" in sympy.latex(count) and "cells" in sympy.pretty(count, wrap_line=False)
    for module in ("math", "numpy"):
        assert sympy.lambdify(symbols, count, module)(*corner) == 21
    assert list(sympy.lambdify(symbols, count)(1, np.array([4, 5]), 0, 0, 0)) == [12, 21]
    closed = count.subs(dict(zip(symbols[2:], corner[2:]))).subs(symbols[0], 1).doit()
    assert not closed.has(PointCount)
    assert [pa.evaluate(closed, n=n) for n in (4, 5, 99)] == [12, 21, 31 * 35]


def test_diamond_tiles():
    text = """
def f(T, N, A, B):
    for t in range(T):
        for i in range(1, N - 1):
            A[t + 1, i] = A[t, i - 1] + A[t, i + 1]
"""
    kernel = pa.loads(text, format="python").schedule().diamond("t", "i", size=4).apply()
    region = kernel.statements[0].loops[1].region("A", "write")
    count, names = region.count, region.cells.symbol_names
    assert count.args[0].expr == 8
    total = 0
    for tile in itertools.product(range(-4, 6), repeat=2):
        if cells := region.cells.points((5, 11, *tile)):
            assert pa.evaluate(count, **dict(zip(names, (5, 11, *tile)))) == len(cells)
            total += len(cells)
    assert total == 5 * 9
