"""Ranks and types of inputs, calls that are inlined, and calls that are not."""

import pickle

import numpy as np
import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app
from tests.support.external import SHARED, needs_shared
from tests.support.numpy_judge import assert_runs_as
from tests.support.running import defined

PRODUCT = "def f(alpha, A, x):\n    return alpha * A @ x\n"


def ranks(text, **like):
    kernel = pa.loads(text, "python", like=like)
    return {x: len(y.shape) for x, y in kernel.arrays.items() if x in kernel.program.arguments}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def f(w, A, B): B[1:-1] = w * (A[2:] + A[:-2])", {"w": 0, "A": 1, "B": 1}),
        ("def f(A):\n u = A.copy()\n A[0] = u[1, 1:].sum()", {"A": 2}),
        ("def f(A, s):\n for i in range(3): s[i] = A[i][0][1]", {"A": 3, "s": 1}),
        ("def f(A, s):\n for i in range(3): s[i] = np.sum(A[i])", {"A": 2, "s": 1}),
        ("def f(A):\n for row in A: row[1:] = 0", {"A": 2}),
        ("def g(v): v[0, 0, :] = 1\ndef f(A): g(A[1:])", {"A": 3}),
        ("def f(A):\n n, m = A.shape\n return A.sum(1)[:n]", {"A": 2}),
        ("def f(A: 'float32[:, :]', x: nb.float64[::1]): return A @ x", {"A": 2, "x": 1}),
        ("@nb.njit('f8[:](f8[:, ::1], f8[:])')\ndef f(A, x): return A @ x", {"A": 2, "x": 1}),
        ("@njit(void(float64[:, :], float64))\ndef f(A, c): A[:] = A @ A * c", {"A": 2, "c": 0}),
    ],
)
def test_ranks_come_from_use_annotations_and_signatures(text, expected):
    assert ranks(text) == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("def f(A, x): return A @ x[:]", "A"),
        ("def f(A): return np.sum(A)", "A"),
        ("def f(A, p): return p @ (A @ p)", "A"),
        ("def f(A): return np.exp(A)", "A"),
        ("def f(x, y): y[:] = 2 * x + y", "x"),
        ("def f(A): return A[:].mean(axis=-1)", "A"),
        ("def f(A, m): A[1:][m[1:]] = 0", "m"),
    ],
)
def test_an_open_rank_is_refused_with_the_like_to_write(text, name):
    with pytest.raises(pa.SourceError, match=rf"""'{name}'.*like={{.*"{name}": """):
        ranks(text)


def test_an_example_gives_rank_and_type_but_no_size():
    kernel = pa.loads(
        PRODUCT, "python", like={"alpha": 2.0, "A": np.ones((1, 1), "f4"), "x": "f4[:]"}
    )
    assert (kernel.arrays["A"].dtype, kernel.assumptions) == ("float32", ("A_shape1 == x_shape0",))
    assert_runs_as([kernel.run], defined(PRODUCT), (1.5, np.ones((2, 3), "f4"), np.ones(3, "f4")))


@pytest.mark.parametrize("like", [{"B": 1.0}, {"A": "matrix"}, {"A": None}, {"A": ["a"]}, ["A"]])
def test_bad_examples(like):
    with pytest.raises(pa.InvalidArgumentError):
        pa.loads(PRODUCT, "python", like=like)


def double(v):
    return 2 * v


def test_a_decorated_function_takes_its_ranks_from_its_first_call():
    def f(A, x):
        return double(A) @ x

    kernel, matrix = pa.kernel(f), np.arange(4.0).reshape(2, 2)
    assert "first call" in repr(kernel)
    with pytest.raises(pa.SourceError, match="call the function once"):
        kernel.dependences()
    assert_runs_as([kernel], f, (matrix, np.ones(2)))
    assert_runs_as([kernel], f, (matrix, matrix.astype(int)))
    assert [loop.name for loop in kernel.loops] == ["result_0", "result_k"]
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert len(pa.kernel(like={"A": matrix, "x": matrix})(f).loops) == 3


def test_a_first_call_corrects_a_rank_that_was_only_the_least():
    @pa.kernel
    def shift(A):
        A[:-1] = A[1:]

    assert len(shift.loops) == 1
    assert_runs_as([shift], shift.__wrapped__, [np.arange(6).reshape(3, 2)])
    assert len(shift.loops) == 2


def test_transform_writes_loops_that_numba_compiles(tmp_path):
    import numba

    text = "import numpy as np\n\n\ndef f(alpha, A, x):\n    x[1:-1] = x[2:] + x[:-2]\n"
    text += "    t = alpha * A @ x\n    return t / np.linalg.norm(t)\n"
    (path := tmp_path / "f.py").write_text(text)
    arguments = ["transform", str(path), "-s", "reverse(t_0)"]
    refused = CliRunner().invoke(app, arguments)
    assert refused.exit_code and "--like" in refused.output
    like = ["--like", "A=float64[:,:]", "--like", "alpha=float", "--like", "x=float64[:]"]
    result = CliRunner().invoke(app, [*arguments, *like, "-o", str(tmp_path / "g.py")])
    assert result.exit_code == 0, result.output
    written, names = (tmp_path / "g.py").read_text(), {}
    assert "@" not in written
    exec(written, names)
    rng = np.random.default_rng(0)
    assert_runs_as(
        [numba.njit(names["f"])], defined(text), (2.0, rng.random((3, 5)), rng.random(5))
    )


