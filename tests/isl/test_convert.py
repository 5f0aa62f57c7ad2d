import random

import islpy as isl
import pytest

from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.parser import parse_expr
from polyana.api.loading import loads
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.union import Relation
from polyana.errors import PolyanaError
from polyana.isl.convert import from_isl, to_isl
from tests.support.point_sets import members, points, random_system

BIG = 2**70


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            FlatAffineConstraints.parse(f"(i)[N, M] : (M <= i < {BIG} * N, i mod 3 == 0)"),
            isl.Set(f"[M, N] -> {{ [i] : M <= i < {BIG}N and i mod 3 = 0 }}"),
        ),
        (
            FlatAffineConstraints.parse("d0 < 0").union("d0 > 5"),
            isl.Set("{ [i] : i < 0 or i > 5 }"),
        ),
        (IntegerSet.parse("(i)[N] : (i <= N)"), isl.Set("[s0] -> { [i] : i <= s0 }")),
        (
            HyperRectangularSet([0], [["N", 7]], "N > 2", symbol_names=["N"]),
            isl.Set("[N] -> { [i] : 0 <= i <= min(N, 7) and N > 2 }"),
        ),
        (
            AffineMap.parse("(i, j)[N] -> (j + N, i ceildiv 4)"),
            isl.Map("[s0] -> { [i, j] -> [j + s0, ceil(i / 4)] }"),
        ),
        (
            parse_expr(f"(d1 mod 3 + s0 * {BIG + 1}) floordiv 2"),
            isl.PwAff(f"[s0] -> {{ [i, j] -> [floor(((j mod 3) + {BIG + 1}s0) / 2)] }}"),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_mix_with_the_users_own(ours, theirs):
    converted = to_isl(ours)
    assert type(converted) is type(theirs)
    assert converted.is_equal(theirs)
    assert to_isl(theirs) is theirs


def test_round_trips_keep_the_points():
    rng = random.Random(0)
    for _ in range(60):
        system = random_system(rng, 1, 1, rng.randint(0, 2), size=rng.choice([4, BIG]))
        assert members(from_isl(to_isl(system))) == points(system)


def test_names_that_isl_cannot_parse_survive():
    system = FlatAffineConstraints(2, 2, 0, [], [[1, 2, 3, 4, 5]], ["max", "i'"], ["größe", "and"])
    back = from_isl(to_isl(system))
    assert (back, back.dim_names, back.symbol_names) == (system, ("max", "i'"), ("größe", "and"))


@pytest.mark.parametrize("kind", [isl.BasicSet, isl.Set, isl.UnionSet])
def test_sets_from_another_context(kind):
    ours = from_isl(kind("[N] -> { S[i] : 0 <= i < N and exists e : i = 3e }", isl.Context()))
    assert (ours.dim_names, ours.symbol_names) == (("i",), ("N",))
    assert [i for i in range(-5, 12) if ours.contains([i], [9])] == [0, 3, 6]


@pytest.mark.parametrize(
    "kind", [isl.BasicMap, isl.Map, isl.UnionMap, isl.MultiAff, isl.PwMultiAff, isl.MultiPwAff]
)
def test_maps_from_another_context(kind):
    text = "[N] -> { S[i] -> T[floor(i / 2), N] }"
    ours = from_isl(kind(text, isl.Context()))
    assert isinstance(ours, Relation)
    assert (ours.source_name, ours.target_name, ours.dim_names[0]) == ("S", "T", "i")
    assert to_isl(ours).is_equal(isl.Map(text))


def test_functions_points_and_parameter_sets():
    assert members(from_isl(isl.Aff("{ [i] -> [3i + 1] }"))) == {(-1, -2), (0, 1), (1, 4)}
    assert from_isl(isl.Set("{ [3, 4] }").sample_point()).sample() == (3, 4)
    assert from_isl(isl.Set("[N] -> { : N > 2 }")).constant_bounds("N") == (3, None)
    assert from_isl(isl.Set("[d0] -> { [d0 + 1] }")).dim_names == ("d0_",)
    assert from_isl(isl.Set("{ [i] : false }")).is_empty()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: to_isl("{ [i] }"), "takes a set"),
        (lambda: to_isl(parse_expr("d0 mod s0")), "semi-affine"),
        (lambda: from_isl("{ [i] }"), "takes an islpy"),
        (lambda: from_isl(isl.UnionSet("{ S[i]; T[i] }")), "one space"),
        (lambda: from_isl(isl.Set("{ rat: [i] : 1 <= 3i <= 2 }")), "rational"),
        (lambda: from_isl(isl.Aff("{ [i] -> [NaN] }")), "no value"),
    ],
)
def test_what_has_no_counterpart_is_refused(call, message):
    with pytest.raises(PolyanaError, match=message):
        call()


def test_domains_and_relations_combine():
    kernel = loads("def f(N, A):\n for i in range(1, N):\n  A[i] = A[i - 1]", format="python")
    [statement], [dependence] = kernel.statements, kernel.dependences()
    domain, pairs = to_isl(statement.domain), to_isl(dependence.relation)
    assert pairs.intersect_domain(domain).is_equal(isl.Map("[N] -> { [i] -> [i+1] : 0 < i < N-1 }"))
    cells = domain.apply(to_isl(statement.reads[0].relation))
    assert cells.is_equal(isl.Set("[N] -> { [c] : 0 <= c < N - 1 }"))
    named = to_isl(dependence.relation, "S0", "S0").intersect_domain(to_isl(statement.domain, "S0"))
    assert named.range().is_equal(isl.Set("[N] -> { S0[i] : 1 < i < N }"))
    assert kernel.schedule().to_isl().domain().is_equal(to_isl(statement.domain, "S0"))


@pytest.mark.parametrize("text", ["{ S[i] : 0 < i < 4 or i > 9 }", "{ S[i] : i > 0 }", "{ [i] }"])
def test_a_tuple_name_goes_there_and_back(text):
    assert to_isl(from_isl(isl.Set(text))).is_equal(isl.Set(text))


@pytest.mark.parametrize("names", [("S", "T"), (3,)])
def test_a_set_takes_one_tuple_name(names):
    with pytest.raises(PolyanaError, match="one tuple name"):
        to_isl(FlatAffineConstraints(1), *names)
