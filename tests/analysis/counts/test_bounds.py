import pickle
import re

import pytest
import sympy

import polyana as pa
from tests.support.external import MLIR_TESTS, needs_shared

N, M = sympy.symbols("N M", integer=True)


def c_kernel(body, arguments="double A[N], double B[M], int index[N]"):
    return pa.loads(f"void f(int N, int M, {arguments}) {{\n{body}\n}}", format="c")


@needs_shared
def test_mlir_bound_checks():
    path = MLIR_TESTS / "memref-bound-check.mlir"
    expected = set()
    remark = r"expected-error(@above|@-\d)? .* out of (\w+) bound access along dimension #(\d)"
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := re.search(remark, line):
            offset = -1 if match[1] == "@above" else int((match[1] or "@0")[1:])
            expected.add((number + offset, int(match[3]) - 1, match[2]))
    faults = [fault for kernel in pa.load_all(path) for fault in kernel.out_of_bounds()]
    assert len(expected) == 19
    assert {(x.line, *side) for x in faults if x.exact for side in x.sides} == expected
    # MLIR gives up on the subscript `i * N`; we say that it may be outside.
    assert [x.array for x in faults if not x.exact] == ["B"]


def test_condition_and_witness():
    (fault,) = c_kernel("for (int i = 0; i < N; i++) A[i] = B[i + 1];").out_of_bounds()
    assert (fault.statement, fault.line, fault.text, fault.is_write) == ("S0", 2, "B[i + 1]", False)
    assert fault.sides == ((0, "upper"),) and fault.exact
    assert fault.condition == sympy.And(N >= 1, N >= M)
    assert (fault.witness.parameters, fault.witness.cell) == ({"N": 1, "M": 0}, (1,))
    assert str(fault).endswith("with N=1, M=0, S0(i=0) reads B[1]")
    assert pickle.loads(pickle.dumps(fault)) == fault


def test_assumptions_settle_conditions():
    kernel = c_kernel("for (int i = 0; i < N; i++) A[i] = B[i + 1];")
    assert kernel.assume("M > N").out_of_bounds() == []
    assert kernel.assume("M == N and N > 0").out_of_bounds()[0].condition is sympy.true


def test_guards_keep_an_access_inside():
    body = "for (int i = 0; i < N; i++) if (i > 0 && A[i - 1] > 0) A[i] = i + 1 < N ? A[i + 1] : 0;"
    assert c_kernel(body).out_of_bounds() == []


def test_a_test_is_checked_even_where_its_body_does_not_run():
    body = "for (int i = 0; i < N; i++) if (A[i + 1] > 0) for (int j = 0; j < 0; j++) B[i] = 0;"
    (fault,) = c_kernel(body).out_of_bounds()
    assert (fault.statement, fault.text, fault.exact) == ("if", "A[i + 1]", True)


def test_what_cannot_be_proved_is_reported():
    (fault,) = c_kernel("for (int i = 0; i < N; i++) A[i] = B[index[i]];").out_of_bounds()
    assert not fault.exact and fault.witness.cell == (None,)
    assert "may be out of bounds" in str(fault) and "may read B[?]" in str(fault)


@pytest.mark.parametrize(("last", "outside"), [("i < N", False), ("i <= N", True)])
def test_linearised_subscripts(last, outside):
    body = f"for (int i = 0; {last}; i++) for (int j = 0; j < M; j++) A[i * M + j] = 0;"
    faults = c_kernel(body, "double A[N * M]").out_of_bounds()
    assert [(x.exact, x.witness.cell) for x in faults] == [(True, (0,))] * outside


def test_shapes_that_the_source_does_not_give():
    text = "def f(N, s, A, B):\n for i in range(N):\n  A[i + 1, 2] = B[i + s]"
    kernel = pa.loads(text, format="python")
    assert kernel.unknown_extents == (("A", 0), ("A", 1), ("B", 0))
    assert [x.text for x in kernel.out_of_bounds()] == ["B[i + s]"]
    assert kernel.out_of_bounds({"A": ("N", 3)})[1].sides == ((0, "upper"),)
    assert kernel.bind(N=4).out_of_bounds({"A": (None, 2)})[1].sides == ((1, "upper"),)
    for shapes in ({"C": (1,)}, {"A": (1,)}, {"A": ("K", 1)}, {"A": (1.5, 1)}, {"B": 3}, [1]):
        with pytest.raises(pa.InvalidArgumentError):
            kernel.out_of_bounds(shapes)
