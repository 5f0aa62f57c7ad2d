import pytest

import polyana as pa


@pytest.mark.parametrize(
    ("text", "divisor"),
    [
        ("-12", 12),
        ("d0", 1),
        ("d0 - d0", 0),
        ("d0 * 12 + s0 * 18", 6),
        ("d0 + d0", 2),
        ("(d0 * 12) floordiv 4", 3),
        ("(d0 * 12) floordiv 8", 1),
        ("(d0 * 12) mod 8", 4),
        ("d0 - d0 mod 8", 8),
        ("d0 + d0 mod 2", 2),
        ("(d0 * 2) * (s0 * 3)", 6),
        ("(d0 * 4) mod (s0 * 6)", 2),
        ("(d0 * 4) floordiv s0", 1),
    ],
)
def test_largest_known_divisor(text, divisor):
    assert pa.parse_expr(text).largest_known_divisor() == divisor


def test_is_multiple_of():
    expr = pa.parse_expr("d0 * s0 * 4 + s0 * 8")
    assert [expr.is_multiple_of(k) for k in (4, -2, 8, 0)] == [True, True, False, False]
    assert [expr.is_multiple_of(pa.symbol(k)) for k in (0, 1)] == [True, False]
    assert (expr - expr).is_multiple_of(0)


def test_repeated_squaring_gives_a_divisor_that_fits_in_memory():
    expr = pa.symbol(0) * 2
    for _ in range(100):
        expr *= expr
    assert expr.is_multiple_of(2**1000)
