"""Kernels on which other tools have given wrong answers. Each file ends with the right one."""

from pathlib import Path

import numpy as np
import pytest

import polyana as pa
from tests.support.schedules import agrees


def case(name):
    (path,) = Path(__file__).parents[1].glob(f"**/cases/{name}")  # the readers' tests have some
    return pa.load(path).schedule()


def test_tiling_against_a_negative_distance():
    tiled = case("tile-exact-negative-distance.mlir").tile({"r": 3, "c": 3})
    witness = tiled.check().witness
    assert (witness.source.indices, witness.sink.indices) == ((1, 3), (2, 1))
    assert (witness.array, witness.cell) == ("g", (1, 3))
    agrees(tiled.repair())


def test_a_recurrence_through_iter_args():
    start = case("dep-iter-args-interchange.mlir")
    assert start.interchange("r", "c").check().status == "illegal"
    assert not start.parallelize("c", reductions=True, private=True).check()


def test_fusion_runs_each_step_of_a_reduction_once():
    assert len(agrees(case("fuse-sibling-repeats-reduction.mlir").fuse("k.0", "k.1")).loops) == 1


def test_a_serial_loop_inside_a_parallel_one():
    start = case("dep-inside-affine-parallel.mlir")
    assert start.parallelize("p").check()
    assert start.parallelize("k").check().witness.array == "tot"


def test_a_scalar_that_is_written_under_a_condition():
    start = case("c-conditional-scalar.c")
    assert start.interchange("r", "c").check().status == "unknown"
    assert not any(start.parallelize(loop, True, True).check() for loop in start.loops)


@pytest.mark.parametrize(("n", "expected"), [(0, 2), (9, 9), (10, 16)])
def test_an_index_keeps_its_exit_value(n, expected):
    result = case("c-exit-value.c").reverse("k").strip_mine("k", 10).apply()
    module = {}
    exec(result.to_python(), module)
    assert module["kernel"](n, np.ones(64, np.int32)) == expected


@pytest.mark.parametrize("n", [-3, 3, 5, 6, 9, 10, 15])
def test_unrolling_a_loop_whose_bounds_may_cross(n):
    cells = np.ones(16, np.int64)
    case("trip-negative-span-unroll.mlir").unroll("k", 4).apply().run(cells, n)
    assert np.flatnonzero(cells == 0).tolist() == list(range(6, n))


@pytest.mark.parametrize(("factor", "loops"), [(5, 0), (4, 0), (2, 1), (8, 0)])
def test_unrolling_five_iterations(factor, loops):
    assert len(agrees(case("trip-step-not-dividing.mlir").unroll("k", factor)).loops) == loops
