"""`auto_schedule(tile=True)`: each recipe on a kernel of its kind, judged by gcc."""

from functools import cache

import numpy as np
import pytest

import polyana as pa
from polyana.analysis.locality.caches import Cache
from polyana.ir import Literal
from polyana.transform.search import heuristics
from polyana.transform.search.automatic import automatic_steps
from tests.support.external import EXAMPLES, needs_polybench
from tests.support.native import build, call
from tests.support.polybench import ENTRIES, load_polybench
from tests.support.schedules import agrees, example

ARGUMENTS = "long n, double A[n][n], double B[n][n], double C[n][n], double x[n], double y[n]"
I, J, K, T = (f"for (int {x} = 0; {x} < n; {x}++)" for x in "ijkt")  # noqa: E741
INTERIOR = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)"
BLOCKED = {"tile", "unroll_and_jam", "pack", "vectorize"}

# The loops, and steps that their schedule must have.
KERNELS = {
    "product_in_a_scalar": (
        f"double s; {I} {J} {{ s = 0; {K} s += A[i][k] * B[j][k]; C[i][j] = s; }}",
        {"privatize", "distribute", *BLOCKED},
    ),
    "product_through_a_temporary": (
        f"{I} {J} {K} {{ double p = A[k][i] * B[k][j]; C[i][j] += p; }}",
        BLOCKED,
    ),
    "many_triangular_systems": (
        f"{I} {J} {{ for (int k = 0; k < i; k++) B[i][j] -= A[i][k] * B[k][j] / 64;"
        " B[i][j] /= 1 + A[i][i]; }",
        {"reschedule", "split", *BLOCKED},
    ),
    "elimination_by_rows": (
        f"{I} for (int k = 0; k < i; k++) {{ A[i][k] /= 64 + A[k][k];"
        " for (int j = k + 1; j < n; j++) A[i][j] -= A[i][k] * A[k][j]; }",
        {"reschedule", "split", *BLOCKED},
    ),
    "factors_by_columns": (
        f"{J} for (int i = j + 1; i < n; i++) {{"
        " for (int k = 0; k < j; k++) A[i][j] -= A[i][k] * A[j][k] * x[k]; A[i][j] /= 64; }",
        {"reschedule", "split", *BLOCKED},
    ),
    "two_passes": (
        f"{I} {J} x[i] += A[i][j] * B[0][j]; {I} {J} y[i] += A[j][i] * B[1][j];",
        {"permute", "fuse", "unroll_and_jam"},
    ),
    "substitution": (
        "for (int i = 0; i < n; i++) { for (int j = 0; j < i; j++) x[i] -= A[i][j] * x[j] / 64;"
        " x[i] /= 1 + A[i][i]; }",
        {"split", "unroll_and_jam"},
    ),
    "column_filter": (
        f"double s; {J} {{ s = 0; {I} {{ s = s / 2 + A[i][j]; B[i][j] = s; }} }}",
        {"privatize", "permute", "vectorize"},
    ),
    "two_sweeps": (
        f"{T} {{ {INTERIOR} B[i][j] = (A[i - 1][j] + A[i][j + 1] + A[i + 1][j]) / 3;"
        f" {INTERIOR} A[i][j] = (B[i][j - 1] + B[i + 1][j + 1]) / 2; }}",
        {"skew", "tile", "vectorize"},
    ),
    "two_buffers": (
        f"{T} for (int i = 1; i < n - 1; i++)"
        " A[(t + 1) % 2][i] = (A[t % 2][i - 1] + A[t % 2][i + 1]) / 2;",
        {"skew", "tile", "vectorize"},
    ),
    "forces": (
        f"{I} {J} {{ double d = A[0][j] - A[0][i]; x[i] += d * d; y[i] += d; }}",
        {"permute", "vectorize"},
    ),
    "wavefront": (
        f"{INTERIOR} A[i][j] = (A[i][j - 1] + A[i - 1][j + 1]) / 2;",
        {"skew", "unroll_and_jam"},
    ),
    "pivot": (
        f"{K} {I} {J} A[i][j] = A[i][j] < A[i][k] + A[k][j] ? A[i][j] : A[i][k] + A[k][j];",
        {"split", "vectorize"},
    ),
    "pipeline": (
        f"double L[n][n]; {I} {J} L[i][j] = A[i][j] * A[i][j];"
        f" {INTERIOR} B[i][j] = L[i + 1][j] - L[i - 1][j];",
        {"shift", "fuse", "contract"},
    ),
    "window": (
        f"{I} for (int k = 0; k < n - i; k++) y[i] += x[i + k] * A[0][k];",
        {"permute", "tile", "unroll_and_jam"},
    ),
    "transpose": (f"{I} {J} B[i][j] = A[j][i];", {"tile"}),
}


@pytest.fixture(autouse=True)
def small_caches(monkeypatch):
    """So that small kernels cross many tiles."""
    monkeypatch.setattr(heuristics, "machine_caches", lambda: [Cache(1024), Cache(2048)])


