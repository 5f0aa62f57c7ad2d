"""The affine reading of random expressions, against their value by Python's arithmetic."""

import itertools
import math
import operator
import random
from fractions import Fraction

import pytest

from polyana.ir.expressions import Index, Literal, Op, Parameter, Ref, op
from polyana.ir.piecewise import Scope

SCOPE = Scope(["i"], ["N"])
BINARY = {"+": operator.add, "-": operator.sub, "min": min, "max": max}
BY_CONSTANT = {
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "ceildiv": lambda a, b: math.ceil(Fraction(a, b)),
    "truncdiv": lambda a, b: math.trunc(Fraction(a, b)),
    "rem": lambda a, b: int(math.fmod(a, b)),
}
TESTS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
TESTS |= {"and": lambda a, b: bool(a and b), "or": lambda a, b: bool(a or b)}
UNARY = {"neg": operator.neg, "abs": abs, "not": operator.not_}
MEANING = BINARY | BY_CONSTANT | TESTS | UNARY | {"select": lambda c, a, b: a if c else b}


def random_expr(rng, depth):
    if not depth:
        return rng.choice([Index("i"), Parameter("N"), Literal(rng.randint(-3, 3))])
    name = rng.choice([*MEANING, *BINARY])
    if name in BY_CONSTANT:
        return op(name, random_expr(rng, depth - 1), rng.choice([-3, -1, 2, 4]))
    count = 1 if name in UNARY else 3 if name == "select" else 2
    return Op(name, tuple(random_expr(rng, rng.randrange(depth)) for _ in range(count)))


def evaluate(expr, values):
    if isinstance(expr, Op):
        return MEANING[expr.name](*(evaluate(x, values) for x in expr.operands))
    return expr.value if isinstance(expr, Literal) else values[expr.name]


@pytest.mark.parametrize("seed", range(10))
def test_exactly_one_case_holds_and_gives_the_value(seed):
    rng = random.Random(seed)
    for expr in (random_expr(rng, 3) for _ in range(25)):
        cases, (region, exact) = SCOPE.value(expr), SCOPE.region(expr)
        assert exact
        for i, n in itertools.product(range(-4, 5), (-3, 0, 2)):

            def at(form, i=i, n=n):
                return form.to_expr().evaluate([i], [n])

            value = evaluate(expr, {"i": i, "N": n})
            assert [at(form) for when, form in cases if all(at(x) >= 0 for x in when)] == [value]
            assert sum(all(at(x) >= 0 for x in forms) for forms in region) == bool(value)


def test_a_test_of_data_may_go_either_way():
    test = op("and", op("<", Index("i"), 5), Ref("flag"))
    assert SCOPE.region(test) == (SCOPE.region(op("<", Index("i"), 5))[0], False)
    assert len(SCOPE.region(test, False)[0]) == 2
    assert SCOPE.value(op("*", Index("i"), Parameter("N"))) is None
