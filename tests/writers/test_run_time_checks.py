"""Printed code stops where it could not give the original's result."""

import subprocess

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler, needs_mlir
from tests.support.mlir import run_mlir
from tests.support.running import defined, python

GATHER = "def f(n, A, at, B):\n    for i in range(n):\n        B[i] = A[at[i] - 1]"


@needs_compiler
def test_c_stops_at_a_subscript_that_would_count_from_the_end(tmp_path):
    text = python(GATHER).to_c()
    main = "int main(int n, char **_) { double A[] = {7, 8}, B[1]; long at[] = {2 - n};"
    main += " f(1, A, at, B); return B[0]; }"
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "f"], input=text + main, text=True)
    assert subprocess.run([tmp_path / "f"]).returncode == 7
    assert b">= 0" in subprocess.run([tmp_path / "f", "more"], capture_output=True).stderr
    assert pa.loads(text, "c").loops[0].parallel


@needs_mlir
def test_mlir_knows_the_length_and_counts_from_the_end():
    text = python(GATHER).to_mlir()
    values = {"n": 1, "A": np.array([7.0, 8.0]), "at": np.array([1]), "B": np.zeros(1)}
    results = run_mlir(text, [("f", values), ("f", values | {"at": np.array([0])})])
    assert [result["B"] for result in results] == [7, 8]
    assert pa.loads(text, "mlir").loops[0].parallel


def test_python_stops_at_reordered_updates_that_truncate():
    kernel = python("def f(n, m, X):\n    for i in range(n):\n        m[0] += X[i]")
    function = defined(kernel.schedule().reassociate("m").reverse("i").apply().to_python())
    for dtype, values in [("f8", [0.5, 2.5]), ("u1", np.uint8([1, 2])), ("f4", [1, 2])]:
        function(2, total := np.zeros(1, dtype), np.array(values))
        assert total == 3
    with pytest.raises(AssertionError, match="order matters"):
        function(2, np.zeros(1, int), np.array([-1.5, 0.5]))


def test_panels_keep_a_subscript_from_data_that_counts_from_the_end():
    text = """def f(A, at, B):
    for t in range(2):
        for i in range(len(A)):
            B[i] += A[at[i]]"""
    result = python(text).schedule().pack("A", at="t", panels={0: 2}).apply()
    found = np.zeros(3)
    defined(result.to_python())(np.array([1.0, 2, 3]), np.array([-1, -3, 1]), found)
    assert found.tolist() == [6, 2, 4]
