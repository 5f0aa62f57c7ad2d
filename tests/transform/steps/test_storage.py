"""The steps that move storage, judged by CPython running the original."""

import pickle
import random

import numpy as np
import pytest

import polyana as pa
from polyana import ir
from polyana.cli.step_text import with_step
from tests.support.external import needs_compiler, needs_mlir
from tests.support.mlir import mlir_opt
from tests.support.schedules import agrees, c_kernel
from tests.support.temporaries import by_cpython, legal_chain, outcomes, random_kernel

PRODUCT = """
def f(N, A, B, C):
    for i in range(N):
        for j in range(N):
            acc = 0
            for k in range(N):
                acc += A[i, k] * B[k, j]
            C[i, j] = acc
"""
product = pa.loads(PRODUCT, format="python")
matmul = c_kernel(
    "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)"
    " C[i][j] += A[i][k] * B[k][j];",
    "int n, double A[n][n], double B[n][n], double C[n][n]",
)
blur = c_kernel(
    """double T[n][n];
    for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) T[i][j] = A[i][j - 1] + A[i][j];
    for (int p = 1; p < n - 1; p++) for (int q = 1; q < n; q++)
      B[p][q] = T[p - 1][q] + T[p][q] + T[p + 1][q];"""
)
total = c_kernel("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) x[0] += A[j][i];")


def shape(kernel, name):
    return tuple(
        str(x) for array in kernel.program.arrays if array.name == name for x in array.shape
    )


def texts(kernel):
    return [statement.text for statement in kernel.statements]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("copy", [("privatize", "acc"), ("expand", "acc", ["i", "j"])])
def test_an_accumulator_is_interchanged_tiled_and_parallel_in_any_order(copy, dtype):
    rng = np.random.default_rng(0)
    a, b = ((rng.random((7, 7)) * 2**29).astype(dtype) for _ in range(2))
    expected = np.zeros((7, 7), dtype)
    by_cpython(PRODUCT)(7, a, b, expected)
    steps = [
        ("tile", {"i": 4, "j": 3, "k": 2}),
        ("interchange", "j", "k"),
        ("parallelize", "i_tile"),
    ]
    for position in range(4):
        schedule = product.schedule()
        for name, *arguments in (*steps[:position], copy, *steps[position:]):
            schedule = getattr(schedule, name)(*arguments)
        result = schedule.apply()
        text = result.to_python()
        for run in (result.run, by_cpython(text), pa.loads(text, format="python").run):
            run(7, a, b, found := np.zeros_like(expected))
            assert found.tolist() == expected.tolist()
        assert shape(result, "acc") == (
            ("4", "3") if copy[0] == "privatize" else ("max(1, N)",) * 2
        )


@pytest.mark.parametrize("step", ["privatize(s, at=i)", "expand(s, along=[i])"])
def test_a_scalar_that_carries_a_value_has_a_witness(step):
    kernel = c_kernel("double s; for (int i = 0; i < n; i++) { if (i > 0) y[i] = s; s = x[i]; }")
    verdict = with_step(kernel.schedule(), step).check()
    witness = verdict.witness
    assert (verdict.status, witness.array, witness.parameters) == ("illegal", "s", {"n": 2})
    assert (str(witness.source), str(witness.sink)) == ("S1(i=0)", "S0(i=1)")
    assert verdict.violated[0].kind == "flow" and "different copies" in verdict._repr_html_()
    assert pickle.loads(pickle.dumps(verdict)).witness == witness


def test_a_value_that_data_may_carry_is_unknown():
    source = "double s; for (int i = 0; i < n; i++) {{ if (x[i] > 0) {{ s = x[i]; {} }} {} }}"
    inside, outside = (c_kernel(source.format(*x)) for x in (("y[i] = s;", ""), ("", "y[i] = s;")))
    agrees(inside.schedule().privatize("s").reverse("i"))
    assert outside.schedule().privatize("s").check().status == "unknown"


def test_the_caller_keeps_the_last_values_and_cannot_lose_its_own():
    kernel = c_kernel(
        """for (int r = 0; r < n; r++) {
          for (int p = 0; p < n; p++) {
            x[p] = 0;
            for (int s = 0; s < n; s++) x[p] += A[r][s] * B[s][p];
          }
          for (int q = 0; q < n; q++) A[r][q] = x[q];
        }"""
    )
    private = kernel.schedule().privatize("x")
    assert texts(agrees(private.reverse("r")))[-1] == "x[q] = x_copy[q]"
    maps = {"S0": "(r, p) -> (-r, 0, p)", "S1": "(r, p, s) -> (-r, 1, s, p)"}
    agrees(private.reschedule(maps | {"S2": "(r, q) -> (-r, 2, q)"}))
    assert "the caller writes B[0, 0]" in kernel.schedule().privatize("B", at="r").check().reason
    verdict = kernel.schedule().contract("x").check()
    assert verdict.status == "illegal" and "x[0], and the caller reads it" in verdict._repr_html_()


