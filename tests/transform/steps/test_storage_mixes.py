"""Storage steps among tests on data, assumptions, named tile sizes and parallel marks."""

import itertools

import numpy as np
import pytest

import polyana as pa
from polyana.analysis.memory import memory_dependences
from polyana.cli.step_text import with_step
from polyana.runtime.interpreter import evaluate
from tests.support.external import needs_compiler
from tests.support.native import build, call
from tests.support.schedules import agrees, c_kernel, example
from tests.support.temporaries import by_cpython

NEST = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) "


def test_the_flag_that_ends_a_loop_cannot_have_a_copy_in_each_iteration():
    kernel = c_kernel(NEST + "{ if (A[i][j] > 0) break; B[i][j] = 1; }")
    start = kernel.schedule()
    for schedule in (start.expand("done", ["i", "j"]), start.privatize("done", "j")):
        assert not schedule.check()
        assert schedule.check().witness.array == "done"
    agrees(start.expand("done", "i"))


def test_a_bound_on_a_size_does_not_become_the_size_of_a_buffer():
    kernel = c_kernel(
        "double t, T[n][n];"
        + NEST
        + "{ t = A[j][i]; T[i][j] = t * t; }"
        + "for (int p = 1; p < n; p++) for (int q = 1; q < n; q++) B[p][q] = T[p][q];"
    ).assume("n <= 100000")
    result = agrees(kernel.schedule().privatize("t").distribute("j").pack("A", "i").contract("T"))
    extents = [str(x) for array in result.program.arrays for x in array.shape]
    assert len(extents) > 10
    assert all("n" in x or x == "1" for x in extents), extents


def test_parallel_tiles_never_copy_back_each_others_cells():
    kernel = c_kernel(NEST + "A[i][j] = A[i - 1][j] + A[i][j - 1];")

    def packed(size):
        tiled = kernel.schedule().tile({"i": size, "j": size})
        return tiled.wavefront("i_tile", "j_tile").pack("A", "j_tile")

    assert agrees(packed(2)).schedule().check()
    with pytest.raises(pa.UnsupportedError, match="tile with numbers"):
        packed("T").apply()


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        (
            "double T[n]; for (int i = 0; i < n; i++) { for (int j = 0; j < n; j++) T[j] = A[i][j];"
            "for (int k = 0; k < n; k++) B[i][k] = T[n - 1 - k]; }",
            ["tile(i=S)", "parallelize(i_tile, private=True)"],
        ),
        (
            "double t; for (int i = 0; i < n; i++) { t = x[i]; y[i] = t * t; }",
            ["privatize(t)", "tile(i=S)", "distribute(i)", "pack(t, at=i)", "parallelize(i)"],
        ),
        (
            "double t = 0;" + NEST + "if (A[i][j] > t) t = A[i][j]; x[0] = t;",
            ["pack(A, at=i)", "parallelize(i, reductions=True)", "tile(j=S)"],
        ),
        (
            NEST + "A[i][j] += 1;",
            ["diamond(i, j, size=S)", "parallelize(j_tile, reductions=True, private=True)"],
        ),
    ],
)
def test_a_legal_schedule_with_a_named_size_is_applied(body, steps):
    kernel = c_kernel(body)
    schedule = kernel.schedule()
    for step in steps:
        schedule = with_step(schedule, step)
    result = schedule.apply()
    assert "omp parallel" in result.to_c()
    assert pa.verify(kernel, result, n=7, S=3, compiled=False)


def test_an_array_is_private_in_a_loop_with_a_bound_from_data():
    def privatizable(write):
        loops = f"for (int j = 0; j < n; j++) {write} T[j] = A[i][j];"
        loops += "for (int k = 0; k < n; k++) B[i][k] = T[k];"
        body = f"double T[n]; for (int i = 0; i < m[0] * m[1]; i++) {{ {loops} }}"
        return c_kernel(body, "int n, int *m, double A[][n], double B[][n]").loop("i").privatizable

    assert privatizable("") == ("T",)
    assert privatizable("if (A[i][j] > 0)") == ()
    assert privatizable("if (j > 0)") == ()


