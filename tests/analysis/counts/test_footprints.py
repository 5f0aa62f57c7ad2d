"""Operations and cells of whole kernels, and the labels on those that are not exact."""

import pytest
import sympy

import polyana as pa
from tests.support.external import EXAMPLES
from tests.support.sets import at

N, M, n = sympy.symbols("N M n", integer=True)


def c_kernel(body, arguments="double A[N], double B[M], int index[N + 1]"):
    kernel = pa.loads(f"void f(int N, int M, {arguments}) {{\n{body}\n}}", format="c")
    return kernel.assume("N >= 1 and M >= 1")


def each_i(body, **options):
    return c_kernel(f"for (int i = 0; i < N; i++) {{ {body} }}", **options)


def python_kernel(*lines):
    return pa.loads("\n ".join(lines), format="python").assume("N >= 1")


def test_matrix_product():
    kernel = pa.load(EXAMPLES / "matmul_update.c").assume("n >= 1")
    assert kernel.flops() == kernel.statements[0].flops() == 2 * n**3
    assert kernel.operations() == {"*": n**3, "+": n**3}
    assert (kernel.footprint(), kernel.live_in(), kernel.live_out()) == (3 * n**2, 3 * n**2, n**2)
    assert (kernel.footprint("A", "write"), kernel.footprint("A", in_bytes=True)) == (0, 8 * n**2)
    assert kernel.intensity() == n / 12
    assert {d.count for d in kernel.dependences()} == {n**3 * (n - 1) / 2}
    assert {d.count for d in kernel.dependences(dataflow=True) if d.kind == "flow"} == {
        n**2 * (n - 1)
    }


@pytest.mark.parametrize(
    ("body", "flops"),
    [
        ("A[i] = -A[i] * (1.0 / 3);", N),
        ("A[i] = sqrt(fabs(A[N - i - 1])) / (i + 1);", 2 * N),
        ("index[i] = index[i] * 2 + 1;", 0),
        ("A[i] = i > 0 ? A[i] + 1 : 0;", N - 1),
        ("if (A[i] + 1 > 0) { A[i] = 0; index[i] = 0; }", N),
        ("if (A[i] > 0) A[i] += 1;", pa.UpperBound(N)),
        ("A[i] = A[i] > 0 ? A[i] * 2 : 0;", pa.UpperBound(N)),
        ("B[index[i]] += 1;", N),
    ],
)
def test_flops(body, flops):
    assert each_i(body).flops() == flops


def test_integer_operations_are_not_flops():
    kernel = python_kernel("def f(N, A, p):", "for i in range(N):", " k = p[i] + 1", " A[k] *= 2")
    assert (kernel.flops(), kernel.operations()) == (N, {"*": N, "+": N})


def test_an_unknown_call_has_no_flop_count():
    with pytest.raises(pa.UnsupportedError, match="g on line 2 is not modelled"):
        each_i("A[i] = g(A[i]);").flops()


def test_a_test_of_data_gives_bounds_for_what_it_guards_only():
    kernel = each_i("if (A[i] > 0) if (i < 1) index[i] = 1;")
    assert kernel.statements[0].count == kernel.footprint("index") == pa.UpperBound(1)
    assert kernel.footprint("A") == kernel.live_in("A") == N
    assert kernel.footprint() == pa.UpperBound(N + 1)


def test_doubtful_writes():
    kernel = each_i("if (index[i]) A[i] = 0; B[0] += A[i];")
    assert kernel.footprint("A") == N
    assert kernel.live_in("A") == kernel.live_out("A") == pa.UpperBound(N)
    assert {d.count for d in kernel.dependences() if d.array == "A"} == {pa.UpperBound(N)}
    assert each_i("B[0] += A[i]; if (index[i]) A[i] = 0;").live_in("A") == N


def test_an_unknown_subscript_is_bounded_by_the_array_and_by_the_instances():
    footprint = each_i("A[i] = B[index[i]];").footprint("B")
    assert [at(footprint, N=5, M=m) for m in (3, 9)] == [pa.UpperBound(3), pa.UpperBound(5)]
    gather = python_kernel("def f(N, A, B, p):", "for i in range(N):", " A[i] = B[p[i]]")
    assert gather.footprint("B") == gather.live_in("B") == pa.UpperBound(N)
    assert gather.intensity() == 0
    flat = each_i("A[index[i]] = 0;", arguments="double A[N * M], int index[N]")
    assert at(flat.footprint("A"), N=4, M=2) == pa.UpperBound(4)


def test_loop_bounds_that_depend_on_data():
    rows = "for (int j = index[i]; j < index[i + 1]; j++) A[i] += B[j];"
    kernel = each_i(rows)
    assert (kernel.footprint("index"), kernel.footprint("B")) == (N + 1, pa.UpperBound(M))
    pointer = each_i(rows, arguments="double *A, double *B, int *index")
    for question in (kernel.flops, lambda: kernel.statements[0].count, pointer.footprint):
        with pytest.raises(pa.UnsupportedError, match="cannot be bounded"):
            question()


def test_linearised_subscripts_are_exact():
    kernel = each_i("for (int j = 0; j < M; j++) A[i * M + j] += 1;", arguments="double *A")
    assert kernel.footprint("A") == kernel.live_in("A") == N * M


def test_locals_are_not_live():
    kernel = each_i("double t[2]; t[0] = A[i]; t[1] = t[0]; A[i] = t[1];")
    assert (kernel.footprint("t"), kernel.live_in("t"), kernel.live_out("t")) == (2, 0, 0)


def test_a_returned_array_is_live():
    lines = ["def f(N, A):", "C = np.empty(N)", "for i in range(N):", " C[i] = A[i]"]
    kernel = pa.loads("import numpy as np\n" + "\n ".join([*lines, "return C"]), format="python")
    assert at(kernel.live_out("C"), N=5) == at(kernel.footprint("C"), N=5) == 5


def test_many_parameters_give_a_sum_of_cases():
    names = [f"n{i}" for i in range(12)]
    loops = [line for x in names for line in (f"for i in range({x}):", " A[i] += 1.0")]
    kernel = pa.loads("\n ".join([f"def f({', '.join(names)}, A):", *loops]), format="python")
    assert len(kernel.flops().args) == 12
    assert at(kernel.flops(), **{x: i - 3 for i, x in enumerate(names)}) == sum(range(9))
    assert pa.leading_term(kernel.flops()) == sum(sympy.symbols(names, integer=True))


def test_bad_arguments():
    kernel = each_i("A[i] = 0;")
    with pytest.raises(pa.UnknownNameError, match="choose from A, B"):
        kernel.footprint("C")
    for arguments in [("A", "modified"), (["A"],), ("A", ["read"])]:
        with pytest.raises(pa.InvalidArgumentError):
            kernel.footprint(*arguments)
