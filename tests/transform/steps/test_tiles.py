"""Tiles of named sizes, diamonds, full tiles, jams and vectors."""

import itertools
import re
import shutil
import subprocess

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.schedules import agrees, c_kernel, example
from tests.transform.codegen.test_application import ROW_ARGUMENTS, ROWS, SCALE, SUM, local_shapes

PRODUCT = """for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) for (int j = 0; j < n; j++)
  C[i][j] += A[i][k] * B[k][j];"""
MATRICES = "int n, double A[n][n], double B[n][n], double C[n][n]"
HEAT = """for (int t = 0; t < n; t++) for (int i = 1; i < n - 1; i++)
for (int j = 1; j < n - 1; j++)
  U[(t + 1) % 2][i][j] = U[t % 2][i - 1][j] + U[t % 2][i + 1][j] - U[t % 2][i][j - 1] * 0.5;"""


def agrees_at_all_sizes(schedule, size=7):
    kernel, result = schedule.kernel, schedule.apply()
    names = [name for name in result.parameters if name not in kernel.parameters]
    for sizes in ([1, 2, 3], [3, 1, 2], [4, 100, 1]):
        bound = result.bind(**dict(zip(names, sizes)))
        assert pa.verify(kernel, bound, dict.fromkeys(kernel.parameters, size), compiled=False)
    return result


@needs_compiler
def test_one_compile_serves_all_sizes_of_an_imperfect_nest():
    schedule = example("matmul.c").schedule().tile({"i": "Ti", "j": "Tj", "k": "Tk"})
    result = schedule.separate_full_tiles().apply()
    assert result.parameters[-3:] == ("Ti", "Tj", "Tk")
    tiles = c_kernel(PRODUCT, MATRICES).schedule().tile({"i": "Ti", "k": "Tk"}).apply()
    assert tiles.loop("i_tile").parallel and not tiles.loop("k_tile").parallel
    compiled, rng = result.compile(flags=["-O1"]), np.random.default_rng(0)
    a, b = rng.integers(9, size=(5, 7)) * 1.0, rng.integers(9, size=(7, 6)) * 1.0
    for ti, tj, tk in itertools.product([0, 1, 2, 5], [1, 3, 64], [1, 4, 7]):
        compiled(A=a, B=b, C=(c := np.ones((5, 6))), Ti=ti, Tj=tj, Tk=tk)
        assert np.array_equal(c, a @ b)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.reverse("i_tile").interchange("i_tile", "j_tile"),
        lambda s: s.wavefront("i_tile", "j_tile"),
        lambda s: s.tile({"i": 2, "j_tile": 2}).unroll("k", 2),
        lambda s: s.tile({"k": "Tk"}).unroll_and_jam("j", 2).parallelize("i_tile"),
        lambda s: s.unroll("j_tile", 2),
        lambda s: s.split("i", "i < 3").peel("k"),
        lambda s: s.reassociate("sum").vectorize("k").parallelize("j_tile"),
        lambda s: s.pack("A", at="j_tile"),
    ],
)
def test_named_tiles_compose(change):
    agrees_at_all_sizes(change(c_kernel(SUM).schedule().tile({"i": "Ti", "j": "Tj"})))


def test_named_tiles_below_zero_and_of_values():
    agrees_at_all_sizes(
        c_kernel(SUM).schedule().shift("i", -4).reverse("i").tile({"i": ["U", "V"]})
    )
    tiled = pa.loads(SCALE, "mlir").schedule().tile({"i": "T", "j": "T"})
    assert set(local_shapes(agrees_at_all_sizes(tiled))) == {0}


def test_counted_tiles_of_a_loop_that_either_of_two_parameters_bounds():
    loops = "for (int i = 0; i < (n > m ? n : m); i++) x[i] += i;"
    tiled = c_kernel(loops, "int n, int m, double x[n + m]").schedule().tile({"i": "T"})
    result = tiled.shift("i_tile", 1).apply().bind(T=2)
    assert all(pa.verify(tiled.kernel, result, n=n, m=7 - n, compiled=False) for n in (1, 6))