@needs_compiler
def test_threads_are_not_started_within_a_vector(tmp_path):
    kernel = c_kernel(NEST + "A[i][j] += 1;", "int n, double A[n][n]")
    text = kernel.schedule().vectorize("i").parallelize("j").apply().to_c()
    assert "omp parallel for" in text
    assert "simd" not in text
    call(build(text, tmp_path).f, 3, a := np.zeros((3, 3)))
    assert a.sum() == 4


def test_updates_that_truncate_are_not_reordered():
    text = "def f(m, X):\n    for i in range(len(X)):\n        m[0] += X[i]"
    result = pa.loads(text, format="python").schedule().reassociate("m").reverse("i").apply()
    with pytest.raises(pa.InvalidArgumentError, match="their order matters"):
        result.run(np.int64([0]), np.array([1.5, -0.5, -0.5, 2]))  # CPython gives 2; reversed, 1
    with pytest.raises(pa.InvalidArgumentError, match="their order matters"):
        result.to_c(dtypes={"m": "int64"})
    result.run(total := np.uint8([0]), np.int64([1, 2]))
    assert total[0] == 3


def test_a_step_checks_its_own_arguments():
    start = c_kernel(NEST + "A[i][j] = 1;").schedule()
    assert start.replay([pa.Step("tile", ({"i": 4},))]) == start.tile({"i": 4})
    assert with_step(start, "split(i, condition=2 * i < n)") == start.split("i", "2 * i < n")
    with pytest.raises(pa.InvalidArgumentError, match="must be a dict"):
        pa.Step("tile", (3,))


def test_a_subscript_that_wraps_is_packed():
    text = "def f(n, A, B):\n    for i in range(n):\n        for j in range(n):\n"
    text += "            B[i, j] = A[i - 1, j - 2]"
    result = pa.loads(text, format="python").schedule().pack("A", "i").apply()
    a, b = np.arange(16).reshape(4, 4), np.zeros((4, 4), int)
    result.run(4, a, b)
    assert b.tolist() == np.roll(a, (1, 2), (0, 1)).tolist()


@pytest.mark.parametrize("array", ["%sum", "%above"])
def test_dependences_that_are_carried_over_equal_fresh_ones(array):
    start = example("sobel_tiled.mlir").schedule()
    assert start.check()
    plan = start.expand(array, start.loops[0])._plan
    found = start.kernel._graph.of(plan).between
    assert [d for group in found.values() for d in group] == memory_dependences(plan.model)


def test_copies_of_a_python_float_stay_python_floats():
    text = "def f(A, B):\n    for i in range(len(A)):\n        w = 0.1\n        B[i] = A[i] * w"
    result = pa.loads(text, format="python").schedule().expand("w", "i").distribute("i").apply()
    a, right, found = np.float32([3, 7, 9]), np.zeros(3), np.zeros(3)
    by_cpython(text)(a, right)
    by_cpython(result.to_python())(a, found)
    assert found.tolist() == right.tolist()


def test_a_buffer_is_not_sized_by_the_range_of_a_narrow_index():
    text = """void f(int n, int m, long A[96][96]) {
      for (short i = (n + m) / 5; i > 0; i -= 3)
        for (int j = m; j < n; j++) { A[i][i + 1] = A[j][n - i]; A[j][2 * i] += 1; }
    }"""
    result = pa.loads(text).schedule().pack("A", at="j").apply()
    right = np.arange(96 * 96).reshape(96, 96)
    found = right.copy()
    for i, j in itertools.product((7, 4, 1), range(9, 28)):
        right[i, i + 1] = right[j, 28 - i]
        right[j, 2 * i] += 1
    (buffer,) = (x for x in result.program.arrays if x.storage == "local")
    assert all(evaluate(x, {"n": 28, "m": 9}) <= 96 for x in buffer.shape)
    result.run(28, 9, found)
    assert (found == right).all()
