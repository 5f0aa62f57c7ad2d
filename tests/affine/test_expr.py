import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyana as pa
from polyana.affine.expr import Add, Constant, Dim, FloorDiv, Mod, Mul, Symbol
from polyana.affine.visitor import AffineExprVisitor
from tests.support.expressions import random_expr

d0, d1, s0 = pa.dim(0), pa.dim(1), pa.symbol(0)


def test_equal_structure_is_equal():
    assert pa.parse_expr("(d0 * 4 + s0) mod 4") == (d0 * 4 + s0) % 4
    assert len({d0 + 1, d0 + 1, 1 + d0, s0 + 1}) == 3


def test_threads_build_the_same_nodes():
    with ThreadPoolExecutor(4) as threads:
        built = list(threads.map(lambda _: random_expr(random.Random(5), 9), range(8)))
    assert len(set(built)) == 1


def test_expressions_are_immutable():
    with pytest.raises(AttributeError):
        d0.position = 1
    with pytest.raises(AttributeError):
        del d0.position


def test_nodes_match():
    match (d0 * 4 + s0) % 8:
        case Mod(Add(Mul(Dim(0), Constant(factor)), Symbol(0)), Constant(divisor)):
            assert (factor, divisor) == (4, 8)
        case _:
            pytest.fail("no match")


def test_integers_work_on_either_side():
    assert [str(e) for e in (7 - d0, 2 * d0, 7 // s0, 7 % s0, np.int64(3) * d0)] == [
        "7 - d0",
        "d0 * 2",
        "7 floordiv s0",
        "7 mod s0",
        "d0 * 3",
    ]


def test_rounding():
    assert [e.evaluate([-7]) for e in (d0 // 2, d0.ceildiv(2), d0 % 2)] == [-4, -3, 1]
    assert s0.ceildiv(5).evaluate([], [-(2**63)]) == -1844674407370955161
    assert (d0 * 2**62).evaluate(np.array([8])) == 2**65


def test_order_tells_apart_constants_that_hash_alike():
    assert (d0 * -1).order != (d0 * -2).order


@pytest.mark.parametrize(
    ("text", "pure", "symbolic"),
    [
        ("d0 floordiv 4 + s0 * 3", True, False),
        ("s0 mod 2", True, True),
        ("d0 * s0", False, False),
        ("(s0 mod s1) + 1", False, True),
        ("d0 floordiv (2 + 2)", True, False),
    ],
)
def test_traits(text, pure, symbolic):
    expr = pa.parse_expr(text)
    assert (expr.is_pure_affine, expr.is_symbolic_or_constant) == (pure, symbolic)


def test_walk_is_post_order_and_meets_shared_parts_once():
    assert list(((d0 + 1) // 2 + (d0 + 1)).walk()) == [
        d0,
        Constant(1),
        d0 + 1,
        Constant(2),
        (d0 + 1) // 2,
        (d0 + 1) // 2 + (d0 + 1),
    ]


def test_visitor_prefers_the_most_specific_method():
    class Kinds(AffineExprVisitor):
        def visit_dim(self, node):
            return "D"

        def visit_leaf(self, node):
            return "."

        def visit_floordiv(self, node, lhs, rhs):
            return f"F({lhs}{rhs})"

        def visit_division(self, node, lhs, rhs):
            return f"/({lhs}{rhs})"

    assert Kinds().visit(d0 // s0 % 2) == "/(F(D.).)"
    with pytest.raises(pa.UnsupportedError, match="visit_add"):
        Kinds().visit(d0 + 1)


def test_substitution_is_simultaneous():
    assert (d0 - d1 // 2).substitute({d0: d1, d1: d0}) == d1 - d0 // 2
    assert (d0 + d1 // 2).substitute({FloorDiv(d1, 2): 3}) == d0 + 3


@pytest.mark.parametrize(
    "bad",
    [
        lambda: d0 * d1,
        lambda: d0 // d1,
        lambda: d0 % 0,
        lambda: d0.ceildiv(-2),
        lambda: d0 + 0.5,
        lambda: pa.dim(-1),
        lambda: d1.evaluate([1]),
        lambda: d0.evaluate(3),
        lambda: d0.evaluate([1.5]),
        lambda: (d0 // s0).evaluate([1], [0]),
        lambda: d0.substitute({"d0": 1}),
        lambda: d0.substitute([1]),
        lambda: (d0 * s0).substitute({s0: d1}),
        lambda: d0.simplify(context="d0 >= 0"),
        lambda: d0.is_multiple_of(2.0),
    ],
)
def test_bad_arguments(bad):
    with pytest.raises(pa.InvalidArgumentError):
        bad()


def test_ten_thousand_levels():
    steps = [lambda e: e + d1, lambda e: e * 3, lambda e: e // 2, lambda e: e % 1009, lambda e: -e]
    expr = d0
    for level in range(10_000):
        expr = steps[level % 5](expr)
    assert pa.parse_expr(str(expr)) is expr
    assert pickle.loads(pickle.dumps(expr)) is copy.deepcopy(expr) is expr
    assert expr in {expr}
    assert expr.simplify().evaluate([5, 7]) == expr.evaluate([5, 7])
    assert len(repr(expr)) < 20_000


def test_shared_parts_cost_nothing_until_they_are_written_out():
    doubled = mixed = d0
    for _ in range(200):
        doubled, mixed = doubled + doubled, mixed // 2 + mixed % 3
    assert doubled.simplify() == d0 * 2**200
    assert doubled.largest_known_divisor() == 2**200
    assert mixed.simplify().evaluate([10**70]) == mixed.evaluate([10**70])
    assert pickle.loads(pickle.dumps(mixed)) is mixed
    assert repr(mixed).endswith(" ...")
    for write in (str, pa.to_sympy):
        with pytest.raises(pa.LimitError, match="expression_nodes"):
            write(mixed)


@pytest.mark.parametrize("value", [0, 1, -1, -2, 2**70])
def test_a_constant_stands_for_its_integer(value):
    c = pa.constant(value)
    assert c == value and value == c and c != value + 1 and c != d0 and c != str(value)
    assert {value: "found"}[c] == "found" and c in {value}
    assert (int(c), bool(c), type(int(c))) == (value, bool(value), int)
    assert value - 1 < c <= c < pa.constant(value + 1)
    assert list(range(c, c + 2)) == [value, value + 1]


def test_pickling_tells_a_position_from_a_constant():
    expr = pa.parse_expr("(7 + d7) * 1 + (s0 + 0) mod 2 + d2")
    assert pickle.loads(pickle.dumps(expr)) is expr


@pytest.mark.parametrize("point", [{0: 5}, {5}, np.array(5)])
def test_a_point_must_be_in_order(point):
    for ask in (d0.evaluate, pa.AffineMap.identity(1).evaluate, pa.IntegerSet(1, 0, [d0]).contains):
        with pytest.raises(pa.InvalidArgumentError, match="must be a list"):
            ask(point)


def test_true_division_is_refused_with_advice():
    assert +d0 is d0
    with pytest.raises(pa.InvalidArgumentError, match="floordiv"):
        d0 / 2
