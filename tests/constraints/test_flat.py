import pickle
import random
from itertools import product

import numpy as np
import pytest

from polyana.affine.expr import dim, symbol
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import PolyanaError, SourceError, UnsupportedError
from polyana.isl.convert import to_isl
from tests.support.point_sets import (
    WINDOW,
    members,
    points,
    random_row,
    random_system,
    solutions,
    value_at,
)

parse = FlatAffineConstraints.parse
TRIANGLE = parse("(i, j)[N] : (0 <= j <= i < N)")


def test_it_is_a_value_whose_names_are_labels():
    rows = [[0, 1, 0, 0], [1, -1, 0, 0], [-1, 0, 1, -1]]
    unnamed = FlatAffineConstraints(2, 1, inequalities=rows)
    assert len({unnamed, TRIANGLE}) == 1
    copy = pickle.loads(pickle.dumps(TRIANGLE))
    assert (copy, copy.dim_names) == (TRIANGLE, ("i", "j"))
    with pytest.raises(AttributeError):
        TRIANGLE.num_dims = 3


def test_numpy_rows_do_not_overflow():
    rows = np.array([[2**62, -(2**62) + 1, 0], [-(2**62) + 1, 2**62, -(2**62)]])
    system = FlatAffineConstraints(2, inequalities=rows, equalities=np.empty((0, 3), int))
    assert {type(entry) for row in system.inequalities for entry in row} == {int}
    assert system.contains(np.array([2**62, 2**62]))


@pytest.mark.parametrize(
    "text",
    [
        "(i, j)[N] : (j >= 0, i - j >= 0, N - i - 1 >= 0)",
        "#set = affine_set<(d0, d1)[s0] : (d1 > = 0, d1 <= d0, d0 < s0)> // a triangle",
        "0 <= j <= i < N",
        "(j) >= 0 and (2 * i + 1) // 2 >= j, N > d0",
    ],
)
def test_ways_to_write_a_triangle(text):
    assert parse(text, ["i", "j"], ["N"]) == TRIANGLE


@pytest.mark.parametrize(
    "text",
    ["", "i", "i != 0", "i >= 0 or j >= 0", "k >= 0", "i * j >= 0", "i / 2 >= 0", "(i) : (i >= 0"],
)
def test_bad_text_is_a_source_error(text):
    with pytest.raises(SourceError):
        parse(text, ["i", "j"])


def test_the_labelled_matrix():
    assert str(parse("(i, größe)[N] : (i == 10 * größe, i < N)")).splitlines() == [
        " i  größe | N | const",
        " 1    -10 | 0 |     0  == 0",
        "-1      0 | 1 |    -1  >= 0",
    ]
    assert str(FlatAffineConstraints(1, 0, 1)) == "d0 | q0 | const\n(no constraints)"