def test_a_verdict_names_the_step_that_helps_and_repair_takes_it():
    swapped = product.schedule().interchange("j", "k")
    assert "privatize('acc') would make the schedule legal" in swapped.check().reason
    assert swapped.repair() == swapped.privatize("acc")
    assert not product.schedule().parallelize("k").check().remedy


def test_repair_privatises_and_skews_together():
    kernel = c_kernel(
        """double t; for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++) {
          t = A[i - 1][j + 1]; A[i][j] = t * t;
        }"""
    )
    repaired = kernel.schedule().tile({"i": 2, "j": 3}).repair()
    assert [step.name for step in repaired.steps] == ["privatize", "skew", "tile"]
    agrees(repaired)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], ("n", "n")),
        (["shift(p, 1)", "fuse(i, p)"], ("3", "n")),
        (["shift(p, 2)", "fuse(i, p)"], ("4", "n")),
        (["shift(p, 1)", "fuse(i, p)", "parallelize(j)", "parallelize(q)"], ("3", "n")),
        (["shift(p, 1)", "fuse(j, q)", "interchange(i, j)", "parallelize(j)"], ("3",)),
        (["shift(p, 1)", "fuse(j, q)", "tile(j=4)", "interchange(i, j_tile)"], ("3", "4")),
    ],
)
def test_a_blur_keeps_only_the_rows_that_its_order_needs(steps, expected):
    for order in (["contract(T)", *steps], [*steps, "contract(T)"]):
        schedule = blur.schedule()
        for step in order:
            schedule = with_step(schedule, step)
        result = agrees(schedule, 11)
        assert shape(result, "T") == expected and result.schedule().check()


def test_a_parallel_loop_keeps_its_cells_apart():
    kernel = c_kernel(
        """double T[n];
        for (int i = 0; i < n; i++) { T[i] = x[i] * 2; y[i] = T[i] * T[i]; }
        for (int j = 0; j < n; j++) { T[j] = y[j] * 2; x[j] = T[j] * T[j]; }"""
    )
    assert shape(agrees(kernel.schedule().contract("T")), "T") == ()
    assert shape(agrees(kernel.schedule().contract("T").parallelize("i")), "T") == ("n",)


def test_linearised_arrays_are_contracted_and_packed_by_rows_and_columns():
    kernel = c_kernel(
        """double T[n * n];
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) T[i * n + j] = A[j * n + i];
        for (int p = 1; p < n; p++) for (int q = 0; q < n; q++)
          B[p * n + q] = T[(p - 1) * n + q] + T[p * n + q];""",
        "int n, double *A, double *B",
    )
    assert shape(agrees(kernel.schedule().fuse("i", "p").contract("T")), "T")[0] == "2"
    tiled = kernel.schedule().tile({"i": 2, "j": 3}).pack("A", "j_tile", order=[1, 0])
    assert shape(agrees(tiled), "A_packed") == ("2", "3")


def test_panels_and_a_register_tile_with_partial_tiles():
    schedule = (
        matmul.schedule()
        .tile({"i": [4, 2], "j": [6, 3], "k": 5})
        .permute("j_tile", "k_tile", "i_tile", "j_tile2", "i_tile2", "k", "i", "j")
        .pack("B", at="k_tile", panels={1: 3})
        .pack("A", at="i_tile", order=[1, 0], panels={0: 2})
        .pack("C", at="i_tile2")
    )
    result = agrees(schedule, 7)
    shapes = [shape(result, f"{x}_packed") for x in "ABC"]
    assert shapes == [("2", "5", "2"), ("2", "5", "3"), ("2", "3")]
    assert "%" not in result.to_python() and matmul.schedule(schedule.to_json()) == schedule
    assert with_step(matmul.schedule(), "pack(B, at=i, order=[1, 0], panels={1: 3})").steps == (
        matmul.schedule().pack("B", "i", (1, 0), {1: 3}).steps
    )


def test_only_values_that_are_read_come_in_and_only_written_cells_go_back():
    kernel = c_kernel(
        "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j += 2)"
        " { B[i][j] = A[i][j]; B[i][j] *= 2; }"
    )
    result = agrees(kernel.schedule().pack("A", "i").pack("B", "i"))
    assert [len([x for s in result.statements for x in s.reads if x.array == a]) for a in "AB"] == [
        1,
        0,
    ]
    for side, name in (("reads", "A"), ("writes", "B")):
        ours, theirs = (
            next(x for s in k.statements for x in getattr(s, side) if x.array == name).relation
            for k in (result, kernel)
        )
        assert {x[-2:] for x in ours.points([6])} == {x[-2:] for x in theirs.points([6])}


