"""The enumerator's bounds lose no point: against trying a whole cube."""

import itertools
import random

import pytest

import polyana as pa
from polyana.checking.enumeration import Enumerated


@pytest.mark.parametrize("seed", range(20))
def test_against_a_cube(seed):
    rng = random.Random(seed)
    simplex = [(1, 0, 0, 3), (0, 1, 0, 3), (0, 0, 1, 3), (-1, -1, -1, 0)]
    rows = simplex + [(*rng.choices(range(-3, 4), k=3), rng.randint(-2, 6)) for _ in range(2)]
    cube = list(itertools.product(range(-4, 8), repeat=3))
    inside = {p for p in cube if all(a * p[0] + b * p[1] + c * p[2] >= -d for a, b, c, d in rows)}
    assert Enumerated(3, (tuple(rows),)).all_given(()) == inside
    for width in (1, 2, 3):
        points, shadow = sorted({p[:width] for p in cube}), {p[:width] for p in inside}
        assert Enumerated(width, (tuple(rows),)).has_each(points) == [p in shadow for p in points]


def test_every_answer_about_a_triangle_is_checked():
    report = pa.crosscheck(pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)"))
    assert report and all(comparison.status == "agree" for comparison in report.comparisons)