def test_integer_sets_and_maps_match_evaluation():
    rng = random.Random(0)
    for _ in range(40):
        linear = dim(0) * rng.randint(-4, 4) + symbol(0) * rng.choice([1, -2, 2**70 + 1])
        expr = (linear % 5 + dim(0)).ceildiv(rng.randint(1, 4)) - rng.randint(0, 1)
        source = IntegerSet(1, 1, [(expr, rng.random() < 0.5), linear // 3 + 2])
        system = FlatAffineConstraints.from_integer_set(source)
        assert members(system) == members(source) == members(system.to_integer_set())
        function = AffineMap(1, 1, [expr])
        graph = FlatAffineConstraints.from_map(function)
        composed = parse("(i)[N] : (i <= N)").compose(function)
        for i, n, error in product((-2, 0, 3), (-1, 2), (-1, 0, 1)):
            point = [i, expr.evaluate([i], [n]) + error]
            assert graph.contains(point, [n]) == (not error)
            assert composed.contains(point, [n]) == (not error and i <= n)


def test_to_integer_set_states_locals_that_are_not_divisions():
    rng = random.Random(1)
    for _ in range(60):
        system = random_system(rng, 2, 0, 1)
        assert members(system.to_integer_set()) == points(system)
    tangled = parse("(i, a, b) : (0 <= 5*a + 7*b - i <= 1, 0 <= 3*a - 4*b <= 9, 3*b <= 2*a)")
    with pytest.raises(UnsupportedError, match="local"):
        tangled.project_out("a", 2).to_integer_set()


def test_operands_name_columns_and_repeated_ones_merge():
    source = IntegerValueSet(
        IntegerSet.parse("(a, b)[c, d] : (a + b + c <= d)"), ["i", "i", "i", "N"]
    )
    system = FlatAffineConstraints.from_integer_set(source)
    assert (system.dim_names, system.symbol_names) == (("i",), ("N",))
    assert system.inequalities == ((-3, 1, 0),)
    access = AffineValueMap(AffineMap.parse("(a, b)[c] -> (a - 2*b + c)"), ["j", "N", "K"])
    graph = FlatAffineConstraints.from_map(access)
    assert graph.contains({"j": 5, "N": 1, "d2": 13}, {"K": 10})
    composed = TRIANGLE.compose(access)
    assert composed == parse("(i, j, r)[N, K] : (0 <= j <= i < N, r == j - 2*N + K)")
    assert composed.symbol_names == ("N", "K")


def test_columns_are_added_removed_and_aligned():
    wide = TRIANGLE.add_dims(["t"], position=0).add_symbols(["M"], position=0).add_locals(2)
    assert (wide.dim_names, wide.symbol_names, wide.num_locals) == (("t", "i", "j"), ("M", "N"), 2)
    assert wide.inequalities[2] == (0, -1, 0, 0, 1, 0, 0, -1)
    assert wide.remove(5, 2).remove("M").remove("t") == TRIANGLE
    assert TRIANGLE.align(["j", "k"], ["N", "i"]) == parse("(j, k)[N, i] : (0 <= j <= i < N)")
    assert FlatAffineConstraints(2).add_dims(1, 0).project_out(0).dim_names == ("d0", "d1")
    assert parse("(d1) : ()").add_dims().dim_names == ("d1", "d2")


def test_a_floordiv_local_reads_back_as_an_expression():
    system = TRIANGLE.add_floordiv([1, 0, 1, 1], 4).add_floordiv([0, 1, 0, 1, 0], 3)
    expr = system.row_to_expr([0, 0, 0, 0, 2, 5])
    assert expr == (dim(1) + (dim(0) + symbol(0) + 1) // 4) // 3 * 2 + 5
    assert members(system) == members(TRIANGLE)
    with pytest.raises(UnsupportedError):
        TRIANGLE.add_locals().row_to_expr([0, 0, 0, 1, 0])


def test_intersect_fix_and_new_rows_match_enumeration_and_isl():
    rng = random.Random(2)
    for _ in range(50):
        first, second = (random_system(rng, 1, 1, rng.randint(0, 1)) for _ in range(2))
        both = first.intersect(second)
        assert members(both) == points(first) & points(second)
        assert to_isl(both).is_equal(to_isl(first) & to_isl(second))
        found, value = solutions(first), rng.choice(WINDOW)
        row = random_row(rng, 2 + first.num_locals, 2)
        assert solutions(first.fix(1, value)) == {p for p in found if p[1] == value}
        assert solutions(first.with_inequality(row)) == {p for p in found if value_at(row, p) >= 0}
        assert solutions(first.with_equality(row)) == {p for p in found if value_at(row, p) == 0}


def test_named_symbols_match_by_name_and_unnamed_ones_by_position():
    first = parse("(i)[N, M] : (i < N)")
    assert first.intersect(parse("(k)[M, K] : (k >= M)")) == parse("(i)[N, M, K] : (i < N, i >= M)")
    assert first.intersect(IntegerSet.parse("(k)[M] : (k >= M)")).is_empty()
    assert first.intersect("i >= M") == parse("(i)[N, M] : (i < N, i >= M)")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FlatAffineConstraints(-1), "negative"),
        (lambda: FlatAffineConstraints(1.0), "integer"),
        (lambda: FlatAffineConstraints(1, inequalities=[[1]]), "2 entries"),
        (lambda: FlatAffineConstraints(1, inequalities=[1, 0]), "list of integers"),
        (lambda: FlatAffineConstraints(1, inequalities=np.ones((1, 2))), "list of integers"),
        (lambda: FlatAffineConstraints(1, inequalities=None), "list"),
        (lambda: FlatAffineConstraints(2, dim_names="ij"), "list"),
        (lambda: FlatAffineConstraints(2, dim_names=["i"]), "2 names"),
        (lambda: FlatAffineConstraints(1, dim_names=[0]), "text"),
        (lambda: FlatAffineConstraints(0, 2, symbol_names=["N", "N"]), "distinct"),
        (lambda: FlatAffineConstraints(2, dim_names=["i", "i"]).fix("i", 0), "more than one"),
        (lambda: FlatAffineConstraints.from_map(TRIANGLE), "AffineMap"),
        (lambda: parse(None), "text"),
        (lambda: parse("(i)[N] : (i * N >= 0)"), "semi-affine"),
        (lambda: TRIANGLE.contains([1, 1]), r"each symbol \(N\)"),
        (lambda: TRIANGLE.contains([1, 0.5], [3]), "integer"),
        (lambda: TRIANGLE.contains([1, 1], {"M": 3}), "choose from N"),
        (lambda: TRIANGLE.constant_bounds(3), "no column 3"),
        (lambda: TRIANGLE.constant_bounds(-1), "no column -1"),
        (lambda: TRIANGLE.bounds_of(dim(2)), "d2"),
        (lambda: TRIANGLE.project_out(2, 2), "cannot take"),
        (lambda: TRIANGLE.project_out(0, -1), "cannot take"),
        (lambda: TRIANGLE.remove("i"), "project_out"),
        (lambda: TRIANGLE.align(["i"], ["N"]), "'j'"),
        (lambda: TRIANGLE.add_symbols(["N"]), "distinct"),
        (lambda: TRIANGLE.add_floordiv([1, 0, 0, 0], 0), "positive"),
        (lambda: TRIANGLE.intersect(FlatAffineConstraints(1)), "2 dims"),
        (lambda: TRIANGLE.intersect(3), "set"),
        (lambda: TRIANGLE.compose(AffineMap.identity(3)), "2 dims"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(PolyanaError, match=message):
        call()
