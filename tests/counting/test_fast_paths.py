"""Each short cut in counting against the general way, and both against enumeration."""

import itertools
import random

import pytest

import polyana as pa
from polyana.analysis.counts.footprints import touched
from polyana.counting import cases, summation
from polyana.counting.points import count_points
from polyana.counting.polyhedra import Polyhedra
from tests.support.sets import quickly_at

SIZES = [(-1, 3), (0, 0), (1, 1), (2, 1), (1, 3), (2, 2), (3, 4), (4, 2), (5, 7)]


def random_source(seed):
    """Two nests of boxes and triangles, whose subscripts are mostly shifted copies."""
    rng, lines = random.Random(seed), ["def f(N, M, A, B):"]
    shapes = [("i", "j"), ("i", "j"), ("j", "i"), ("i + j", "j"), ("i", "i"), ("k", "0")]
    shapes += [("N - i", "k"), ("2 * i", "j")]
    for _ in range(rng.choice([1, 2])):
        for depth, index in enumerate("ijk", 1):
            outer = [*"ijk"[: depth - 1]] if rng.random() < 0.4 else []
            low, high = rng.choice(["0", "1", *outer]), rng.choice(["N", "N", "M", *outer])
            header = f"for {index} in range({low}, {high} + {rng.randint(-1, 1)}):"
            lines.append(" " * depth + header)
        main = rng.choice(shapes)
        cells = [rng.choice([main] * 6 + shapes[:3]) for _ in range(rng.randint(1, 4))]
        reads = [f"A[{x} + {rng.randint(9, 11)}, {y} + {rng.randint(9, 10)}]" for x, y in cells]
        lines.append(f"    B[0, 0] = {' + '.join(reads)}")
    return "\n".join(lines)


def run(source, n, m):
    """The number of instances, and of the cells of A, when CPython runs the source."""
    cells, instances = set(), itertools.count()

    class Spy:
        def __getitem__(self, cell):
            cells.add(cell)
            return 0

        def __setitem__(self, *_):
            next(instances)

    exec(source, scope := {})
    scope["f"](n, m, Spy(), Spy())
    return next(instances), len(cells)


@pytest.mark.parametrize("seed", range(30))
def test_counts_and_footprints(seed, monkeypatch):
    source = random_source(seed)
    kernel = pa.loads(source, format="python")
    quick = sum(s.count for s in kernel.statements), kernel.footprint("A")
    monkeypatch.setattr(cases, "_one_term", lambda _: None)
    monkeypatch.setattr(summation, "_sum_nest", lambda part, _: None if part.variables else part)
    cells = touched(kernel._evaluated, "A").points
    general = sum(count_points(s.domain) for s in kernel.statements), count_points(cells)
    for n, m in SIZES:
        for formulas in (quick, general):
            assert tuple(quickly_at(x, N=n, M=m) for x in formulas) == run(source, n, m)


def test_the_seeds_reach_the_short_cuts():
    kernels = (pa.loads(random_source(seed), format="python") for seed in range(30))
    sets = [touched(kernel._evaluated, "A").countable for kernel in kernels]
    plain = [x.without_covered() for x in sets if isinstance(x, Polyhedra)]
    shifted = [x for x in plain if len(x.parts) > 1 and x.signed_parts() is not None]
    assert 3 < len(shifted) < len(plain) < len(sets)
