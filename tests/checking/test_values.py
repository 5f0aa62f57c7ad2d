import pickle

import pytest

import polyana as pa
from polyana.checking import expressions, sets
from polyana.constraints.flat import Elimination, SymbolicBounds
from tests.checking.long_run import KINDS, run_case

Flat, Box = pa.FlatAffineConstraints, pa.HyperRectangularSet
EXPR = pa.parse_expr("(d0 * 6 + s0 * 2) mod 8")
MAP = pa.AffineMap.parse("(i, j) -> (i + j, (i * 3) floordiv 2)")
SET = pa.IntegerSet.parse("(i)[N] : (i >= 0, N - i * 2 >= 0)")
SYSTEM = Flat.parse("(i, j)[N] : (0 <= i <= 5, i == 2 * j, i <= N)")
UNION = Flat.parse("(i) : (0 <= i <= 2)").union("(i) : (2 <= i <= 4)")
RELATION = pa.Relation(
    Flat.parse("(i, j)[N] : (0 <= i < j <= 2 * i, j < N)").pieces, ("i", "j"), ("N",), 1
)
BOX = Box([[0], [1]], [["N"], [4, "N + 1"]], "N >= 0", symbol_names=["N"])


@pytest.mark.parametrize(
    "value",
    [
        EXPR,
        MAP,
        SET,
        SYSTEM,
        UNION,
        RELATION,
        BOX,
        pa.constant(3),
        pa.AffineMap(0, 0, []),
        pa.AffineValueMap(MAP, ["i", "j"]),
        pa.IntegerValueSet(SET, ["i", "N"]),
        pa.IntegerSet.parse("(i)[N] : (i mod N == 0)"),
        Flat(),
        Flat(2, 1),
        Flat.parse("(i) : (1 <= 3 * i <= 2)"),
        Flat(1, 0, 1, [[2**70, 1 - 2**70, 5]]),
        pa.ConstraintUnion((), ("i",), ()),
        Box([], []),
        Box([[0]], [[]]),
        Box([3], [1]),
    ],
)
def test_right_answers_agree(value):
    report = pa.crosscheck(value, points=30)
    assert report, report
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize("kind", KINDS)
def test_random_values(kind):
    for seed in range(100):
        value, comparisons = run_case(kind, seed, thorough=seed % 6 == 0)
        assert pa.CrosscheckReport(kind, tuple(comparisons)), (value, comparisons)


def test_what_isl_cannot_express_is_listed():
    report = pa.crosscheck(pa.parse_expr("(d0 * s0) floordiv s0"))
    assert [(c.judge, c.status) for c in report.comparisons if c.answer == "simplify"] == [
        ("isl", "skipped"),
        ("enumeration", "agree"),
    ]
    assert "isl cannot express" in str(report) and "by enumeration only" in str(report)


def test_a_report_that_compared_nothing_is_false():
    report = pa.crosscheck(pa.parse_expr("d0 mod (s0 - s0)"))
    assert not report and not report.disagreements
    assert "simplify" in report.unchecked and "nothing could be compared" in str(report)


def changed(change):
    """A patch that passes the true answer through `change`."""
    return lambda true: lambda *args, **more: change(true(*args, **more))


def loosened(system):
    return Flat(system.num_dims, system.num_symbols)


