"""Which functions are kernels, what their names mean, and what is refused."""

import math
import textwrap
from math import cos as cosine

import numpy as np
import pytest

import polyana as pa
from polyana.ir.expressions import show
from polyana.ir.nodes import Statement, nodes_in, show_statement
from polyana.readers.python import read_function, read_python

STEP = np.int64(2)
TABLE = np.arange(4.0)
LOOP = "\n  for i in range(n):\n    A[i] = 0\n"


def read(arguments, body, before=""):
    body = textwrap.indent(textwrap.dedent(body), "  ")
    (program,) = read_python(f"{before}\ndef f({arguments}):\n{body}", "f.py")
    return program


def statements(program):
    return [show_statement(x) for x in nodes_in(program.body) if isinstance(x, Statement)]


@pytest.mark.parametrize(
    ("arguments", "statement", "expected"),
    [
        ("n, x, A", "A[i] = x", "n"),
        ("x: int, n, A", "A[i] = x", "x n"),
        ("n, x, A", "A[i + x] = 0", "n x"),
        ("n, x, A", "k = i * x; A[k] = 0", "n x"),
        ("n, x, A", "A[int(i * x)] = 0", "n"),
        ("n, x, A", "A[i] = i < 2 * x", "n x"),
        ("n, x, A", "k = i + 1; A[i] = k < x", "n x"),
        ("n, x, A", "A[i] = A[i] < x", "n"),
        ("n, x, A", "k = A[i] + i; A[i] = k < x", "n"),
        ("n, x, y, A", "A[i] = i * x < y", "n"),
        ("n, x: float, A", "A[i] = i < x", "n"),
        ("n, A, x=0.5", "A[i] = i < x", "n"),
        ("n, A", "A[i] = A[-1] + len(A)", "n A_shape0"),
    ],
)
def test_parameters_are_told_from_their_use(arguments, statement, expected):
    program = read(arguments, f"for i in range(n):\n  {statement}")
    assert " ".join(program.parameters) == expected


def test_sizes_take_the_users_names():
    program = read("A, B", "n, _ = A.shape\nm = len(B)\nk = len(A)\nfor i in range(k):\n  B[i] = m")
    assert program.parameters == ("n", "A_shape1", "m")
    assert [[show(x) for x in a.shape] for a in program.arrays] == [["n", "A_shape1"], ["m"]]
    assert show(program.body[0].stop) == "n"


def test_scalars_belong_to_the_whole_function():
    text = "def f(n, A):\n  for i in range(n):\n    t = A[i]\n    A[i] = t * t"
    assert not pa.loads(text, "python").loop("i").parallel


def test_only_a_name_assigned_once_is_a_constant():
    before = "N = 4\nM = 2 * N\nM += 1\nK = N**2\nfrom sizes import L"
    program = read("A", "for i in range(N, M + L):\n  A[i] = K", before)
    assert (program.parameters, statements(program)) == (("M", "L"), ["A[i] = 16"])


def test_a_file_is_not_executed(tmp_path):
    mark = tmp_path / "mark"
    (tmp_path / "f.py").write_text(f"N = open({str(mark)!r}, 'w').write('')\ndef f(n, A):{LOOP}")
    assert pa.load(tmp_path / "f.py").name == "f"
    assert not mark.exists()


def test_decorated_functions_come_first():
    plain = f"def f(n, A):{LOOP}def g(n, A):{LOOP}"
    marked = f"import polyana as p\n{plain}@p.kernel\ndef h(n, A):{LOOP}"
    assert [program.name for program in read_python(plain, "f.py")] == ["f", "g"]
    assert [program.name for program in read_python(marked, "f.py")] == ["h"]
    assert read_python(marked, "f.py", "g")[0].name == "g"
    with pytest.raises(pa.UnknownNameError, match="choose from h"):
        read_python(marked, "f.py", "k")


def test_unknown_calls_are_conservative():
    text = "def sqrt(x): ...\ndef f(n, A, B):\n for i in range(n):\n  B[i] = sqrt(A[0]) + A[i, 0]"
    found = {(d.source.array, d.exact) for d in pa.loads(text, "python").dependences()}
    assert found == {("A", False), ("<state>", False)}


def test_a_local_array_is_returned():
    text = "def f(n):\n T = np.ones(n)\n for i in range(1, n):\n  T[i] += T[i - 1]\n return T"
    assert pa.loads(text, "python").run(3).tolist() == [1, 2, 3]