def test_a_band_that_is_not_permutable_is_illegal_at_sizes_that_the_witness_gives():
    start = example("gauss_seidel.c").schedule()
    witness = start.tile({"t": "Tt", "i": "Ti"}).check().witness
    sizes = {"t": witness.parameters["Tt"], "i": witness.parameters["Ti"]}
    assert start.tile(sizes).check().witness.sink == witness.sink
    agrees_at_all_sizes(start.skew("i", by="t").tile({"t": "Tt", "i": "Ti"}), 5)
    far = c_kernel(
        "for (int i = 40; i < n; i++) for (int j = 1; j < n; j++) A[i][j - 1] = A[i - 40][j];"
    )
    assert far.schedule().tile({"i": 8, "j": 8}).check()
    assert far.schedule().tile({"i": "Ti", "j": "Tj"}).check().status == "illegal"


@pytest.mark.parametrize(
    ("kernel", "space", "inner"),
    [
        (lambda: example("heat_1d.c"), "x", ()),
        (lambda: c_kernel(HEAT, "int n, double U[2][n][n]"), "i", ()),
        (lambda: example("jacobi_2d.c"), "i", 6),
    ],
)
def test_diamonds_start_at_once_and_keep_a_unit_stride(kernel, space, inner):
    schedule = kernel().schedule().diamond("t", space, size=4, inner=inner)
    result = agrees(schedule.parallelize(schedule.loops[1]), 9)
    for statement in result.statements:
        assert all(x.subscripts[-1] == 1 for x in statement.loops[-1].strides)


def test_the_first_step_of_time_takes_as_few_rows_of_diamonds_at_any_width():
    result = example("heat_1d.c").schedule().diamond("t", "x", size=4).apply()
    for n in (16, 64):
        assert len({x[0] for x in result.bind(steps=1, n=n).statement("S0").domain.points()}) == 2


def test_diamonds_need_the_stencil_s_slope():
    loops = "for (int t = 1; t < n; t++) for (int i = 2; i < n; i++) A[t][i] = A[t - 1][i - 2];"
    start = c_kernel(loops).schedule()
    assert start.diamond("t", "i", 4).check().witness
    agrees(start.diamond("t", "i", 4, slope=2).parallelize("i_tile"), 11)
    agrees_at_all_sizes(start.diamond("t", "i", "D", slope=2).parallelize("i_tile"), 11)
    assert example("gauss_seidel.c").schedule().diamond("t", "i").check().witness


def test_full_tiles_have_constant_trip_counts():
    start = example("gauss_seidel.c").schedule().skew("i", by="t").skew("j", by="t")
    product = c_kernel(PRODUCT, MATRICES).schedule()
    for schedule in (start.tile({"t": 2, "i": 2, "j": 3}), product.tile({"i": 2, "k": 2, "j": 3})):
        result = agrees(schedule.separate_full_tiles(), 8)
        full, partial = result.statements
        assert [loop.trip_count for loop in full.loops[3:]] == [2, 2, 3]
        text = result.to_python()
        assert not re.search("min|max", text[text.rindex(" if ") : text.rindex("else:")])
        assert len(partial.loops) == 6


def test_a_register_tile_is_written_out_twice_and_its_edges_stay_rolled():
    tiled = c_kernel(PRODUCT, MATRICES).schedule().tile({"i": 4, "k": 3, "j": 4})
    jammed = tiled.interchange("k", "j").unroll_and_jam("i", 2).unroll_and_jam("j", 4)
    assert len(agrees(jammed.separate_full_tiles(), 7).statements) == 8 + 8 + 2 + 1


def test_jammed_copies_of_a_triangle_share_a_loop_without_tests():
    loops = PRODUCT.replace("j < n", "j <= i")
    result = agrees(c_kernel(loops, MATRICES).schedule().unroll_and_jam("i", 3), 8)
    assert [type(x).__name__ for x in result.loop("j")._model.node.body] == ["Statement"] * 3


def test_whole_groups_of_a_strided_loop_are_written_out():
    loops = "for (int i = 0; i < n - 1; i += 2) for (int j = 0; j < n; j++) x[j] += A[i + 1][j];"
    for n in (5, 6, 7, 12):
        result = agrees(c_kernel(loops).schedule().unroll_and_jam("i", 3), n)
    assert [len(loop.children) for loop in result.loops if loop.parent and loop.step == 1] == [3, 1]