WRONG = [
    (SYSTEM, "difference", Flat, "difference", changed(lambda c: c.intersect("i > 0"))),
    (UNION, "is_subset", pa.ConstraintUnion, "is_subset", changed(lambda _: True)),
    (UNION, "is_equal", pa.ConstraintUnion, "is_equal", changed(lambda _: True)),
    (SYSTEM, "lexmin", Flat, "lexmin", lambda _: Flat.lexmax),
    (BOX, "lexmax", Box, "lexmax", changed(lambda c: c.intersect("N > 0"))),
    (SYSTEM, "points", Flat, "points", changed(lambda found: found[::-1])),
    (RELATION, "inverse", pa.Relation, "inverse", lambda _: lambda r: r),
    (RELATION, "then", pa.Relation, "then", lambda _: lambda r, other: r),
    (
        RELATION,
        "apply",
        pa.Relation,
        "apply",
        lambda _: lambda r, c: c if c.num_dims == 1 else r.targets(),
    ),
    (RELATION, "deltas", pa.Relation, "deltas", changed(lambda c: c.intersect("i > 1"))),
    (EXPR, "simplify", pa.AffineExpr, "simplify", changed(lambda e: e + pa.dim(0) % 5 // 4)),
    (EXPR, "flattening", expressions, "linearize", changed(lambda form: form.shifted(1))),
    (EXPR, "evaluate", pa.AffineExpr, "evaluate", changed(lambda x: x - 8 * (x > 0))),
    (EXPR, "largest_known", pa.AffineExpr, "largest_known_divisor", changed(lambda k: 2 * k)),
    (EXPR, "text", pa.AffineExpr, "__str__", changed(lambda t: t.replace("mod", "floordiv"))),
    (EXPR, "to_sympy", expressions, "to_sympy", changed(lambda formula: -formula)),
    (
        MAP,
        "simplify of result 1",
        pa.AffineMap,
        "simplify",
        changed(lambda m: m.replace_result(1, 0)),
    ),
    (MAP, "to constraints", Flat, "from_map", changed(loosened)),
    (SET, "simplify", pa.IntegerSet, "simplify", changed(lambda _: pa.IntegerSet(1, 1))),
    (SYSTEM, "contains", Flat, "contains", changed(lambda _: True)),
    (SYSTEM, "is_empty", Flat, "is_empty", changed(lambda empty: not empty)),
    (SYSTEM, "sample", Flat, "sample", changed(lambda point: (1, *point[1:]))),
    (SYSTEM, "sample", Flat, "sample", changed(lambda _: None)),
    (SYSTEM, "constant_bounds", Flat, "constant_bounds", changed(lambda b: (b[0] + 1, b[1]))),
    (SYSTEM, "constant_bounds", Flat, "constant_bounds", changed(lambda b: (b[0], b[1] or 99))),
    (SYSTEM, "constant_bounds", Flat, "constant_bounds", changed(lambda b: (None, b[1]))),
    (SYSTEM, "constant_extent", Flat, "constant_extent", changed(lambda n: n + 1)),
    (SYSTEM, "project_out", Flat, "project_out", changed(loosened)),
    (SYSTEM, "remove_redundant", Flat, "remove_redundant", changed(loosened)),
    (SYSTEM, "tighten", Flat, "tighten", changed(lambda system: system.fix(0, 0))),
    (SYSTEM, "passes_gcd_test", Flat, "passes_gcd_test", changed(lambda _: False)),
    (SYSTEM, "exactness", Flat, "fourier_motzkin", changed(lambda x: Elimination(x[0], True))),
    (SYSTEM, "symbolic", Flat, "symbolic_bounds", changed(lambda x: SymbolicBounds(*x[:2], True))),
    (SYSTEM, "is_hyper", Flat, "is_hyper_rectangular", changed(lambda _: True)),
    (
        SYSTEM,
        "bounding_box",
        Flat,
        "bounding_box",
        changed(lambda b: b.intersect(Box([1, 0], [9, 9]))),
    ),
    (UNION, "count", sets, "count_points", changed(lambda n: n + 1)),
    (BOX, "to_constraints", Box, "to_constraints", changed(lambda system: system.fix(0, 0))),
    (BOX, "volume", Box, "volume", changed(lambda n: n + 1)),
    (BOX, "union", Box, "union", changed(lambda boxes: boxes + boxes[:1])),
    (BOX, "difference", Box, "difference", changed(lambda boxes: boxes[1:])),
    (BOX, "intersect", Box, "intersect", lambda _: lambda self, other: self),
]


@pytest.mark.parametrize(
    ("value", "answer", "owner", "name", "patch"), WRONG, ids=[x[1] for x in WRONG]
)
def test_a_wrong_answer_is_caught_at_a_point(monkeypatch, value, answer, owner, name, patch):
    monkeypatch.setattr(owner, name, patch(getattr(owner, name)))
    report = pa.crosscheck(value, points=30)
    caught = [c for c in report.disagreements if c.answer.startswith(answer)]
    assert caught and not report, report
    assert all(c.point is not None and c.ours != c.theirs for c in caught)
    assert "DIFFERS" in str(report)


def test_isl_finds_the_point_that_enumeration_misses(monkeypatch):
    d0 = pa.dim(0)
    wrong = d0 + d0 % 10**9 // (10**9 - 1)
    monkeypatch.setattr(pa.AffineExpr, "simplify", lambda *_: wrong)
    [found] = pa.crosscheck(d0 + 10**6 - 10**6, points=1).disagreements[:1]
    assert found.judge == "isl"
    assert wrong.evaluate([found.point["d0"]]) == int(found.ours) != int(found.theirs)


@pytest.mark.parametrize("arguments", [("d0 + 1",), (None,), (EXPR, 0), (EXPR, 1.5), (EXPR, 10**9)])
def test_bad_arguments(arguments):
    with pytest.raises(pa.PolyanaError):
        pa.crosscheck(*arguments)
