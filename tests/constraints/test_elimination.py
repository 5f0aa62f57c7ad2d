import random
from dataclasses import replace
from math import gcd

import islpy as isl
import pytest

from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import InvalidArgumentError
from polyana.isl.convert import to_isl
from tests.support.point_sets import members, random_system, solutions

parse = FlatAffineConstraints.parse


def without(found, position, count=1):
    return {point[:position] + point[position + count :] for point in found}


@pytest.mark.parametrize("size", [2, 6, 2**70])
def test_project_out_matches_enumeration(size):
    rng = random.Random(size)
    for _ in range(60):
        system = random_system(rng, 2, 1, size=size)
        position = rng.randrange(3)
        count = rng.randint(1, 3 - position)
        expected = without(solutions(system), position, count)
        assert members(system.project_out(position, count)) == expected


def test_project_out_of_unbounded_systems_matches_isl():
    rng = random.Random(0)
    for _ in range(80):
        system = random_system(rng, 3, 0, rng.randint(0, 1), size=3, bounded=False)
        position = rng.randrange(3)
        expected = to_isl(system).project_out(isl.dim_type.set, position, 1)
        assert to_isl(system.project_out(position)).is_equal(expected)


def test_project_out_needs_a_local_only_for_holes():
    assert parse("(i, j)[N] : (0 <= j <= i < N)").project_out("i").num_locals == 0
    assert parse("(i, t) : (32*t <= i < 32*t + 32)").project_out("t") == FlatAffineConstraints(1)
    even = parse("(i, j) : (i == 2*j)").project_out("j")
    assert (even.dim_names, even.num_locals) == (("i",), 1)


@pytest.mark.parametrize("size", [3, 8, 2**70])
def test_fourier_motzkin_is_exact_just_when_it_says_so(size):
    rng, verdicts = random.Random(size), set()
    for _ in range(80):
        system, position = random_system(rng, 3, size=size), rng.randrange(3)
        shadow, exact = system.fourier_motzkin(position)
        expected = without(solutions(system), position)
        assert shadow.num_locals == 0
        assert solutions(shadow) >= expected
        assert exact == (solutions(shadow) == expected)
        verdicts.add(exact)
    assert verdicts == {True, False}


def test_fourier_motzkin_on_unbounded_systems_matches_isl():
    rng = random.Random(1)
    for _ in range(80):
        system = random_system(rng, 3, size=4, bounded=False)
        shadow, exact = system.fourier_motzkin(2)
        expected = to_isl(system).project_out(isl.dim_type.set, 2, 1)
        assert expected.is_subset(to_isl(shadow))
        assert exact == to_isl(shadow).is_subset(expected)


def test_gaussian_elimination():
    system = parse("(i, j) : (i == 2*j, 0 <= i <= 9)")
    assert system.gaussian_eliminate("i") == (parse("(j) : (0 <= j <= 4)"), True)
    assert system.gaussian_eliminate("j") == (parse("(i) : (0 <= i <= 9)"), False)
    with pytest.raises(InvalidArgumentError, match="no equality"):
        parse("(i) : (i >= 0)").gaussian_eliminate(0)


def test_gcd_test_and_tightening():
    assert not parse("(i, j) : (2*i + 4*j == 7)").passes_gcd_test()
    assert not parse("() : (1 == 0)").passes_gcd_test()
    assert parse("(i, j) : (2*i + 3*j == 7)").passes_gcd_test()
    assert parse("(i) : (64*i >= 100, i >= 0)").tighten() == parse("(i) : (i >= 2)")
    rng = random.Random(2)
    for _ in range(100):
        system = random_system(rng, 2, size=6)
        tight = system.tighten()
        assert solutions(tight) == solutions(system)
        assert all(gcd(*row[:-1]) <= 1 for row in tight.equalities + tight.inequalities)
        assert system.passes_gcd_test() or not solutions(system)


@pytest.mark.parametrize("bounded", [True, False])
def test_remove_redundant_leaves_only_rows_that_isl_needs(bounded):
    rng = random.Random(3)
    for _ in range(40):
        system = random_system(rng, 3, size=4, bounded=bounded)
        lean = system.remove_redundant()
        assert solutions(lean) == solutions(system)
        assert to_isl(lean).is_equal(to_isl(system))
        for kind in ("equalities", "inequalities"):
            rows = getattr(lean, kind)
            for i in range(len(rows)):
                fewer = replace(lean, **{kind: rows[:i] + rows[i + 1 :]})
                assert not to_isl(fewer).is_subset(to_isl(system))