def source(name, loops=None):
    return f"void {name}({ARGUMENTS}) {{\n{loops or KERNELS[name][0]}\n}}\n"


@cache
def scheduled(name):
    return pa.loads(source(name)).auto_schedule(tile=True, private=True)


def names(schedule):
    return {step.name for step in schedule.steps}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kind_of_nest_gets_its_steps_which_replay(name):
    schedule = scheduled(name)
    assert KERNELS[name][1] <= names(schedule) and "reassociate" not in names(schedule)
    replayed = pa.loads(source(name)).schedule(schedule.to_json())
    assert replayed.check() and replayed.explain() == schedule.explain()


def test_results_are_the_same_in_every_bit(tmp_path):
    (tmp_path / "new").mkdir()
    original = build("".join(map(source, KERNELS)), tmp_path)
    generated = build("".join(scheduled(x).apply().to_c() for x in KERNELS), tmp_path / "new")
    for name in KERNELS:
        for n in (2, 3, 16, 43):
            rng = np.random.default_rng(n)
            right = [*rng.random((3, n, n)), *rng.random((2, n))]
            ours = [x.copy() for x in right]
            call(original[name], n, *right)
            call(generated[name], n, *ours)
            assert all(map(np.array_equal, right, ours)), (name, n)


@pytest.mark.parametrize("name", ["product_in_a_scalar", "column_filter", "pipeline"])
def test_storage_stays_unless_private_is_given(name):
    schedule = pa.loads(source(name)).auto_schedule(tile=True)
    assert names(schedule).isdisjoint({"privatize", "expand", "contract"})


def test_a_private_row_is_not_expanded_for_the_sake_of_its_sum():
    loops = f"{I} {{ double row[n]; {J} row[j] = x[j] * i; {K} y[i] += row[k]; }}"
    schedule = pa.loads(source("f", loops)).auto_schedule(tile=True, private=True)
    assert names(schedule).isdisjoint({"distribute", "permute"}) and agrees(schedule)


@pytest.mark.parametrize(
    ("arrays", "loops"),
    [
        ("int S[n][n]", f"{INTERIOR} S[i][j] += S[i - 1][j] + S[i][j - 1] - S[i - 1][j - 1];"),
        ("char P[n][n][3], int G[n][n]", f"{I} {J} G[i][j] = P[i][j][0] + P[i][j][2];"),
        (
            "double A[n][n], double x[n]",
            f"{I} {J} {{ double a = A[i][j]; x[i] += (((a + 1) * a + 2) * a + 3) * a / (a + 4); }}",
        ),
        (
            "int w, double A[n][n]",
            f"{K} for (int i = k + 1; i < n && i < k + w; i++)"
            " for (int j = k + 1; j < n && j < k + w; j++) A[i][j] -= A[i][k] * A[k][j];",
        ),
    ],
    ids=["sums of integers", "pixels", "a sum of long terms", "a band"],
)
def test_what_the_compiler_does_well_is_left_alone(arrays, loops):
    schedule = pa.loads(f"void f(int n, {arrays}) {{ {loops} }}").auto_schedule(tile=True)
    assert names(schedule) <= {"vectorize"}


@pytest.mark.parametrize(("length", "rows"), [("1000", 8), ("1024", 4), ("n", 4)])
def test_fewer_rows_are_jammed_where_they_may_share_a_set_of_the_cache(length, rows):
    kernel = pa.loads(f"""void f(int n, double A[n][{length}], double B[n][{length}]) {{
      {I} for (int j = 1; j < n; j++) A[i][j] += A[i][j - 1] * B[i][j]; }}""")
    assert repr(kernel.auto_schedule(tile=True).steps) == f"(unroll_and_jam('i', factor={rows}),)"


def test_a_sum_is_reordered_only_on_request():
    kernel = pa.loads(source("f", f"{J} {I} x[0] += A[i][j];"))
    assert kernel.auto_schedule(tile=True).steps == ()
    assert {"reassociate", "permute"} <= names(kernel.auto_schedule(tile=True, reassociate=True))


@pytest.mark.parametrize(("dtype", "turned"), [("int", True), ("double", False)])
def test_only_the_greatest_of_integers_is_taken_in_any_order(dtype, turned):
    kernel = pa.loads(f"""
    #define max(a, b) ((a) > (b) ? (a) : (b))
    void f(int n, {dtype} A[n][n]) {{
      for (int i = n - 1; i >= 0; i--)
        for (int j = i + 1; j < n; j++) {{
          A[i][j] = max(A[i][j], A[i][j - 1]);
          for (int k = i + 1; k < j; k++) A[i][j] = max(A[i][j], A[i][k] + A[k + 1][j]);
        }}
    }}""")
    schedule = kernel.auto_schedule(tile=True)
    assert ("reassociate" in names(schedule)) == turned
    agrees(schedule, 11)


