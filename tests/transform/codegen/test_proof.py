"""The proof of generated loops: that it can fail, and that code is right where isl's is not."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import polyana as pa
from polyana import ir
from polyana.constraints.region import EVERYWHERE
from polyana.ir.expressions import op
from polyana.transform.codegen import scanning, unrolling
from polyana.transform.codegen.proof import ProofError, marker
from tests.support.schedules import agrees, c_kernel

SWEEPS = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
  A[i][j] += 1;
  if (j < i) B[i][j] += A[i][j];
}"""


def test_a_stride_from_a_division_loses_no_iteration():
    kernel = c_kernel("for (int j = n / 4; j < n; j += 2) A[j] += 1;", "int n, double A[n]")
    cells = np.zeros(8)
    kernel.schedule().tile({"j": 4}).apply().run(8, cells)
    assert np.flatnonzero(cells).tolist() == [2, 4, 6]


@pytest.mark.parametrize(("divisor", "step", "size"), [(4, 2, 3), (4, 3, 4), (8, 2, 8), (5, 3, 4)])
def test_tiles_of_such_loops_run_what_range_does(divisor, step, size):
    text = f"def f(m, n, A):\n for j in range(m // {divisor}, n, {step}):\n  A[j + 4] += 1"
    tiled = pa.loads(text, "python").schedule().tile({"j": size})
    for schedule in (tiled, tiled.separate_full_tiles(), tiled.unroll("j", 2).reverse("j")):
        result = schedule.apply()
        for m, n in itertools.product(range(-9, 18, 2), (0, 7, 12)):
            cells, expected = np.zeros(20), np.zeros(20)
            result.run(m, n, cells)
            expected[[j + 4 for j in range(m // divisor, n, step)]] = 1
            assert cells.tolist() == expected.tolist()


def test_sums_of_divisions_in_times_lose_no_iteration():
    start = c_kernel("for (int j = 1; j < n; j++) x[j] += j;").schedule().tile({"j": 2})
    diamonds = start.diamond("j_tile", "j", size=2).reverse("j_tile_tile")
    agrees(diamonds.skew("j_tile2", by="j_tile", factor=2), 12)


def in_loop(name, change):
    return lambda node: change(node) if isinstance(node, ir.Loop) and node.name == name else node


def with_markers(change):
    return lambda node: change(node) if isinstance(node, ir.Statement) else node


def backwards(loop):
    return replace(loop, start=op("-", loop.stop, 1), stop=op("-", loop.start, 1), step=-1)


def in_two_halves_swapped(loop):
    middle = ir.Literal(2)
    late = replace(loop, start=op("max", loop.start, middle))
    return [late, replace(loop, stop=op("min", loop.stop, middle))]


FAULTS = {
    "stops early": (in_loop("j", lambda x: replace(x, stop=op("-", x.stop, 1))), "would not run"),
    "starts early": (in_loop("j", lambda x: replace(x, start=ir.Literal(-1))), "not an instance"),
    "skips": (in_loop("i", lambda x: replace(x, step=2)), "would not run"),
    "misses a tile": (in_loop("i_tile", lambda x: replace(x, start=ir.Literal(1))), "not run"),
    "tiles overlap": (in_loop("j", lambda x: replace(x, start=ir.Literal(0))), "twice"),
    "runs twice": (in_loop("i", lambda x: [x, x]), "twice"),
    "runs backwards": (in_loop("j", backwards), "out of order"),
    "tiles run backwards": (in_loop("j_tile", backwards), "out of order"),
    "halves swapped": (in_loop("i", in_two_halves_swapped), "out of order"),
    "statements swapped": (in_loop("j", lambda x: replace(x, body=x.body[::-1])), "out of order"),
    "test lost": (lambda x: x.body if isinstance(x, ir.If) else x, "not an instance"),
    "statement lost": (with_markers(lambda x: [] if x.name == "1" else x), "would not run"),
    "indices swapped": (with_markers(lambda x: replace(x, values=x.values[::-1])), "wrong"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_loops_are_an_error_and_never_code(fault, monkeypatch):
    (change, message), prove = FAULTS[fault], scanning.prove
    monkeypatch.setattr(scanning, "prove", lambda x, *rest: prove(ir.rewrite(x, change), *rest))
    # The last resort tests each statement's tile, which would make some of these loops right.
    monkeypatch.setattr(scanning._Scanner, "with_times", lambda _, unit: unit)
    with pytest.raises(ProofError, match=message):
        c_kernel(SWEEPS).schedule().tile({"i": 4, "j": 4}).apply()


def test_a_wrong_change_of_coordinates_is_not_taken_for_a_plain_one(monkeypatch):
    diagonal = with_markers(lambda x: replace(x, values=x.values[:1] * 2))
    prove = scanning.prove
    monkeypatch.setattr(scanning, "prove", lambda x, *rest: prove(ir.rewrite(x, diagonal), *rest))
    kernel = c_kernel("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] = 0;")
    with pytest.raises(ProofError, match=r"with n=2, S0\(i=., j=.\) would not run"):
        kernel.schedule().interchange("i", "j").apply()


@pytest.mark.parametrize("step", [1, -3])
def test_wrong_unrolling_is_refuted(step):
    loop = replace(unrolling._ANY, step=step)
    main, rest = unrolling._pattern(step, 4, None, False)
    unrolling.prove_unrolled(loop, (main, rest), EVERYWHERE)
    for wrong in (
        (main,),
        (rest, main),
        (replace(main, stop=loop.stop), rest),
        (replace(main, body=main.body[:3]), rest),
        (replace(main, body=main.body[::-1]), rest),
        (main, replace(rest, start=op("-", rest.start, step))),
        (marker(0, [loop.start]), main, rest),
    ):
        with pytest.raises(ProofError):
            unrolling.prove_unrolled(loop, wrong, EVERYWHERE)


def test_jammed_tiles_of_a_band_are_proved_within_a_small_budget():
    kernel = c_kernel(
        "for (int i = 0; i < n; i++) for (int k = max(0, i - w); k <= min(n - 1, i + w); k++)"
        " for (int j = 0; j < n; j++) C[i][j] += A[i][k] * B[k][j];",
        "int n, int w, double A[n][n], double B[n][n], double C[n][n]",
    )
    tiled = kernel.schedule().strip_mine("k", 64).interchange("i", "k_tile")
    with pa.limits(isl_operations=1_000_000):
        result = agrees(tiled.tile({"i": 256}).unroll_and_jam("i", 4), w=4)
    assert any("i + 3" in statement.text for statement in result.statements)