def test_reads_that_move_apart_get_a_buffer_each():
    kernel = c_kernel(
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)"
        " B[i][j] += A[i][k] * A[j][k];"
    )
    result = agrees(kernel.schedule().tile({"i": 2, "j": 3, "k": 4}).pack("A", "k_tile"))
    assert [shape(result, x) for x in ("A_packed", "A_packed_1")] == [("2", "4"), ("3", "4")]


def test_a_loop_of_one_trip_is_still_packed():
    result = agrees(matmul.bind(n=4).schedule().tile({"i": 8}).pack("B", "i_tile", [1, 0]))
    assert shape(result, "B_packed") == ("4", "4")


def test_a_sum_is_reordered_only_by_opt_in():
    swapped = total.schedule().interchange("i", "j")
    assert swapped.check().status == "illegal"
    verdict = swapped.reassociate("x").check()
    assert verdict and "rounding may change" in repr(verdict)
    result = agrees(verdict.schedule)
    assert not pa.verify(total, result, n=7, tolerance=0, compiled=False)
    assert total.schedule().reassociate("x").tilable_bands() == [("i", "j")]
    marked = agrees(total.schedule().reassociate("x").parallelize("i")).program.body[0]
    assert marked.parallel.reductions == (("+", "x"),)
    assert not total.schedule().reassociate("x").parallelize("i").pack("x", "i").check()


def test_a_running_sum_that_is_read_keeps_its_order():
    kernel = c_kernel("for (int i = 0; i < n; i++) { x[0] += A[0][i]; y[i] = x[0]; }")
    assert kernel.schedule().reassociate("x").reverse("i").check().status == "illegal"


MLIR = """
func.func @f(%n: index, %A: memref<?x?xf64>, %s: memref<f64>) {
  affine.for %i = 0 to %n { affine.for %j = 0 to %n {
    %a = affine.load %A[%j, %i] : memref<?x?xf64>
    %old = affine.load %s[] : memref<f64>
    %new = arith.addf %old, %a : f64
    affine.store %new, %s[] : memref<f64>
  } }
  return
}"""


@needs_mlir
def test_an_update_in_several_statements_must_stay_together():
    kernel = pa.loads(MLIR, format="mlir")
    (s, a), (i, j) = (
        [x.array for x in (kernel.statements[-1].writes[0], kernel.statements[0].reads[0])],
        kernel.schedule().loops,
    )
    swapped = kernel.schedule().reassociate(s).interchange(i, j)
    assert not swapped.shift(i, 1, kernel.statements[-1]).check()
    text = agrees(swapped.tile({i: 3, j: 2}).pack(a, f"{i}_tile").pack(s, j)).to_mlir()
    assert pa.verify(
        kernel,
        pa.loads(mlir_opt(text), format="mlir"),
        {kernel.parameters[0]: 5},
        tolerance=1e-9,
        compiled=False,
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("privatize(Q)", "no variable is named 'Q'; choose from"),
        ("privatize(T)", "no loop holds all the uses of T; name one with at=, such as i or p"),
        ("privatize(B, at=i)", "the loop i does not use B"),
        ("expand(T, along=[])", "at least one loop"),
        ("expand(T, along=[i, q])", "q is not inside i"),
        ("contract(A)", "only a temporary"),
        ("pack(A, at=p)", "the loop p does not use A"),
        ("pack(A, at=i, order=[0, 0])", r"each dimension of A once, as \[1, 0\]"),
        ("pack(A, at=i, panels={2: 4})", r"choose from \[0, 1\]"),
        ("pack(A, at=i, panels={1: 0})", "width of a panel must be positive"),
        ("pack(A, at=i, panels=4)", "such as {1: 8}"),
        ("reassociate(T)", "this kernel has no reduction"),
    ],
)
def test_a_senseless_argument_says_what_would_do(step, message):
    with pytest.raises(pa.InvalidArgumentError, match=message):
        with_step(blur.schedule(), step)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("g(p);", "cannot move"),
        ("if (x[i] > 0) y[i] = p[i];", "only if its shape is declared"),
    ],
)
def test_what_cannot_be_copied_safely_is_refused(body, message):
    kernel = c_kernel(
        f"for (int i = 0; i < n; i++) {body}", "int n, double x[n], double y[n], double *p"
    )
    with pytest.raises(pa.UnsupportedError, match=message):
        kernel.schedule().pack("p", "i")


