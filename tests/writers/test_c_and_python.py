import ctypes
import inspect
from dataclasses import replace

import numpy as np
import pytest

import polyana as pa
from polyana.api.code import verify
from polyana.ir.expressions import Index, Literal, Parameter, Ref, op
from polyana.ir.nodes import Array, Loop, Program, Statement, nodes_in
from polyana.runtime.compiler import build
from polyana.writers.c import to_c_body
from tests.support.external import EXAMPLES, needs_compiler
from tests.support.nests import EXTENT, random_nest
from tests.support.running import ENGINES, c, defined, marked, printed, python, unguarded

STRICT = ["-O1", "-Wall", "-Wextra", "-Wno-unknown-pragmas", "-Wno-unused-parameter", "-Werror"]


def dependences(kernel):
    return {
        (d.source.statement, d.sink.statement, d.kind, d.depth, d.distance)
        for d in kernel.dependences()
    }


def test_the_text_of_a_small_kernel():
    k = c("""void f(int n, double A[n][n], double x[n]) {
      for (int i = n - 1; i >= 0; i--) for (int j = 0; j <= i; j += 2) x[i] += A[i][j] / 2; }""")
    assert k.to_c().splitlines() == [
        "void f(long n, double A[restrict n][n], double x[restrict n])",
        "{",
        "  for (long i = n - 1; i >= 0; i--)",
        "    for (long j = 0; j <= i; j += 2)",
        "      x[i] += A[i][j] / 2;",
        "}",
    ]
    assert k.to_python().splitlines() == [
        "def f(n, A, x):",
        "    for i in range(n - 1, -1, -1):",
        "        for j in range(0, i + 1, 2):",
        "            x[i] += A[i, j] / 2",
    ]


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize("seed", range(12))
def test_random_nests_read_back_and_compute_the_same(seed, language):
    k = pa.loads(random_nest(seed, language).text, format=language)
    dtypes = {array.name: "int64" for array in k._program.arrays if array.dtype is None}
    assert dependences(c(unguarded(k).to_c())) == dependences(k)
    assert dependences(python(unguarded(k).to_python())) == dependences(k)
    outcomes = []
    for run in (k.run, printed(k), c(k.to_c(dtypes=dtypes)).run):
        A, B = np.random.default_rng(seed).integers(0, 99, (2, EXTENT, EXTENT))
        outcomes.append([A, B, A[0] + 1])
        run(N=6, M=5, s=3, **dict(zip("ABV", outcomes[-1])))
    np.testing.assert_equal(outcomes[1:], outcomes[:2])


@needs_compiler
def test_examples_compile_without_warnings_and_read_back():
    kernels = [pa.load(path) for path in sorted(EXAMPLES.glob("*.[cp]*"))]
    build("\n".join(k.to_c() for k in kernels), [*STRICT, "-pedantic"])
    for k in kernels:
        flags = [loop.parallel for loop in k.loops]
        assert [loop.parallel for loop in c(k.to_c()).loops] == flags, k.name
        # In Python, no scalar belongs to one iteration.
        if not any(node.private for node in nodes_in(k._program.body) if isinstance(node, Loop)):
            assert [loop.parallel for loop in python(k.to_python()).loops] == flags, k.name


