"""Each short cut of the solver against the general way."""

import random

import pytest

from polyana.constraints.optimum import interval_of, value_range
from polyana.constraints.presolve import presolve
from polyana.constraints.rows import System, unit
from polyana.constraints.simplex import Simplex
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps


def systems(seed, width):
    rng = random.Random(seed)

    def rows(count):
        return [(*rng.choices(range(-3, 4), k=width), rng.randint(-4, 9)) for _ in range(count)]

    return [System(width, rows(rng.random() < 0.25), rows(rng.randint(0, 5))) for _ in range(60)]


@pytest.mark.parametrize("seed", range(4))
def test_stopping_at_the_origin_finds_the_same_point(seed):
    for system in systems(seed, 3):
        early, late = (presolve(system, Steps(), whole=whole) for whole in (False, True))
        assert (early is None) == (late is None)
        if early and all(row[-1] >= 0 for row in early.system.inequalities):
            assert early.restore((0, 0, 0)) == late.restore((0, 0, 0))
            assert system.holds_at(early.restore((0, 0, 0)))


@pytest.mark.parametrize("seed", range(4))
def test_one_column_needs_no_simplex(seed):
    for system in systems(seed, 1):
        values = [x for x in range(-20, 21) if has_point(system.at([x]), Steps())]
        assert values == [x for x in range(-20, 21) if system.holds_at([x])]
        found = interval_of(system)
        assert found == value_range(system, unit(1, 0), Steps())
        assert (found is None) == (not values)
        if values:
            simplex = Simplex(1, system.as_inequalities(), Steps())
            below, above = (simplex.maximum(unit(1, 0, sign)) for sign in (-1, 1))
            assert found == (None if below is None else -below, above)
            assert found == tuple(None if abs(x) == 20 else x for x in (values[0], values[-1]))
