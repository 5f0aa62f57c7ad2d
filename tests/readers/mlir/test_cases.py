"""Small kernels on which other tools go wrong. Each file ends with its question and answer."""

from pathlib import Path

import numpy as np
import pytest
import sympy

import polyana as pa
from tests.support.external import EXAMPLES
from tests.support.mlir import carried, flags


def case(name):
    return pa.load(Path(__file__).parent / "cases" / f"{name}.mlir", function="kernel")


def test_a_call_writes_what_its_function_does():
    kernel = case("dep-call-in-body")
    assert flags(kernel) == [False, True]
    across = [d for d in kernel.dependences() if (d.source.line, d.sink.line) == (13, 16)]
    assert [(d.array, d.kind, d.exact) for d in across] == [("mid", "flow", True)]


@pytest.mark.parametrize(
    ("name", "array", "parallel", "flow"),
    [
        ("dep-else-branch", "buf", [False], ((1, 1),)),
        ("dep-subview-alias", "buf", [False], ((2, 2),)),
        ("dep-inside-affine-parallel", "tot", [True, False], ((0, 0), (1, 4))),
        ("dep-nonaffine-load", "g", [False, True], ((1, 1), (-1, -1))),
    ],
)
def test_dependences(name, array, parallel, flow):
    kernel = case(name)
    assert flags(kernel) == parallel
    assert {x for x in carried(kernel, array) if x[0] == "flow"} == {("flow", flow, True)}


def test_a_carried_value_orders_both_loops():
    kernel, cell = case("dep-iter-args-interchange"), np.array([5])
    kernel.run(acc=cell)
    assert flags(kernel) == [False, False]
    assert cell[0] == 5 * 2**12 + sum(t * 2 ** (11 - t) for t in range(12))


def test_ceildiv_of_the_least_integer():
    out = np.zeros(1, np.int64)
    case("expr-ceildiv-int-min").run(out=out, n=-(2**63))
    assert out[0] == -1844674407370955161


def test_a_negative_span_is_an_empty_loop():
    count = case("trip-negative-span-unroll").loop("k").trip_count
    assert [count.subs(sympy.Symbol("n", integer=True), n) for n in (5, 6, 9)] == [0, 0, 3]


def test_a_step_that_does_not_divide():
    loop = case("trip-step-not-dividing").loop("k")
    assert (loop.constant_trip_count, loop.trip_count_divisor) == (5, 5)


def test_two_empty_loops():
    count = case("trip-two-empty-loops").statements[-1].count
    a, b = sympy.symbols("a b", integer=True)
    assert (count.subs({a: 0, b: 1}), count.subs({a: 14, b: 12})) == (0, 6)


def test_the_sobel_example():
    kernel = pa.load(EXAMPLES / "sobel_tiled.mlir")
    image = np.random.default_rng(0).integers(0, 9, (64, 64)).astype(np.float32)
    gradient = np.zeros((62, 62), np.float32)
    kernel.run(rows=2, pixels=image.ravel(), gradient=gradient)
    steps = image[:, 2:] - image[:, :-2]
    assert flags(kernel) == [True, True, True, False, False]
    assert (gradient[:2] == (steps[:-2] + 2 * steps[1:-1] + steps[2:])[:2]).all()


def test_the_bit_reversal_example():
    kernel, reordered = pa.load(EXAMPLES / "bit_reversal.mlir"), np.zeros((1, 8))
    kernel.run(signals=np.arange(8.0)[None], reordered=reordered)
    assert (kernel.parameters, flags(kernel)) == (("batch",), [True, True])
    assert reordered.tolist() == [[int(f"{k:03b}"[::-1], 2) for k in range(8)]]
