import pytest

import polyana as pa
from tests.support.views import bundle


def latex(value):
    text = bundle(value)["text/latex"].removeprefix(r"$\displaystyle ").removesuffix("$")
    return text.replace(r"\left", "").replace(r"\right", "")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("d0 * 4 + s0 - 1", r"4\,d_{0} + s_{0} - 1"),
        ("d0 - (d1 + 2)", r"d_{0} - (d_{1} + 2)"),
        ("d0 - d1 * 3", r"d_{0} - 3\,d_{1}"),
        ("-(d0 + d1)", r"-(d_{0} + d_{1})"),
        ("(d0 + 1) * s0", r"(d_{0} + 1) \cdot s_{0}"),
        ("(d0 mod 4) * 2", r"2\,(d_{0} \bmod 4)"),
        ("(d0 * 2) mod 4", r"(2\,d_{0}) \bmod 4"),
        ("(-d0) mod 4", r"(-d_{0}) \bmod 4"),
        ("d1 - d0 mod 4", r"d_{1} - (d_{0} \bmod 4)"),
        ("(d0 + 1) ceildiv 8", r"\lceil \frac{d_{0} + 1}{8} \rceil"),
        ("d12 floordiv s0", r"\lfloor \frac{d_{12}}{s_{0}} \rfloor"),
    ],
)
def test_expressions(text, expected):
    assert latex(pa.parse_expr(text)) == expected


def test_maps_sets_and_boxes():
    assert latex(pa.AffineMap.parse("(d0)[s0] -> (s0)")) == r"(d_{0})[s_{0}] \mapsto (s_{0})"
    assert r"d_{0} \ge 0,\; d_{0} - 3 = 0" in latex(
        pa.IntegerSet.parse("(d0) : (d0 >= 0, d0 - 3 == 0)")
    )
    box = latex(pa.HyperRectangularSet([0], [[9, "N"]], "N >= 2", ["i"], ["N"]))
    assert r"0 \le i \le \min(" in box and r"\text{where } N - 2 \ge 0" in box


def test_names_stay_text():
    value = pa.AffineValueMap(pa.AffineMap.identity(1), [r"%a_b$\x{"])
    assert r"\mathit{\%a\_b\$\backslash x\{}" in latex(value)


def test_an_enormous_expression_falls_back_to_short_text():
    expr = pa.dim(0)
    for _ in range(80):
        expr = expr // 2 + expr % 3
    shown = bundle(expr)
    assert list(shown) == ["text/plain"] and shown["text/plain"].endswith("...")