@pytest.mark.parametrize("engine", [*ENGINES, printed])
def test_divisions_of_negative_operands(engine):
    def truncated(a, b):
        return int(a / b)

    meanings = {
        "floordiv": lambda a, b: a // b,
        "ceildiv": lambda a, b: -(-a // b),
        "mod": lambda a, b: a % b,
        "truncdiv": truncated,
        "rem": lambda a, b: a - b * truncated(a, b),
    }
    divisors = {Literal(3): 3, Literal(-3): -3, Parameter("d"): -4}
    cases, i = [(name, divisor) for name in meanings for divisor in divisors], Index("i")
    body = tuple(
        Statement((Ref("R", (Literal(row), op("+", i, 9))),), (op(name, i, divisor),))
        for row, (name, divisor) in enumerate(cases)
    )
    nest = (Loop("i", Literal(-9), Literal(10), 1, body),)
    k = pa.Kernel(Program("f", ("d",), (Array("R", (None, None), "int64"),), nest, ("d", "R")))
    R = np.zeros((len(cases), 19), int)
    engine(k)(-4, R)
    assert R.tolist() == [[meanings[n](a, divisors[d]) for a in range(-9, 10)] for n, d in cases]


@pytest.mark.parametrize("engine", [*ENGINES, printed])
def test_several_targets_are_written_after_all_is_read(engine):
    k = python("def f(A, P):\n    for i in range(2):\n        A[i], A[i + 1] = A[i + 1], A[i]")
    A = np.array([1.0, 2.0, 3.0])
    engine(k)(A, None)
    assert A.tolist() == [2, 3, 1]
    k = c("void f(int P[1], double A[1]) { for (int i = 0; i < 1; i++) A[i] = P[i] = 2.5; }")
    engine(k)(np.zeros(1, np.int32), A)
    assert A[0] == 2


NAMES = ["max", "floord", "int", "lambda", "größe", "np", "range", "sqrt", "NAN", "x; */ exit(1)\n"]


@pytest.mark.parametrize("engine", [*ENGINES, printed])
def test_any_name_survives(engine):
    arrays = tuple(Array(name, (None,), "float64") for name in NAMES)
    i, size = Index("max"), Parameter("for")
    position = op("max", op("floordiv", i, 2), 0)
    body = tuple(Statement((Ref(n, (i,)),), (op("sqrt", op("*", position, 4)),)) for n in NAMES)
    nest = (Loop("max", Literal(0), size, 1, body),)
    k = pa.Kernel(Program("exit", ("for",), arrays, nest, ("for", *NAMES)))
    data = np.zeros((len(NAMES), 3))
    engine(k)(3, *data)
    assert data.tolist() == [[0, 0, 2]] * len(NAMES)
    for again in (c(k.to_c()), python(k.to_python())):
        assert again.loops[0].parallel


def test_python_keeps_the_name_and_the_arguments():
    k = python(
        "def größe(max, A, unused):\n    for i in range(min(max, len(A))):\n        A[i] = 1"
    )
    function = defined(k.bind(max=2).to_python())
    assert function.__name__ == "größe"
    assert list(inspect.signature(function).parameters) == ["max", "A", "unused"]


def test_types_for_a_python_kernel():
    k = python("def f(a, A, P):\n    for i in range(len(P)):\n        A[P[i], i] *= a + 0.1")
    assert "double a, long A_shape_1, double A[restrict][A_shape_1], long" in k.to_c()
    assert "*= (float)(a + 0.1);" in k.to_c(dtypes={"A": np.float32})
    for dtypes in ({"B": float}, {"A": "text"}, {"A": complex}, "float32"):
        with pytest.raises(pa.PolyanaError):
            k.to_c(dtypes=dtypes)


SCRATCH = c("""
double t, s, last, row[8], kept[8], sums[8];
void f(int n, double A[n][8]) {
  for (int i = 0; i < n; i++) {
    t = A[i][0] * 2; last = t; s += t;
    for (int j = 0; j < 8; j++) { row[j] = A[i][j] + t; kept[j] = row[j]; sums[j] += row[j]; }
    for (int j = 0; j < 8; j++) A[i][j] = row[7 - j] * kept[j] + last;
  }
}""")


@needs_compiler
def test_openmp_clauses():
    hidden = [
        replace(x, storage="local") if x.name in ("t", "row") else x
        for x in SCRATCH._program.arrays
    ]
    k = pa.Kernel(replace(SCRATCH._program, arrays=tuple(hidden)))
    reductions = (("+", "s"), ("+", "sums"))
    parallel = marked(k, private=("t", "row"), last_private=("last", "kept"), reductions=reductions)
    clauses = "private(t) lastprivate(last) reduction(+:s) reduction(+:sums[0:8])"
    assert f"#pragma omp parallel for {clauses}\n" in parallel.to_c()
    assert "omp" not in parallel.to_c(openmp=False)
    assert verify(k, parallel, n=20_000)


@needs_compiler
def test_a_body_stands_in_for_its_scop():
    before = """#include <stddef.h>
    #define min(a, b) nonsense
    int pa_floord = 3;
    int f(size_t n, int A[]) { int i;\n"""
    scop = "for (i = -4; i < (long)n; i += 3) { int t = A[i + 4]; A[i + 4] = t * pa_floord + i; }"
    after = "\nreturn i; }"
    program = c(f"{before}#pragma scop\n{scop}\n#pragma endscop{after}")._program
    outcomes = []
    for lines in (scop, to_c_body(program)):
        A, library = np.arange(20, dtype=np.int32), build(before + lines + after, STRICT)
        outcomes.append([library.f(ctypes.c_size_t(7), ctypes.c_void_p(A.ctypes.data)), *A])
    assert outcomes[0] == outcomes[1] and outcomes[0][0] == 8


def test_a_body_prints_the_calls_that_it_knows_in_full():
    def body(call):
        return to_c_body(
            c(f"void f(double A[9]) {{ for (int i = 0; i < 9; i++) {call}; }}")._program
        )

    assert 'printf("%f\\n", fmod(A[i], 2.0));' in body('printf("%f\\n", fmod(A[i], 2))')
    with pytest.raises(pa.UnsupportedError, match="update is not modelled"):
        body("update(A + i)")


@needs_compiler
def test_a_large_local_array_is_not_on_the_stack():
    k = python("""
import numpy as np
def f(n):
    T = np.ones((n, n))
    s = 0
    for i in range(n):
        s += T[i, i]
    return s
""")
    library = build(k.to_c(), STRICT)
    library.f.restype = ctypes.c_double
    assert library.f(ctypes.c_long(1500)) == 1500
    assert len(c(k.to_c()).loops) == 3


def test_text_that_would_grow_exponentially_is_refused():
    value = "A[i]" + " % 7" * 40
    with pytest.raises(pa.LimitError, match="written out"):
        c(f"void f(int A[3]) {{ for (int i = 0; i < 3; i++) A[i] = {value}; }}").to_python()
    with pytest.raises(pa.LimitError, match="written out"):
        python(f"def f(A):\n    for i in range(3):\n        A[i] = {value}").to_c()


@needs_compiler
def test_a_parallel_loop_that_data_may_end_compiles():
    text = "void f(double *A) { for (int i = 0; i < 1; i++) { if (A[i] < 0) break; A[i] = 1; } }"
    run = c(text).schedule().parallelize("i").apply().compile(openmp=True)
    for given, expected in ((-2.0, -2), (2.0, 1)):
        run(cells := np.array([given]))
        assert cells == expected
