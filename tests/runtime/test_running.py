import numpy as np
import pytest

import polyana as pa
from polyana.runtime.errors import CompilerError, RunError, SubscriptError
from tests.support.external import needs_compiler
from tests.support.running import ENGINES, c, marked, python

SCALE = c("""
void scale(int n, int m, double alpha, double A[n][m + 1], double B[1000][1100]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      B[i][j] = alpha * A[i][j + 1];
}""")
TOTAL = c("""
double total, table[100];
double add(int n, double A[n]) {
  for (int i = 0; i < n; i++) {
    table[i] = A[i];
    total += table[i];
  }
  return total;
}""")
A = np.arange(6.0).reshape(2, 3)
either = pytest.mark.parametrize("engine", ENGINES)


@either
def test_in_order_by_name_and_from_shapes(engine):
    for run in (
        lambda B: engine(SCALE)(2, 2, 10, A, B),
        lambda B: engine(SCALE)(alpha=10, B=B, A=A.tolist()),
        lambda B: engine(SCALE.bind(n=2))(2, 2, 10, A.astype(int), B=B),
    ):
        B = np.zeros((4, 6))[::2, ::2]
        assert run(B) is None
        assert B.tolist() == [[10, 20, 0], [40, 50, 0]]


@pytest.mark.parametrize(
    "kernel, changes, message",
    [
        (SCALE, {"k": 1}, "no argument is named 'k'"),
        (SCALE, {"n": 1.5}, "n must be an integer"),
        (SCALE, {"alpha": [1, 2]}, "alpha must be a number"),
        (SCALE, {"alpha": "1"}, "must hold real numbers"),
        (SCALE, {"A": np.zeros(3)}, "rank 2"),
        (SCALE, {"A": [[1], [1, 2]]}, "not an array"),
        (SCALE, {"B": A.tolist()}, "must be a NumPy array"),
        (SCALE, {"B": A.astype(int)}, "declared as float64"),
        (SCALE, {"B": np.broadcast_to(0.0, (2, 3))}, "read-only"),
        (SCALE, {"B": A[::-1]}, "A and B overlap"),
        (SCALE.bind(n=2), {"n": 1}, "bound to 2"),
        (SCALE.assume("n >= 4"), {}, "assumes n >= 4, which fails for n=2"),
    ],
)
def test_bad_arguments(kernel, changes, message):
    with pytest.raises(pa.PolyanaError, match=message):
        kernel.run(**{"alpha": 1, "A": A, "B": np.zeros((2, 3))} | changes)


def test_missing_surplus_and_conflicting_arguments():
    with pytest.raises(pa.PolyanaError, match="needs a value for alpha, B"):
        SCALE.run(A=A)
    with pytest.raises(pa.PolyanaError, match="takes 5 arguments"):
        SCALE.run(*range(6))
    with pytest.raises(pa.PolyanaError, match="both in order and by name"):
        SCALE.run(2, n=2)
    square = c("void f(int n, double A[n][n]) { for (int i = 0; i < n; i++) A[i][i] = 0; }")
    with pytest.raises(pa.PolyanaError, match="n does not follow from the shapes"):
        square.run(A=A.copy())


def test_interleaved_views_do_not_overlap():
    both = np.ones((2, 6))
    SCALE(alpha=2, A=both[:, ::2], B=both[:, 1::2])
    assert both[0].tolist() == [1, 2, 1, 2, 1, 1]


@either
def test_a_scalar_is_written_into_an_array_of_rank_0(engine):
    total = np.array(1.0)
    assert engine(TOTAL)(A=[2, 3], total=total, table=np.zeros(2)) == 6 and total == 6


def test_outer_variables_are_allocated_if_written_first():
    assert TOTAL.run(A=[2, 3], total=0) == 5
    with pytest.raises(RunError, match="total is read before it is written; pass"):
        TOTAL.run(A=[2, 3])
    with pytest.raises(SubscriptError, match="100 is out of range for axis 0 of table"):
        TOTAL.run(A=np.ones(101), total=0)


@either
def test_results(engine):
    k = python("""
import numpy as np
def f(A):
    C = np.zeros(len(A), np.int32)
    last = 0
    for i in range(len(A)):
        C[i] = A[i] * 2
        last = i
    return C, last, A
""")
    given = np.array([1.3, 2.6])
    C, last, same = engine(k)(given)
    assert (C.tolist(), C.dtype, last) == ([2, 5], np.int32, 1) and same is given


