"""Distances in tiled loops, against enumeration and against isl's optimum over whole pairs."""

import itertools
import random
from collections import defaultdict

import islpy as isl
import pytest

from polyana.isl.dependence import meetings
from polyana.isl.matrices import from_map

SOURCE, TARGET = ["I", "J", "i", "j"], ["I2", "J2", "i2", "j2"]


def random_pairs(seed):
    """The conditions, which are both isl and Python, on two instances of a skewed, tiled nest."""
    rng = random.Random(seed)
    rows, columns, skew, step = (rng.choice(x) for x in ([2, 3], [2, 4], [0, 1, 2], [1, 1, 2]))
    cell = rng.choice(["{j} - {i}", "{j}", "2 * {i} + {j}", "({i} + {j}) % 3"])

    def instance(row, column, i, j):
        return (
            f"0 <= {i} < n and {skew} * {i} <= {j} < {skew} * {i} + n and {j} % {step} == 0 and "
            f"0 <= {i} - {rows} * {row} < {rows} and 0 <= {j} - {columns} * {column} < {columns}"
        )

    same = f"{cell.format(i='i', j='j')} == {cell.format(i='i2', j='j2')} + {rng.randint(-2, 2)}"
    return instance(*SOURCE), instance(*TARGET), same


def as_map(*conditions):
    ends = " -> ".join(f"[{', '.join(x)}]" for x in (SOURCE, TARGET))
    return isl.Map(f"[n] -> {{ {ends} : {' and '.join(conditions).replace('==', '=')} }}")


@pytest.mark.parametrize("seed", range(20))
def test_distances_at_one_size_are_those_of_all_pairs(seed):
    inside, _, same = conditions = random_pairs(seed)
    is_inside = eval(f"lambda {', '.join(SOURCE)}, n=5: {inside}")
    meet = eval(f"lambda {', '.join(SOURCE + TARGET)}: {same}")
    points = [x for x in itertools.product(*map(range, (3, 7, 5, 13))) if is_inside(*x)]
    gaps = defaultdict(list)
    for source, target in itertools.product(points, repeat=2):
        if meet(*source, *target):
            gap = [b - a for a, b in zip(source, target)]
            gaps[next(((at, x // abs(x)) for at, x in enumerate(gap) if x), (4, 0))].append(gap)
    expected = {key: tuple((min(x), max(x)) for x in zip(*each)) for key, each in gaps.items()}
    assert meetings(from_map(as_map(*conditions, "n = 5")), 4) == expected


@pytest.mark.parametrize("seed", range(20))
def test_distances_at_any_size_are_those_without_a_projection(seed):
    conditions, common = random_pairs(seed), 3 + seed % 2
    gaps, expected = [f"{b} - {a}" for a, b in zip(SOURCE[:common], TARGET)], {}
    names = ", ".join(["n", *SOURCE, *TARGET])
    objectives = [isl.Aff(f"{{ [{names}] -> [({gap})] }}") for gap in gaps]
    for level, sign in [*itertools.product(range(common), (1, -1)), (common, 0)]:
        order = [f"{gap} = 0" for gap in gaps[:level]]
        order += [f"{sign} * ({gaps[level]}) > 0"] if sign else []
        text = " and ".join([*conditions, *order]).replace("==", "=")
        if not (pairs := isl.Set(f"{{ [{names}] : {text} }}")).is_empty():
            ends = [(pairs.min_val(x), pairs.max_val(x)) for x in objectives]
            expected[level, sign] = tuple(
                tuple(x.to_python() if x.is_int() else None for x in each) for each in ends
            )
    assert meetings(from_map(as_map(*conditions)), common) == expected
