"""Loops with no function and no declarations."""

import numpy as np
import pytest

import polyana as pa

MATVEC = "for (i = 0; i < N; i++)\n  for (j = 0; j < M; j++)\n    y[i] += alpha * A[i][j] * x[j];\n"


def types(kernel):
    return {name: (len(x.shape), x.dtype) for name, x in kernel.arrays.items()}


@pytest.mark.parametrize("text", [MATVEC, f"#pragma scop\n{MATVEC}#pragma endscop\n"])
def test_ranks_and_parameters_are_inferred_and_reported(text):
    kernel = pa.loads(text)
    assert kernel.parameters == ("N", "M")
    ranks = {"y": 1, "alpha": 0, "A": 2, "x": 1}
    assert types(kernel) == {name: (rank, "float64") for name, rank in ranks.items()}
    assert [loop.parallel for loop in kernel.loops] == [True, False]
    assert "not declared, and taken as double" in str(kernel)
    y = np.zeros(2)
    kernel.run(N=2, M=3, y=y, alpha=0.5, A=np.ones((2, 3)), x=np.arange(3.0))
    assert y.tolist() == [1.5, 1.5]


def test_what_the_loops_count_with_is_an_integer():
    kernel = pa.loads(
        "if (P > 2) for (i = 0; i < n; i++) { k = 2 * i + shift;"
        "for (j = row[i]; j < row[i + 1]; j++) if (v[j] > limit) b[k].mass = v[col[j]]; }"
    )
    assert set(kernel.parameters) == {"P", "n", "shift"}
    found = {name: dtype for name, (_, dtype) in types(kernel).items()}
    assert found == dict.fromkeys(["k", "row", "col"], "int32") | dict.fromkeys(
        ["v", "limit", "b.mass"], "float64"
    )


def test_declarations_among_the_statements_count():
    kernel = pa.loads("float A[9]; double s = 1;\nfor (int i = 0; i < 9; i++) s += A[i];")
    assert types(kernel) == {"s": (0, "float64"), "A": (1, "float32")}
    assert [s.text for s in kernel.statements] == ["s = 1", "s = s + A[i]"]


def test_an_unknown_call_keeps_the_loop_bounds():
    kernel = pa.loads("for (i = 0; i < N; i++) S1(i);")
    assert kernel.parameters == ("N",) and not kernel.loop("i").parallel


def test_one_name_with_two_ranks_is_refused():
    with pytest.raises(pa.SourceError, match=":2:"):
        pa.loads("for (i = 0; i < N; i++)\n  A[i] = A[i][0] * 2;")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("for (i = 0; i < n; i++) {\n  A[i] = 0  // no end\n\n  B[i] = 1;\n}", (2, 11)),
        ("void f(int *A) {\n  int i\n  for (i = 0; i < 9; i++) A[i] = 0;\n}", (2, 8)),
        ("void f(int *A) {\n for (int i = 0; i < 9; i++) { A[i] = 0 A[0] = 0; }\n}", (2, 40)),
        ("void f(int *A) {\n for (int i = 0; i < 9; i++)\n  A[i] = i\n}", (3, 11)),
    ],
)
def test_a_missing_semicolon_is_reported_on_its_own_line(text, place):
    with pytest.raises(pa.SourceError, match="a ';' is missing") as caught:
        pa.loads(text)
    assert (caught.value.line, caught.value.column) == place
    assert str(caught.value).endswith("\n  " + " " * (place[1] - 1) + "^")