def test_each_loop_is_shown_beside_its_line_in_a_helper_too():
    text = "def clear(v):\n    v[1:] = 0\n\n\ndef f(A, B):\n    B[1:] = A[1:, 0]\n    clear(A[0])\n"
    kernel = pa.loads(text, "python")
    assert [(loop.name, loop.line) for loop in kernel.loops] == [("B_0", 6), ("A_1", 2)]
    assert all(name in kernel._repr_html_() for name in ("B_0", "A_1"))


@needs_shared
def test_a_helper_is_as_exact_as_its_code_in_place():
    kernel = pa.load(SHARED / "cases" / "checkerboard-helper.py", "with_helper")
    assert kernel.bind(g_shape0=10, g_shape1=10).footprint("g") == 96
    assert kernel.loop("a").parallel and kernel.loop("b").parallel
    assert all(d.exact for d in kernel.dependences())
    assert not kernel.schedule().fuse("a", "b").check()


@needs_shared
def test_a_step_may_be_a_parameter():
    kernel = pa.load(SHARED / "cases" / "cyclic-step.py")
    assert pa.evaluate(kernel.loop("i").trip_count, x_shape0=10, me=1, workers=4) == 3
    assert kernel.run(np.arange(10.0), 1, 4) == 1 + 25 + 81


@pytest.mark.parametrize("bound", ["g.shape[0] - 1", "9"])
def test_an_array_that_only_an_unknown_call_touches_has_no_false_footprint(bound):
    text = f"from grids import sweep\ndef f(g):\n for a in range(1, {bound}): sweep(g, a, 0)"
    kernel = pa.loads(text, "python")
    kernel = kernel.bind(**dict.fromkeys(kernel.parameters, 10))
    assert "sweep(g[" in str(kernel.program)
    assert not kernel.loop("a").parallel
    with pytest.raises(pa.UnsupportedError):  # the call may touch any number of columns
        kernel.footprint("g")


def test_an_unknown_function_of_numpy_touches_only_what_it_is_given():
    text = "def f(A, B, C):\n for i in range(len(A)):\n  B[i] = np.linalg.inv(A[i]); C[i] = 0"
    kernel = pa.loads(text, "python", like={"A": "f8[:,:,:]", "B": "f8[:,:,:]", "C": "f8[:]"})
    call = kernel.statements[0]
    assert [(x.array, x.exact) for x in call.reads] == [("A", False)]
    assert kernel.loop("i").parallel
    with pytest.raises(pa.UnsupportedError, match=r"np\.linalg\.inv is not modelled"):
        kernel.run(np.ones((1, 2, 2)), np.ones((1, 2, 2)), np.ones(1))


def test_a_helper_that_cannot_be_read_is_an_unknown_call():
    text = "def g(v):\n  v[0] = {1: 2}[1]\ndef f(n, A):\n  for i in range(n): g(A); A[i] = 0"
    assert not all(d.exact for d in pa.loads(text, "python").dependences())


@pytest.mark.parametrize(
    ("example", "declared"),
    [(np.int64(4), "long"), (np.float32(4), "float"), ("int32", "int"), (np.True_, "_Bool")],
)
def test_a_scalar_of_numpy_as_an_example_gives_its_type(example, declared):
    text = "def f(A, a):\n    A[:] = A * a"
    kernel = pa.loads(text, "python", like={"A": np.arange(3), "a": example})
    assert f" {declared} a" in kernel.to_c()
    kernel.run(cells := np.array([4]), 0.5)  # a call still says what it is
    assert cells == 2


@pytest.mark.parametrize(
    ("call", "may_be_a_view"),
    [
        ("np.rot90(A)", True),
        ("np.lib.stride_tricks.sliding_window_view(A[0], 2)", True),
        ("A.reshape(n, -1, order='F')", True),
        ("elsewhere(A)", True),
        ("A.view()", True),
        ("np.nan_to_num(A, copy=False)", True),
        ("np.nancumsum(A * 2, 0, out=A)", True),
        ("np.random.permutation(A)", False),
        ("np.linalg.inv(A)", False),
        ("np.kron(A, A)", False),
    ],
)
@pytest.mark.parametrize("update", ["V[i, 0] = A[0, i]", "A[0, i] = V[i][0]"])
def test_an_unknown_call_may_return_a_view_of_its_operand(call, may_be_a_view, update):
    text = f"import numpy as np\ndef f(n, A):\n V = {call}\n for i in range(n):\n  {update}"
    assert pa.loads(text, "python").loop("i").parallel != may_be_a_view


@pytest.mark.parametrize("written", ["A", "B"])
def test_a_whole_array_update_of_an_unknown_result_may_write_each_operand(written):
    text = "def f(A, B):\n V = elsewhere(A, B)\n V[1:] += 1"
    kernel = pa.loads(text, "python", like={"A": "float64[:]", "B": "float64[:]"})
    assert written in {x.array for statement in kernel.statements[1:] for x in statement.writes}


@pytest.mark.parametrize(
    "call", ["heaviside(B, B, A)", "positive(B, A)", "median(A, overwrite_input=True)"]
)
def test_a_function_of_numpy_may_write_where_its_arguments_say(call):
    text = f"import numpy as np\ndef f(n, A, B):\n for i in range(n): np.{call}"
    kernel = pa.loads(text, "python", like={"A": "float64[:]", "B": "float64[:]"})
    assert "A" in {x.array for x in kernel.loop("i").carried}
