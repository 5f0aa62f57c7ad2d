import random

import pytest

import polyana as pa
from tests.support.expressions import random_expr


def value_map(text, operands):
    return pa.AffineValueMap(pa.AffineMap.parse(text), operands.split())


def test_duplicate_operands_merge():
    doubled = value_map("(a, b, c)[s] -> (a + c + s, b - b)", "i j i N")
    assert doubled.simplify() == value_map("(a)[s] -> (a * 2 + s, 0)", "i N")


def test_an_operand_that_is_a_symbol_anywhere_becomes_one():
    assert value_map("(a)[s] -> (a + s)", "N N").simplify() == value_map("()[s] -> (s * 2)", "N")
    scaled = value_map("(a)[s] -> (a * s)", "i size")
    assert scaled.substitute("size", value_map("(a) -> (a + 1)", "n")) == value_map(
        "(a)[s] -> (a + a * s)", "i n"
    )


def test_forward_substitution_and_difference_agree_with_evaluation():
    for seed in range(60):
        rng = random.Random(seed)
        consumer, producer = (
            pa.AffineValueMap(
                pa.AffineMap(3, 2, [random_expr(rng, 2) for _ in range(2)]),
                rng.choices("ijkN", k=5),
            )
            for _ in range(2)
        )
        values = {name: rng.randint(-9, 9) for name in "ijkN"}
        operand = rng.choice(consumer.operands)
        merged = consumer.substitute(operand, producer, result=1)
        assert len(set(merged.operands)) == len(merged.operands)
        inner = producer.evaluate(values)
        assert merged.evaluate(values) == consumer.evaluate({**values, operand: inner[1]})
        gaps = tuple(a - b for a, b in zip(consumer.evaluate(values), inner))
        assert consumer.difference(producer).evaluate(values) == gaps


def test_questions_see_through_duplicates():
    results = value_map("(a, b, c) -> (a + b, a - b + 3, c)", "i i j")
    assert [results.is_multiple_of(k, 2) for k in range(3)] == [True, False, False]
    assert [results.is_constant(k) for k in range(3)] == [False, True, False]
    assert [results.is_function_of(k, "i") for k in range(3)] == [True, False, False]


def test_value_sets():
    below = pa.IntegerValueSet(
        pa.IntegerSet.parse("(a, b)[s] : (s - a + b - b >= 0)"), ["k", "j", "N"]
    )
    assert below.is_function_of("k") and not below.is_function_of("j")
    tiled = below.substitute("k", value_map("(a)[s] -> (a * 4 + s)", "i N"))
    assert tiled == pa.IntegerValueSet(pa.IntegerSet.parse("(a) : (-a >= 0)"), ["i"])
    assert tiled.contains({"i": 0}) and not tiled.contains({"i": 1})


@pytest.mark.parametrize(
    "bad",
    [
        lambda: value_map("(a) -> (a)", "i j"),
        lambda: pa.AffineValueMap(pa.AffineMap.identity(2), "ij"),
        lambda: pa.AffineValueMap(pa.AffineMap.identity(1), [[]]),
        lambda: pa.IntegerValueSet(pa.AffineMap.identity(1), ["i"]),
        lambda: value_map("(a) -> (a)", "i").evaluate({"j": 1}),
        lambda: value_map("(a) -> (a)", "i").is_constant(1),
        lambda: value_map("(a) -> (a)", "i").substitute("j", value_map("() -> (1)", "")),
        lambda: value_map("(a) -> (a)", "i").difference(value_map("() -> (1, 2)", "")),
    ],
)
def test_bad_input(bad):
    with pytest.raises(pa.InvalidArgumentError):
        bad()
