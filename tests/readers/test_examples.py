"""Each example computes what its comment says, and has the parallel loops that it claims."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import polyana as pa
from tests.support.external import EXAMPLES

PARALLEL = {
    "back_substitution.c": "",
    "banded_matvec.py": "i",
    "cholesky.c": "r i j",
    "common_subsequence.py": "",
    "convolution.c": "y x",
    "edit_distance.c": "r c",
    "gauss_seidel.c": "",
    "gram_schmidt.py": "i.1 i.3",
    "heat_1d.c": "x",
    "histogram.py": "",
    "jacobi_2d.c": "i.0 j.0 i.1 j.1",
    "lu.c": "i j",
    "matmul.c": "i j",
    "matmul_update.c": "i j",
    "matrix_chain.py": "i",
    "max_pool.py": "y x",
    "red_black.c": "i j",
    "summed_area.py": "i.0 j.1",
    "transpose.c": "i j",
}


def run(name, *arguments):
    """Runs an example on copies, and returns its last argument."""
    copies = [np.array(x) if isinstance(x, np.ndarray) else x for x in arguments]
    pa.load(EXAMPLES / name).run(*copies)
    return copies[-1]


def random(*shape):
    return np.random.default_rng(shape).random(shape)


@pytest.mark.parametrize("name", PARALLEL)
def test_parallel_loops(name):
    kernel = pa.load(EXAMPLES / name)
    assert " ".join(loop.name for loop in kernel.loops if loop.parallel) == PARALLEL[name]
    exact = all(d.exact for d in kernel.dependences())
    assert exact == (name not in ("histogram.py", "common_subsequence.py"))


def test_products():
    A, B, S, x = random(4, 3), random(3, 5), random(4, 4), random(4)
    assert_allclose(run("matmul.c", 4, 5, 3, A, B, np.ones((4, 5))), A @ B)
    assert_allclose(run("matmul_update.c", 4, S, S, S), S + S @ S)
    assert_allclose(run("banded_matvec.py", 1, S, x, x), np.triu(np.tril(S, 1), -1) @ x)
    assert_allclose(run("transpose.c", 4, S), S.T)


def test_factorisations():
    A, b = random(5, 5) @ random(5, 5).T + np.eye(5), random(5)
    assert_allclose(np.tril(run("cholesky.c", 5, A)), np.linalg.cholesky(A))
    both = run("lu.c", 5, A)
    assert_allclose((np.tril(both, -1) + np.eye(5)) @ np.triu(both), A)
    assert_allclose(np.triu(A) @ run("back_substitution.c", 5, A, b, b), b)
    R = run("gram_schmidt.py", A, np.zeros((5, 5)))
    assert_allclose(R.T @ R, A.T @ A)


def test_stencils():
    harmonic = np.add.outer(np.arange(5.0), 2 * np.arange(5.0))
    start = harmonic + np.pad(random(3, 3), 1)
    for name in ("gauss_seidel.c", "red_black.c"):
        assert_allclose(run(name, 40, 5, start), harmonic)
    assert_allclose(run("jacobi_2d.c", 80, 5, start, start), harmonic)
    u = run("heat_1d.c", 2, 6, 0.2, random(3, 6))
    assert_allclose(u[2, 1:-1], u[1, 1:-1] + 0.2 * np.diff(u[1], 2))


def test_images():
    image, weights = random(4, 6).astype(np.float32), random(2, 2).astype(np.float32)
    windows = sliding_window_view(image, (2, 2))
    out = run("convolution.c", 3, 5, 2, image, weights, np.ones((3, 5), np.float32))
    assert_allclose(out, (windows * weights[::-1, ::-1]).sum((2, 3)), rtol=1e-6)
    assert_allclose(run("max_pool.py", image, np.zeros((2, 3))), windows[::2, ::2].max((2, 3)))
    assert_allclose(run("summed_area.py", random(3, 4)), random(3, 4).cumsum(0).cumsum(1))
    assert run("histogram.py", np.array([2, 0, 2]), np.zeros(3, int)).tolist() == [1, 0, 2]


def test_dynamic_programmes():
    a, b = (np.array(list(word), np.int32) for word in (b"kitten", b"sitting"))
    table = np.zeros((7, 8), np.int32)
    assert run("edit_distance.c", 6, 7, a, b, table)[6, 7] == 3
    assert run("common_subsequence.py", a, b, table)[6, 7] == len("ittn")
    cost = run("matrix_chain.py", 3, np.array([10, 30, 5, 60]), np.zeros((3, 3), int))
    assert cost[0, 2] == 10 * 30 * 5 + 10 * 5 * 60
