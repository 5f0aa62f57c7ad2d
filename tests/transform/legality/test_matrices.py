import itertools
import random

import numpy as np
import pytest

import polyana as pa
from tests.support.schedules import c_kernel, example

SMALL = np.array(list(itertools.product(range(-2, 3), repeat=4))).reshape(-1, 2, 2)


def one_by_one(kernel, loops, matrices):
    """The general test, which for a singular matrix would spend its time on a witness."""
    regular = [round(np.linalg.det(np.array(matrix, float))) != 0 for matrix in matrices]
    start = kernel.schedule()
    return [ok and bool(start.transform(loops, x).check()) for ok, x in zip(regular, matrices)]


@pytest.mark.parametrize("seed", range(25))
def test_random_nests_against_the_general_test(seed):
    rng = random.Random(seed)

    def subscript():
        terms = [f"{rng.choice([0, 0, 1, 1, 2, 3, -1])} * {index}" for index in "ij"]
        return " + ".join([*terms, str(rng.randint(-2, 2)), *rng.choice([[], [], ["t"]])])

    headers = ["i = 0; i < n; i++", "i = n; i > 0; i--", "i = 0; i < 7; i += 2"]
    inner = ["j = 0; j < n; j++", "j = i; j < n; j += 3", "j = 3; j >= -i; j--"]
    kernel = c_kernel(
        f"for (int t = 0; t < n; t++) for (int {rng.choice(headers)}) for (int {rng.choice(inner)})"
        f" A[{subscript()}][{subscript()}] = A[{subscript()}][{subscript()}];"
    )
    matrices = SMALL[rng.sample(range(len(SMALL)), 120)]
    found = kernel.legal_matrices(["i", "j"], matrices)
    assert found.tolist() == one_by_one(kernel, ["i", "j"], matrices)


@pytest.mark.parametrize("name", ["gauss_seidel.c", "matmul_update.c"])
def test_three_loops(name):
    kernel = example(name)
    loops = [loop.name for loop in kernel.loops]
    matrices = np.random.default_rng(0).integers(-1, 3, (300, 3, 3), np.int8)
    found = kernel.legal_matrices(loops, matrices)
    assert found.dtype == bool and 0 < found.sum() < len(found)
    assert found.tolist() == one_by_one(kernel, loops, matrices)


def test_entries_that_would_overflow():
    big = 2**62
    matrices = [[[big, big], [1, 0]], [[big, big + 1], [1, 0]], [[big, big], [big, big]]]
    matrices += [[[big + 1, big], [big, big - 1]]]
    for given in (np.array(matrices), [[[x * 2**40 for x in row] for row in m] for m in matrices]):
        found = example("heat_1d.c").legal_matrices(["t", "x"], given)
        assert found.tolist() == [True, False, False, True]


def test_parallel_marks_count():
    marked = example("heat_1d.c").schedule().parallelize("x").apply()
    matrices = [[[1, 0], [1, 1]], [[1, 1], [1, 0]]]
    assert example("heat_1d.c").legal_matrices(["t", "x"], matrices).tolist() == [True, True]
    assert marked.legal_matrices(["t", "x"], matrices).tolist() == [True, False]


def test_no_matrices():
    for empty in ([], np.zeros((0, 2, 2), int)):
        assert example("heat_1d.c").legal_matrices(["t", "x"], empty).shape == (0,)


@pytest.mark.parametrize("bad", [np.eye(2), [np.eye(2)], [[[1, 0], [1]]], None, "x", SMALL / 2])
def test_bad_matrices(bad):
    with pytest.raises(pa.InvalidArgumentError, match="integer matrices"):
        example("heat_1d.c").legal_matrices(["t", "x"], bad)
