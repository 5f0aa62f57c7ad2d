import random

import pytest

import polyana as pa
from tests.support.expressions import random_expr


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("d0 - d1 * 2 - 3", "d0 - d1 * 2 - 3"),
        ("d0 - (d1 + 1)", "d0 - (d1 + 1)"),
        ("-d0 floordiv 2", "(-d0) floordiv 2"),
        ("-(d0 floordiv 2)", "-(d0 floordiv 2)"),
        ("2 * d0 mod 3 * 4", "((d0 * 2) mod 3) * 4"),
        ("d0 + // a comment\n 0x10", "d0 + 16"),
        ("d0 * (7 - 3) + d0", "d0 * 4 + d0"),
    ],
)
def test_parsing_folds_constants_and_nothing_else(text, printed):
    assert str(pa.parse_expr(text)) == printed


def test_text_round_trips():
    for seed in range(300):
        expr = random_expr(random.Random(seed), semi_affine=True, huge=True)
        assert pa.parse_expr(str(expr)) is expr


def test_an_integer_too_long_for_decimal_round_trips():
    expr = pa.dim(0) * -(7**20_000) - 7**20_000
    assert pa.parse_expr(str(expr)) is expr


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("", "expected an expression", 1),
        ("d0 + i", "'i' is not declared", 6),
        ("(d0 + 1", "expected '\\)'", 8),
        ("d0 * d1", "not affine", 4),
        ("d0 mod (1 - 1)", "positive divisor", 4),
        ("d0 d1", "expected the end", 4),
    ],
)
def test_errors_point_at_the_column(text, message, column):
    with pytest.raises(pa.SourceError, match=message) as caught:
        pa.parse_expr(text)
    assert caught.value.column == column


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (pa.parse_expr, "d0 // 2"),
        (pa.parse_expr, "(d0 + 1) // s0 + 3"),
        (pa.AffineMap.parse, "(d0) -> (\n  d0 // 2\n)"),
        (pa.IntegerSet.parse, "(d0) : (d0 // 2\n >= 1)"),
        (pa.FlatAffineConstraints.parse, "(i)[N] : (0 <= i < N // 2\n)"),
    ],
)
def test_a_python_division_is_never_dropped_as_a_comment(parse, text):
    with pytest.raises(pa.SourceError, match="write floordiv"):
        parse(text)
