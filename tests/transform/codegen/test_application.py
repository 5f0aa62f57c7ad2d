import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.schedules import agrees, c_kernel, example

SUM = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
  double sum = 0;
  for (int k = 0; k < n; k++) sum += A[i][k] * x[k + j - j];
  B[i][j] = sum;
}"""
SCALE = """func.func @f(%A: memref<9x9xf32>, %B: memref<9x9xf32>) {
  affine.for %i = 0 to 9 {
    affine.for %j = 0 to 9 {
      %a = affine.load %A[%j, %i] : memref<9x9xf32>
      %b = affine.load %B[%i, %j] : memref<9x9xf32>
      %c = arith.mulf %a, %b : f32
      affine.store %c, %B[%i, %j] : memref<9x9xf32>
    }
  }
  return
}"""
ROWS = """for (int i = 0; i < n; i++) {
  y[i] = 0;
  for (int j = start[i]; j < start[i + 1]; j++) y[i] += x[j];
}"""
ROW_ARGUMENTS = "int n, int start[n + 1], double x[100], double y[n]"


def local_shapes(kernel):
    return [len(array.shape) for array in kernel._program.arrays if array.storage == "local"]


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.interchange("i", "j"),
        lambda s: s.tile({"i": 4, "j": 2}),
        lambda s: s.skew("j", by="i").interchange("i", "j"),
        lambda s: s.unroll("j", 2),
        lambda s: s.unroll_and_jam("i", 2),
        lambda s: s.distribute("j"),
        lambda s: s.kernel.auto_schedule(tile=4),
    ],
)
def test_the_values_of_mlir_stay_private_scalars(change):
    result = agrees(change(pa.loads(SCALE, "mlir").schedule()))
    assert all(loop.parallel for loop in result.loops)
    assert set(local_shapes(result)) == {0}


def test_a_value_that_crosses_iterations_is_expanded():
    result = agrees(pa.loads(SCALE, "mlir").schedule().shift("j", -1, "S0").parallelize("i"))
    assert 1 in local_shapes(result) and result.loop("i").parallel


def test_a_private_scalar_gets_a_cell_for_each_interleaved_iteration():
    start = c_kernel(SUM).schedule()
    assert local_shapes(agrees(start.tile({"i": 2, "j": 3}))) == [0]
    assert "sum[j] +=" in agrees(start.interchange("j", "k")).to_c()
    tiled = agrees(start.tile({"i": 2, "j": 3, "k": 4}).parallelize("i_tile"))
    assert "double sum[2][3];" in tiled.to_c()
    assert "sum[i - 2 * i_tile][j - 3 * j_tile] +=" in tiled.to_c()
    agrees(start.reverse("j").shift("j", 1).tile({"j": 3, "k": 2}))
    agrees(start.unroll_and_jam("j", 3))


def test_tests_of_data_go_with_their_statements():
    result = agrees(example("common_subsequence.py").schedule().tile({"i": 2, "j": 3}))
    assert result.to_python().count("if a[i - 1] == b[j - 1]:") == 1
    assert "else:" in result.to_python()


def test_a_test_that_its_body_changes_is_saved_for_each_iteration():
    loops = "for (int i = 0; i < n; i++) if (x[i] > 0.2) { x[i] = -1; y[i] = 3; }"
    assert local_shapes(agrees(c_kernel(loops).schedule().distribute("i"), 30)) == [1]


def test_a_loop_with_bounds_from_data_stays_whole_or_is_refused():
    start = c_kernel(ROWS, ROW_ARGUMENTS).schedule()
    agrees(start.distribute("i").tile({"i": 4}).parallelize("i_tile").unroll("j", 2))
    agrees(start.kernel.auto_schedule(tile=2, parallel=True))
    with pytest.raises(pa.UnsupportedError, match="bounds of the loop j are not affine"):
        start.strip_mine("j", 4).apply()


def test_an_automatic_schedule_does_not_split_a_loop_with_bounds_from_data():
    loops = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
      for (int p = start[i]; p < start[i + 1]; p++) {
        A[i][j] += p;
        for (int q = 0; q < n; q++) B[i][j] += q;
      }"""
    kernel = c_kernel(loops, "int n, int start[n + 1], double A[n][n], double B[n][n]")
    assert len(agrees(kernel.auto_schedule(tile=2), 3).loops) == 6


def test_a_product_of_parameters_can_bound_a_tiled_loop():
    kernel = c_kernel("for (int i = 0; i < n * m; i++) x[i] += i;", "int n, int m, long x[n * m]")
    result = agrees(kernel.schedule().strip_mine("i", 4).unroll("i", 2), n=3, m=5)
    assert result.parameters == ("n", "m")


