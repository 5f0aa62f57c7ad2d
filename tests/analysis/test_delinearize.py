"""A linearised kernel must agree with itself at fixed sizes, where every subscript is affine."""

import random
from itertools import product

import pytest

import polyana as pa

ROWS = ["i", "i + 1", "i / 2", "(i > 0 ? i - 1 : 0)", "n - 1 - i", "i % 2", "0"]
COLUMNS = ["j", "j / 2", "m - 1 - j", "(j + 1 < m ? j + 1 : j)", "0", "j + 1"]


def nest(*statements):
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
    return pa.loads(f"void f(int n, int m, double *A) {{ {loops} {{ {' '.join(statements)} }} }}")


def pairs(dependences, sizes):
    points = list(product(range(3), repeat=4))
    return {
        (d.source.statement, d.sink.statement, d.kind, point)
        for d in dependences
        for relation in [d.relation]
        for point in points
        if relation.contains(point, sizes)
    }


@pytest.mark.parametrize("dataflow", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_exact_pairs_happen_and_none_is_missed(seed, dataflow):
    rng = random.Random(seed)

    def cell():
        if rng.random() < 0.3:
            return f"A[{rng.choice(ROWS + COLUMNS)}]"
        return f"A[({rng.choice(ROWS)}) * m + {rng.choice(COLUMNS)}]"

    kernel = nest(f"{cell()} = {cell()};", f"{cell()} = 1;")
    found = kernel.dependences(dataflow)
    truth = pairs(kernel.bind(n=3, m=3).dependences(dataflow), ())
    assert pairs([d for d in found if d.exact], (3, 3)) <= truth <= pairs(found, (3, 3))
    assert all(d.witness().array == "A" for d in found)


@pytest.mark.parametrize(
    ("statement", "parallel"),
    [
        ("A[i / 2 * m + j] += 1;", [False, True]),
        ("A[i * m + j] = A[(i > 0 ? i - 1 : 0) * m + j];", [False, True]),
        ("if (j < m / 2) A[i * (m / 2) + j] = 0;", [True, True]),
    ],
)
def test_subscripts_with_cases_are_exact(statement, parallel):
    kernel = nest(statement)
    assert [loop.parallel for loop in kernel.loops] == parallel
    assert all(d.exact for d in kernel.dependences())


def test_a_flat_loop_stays_exact_beside_linearised_ones():
    kernel = pa.loads("""void f(int n, int size, double *A) {
      for (int k = 0; k < size; k++) A[k] = 0;
      for (int l = 1; l < size; l++) A[l] += A[l - 1];
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i * n + j] += 1; }""")
    assert [loop.parallel for loop in kernel.loops] == [True, False, True, True]
    (carried,) = kernel.loop("l").carried
    assert (carried.exact, carried.distance, carried.witness().cell) == (True, ((1, 1),), (1,))
    assert not kernel.schedule().reverse("l").check()
    assert kernel.schedule().reverse("k").check()


def test_a_square_is_a_stride_in_python():
    kernel = pa.loads(
        "def f(n, A):\n for i in range(n):\n  for j in range(n):\n   A[i * n**2 + j * n] = 0",
        "python",
    )
    assert all(loop.parallel for loop in kernel.loops)