def test_a_nest_that_nothing_helps_is_left_alone_and_the_reason_is_given():
    chain = pa.loads(source("f", "double s; for (int i = 1; i < n; i++) s = x[i - 1], x[i] *= s;"))
    assert chain.auto_schedule(True, True, True).explain().splitlines() == [
        "Nest i (S0, S1; line 2):",
        "  left as it was",
        "  i is not parallel or vectorised, since it carries this: "
        "flow S1 x[i] -> S0 x[i - 1], distance (1)",
    ]


def test_explain_names_what_was_done():
    text = scheduled("product_in_a_scalar").explain()
    for words in ("s has a copy", "distributed", "tiled by", "B is packed", "jammed", "vectorised"):
        assert words in text
    assert "k is not tiled with i, since this goes back" in scheduled("pivot").explain()


@pytest.mark.parametrize("name", ["product_in_a_scalar", "two_sweeps", "two_passes"])
def test_threads_take_an_outer_loop(name):
    schedule = pa.loads(source(name)).auto_schedule(tile=True, parallel=True, private=True)
    assert "runs on threads" in schedule.explain()
    agrees(schedule, 9)


def test_a_wavefront_of_long_tiles_is_generated(monkeypatch):
    monkeypatch.setattr(heuristics, "machine_caches", list)
    row = "for (int i = 1; i < n - 1; i++)"
    loops = f"{T} {{ {row} y[i] = x[i - 1] + x[i + 1]; {row} x[i] = y[i - 1] / 4 + y[i + 1] / 4; }}"
    schedule = pa.loads(source("f", loops)).auto_schedule(tile=True, parallel=True)
    assert "wavefront" in names(schedule) and agrees(schedule, 70)


def test_a_threaded_sweep_in_place_has_its_rows_jammed():
    loops = f"{T} {INTERIOR} A[i][j] = (A[i][j - 1] + A[i - 1][j] + A[i + 1][j]) / 3;"
    schedule = pa.loads(source("f", loops)).auto_schedule(tile=True, parallel=True)
    assert {"wavefront", "unroll_and_jam"} <= names(schedule) and agrees(schedule, 19)


def test_a_triangular_product_has_one_buffer_for_each_operand():
    loops = f"{I} {K} for (int j = 0; j <= i; j++) C[i][j] += A[i][k] * A[j][k];"
    arrays = agrees(pa.loads(source("f", loops)).auto_schedule(tile=True), 21).program.arrays
    assert sum(x.storage == "local" for x in arrays) == 2


def test_boundary_flags_leave_the_code_short():
    flags = zip("abcd", ("[0][j]", "[n - 1][j]", "[j][0]", "[j][n - 1]"))
    edges = "".join(f"if ({flag}) {J} A{cell} = 0;\n" for flag, cell in flags)
    kernel = pa.loads(f"""
    void f(int n, int a, int b, int c, int d, double A[n][n], double B[n][n]) {{
      {T} {{ {edges}
        {INTERIOR} B[i][j] = A[i - 1][j] + A[i + 1][j] + A[i][j - 1] + A[i][j + 1];
        {INTERIOR} A[i][j] = B[i][j] / 4;
      }} }}""")
    schedule = kernel.auto_schedule(tile=True, parallel=True, private=True)
    code = agrees(schedule, 6, b=0).to_c()
    assert len(code.splitlines()) < 100 and "#pragma omp parallel" in code


def test_a_machine_that_does_not_describe_its_caches_gets_usual_sizes(monkeypatch):
    monkeypatch.setattr(heuristics, "machine_caches", list)
    schedule = pa.loads(source("product_in_a_scalar")).auto_schedule(tile=True, private=True)
    assert "tile({'i': 256, 'j': 256})" in repr(schedule)


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.[cmp]*")))
def test_every_example(name):
    agrees(example(name).auto_schedule(tile=True, private=True), 9)


def test_the_buffers_of_a_factorisation_do_not_grow_with_the_matrix():
    kernel = pa.loads(source("f", f"""{I} {{
      for (int j = 0; j < i; j++) {{
        for (int k = 0; k < j; k++) A[i][j] -= A[i][k] * A[k][j];
        A[i][j] /= A[j][j];
      }} }}"""))  # fmt: skip
    arrays = agrees(kernel.auto_schedule(tile=True), 21).program.arrays
    sizes = [size for x in arrays if x.storage == "local" for size in x.shape]
    assert sizes and all(isinstance(size, Literal) for size in sizes)


def test_a_chooser_is_asked_for_each_size():
    kernel = pa.loads(source("transpose"))
    steps = automatic_steps(kernel._graph, True, False, choose=lambda name, usual: usual // 2)
    assert repr(steps) == "[tile({'i': 16, 'j': 16})]"


@needs_polybench
@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("name", ENTRIES)
def test_polybench(name, parallel):
    kernel = load_polybench(name)
    result = kernel.auto_schedule(tile=True, parallel=parallel, private=True).apply()
    size = 8 if name == "heat-3d" else 37  # its arrays are declared with that extent
    sizes = {x: 9 if x in ("tsteps", "tmax") else size for x in kernel.parameters}
    assert (report := pa.verify(kernel, result, sizes, compiled=True)), report