@either
@pytest.mark.parametrize("index, position", [([0, -1], -1), ([0, 3], 3), ([2**40, 0], 2**40)])
def test_subscripts_never_wrap(engine, index, position):
    k = python("def f(A, index):\n    for i in range(len(index)):\n        A[index[i]] += 1")
    with pytest.raises(SubscriptError, match=":3: the subscript") as caught:
        engine(k)(np.zeros(3), np.array(index))
    assert (caught.value.array, caught.value.position, caught.value.extent) == ("A", position, 3)


@either
@pytest.mark.parametrize("shape", [(2, 1), (1, 2), (0, 5), (5, 0)])
def test_arrays_that_are_too_small(engine, shape):
    padded = np.zeros(64)
    with pytest.raises(SubscriptError, match="of B"):
        engine(SCALE)(alpha=1, A=A, B=padded[: np.prod(shape)].reshape(shape))
    assert not padded[np.prod(shape) :].any()


@either
def test_guards_and_divisors(engine):
    k = c("""void f(int n, int A[n], int D[n]) {
      for (int i = 0; i < n; i++) A[i] = i > 0 && A[i - 1] ? A[i] / D[i] : 7; }""")
    found = np.array([0, -9], np.int32)
    engine(k)(A=found, D=[0, 2])
    assert found.tolist() == [7, -4]
    with pytest.raises(RunError, match="by zero"):
        engine(k)(A=found, D=[1, 0])


@either
def test_variables_of_one_iteration(engine):
    k = c("""void f(int n, double A[n][3]) {
      static const int next[3] = {1, 2, 0};
      for (int i = 0; i < n; i++) {
        double t[3];
        for (int j = 0; j < 3; j++) t[j] = A[i][next[j]];
        for (int j = 0; j < 3; j++) A[i][j] = t[j];
      } }""")
    found = A.copy()
    engine(k)(A=found)
    assert found.tolist() == np.roll(A, -1, 1).tolist()


@either
def test_an_unknown_call_is_refused(engine):
    k = c("void f(int n, double A[n]) {\n for (int i = 0; i < n; i++) A[i] = g(i); }")
    with pytest.raises(pa.UnsupportedError, match=r":2.*g is not modelled"):
        engine(k)(A=np.zeros(2))


@needs_compiler
def test_threads_add_into_a_reduction():
    k = marked(TOTAL, reductions=(("+", "total"),))
    data = np.arange(100.0)
    assert k.compile(openmp=True)(A=data, total=1, table=data * 0) == data.sum() + 1


@pytest.mark.parametrize("command, message", [("/no/cc", "was not found"), ("false", "failed")])
def test_a_compiler_that_does_not_work(monkeypatch, command, message):
    monkeypatch.setenv("CC", command)
    with pytest.raises(CompilerError, match=message):
        SCALE.compile(flags=["-O0", f"-D{message.split()[0]}"])(alpha=1, A=A, B=A.copy())


def test_defaults_hold_through_a_schedule_and_in_print():
    k = python("def f(A, n=2, *, B, c=-0.5):\n    for i in range(n):\n        A[i] = c * B[i]")
    tiled, defined = k.schedule().tile({"i": 4}).apply(), {}
    exec(tiled.to_python(), defined)
    for function in (k, tiled, defined["f"]):
        A = np.zeros(3)
        function(A, B=np.ones(3))
        assert A.tolist() == [-0.5, -0.5, 0]
    k.bind(n=3)(A, B=np.ones(3), c=2)
    assert A.tolist() == [2, 2, 2]
    assert pa.verify(k, tiled, compiled=False).cells == 2


@needs_compiler
def test_the_root_of_a_narrow_integer_is_a_narrow_float():
    body = "    for i in range(n):\n        A[i] = np.sqrt(B[i])"
    k = python(f"import numpy as np\ndef f(n, A, B):\n{body}")
    for dtype in (np.int16, np.int32):
        A, B = np.zeros(2), np.array([7, 200], dtype)
        k.compile()(2, A, B)
        assert A.tolist() == np.sqrt(B).tolist()


def test_a_nest_too_deep_for_python():
    loops = "".join(f"for (int i{d} = 0; i{d} < n; i{d}++) " for d in range(21))
    with pytest.raises(pa.UnsupportedError, match="more than 20 loops"):
        c(f"void f(int n, double A[1]) {{ {loops} A[0] += 1; }}").to_python()
