"""`polyana transform` on Python keeps the file's own words, and Numba compiles the result."""

import ast

import numpy as np
import pytest
from typer.testing import CliRunner

from polyana.cli.main import app

NUMBA = """import math, numpy as np
from math import sqrt as root
from numba import njit, prange

@njit(parallel=True)
def f(n, A, B):
    t = np.empty(n)
    for i in prange(n):
        t[i] = np.maximum(0.0, A[i, 0]) + np.abs(B[i]) + root(i) + math.floor(B[i])
    s = 0.0
    for j in prange(n):
        for k in range(n):
            A[j, k] = np.minimum(t[k], 9.0) + min(j, k)
            s += k
    B[0] = s
"""


def transformed(tmp_path, text, *steps):
    (path := tmp_path / "kernel.py").write_text(text)
    result = CliRunner().invoke(app, ["transform", str(path), *(f"--step={x}" for x in steps)])
    assert result.exit_code == 0, result.output
    function = ast.parse(result.stdout).body[-1]
    assert not any(isinstance(x, ast.Import | ast.ImportFrom) for x in ast.walk(function))
    return result.stdout


def results(text, compiled=False):
    names, random = {}, np.random.default_rng(0)
    exec(text, names)
    A, B = random.normal(size=(7, 7)), random.normal(size=7)
    A[2, 0] = np.nan
    (names["f"] if compiled else getattr(names["f"], "py_func", names["f"]))(7, A, B)
    return A, B


def test_names_and_pranges_stay_and_numba_compiles_them(tmp_path):
    text = transformed(tmp_path, NUMBA, "reverse(i)", "strip_mine(k, 3)")
    for words in ("np.maximum(0.0, ", "np.abs(", "root(", "math.floor(", "np.empty("):
        assert words in text
    assert text.count(" in prange(") == 2 and text.count("import") == 3
    for found, right in zip(results(text, compiled=True), results(NUMBA)):
        np.testing.assert_allclose(found, right)


@pytest.mark.parametrize("step", ["parallelize(i)", "skew(j, by=i)"])
def test_a_prange_that_is_marked_or_left_alone_stays(tmp_path, step):
    loops = "for i in nb.prange(n):\n        for j in range(n):\n            A[i, j] += B[j]"
    text = transformed(tmp_path, f"import numba as nb\ndef f(n, A, B):\n    {loops}\n", step)
    assert text.count("for i in nb.prange(n):") == 1


def test_a_prange_that_would_race_is_not_written(tmp_path):
    loops = "for i in prange(n):\n        for j in range(n):\n            B[j] += A[i, j]"
    source = f"from numba import prange\ndef f(n, A, B):\n    {loops}\n"
    assert "in prange" not in transformed(tmp_path, source, "parallelize(i, reductions=True)")


def test_an_import_that_the_file_lacks_goes_above_the_function(tmp_path):
    loop = "for i in range(n):\n        B[i] = maximum(B[i], 0) + t[1]"
    source = f"from numpy import *\nnp = 1\ndef f(n, A, B):\n    t = zeros(3)\n    {loop}\n"
    text = transformed(tmp_path, source, "tile(i=3)")
    assert "= maximum(B[" in text and "import builtins\n" in text
    np.testing.assert_equal(results(text), results(source))


def test_numba_compiles_what_was_slices(tmp_path):
    source = """import numpy as np
from numba import njit

@njit
def f(n, A, B):
    T = A[1:-1, :] * 0.5 + np.sqrt(np.abs(B))
    A[2:, :] = np.maximum(T, A[:-2, :])
    B[1:] = B[:-1] + B.sum() + A[0] @ B
"""
    (path := tmp_path / "kernel.py").write_text(source)
    result = CliRunner().invoke(app, ["transform", str(path), "--auto"])
    assert result.exit_code == 0 and "np.maximum(" in result.stdout, result.output
    for found, right in zip(results(result.stdout, compiled=True), results(source)):
        np.testing.assert_allclose(found, right)


def test_numba_compiles_the_copies_of_a_scalar(tmp_path):
    source = """import math, numpy as np
from numba import njit

@njit
def f(n, A, B):
    for i in range(n):
        acc = 0
        for j in range(n):
            t = math.sqrt(i) / 3
            acc += np.maximum(A[i, j], t)
        B[i] = acc
"""
    text = transformed(tmp_path, source, "privatize(acc)", "expand(t, [i, j])", "interchange(i, j)")
    for found, right in zip(results(text, compiled=True), results(source)):
        np.testing.assert_allclose(found, right)


def test_loops_refuse_the_ranks_and_types_at_which_they_differ_from_whole_arrays(tmp_path):
    text = "from numba import njit\n\n@njit\ndef f(A, B):\n    return (A[1:] * B[1:]).sum()\n"
    names = {}
    exec(transformed(tmp_path, text), names)
    cells = np.full(3, 200, np.int32)
    assert names["f"](cells, cells) == 80000
    with pytest.raises(AssertionError, match="8 or 16 bits"):  # the original gives 128
        names["f"].py_func(cells.astype("u1"), cells.astype("u1"))
    with pytest.raises(AssertionError, match="other ranks"):
        names["f"].py_func(np.ones((3, 3)), np.ones((3, 3)))
    likes = ["--like=A=uint8[:]", "--like=B=uint8[:]"]
    result = CliRunner().invoke(app, ["transform", str(tmp_path / "kernel.py"), *likes])
    assert result.exit_code and "8 or 16 bits" in result.output