def test_a_live_function_sees_its_scopes():
    offset = 3

    def f(n, A):
        """Its comments may stand anywhere."""
        for i in range(0, n, STEP):
            A[i + offset] = cosine(TABLE[i]) * math.pi
        return A

    program = read_function(f)
    assert statements(program) == [f"A[i + 3] = cos(float64(TABLE[i])) * {math.pi}"]
    assert program.body[0].step == 2
    assert program.body[0].location[:2] == (__file__, f.__code__.co_firstlineno + 2)
    assert {x.name: x.storage for x in program.arrays} == {"A": "argument", "TABLE": "outer"}


def test_a_notebook_cell():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell
    config = pytest.importorskip("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    session = shell(config=config)
    cell = "import polyana as pa\nN = 5\n@pa.kernel\ndef f(A):\n for i in range(N):\n  A[i] = 0"
    session.run_cell(cell).raise_error()
    loop = session.user_ns["f"].loop("i")
    assert (loop.constant_trip_count, loop.line) == (5, 5)


def test_functions_without_source():
    namespace = {}
    exec(f"def f(n, A):{LOOP}", namespace)
    with pytest.raises(pa.SourceError, match=r"pass its text to polyana\.loads"):
        read_function(namespace["f"])
    for other in (len, lambda: 0, 3):
        with pytest.raises(pa.InvalidArgumentError):
            read_function(other)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("with n: pass", "a with statement"),
        ("np.zeros(2)[:] = np.ones((2, 2))", "not part of an array"),
        ("B[B[i] > 0] = 0", "a mask as a subscript"),
        ("B[True] = 0", "a mask as a subscript"),
        ("f = B[i] > 0; B[f] = 0", "a mask as a subscript"),
        ("B[i / 2] = 0", "a subscript is not an integer; divide with //"),
        ("B[i] = A @ A", "the number of dimensions of 'A' is not known"),
        ("B[i] = M", "'M' is not defined"),
        ("B[i] = 1j", "complex numbers"),
        ("B[i] = i in B", "a test with is or in"),
        ("B[i] = {1: 2}[i]", "a dictionary"),
        ("T = [0, 0]; T[i] = 0.5", "an assignment to an item of a list"),
        ("T = []; T.append(i)", "the method 'append' of a list"),
        ("B[:2] = A[1:][A[1:] > 0]", "an array whose length a mask decides"),
        ("B[:i] = A[: 2 * i]", "cannot be shown to agree"),
        ("B[i] = np.zeros(2) @ np.zeros(3)", "the sizes 2 and 3 cannot be shown to agree"),
        ("T = np.zeros(A[i]); T[0] = 1", "the size of 'T' depends on more than parameters"),
        ("i += 1", "the index 'i' is modified inside its loop"),
        ("for i in range(2): B[i] = 0", "the index 'i' is modified inside its loop"),
        ("for j in range(0, n, 0): pass", "step is zero"),
        ("for j in range(n / 2): pass", "not an integer"),
        ("B[i] = = 1", "a syntax error"),
    ],
)
def test_refusals(code, message):
    with pytest.raises(pa.SourceError, match=message) as caught:
        read("n, A, B", f"for i in range(n):\n  {code}")
    assert (caught.value.file, caught.value.line) == ("f.py", 4)


@pytest.mark.parametrize(
    "body",
    [
        f"A[i] = {'i + ' * 300}1",
        f"A[i] = {'i + ' * 100_000}1",
        f"A[i] = {'-' * 100_000}1",
        "".join(f"for j{k} in range(n):\n   {' ' * k}" for k in range(40)) + "pass",
    ],
    ids=range(4),
)
def test_limits(body):
    with pytest.raises(pa.LimitError, match=r"nesting|loop_depth"):
        read("n, A", f"for i in range(n):\n  {body}")


def test_huge_constants_are_not_computed():
    before = "K = 9**9**9\n" + "".join(f"X{k + 1} = X{k} * X{k}\n" for k in range(60))
    program = read(
        "n, A", "for i in range(n):\n  A[i] = K + X60 + (1 << 10**20)", "X0 = 3\n" + before
    )
    assert len(statements(program)) == 1


@pytest.mark.parametrize("call", ["np.logaddexp(A[i], 1)", "math.radians(A[i])", "np.mod(i, 2)"])
def test_scalar_functions_leave_a_loop_parallel(call):
    assert pa.loads(f"def f(n, A):\n for i in range(n): A[i] = {call}", "python").loop("i").parallel


def test_defaults_that_are_numbers_are_kept():
    text = "K = 4\ndef f(A, n=K, x=-0.5, B=None, *, K=2):\n for i in range(n): A[i] = x * K"
    assert pa.loads(text, "python")._program.defaults == (("n", 4), ("x", -0.5), ("K", 2))
    size = 3

    def live(A, n=size + 1):
        for i in range(n):
            A[i] = 0

    assert pa.kernel(live)._program.defaults == (("n", 4),)