def test_assumptions_remove_bounds_and_cleanup_loops():
    kernel = c_kernel("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] += x[j];")
    even = kernel.assume("n >= 0 and n % 8 == 0")
    for step in ("unroll", "unroll_and_jam"):
        assert len(agrees(getattr(kernel.schedule(), step)("i", 4)).statements) > 4
        assert len(agrees(getattr(even.schedule(), step)("i", 4), 8).statements) == 4
    assert "min(" in kernel.schedule().tile({"i": 8, "j": 8}).apply().to_c()
    assert "min(" not in even.schedule().tile({"i": 8, "j": 8}).apply().to_c()


def test_an_index_keeps_its_name_only_with_its_meaning():
    text = example("heat_1d.c").schedule().skew("x", by="t").apply().to_python()
    assert "for t in range(steps):" in text and "for x2 in range(t + 1, " in text


def test_fused_statements_have_an_inner_loop_without_tests():
    result = agrees(example("jacobi_2d.c").schedule().fuse("j.0", "j.1").shift("i.0", 2, "S1"), 5)
    assert [s.name for s in result.statements if s.loops[-1].name == "j.0"][:1] == ["S0"]


def test_interleaved_strides_keep_their_loops():
    loops = """for (int i = 0; i < n; i += 2) for (int j = 0; j < n; j++) A[i][j] += 1;
    for (int k = 1; k < n; k += 2) for (int l = 0; l < n; l++) A[k][l] = A[k - 1][l];"""
    result = agrees(c_kernel(loops).schedule().fuse("i", "k").reverse("l").parallelize("j"))
    assert [loop.name for loop in result.loops if loop._model.node.parallel] == ["j"]


def test_jamming_a_skewed_tile():
    skewed = example("gauss_seidel.c").schedule().skew("i", by="t").skew("j", by="t")
    agrees(skewed.tile({"t": 4, "i": 4}).unroll_and_jam("t", 2), 6)


def test_indices_do_not_capture_each_other():
    loops = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] = i - 2 * j;
    for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) B[j][i] = A[j][i] + j;"""
    agrees(c_kernel(loops).schedule().fuse("i.0", "j.1"))


def test_a_kernel_without_statements():
    kernel = c_kernel("for (int i = 0; i < n; i++) {}")
    assert kernel.auto_schedule(True, True).apply().statements == ()
    kernel = c_kernel("for (int i = 0; i < n; i++) { x[i] = 1; for (int j = 0; j < n; j++) {} }")
    assert len(agrees(kernel.auto_schedule()).loops) == 1


@needs_compiler
def test_parallel_code_with_every_clause():
    loops = """double t, total = 0;
    #pragma scop
    for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {
      t = A[i][j] * 2; B[i][j] = t * t; total += t; y[j] += t;
    }
    #pragma endscop
    y[0] = t + total;"""
    kernel = c_kernel(loops, "int n, int m, double A[n][m], double B[n][m], double y[m + 1]")
    result = kernel.schedule().strip_mine("i", 2).parallelize("i_tile", True, True).apply()
    assert "for lastprivate(t) reduction(+:total)" in result.to_c()
    assert "y[cell] += y_own[cell]" in result.to_c()
    assert pa.verify(kernel, result, n=9, m=5)
    assert pa.verify(kernel, result, n=9, m=0).status != "differ"
    assert result.schedule().check()


def test_a_reduction_into_one_cell_goes_through_a_scalar():
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) x[i] -= A[i][j] * x[j];"
    result = agrees(c_kernel(loops).schedule().parallelize("j", reductions=True))
    assert "reduction(+:x_cell)" in result.to_c()


@pytest.mark.parametrize(
    "body",
    ["for (int j = 1; j < n; j++) x[j] += x[0] * A[i][j];", "if (n < 5) y[i] = s; else s += i;"],
)
def test_a_reduction_that_openmp_cannot_express_is_refused(body):
    loops = f"double s = 1; for (int i = 0; i < n; i++) {body}"
    with pytest.raises(pa.UnsupportedError, match="OpenMP cannot express"):
        c_kernel(loops).schedule().parallelize("i", reductions=True).apply()


def test_a_reversed_loop_reads_as_one_would_write_it():
    kernel = pa.loads("void f(int n, double x[n]) { for (int i = 0; i < n; i++) x[i] = i; }")
    assert "for (long i = n - 1; i >= 0; i--)" in kernel.schedule().reverse("i").apply().to_c()
