"""Subscripts that count from the end, judged by the cells that Python itself touches."""

import numpy as np
import pytest

import polyana as pa
from tests.support.running import defined


class Recorder:
    def __init__(self, size):
        self.size, self.events, self.iteration = size, [], None

    def __len__(self):
        return self.size

    def __getitem__(self, at):
        self.events.append((self.iteration, range(self.size)[at], False))
        return 0

    def __setitem__(self, at, value):
        self.events.append((self.iteration, range(self.size)[at], True))

    def range(self, *bounds):
        for self.iteration in range(*bounds):
            yield self.iteration


@pytest.mark.parametrize(
    ("bounds", "body"),
    [
        ("-1, -n - 1, -1", "A[i] = A[0]"),
        ("n", "A[i - n] = A[i]"),
        ("1, n", "A[i - n] = A[i - 1]"),
        ("n", "A[~i] = A[i]"),
        ("n", "A[i if i else -1] = 0"),
        ("n", "A[max(-1, -i)] = A[2]"),
        ("n", "A[i] = A[-i]"),
        ("n", "A[i] = A[i - 1]"),
        ("n % 3, n, 2", "A[i] = A[i - 2]"),
        ("n % 3, n, 2", "A[i + 1] = A[i - 1]"),
        ("n", "A[i - 2] = A[-1 + i]"),
        ("n", "A[i] = A[-i + 2]"),
        ("n", "A[i] = A[2 - i]"),
        ("n", "A[i] = A[i - 1] if i > 2 else A[i - 3]"),
        ("3", "T = [-1, 0, 1]; A[T[i]] = A[5]"),
        ("n", "if i == 0: A[i - 1] = 0\n    else: A[i] = 0"),
    ],
)
def test_dependences_are_those_of_a_run(bounds, body):
    text = f"def f(A):\n  n = len(A)\n  for i in range({bounds}):\n    {body}"
    array = Recorder(6)
    namespace = {"range": array.range}
    exec(text, namespace)
    namespace["f"](array)
    expected = {
        (i, j)
        for at, (i, cell, writes) in enumerate(array.events)
        for j, other, also in array.events[at:]
        if i != j and cell == other and (writes or also)
    }
    carried = pa.loads(text, "python").bind(n=6).loop("i").carried
    pairs = [(i, j) for i in range(-6, 6) for j in range(-6, 6)]
    assert {x for x in pairs if any(d.relation.contains(x, ()) for d in carried)} == expected
    assert all(d.exact for d in carried)


@pytest.mark.parametrize(
    "subscript", ["-i + 5", "-2 * i + 10", "max(i - 1, 0)", "n - 1 - i", "min(i, n - 1)"]
)
def test_other_subscripts_need_no_size(subscript):
    kernel = pa.loads(f"def f(n: int, A):\n  for i in range(5):\n    A[{subscript}] = 0", "python")
    assert kernel.parameters == ("n",)


def test_the_first_iteration_reads_the_last_cell():
    kernel = pa.loads("def f(n, A, B):\n  for i in range(n):\n    A[i] = B[i - 1]", "python")
    for function in (kernel.run, defined(kernel.to_python())):
        A = np.zeros(3)
        function(3, A, np.arange(5.0))
        assert A.tolist() == [4, 0, 1]


@pytest.mark.parametrize(
    "spellings",
    [("-i + 10", "10 - i", "-(i - 10)"), ("-k", "0 - k", "k - 2 * k"), ("-1 - i", "~i", "-i - 1")],
)
def test_spelling_changes_no_answer(spellings):
    text = "def f(n, k: int, A, B):\n  for i in range(n):\n    A[{}] = A[i] + B[i]"
    answers = set()
    for subscript in spellings:
        kernel, A, expected = (
            pa.loads(text.format(subscript), "python"),
            *np.ones((2, 20)).cumsum(1),
        )
        kernel.run(14, 3, A, np.ones(20))
        defined(text.format(subscript))(14, 3, expected, np.ones(20))
        assert (expected == A).all()
        carried = kernel.bind(n=14, k=3).bind(A_shape0=20).loop("i").carried
        pairs = [(i, j) for i in range(14) for j in range(14)]
        answers.add(frozenset(x for x in pairs if any(d.relation.contains(x, ()) for d in carried)))
    assert len(answers) == 1


def _kernel(body):
    text = f"def f(n: int, m: int, A, B):\n  B[0] += A[0]\n  {body}"
    return defined(text), pa.loads(text, "python", function="f")


@pytest.mark.parametrize(
    ("body", "premise"),
    [
        ("for i in range(n // 3, n): A[i] = A[i - 1] + B[i]", "n // 3 >= 1"),
        ("for i in range(n): A[2 * m + 1] += B[i]", "m >= 0"),
        ("for i in range(n): A[i + m] += A[i + 5]", "m >= 0"),
        ("for i in range(n): A[9 - i] += B[i]", "n <= 10"),
        ("for i in range(n): A[i * m] += B[i]", "m >= 0 or n <= 0"),
        ("for i in range(m, n, 2): A[i] += B[n - i]", "m >= 0"),
    ],
)
def test_a_subscript_that_is_negative_at_some_sizes_wraps_there(body, premise):
    original, kernel = _kernel(body)
    assert kernel.program.premises == kernel.assume(premise).program.assumptions
    assert "else:" not in kernel.assume(premise).to_python()
    tiled = kernel.schedule().tile({"i": 2}).apply()
    engines = [kernel.run, tiled.run, defined(tiled.to_python())]
    for n, m in [(2, -1), (4, -2), (4, 1), (0, -3)]:
        expected = np.arange(24.0).reshape(2, 12)
        original(n, m, *expected)
        for engine in [*engines, kernel.bind(n=n, m=m).run]:
            found = np.arange(24.0).reshape(2, 12)
            engine(n, m, *found)
            assert (found == expected).all()


def test_compiled_code_keeps_the_order_of_accesses_that_wrap():
    original, kernel = _kernel("for i in range(n): A[i + m] = A[i + m] * 2 + i")
    compiled = kernel.schedule().reverse("i").apply().compile()
    expected, found = np.ones((2, 2, 4))
    original(6, -3, *expected)
    compiled(6, -3, *found)
    assert (found == expected).all()


@pytest.mark.parametrize(
    "body",
    [
        "A[len(A) - 1] = A[-2]",
        "for i in range(1, n):\n    for j in range(m): A[i * m + j] = A[i * m + j - m]",
        "for i in range(n): A[i] = B[(i - 1) % n] + B[n - 1 - i]",
    ],
)
def test_ordinary_subscripts_need_no_test(body):
    kernel = _kernel(body)[1]
    assert not kernel.program.premises and "< 0" not in kernel.to_python()