def test_a_piece_of_two_convex_parts_tests_no_iteration():
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] += j;"
    parted = c_kernel(loops).schedule().split("S0", "i >= 3 and j >= 3")
    result = agrees(parted.distribute("i"), 6)
    inner = [x for x in pa.ir.walk(result.program) if isinstance(x, pa.ir.Loop) and x.index == "j"]
    assert len(inner) == 3 and not any(isinstance(y, pa.ir.If) for x in inner for y in x.body)


def test_jamming_around_a_loop_with_bounds_from_data():
    result = agrees(c_kernel(ROWS, ROW_ARGUMENTS).schedule().unroll_and_jam("i", 2))
    assert result.loop("i").step == 2 and len(result.loops) == 4


def test_unrolling_leaves_no_loop_of_one_trip():
    loops = (
        "for (int i = 0; i < n; i++) for (int j = i; j < i + 5; j++) { double t = j; x[i] += t; }"
    )
    for factor in range(2, 7):
        result = agrees(c_kernel(loops).schedule().unroll("j", factor).parallelize("i"))
        assert all(loop.trip_count != 1 for loop in result.loops) and result.loop("i").parallel


def test_bands_of_imperfect_nests_can_be_tiled():
    update = c_kernel("""for (int i = 0; i < n; i++) {
      for (int j = 0; j < n; j++) A[i][j] *= 2;
      for (int k = 0; k < n; k++) for (int j = 0; j < n; j++) A[i][j] += B[k][j];
    }""")
    assert update.tilable_bands() == [("i", "j.0"), ("i", "k", "j.1")]
    sweeps = example("jacobi_2d.c").schedule()
    assert sweeps.tilable_bands() == [("t",), ("i.0", "j.0"), ("i.1", "j.1")]
    skewed = sweeps.skew("i.0", "t", 2).skew("i.1", "t", 2).shift("i.1", 1)
    assert ("t", "i.0", "i.1") in skewed.tilable_bands()
    for schedule in (update.schedule(), skewed, example("lu.c").schedule()):
        for band in schedule.tilable_bands():
            assert schedule.tile({name: f"T{name[0]}" for name in band}).check()


def test_a_vector_holds_no_dependence():
    start = c_kernel("for (int i = 4; i < n; i++) x[i] = x[i - 4] + 1;").schedule()
    assert "the vectorized loop i would run them at once" in start.vectorize("i").check().reason
    assert not start.vectorize("i", 5).check()
    assert not start.vectorize("i", 4).parallelize("i").check()
    result = agrees(start.vectorize("i", 4).unroll("i", 2), 13)
    assert "safelen(2)" in result.to_c() and result.schedule().check()


@needs_compiler
@pytest.mark.parametrize(
    "command",
    [["gcc", "-fopt-info-vec-optimized"], ["clang-22", "-Rpass=loop-vectorize", "-Werror"]],
    ids=["gcc", "clang"],
)
def test_compilers_report_the_loop_vectorised(command, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on PATH")
    # Neither compiler reorders a sum of floats unless the pragma lets it.
    total = c_kernel("for (int i = 0; i < n; i++) x[0] += A[1][i] * y[i];").schedule()
    product = c_kernel(PRODUCT, MATRICES).schedule().tile({"i": 32, "j": 64}).unroll_and_jam("i", 2)
    for schedule in (total.reassociate("x").vectorize("i"), product.vectorize("j")):
        (source := tmp_path / "kernel.c").write_text(text := schedule.apply().to_c())
        flags = ["-O2", "-fopenmp-simd", "-c", source, "-o", tmp_path / "kernel.o"]
        report = subprocess.run([*command, *flags], capture_output=True, text=True, check=True)
        lines = {int(x) for x in re.findall(r"c:(\d+):.*vectorized", report.stderr)}
        pragmas = [n for n, line in enumerate(text.splitlines(), 1) if "omp simd" in line]
        assert pragmas and all(lines & {n, n + 1, n + 2} for n in pragmas)
