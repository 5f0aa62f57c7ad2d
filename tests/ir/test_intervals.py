import itertools
import random

from polyana.ir.expressions import Cast, Literal, Op, Parameter
from polyana.ir.intervals import range_of
from polyana.ir.nodes import Program
from polyana.runtime.interpreter import interpret

BY_ANY = ["+", "-", "*", "min", "max", "&", "|", "^", "<"]
BY_POSITIVE = ["floordiv", "ceildiv", "mod", "truncdiv", "rem", "<<", ">>"]


def random_expr(rng, depth):
    if not depth:
        return rng.choice([Parameter("a"), Parameter("b"), Literal(rng.randint(-9, 9))])
    first, name = random_expr(rng, depth - 1), rng.choice(BY_ANY + BY_POSITIVE + ["int8", "uint8"])
    if "int" in name:
        return Cast(name, first)
    second = random_expr(rng, depth - 1) if name in BY_ANY else Literal(rng.randint(1, 5))
    return Op(name, (first, second))


def test_ranges_hold_every_value():
    rng = random.Random(0)
    exprs = tuple(random_expr(rng, rng.randint(1, 3)) for _ in range(400))
    ranges = [range_of(x, {Parameter("a"): (0, 6), Parameter("b"): (-4, 3)}) for x in exprs]
    assert sum(low >= 0 for low, _ in ranges) > 100
    for a, b in itertools.product([0, 1, 5, 6], [-4, -1, 0, 3]):
        values = interpret(Program("", (), (), (), returns=exprs), {"a": a, "b": b}, {})
        assert all(low <= value <= high for value, (low, high) in zip(values, ranges))