@pytest.mark.parametrize("seed", range(16))
def test_random_chains_agree_with_cpython(seed):
    language, sources = ("c", "python")[seed % 2], random_kernel(seed)
    kernel = pa.loads(sources[language], format=language)
    schedule = legal_chain(kernel, random.Random(seed), 7)
    result = kernel.schedule(schedule.to_json()).apply()
    assert outcomes(by_cpython(result.to_python())) == outcomes(by_cpython(sources["python"]))


@needs_compiler
def test_copies_are_private_to_threads():
    schedule = product.schedule().privatize("acc").tile({"i": 4, "j": 8, "k": 8})
    result = schedule.pack("B", "k_tile", [1, 0]).parallelize("i_tile").apply()
    assert pa.verify(product, result, N=61, compiled=True)


@pytest.mark.parametrize("name", "AB")
def test_verify_compares_an_argument_across_layouts(name):
    def transpose(x):
        return ir.Ref(name, x.subscripts[::-1]) if isinstance(x, ir.Ref) and x.array == name else x

    other = pa.Kernel.from_program(ir.rewrite(blur.program, transpose))
    assert not pa.verify(blur, other, n=6, compiled=False)
    assert pa.verify(blur, other, n=6, compiled=False, layouts={name: np.transpose})
    assert not pa.verify(blur, other, n=6, compiled=False, layouts={name: np.flipud})
    with pytest.raises(pa.UnknownNameError):
        pa.verify(blur, other, n=6, layouts={"Q": np.transpose})


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("x[i] = x[n - 1 - i] + 1;", 1),
        ("{ t = x[n - 1 - i]; x[i] = t * t; }", 1),
        ("x[i] += x[3];", 2),
    ],
)
def test_repair_splits_a_loop_between_sources_and_sinks(body, count):
    kernel = c_kernel(f"double t; for (int i = 0; i < n; i++) {body}").assume("n > 3")
    repaired = kernel.schedule().parallelize("i").repair()
    assert [step.name for step in repaired.steps].count("split") == count
    assert all(loop.parallel for loop in agrees(repaired, 9).loops)
    with pytest.raises(pa.IllegalScheduleError):
        total.schedule().parallelize("i").repair()


def test_a_peeled_loop_still_has_private_variables():
    kernel = c_kernel("double t; for (int i = 0; i < n; i++) { t = x[i]; y[i] = t * t; }")
    agrees(kernel.schedule().peel("i", first=1).parallelize("i", private=True))
    assert (
        not kernel.schedule()
        .split("S0", "i < 2")
        .distribute("i")
        .parallelize("i", private=True)
        .check()
    )


@pytest.mark.parametrize("at", ["i_tile", "j_tile", "k_tile", "i"])
def test_tiles_of_named_sizes_are_packed(at):
    tiled = product.schedule().privatize("acc").tile({"i": "Ti", "j": "Tj", "k": "Tk"})
    result = tiled.pack("B", at, [1, 0]).pack("C", "j_tile").apply()
    assert pa.verify(product, result, N=7, Ti=2, Tj=3, Tk=4, compiled=False)
    assert "Tj" in shape(result, "C_packed")[1]


@pytest.mark.parametrize("copy", [("privatize", "m", "i"), ("expand", "m", ["i"])])
@pytest.mark.parametrize(
    "update",
    [
        "if A[i, j] > m: m = A[i, j]",
        "if A[i, j] > m: m = m + 7",
        "if A[i, j] > m: B[i, 1] = m = A[i, j]",
        "if A[i, j] <= m: pass\n   else: m = A[i, j]",
        "if A[i, j] > B[i, 1]: B[i, 1], m = A[i, j], j",
    ],
)
def test_a_value_is_saved_from_a_statement_that_changes_its_own_test(copy, update):
    head = "def f(N, M, A, B, V):\n m = 0\n for i in range(N):\n  m = -1\n  for j in range(M):"
    text = f"{head}\n   {update}\n V[0] = m"
    private = getattr(pa.loads(text, "python").schedule(), copy[0])(*copy[1:])
    times = {"S0": "() -> (0)", "S1": "(i) -> (1, -i, 0)", "S2": "(i, j) -> (1, -i, 1, j)"}
    backward = private.reschedule(times | {"S3": "() -> (2)"})
    for schedule in (private, private.tile({"j": 2}).parallelize("i"), backward):
        assert outcomes(schedule.apply().run) == outcomes(by_cpython(text))


def test_privatizing_an_array_that_only_dead_code_reads():
    loops = "for (int i = 0; i < n; i++) if (i < 0) x[i] = A[0][i + 2]; else x[i] = i;"
    agrees(c_kernel(loops).schedule().tile({"i": 4}).privatize("A", at="i_tile"))
