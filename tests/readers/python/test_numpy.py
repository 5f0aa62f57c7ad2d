"""Whole-array code computes what NumPy computes from the same text."""

import re
import textwrap

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.numpy_judge import assert_runs_as
from tests.support.running import defined

HEADER = """
import numpy as np
from numba import njit
BIG = np.iinfo(np.int32).max
WEIGHTS = (0.5, 2.0)

@njit
def scaled(v, by=2.0):
    return v * by

def bump(v):
    v += 1
    return v

def find(v, limit):
    for i in range(len(v)):
        if v[i] > limit:
            return i
    return -1

def either(v, w, first):
    if first:
        return v + 1
    return w * 2
"""
# A and B are 5 by 4, S is 4 by 4, x and y have 6 cells, K has 6 small integers, and n is 3.
EXACT = r"""
x[1:] = x[:-1]
x[::-1] = x
x[-100:100:2] += y[5::-2]
x[n:-n] = 1; y[-n:] = 2; y[: n - 5] *= 3
A[..., 0] = A[::-1, -1]; A[None, 1] = B[2]
u = A[1:-1, 1:-1]; v = u.T; v[0] += u[:, -1]; u[-1, -1] = 7
S[:] = S.T
S += np.flip(S) - np.flipud(S) * np.fliplr(S).swapaxes(0, 1)
A[1] /= A[1, 2]; x[::-1] -= x[-2]; A[-n, 1:] = A[2, :-1]
S[0] = S[:, :2].sum(1) + S[:, 2:].max(1)[::-1]; S[1] = S[:, :0].sum(1) + S[1, ::-1]
return x[:, None] * y, x.reshape(-1, 1) + y[None], x.reshape(2, 3).T, x[::2].ravel()
x.reshape(3, 2)[:, 0] = 0
return np.where(A > B, A, 0), np.clip(A, 0.2, 0.6), A.clip(max=0.5), (A * 9).astype(np.int16) // 2
np.add(A, B, out=A); np.sqrt(x, y); np.multiply(x[:-1], x[1:], out=x[1:])
return A.sum(), A.prod(0), A.min(1), np.max(A, axis=-1, keepdims=True), A.sum(axis=(0, 1))
return A.mean(0), np.var(A, axis=1, ddof=1), A.std(), K.mean(), K.sum(keepdims=True), K.var()
return (A > 0.5).any(0), np.all(A > 0.1, axis=1), (A > 0.5).sum(1), np.count_nonzero(K)
return np.cumsum(A, axis=1), K.cumsum(), x.cumprod(), np.maximum.accumulate(x), np.add.reduce(A)
return A @ S, S @ A.T, x @ y, np.dot(A, S[0]), A[:, 0].dot(B), np.outer(x, K), np.inner(A, B)
S[:] = S @ S; A += B @ S; A -= A @ S
return np.einsum("ij,kj->ik", A, B), np.einsum("ii", S), np.einsum("...j,j", A, S[0])
return np.subtract.outer(x, A), np.linalg.norm(A), np.linalg.norm(A, axis=1), np.linalg.norm(x, 1)
return np.tensordot(A, B), A[:, None, :] @ S, np.trace(S), np.diag(S, 1), np.diag(x, -1)
return np.zeros((n, 2), int), np.ones_like(K), np.full(n, 1.5), np.eye(n, 4, 1), np.identity(2)
return np.arange(n), np.arange(9, n, -2), np.arange(0, 1, 0.3), np.linspace(0, x[0], n + 2)
return np.concatenate((x, K, y[::2])), np.stack([A, B], axis=1)
return np.vstack((x, y)), np.hstack([A, B])
x[:] = np.roll(x, 1) + np.roll(x, -2); return np.roll(A, (1, -1), axis=(0, 1))
return np.pad(x, 2), np.pad(A, ((1, 0), (2, 1)), "edge"), np.pad(K, 1, constant_values=7)
return np.pad(x, (2, 1), "reflect"), np.pad(A, 1, "wrap"), np.pad(x, 2, mode="symmetric")
return np.triu(S, 1), np.tril(A), np.diff(A, axis=0), np.repeat(x, 2), np.tile(x, (2, 1))
X, Y = np.meshgrid(x, y[:3]); i, j = np.mgrid[0:n, 1:3]; return X * Y, i + j
x = x + y; x = x * x; return x
z = x; x = x + 1; z[0] = 5; return x, z
for t in range(n): x = x + y
for t in range(n): x = 0.5 * x[::-1] \n return x
for t in range(n): x[0] = t; x = x + 1 \n x[1] = 0; return x
for t in range(n - 3): x = x + 1 \n x[1] = 0; return x
for t in range(n): K = K / 2 \n return K
for t in range(n): y[1:-1] = x[2:] + x[:-2]; x, y = y, x \n x[0] = 9; return y
z = np.zeros_like(x) \n for t in range(n + 1): z[1:] = x[:-1] + y[1:]; x, y, z = y, z, x \n return x
for t in range(n): y[1:] = x[:-1] * 2; x = y \n return x
for t in range(n): x, y = y, x + y \n return x, y
for t in range(n): old = x; x = old * 2 + y; y = y - old \n return x, y
total = 0 \n for row in A: total = total + row \n return total
for t in range(n): \n  x, y = y, x \n  for j in range(6): x[j] = y[j - 1] + t
both = [x, y] \n for t in range(n): both[t % 2][1:] = both[1 - t % 2][:-1] + 1
for t in range(2): \n  for j in range(2): x = x * 2 + j \n return x
s = 0 \n for t in range(3): z = K * s; s = 0.5 \n return z
u = x.copy(); w = u \n for t in range(n): u = u + 1 \n return u, w
def g(v, i): v[i] = 0; return i + 1 \n x[g(y, 1)] = y[1]; return y[2] * g(y, 2)
m = A.mean(0); A -= m; A /= A.std(0); A -= A.mean(1, keepdims=True); x[0] = x.sum(); return m
for i, v in enumerate(x): y[i] = v * i
for i, (a, b) in enumerate(zip(A, B[1:]), 1): a += b * i
for v in reversed(x): y[0] = y[0] * 2 + v
for a in (A, B): a[0] *= WEIGHTS[1]
rows, columns = A.shape; return np.zeros(A.shape[::-1] + (2,)), rows * columns, A.ndim, BIG
return scaled(x) + scaled(y, by=3), x * 2 + bump(x), x[0] + bump(x)[0]
return either(x, y, n > 2), either(x, y, n > 3)
z = x if n > 2 else y; z[0] = 3
if n > 5: z = x + 1 \n else: z = y \n z[0] = 0; return z
for i in range(6): y[i] = x[max(0, i - 1) : i + 2].mean()
for i in range(0, 6, 4): y[i : i + 4] = x[i : i + 4] * 2
for i in range(1, 4): t = S[i, :i] * 2; S[:i, i] = t[::-1]
return sum(x), max(x), sum(x[i] * y[i] for i in range(n)), np.array([i * i for i in range(n)])
T = np.array([[1, 2], [3, 4]]); T[0, 1] = n; return T, np.array([x[0], 2.5]), T @ [1, 2]
f = lambda v: v + y; x[:] = f(f(x)); y.fill(x[0]); np.fill_diagonal(S, 0)
return x.argmax(), np.argmin(A, axis=0), np.cov(A)
"""
DATA_DEPENDENT = r"""
A[A > 0.5] = 0; m = x < y; x[m] += y[m] * 2; B[x[:5] > 0.5] = 1
x[x[::-1] > 0.4] = 0
return x[x > 0.3].sum(), x[x > 0.3].mean(), len(y[y > 0.5]), x[x > 0.1].std()
x[K] += 1; return y[K - 3], A[:, K[:2]], A[K[:3], K[3:]], A[[0, 2]]
K[K] = K[::-1]
return A[x[:5] > 0.3].mean(axis=0), A[:, S[0] > 0.3].sum(1), A[x[:5] > 0.3].sum()
v = x[K[0] :]; K[0] = 3; v[0] = 9
if x[0] > 0.9: z = x * 2 \n else: z = y \n z[0] = 1; return z
for i in range(3): y[i] = x[K[i] : K[i + 1] + 2].sum()
while x.sum() < 40: x = x * 2 \n return x
for t in range(9): \n  y[1:] = x[:-1] * 2; x, y = y, x \n  if x.max() > 3: break \n x[0] = 1
i = 0 \n while x[i:].max() > 0.3 and i < 5: i += 1 \n return i
return find(x, 0.5), find(x, 2)
for i in range(6): \n  if x[i] > 0.7: return \n  y[i:] += 1
for i in range(6): \n  if x[i] > 0.5: continue \n  y = y + i \n return y
return A.ravel()[::3], A.reshape(4, 5), np.roll(x, n), x[::n]
"""
CASES = dict.fromkeys(EXACT.strip().splitlines(), True)
CASES |= dict.fromkeys(DATA_DEPENDENT.strip().splitlines(), False)


def inputs():
    rng = np.random.default_rng(0)
    floats = [rng.random(shape) for shape in [(5, 4), (5, 4), (4, 4), 6, 6]]
    return dict(zip("ABSxy", floats)) | {
        "K": np.array([1, 3, 0, 3, 2, 1], np.uint8).astype("i1"),
        "n": 3,
    }


def text(case):
    body = textwrap.indent(case.replace(r" \n ", "\n"), "    ")
    header = HEADER.replace("from numba import njit", "")
    return f"{header}\ndef f(A, B, S, x, y, K, n):\n{body}\n"


def original(case):
    return defined("njit = lambda f: f\n" + text(case))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_it_runs_and_prints_as_numpy_does(case):
    kernel = pa.loads(text(case), "python", like=inputs())
    functions = kernel.run, defined(kernel.to_python())
    assert_runs_as(functions, original(case), inputs().values())
    assert pa.Kernel.from_program(kernel.program) == kernel
    if "argmax" not in case:
        assert all(x.exact for s in kernel.statements for x in (*s.reads, *s.writes)) == CASES[case]


@needs_compiler
@pytest.mark.parametrize("case", list(CASES)[2::8], ids=lambda case: list(CASES).index(case))
def test_it_compiles_to_the_same(case):
    kernel = pa.loads(text(case), "python", like=inputs())
    assert_runs_as([kernel.compile(flags=["-O0"])], original(case), inputs().values())


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_types_that_are_not_given_follow_the_call(dtype):
    source = """
import numpy as np
def f(x, y, w):
    t = x[1:] + x[:-1]
    u = t / 2 + np.sqrt(y[1:]) * w
    t[0] = 2.5
    for i in range(2):
        t = t * 2
    return t, u, x[1:].sum(), x[1:].cumsum(), x[1:] @ x[1:], y[1:].astype(x.dtype), np.zeros_like(y)
"""
    kernel = pa.loads(source, "python")
    arguments = np.arange(120, 126).astype(dtype), np.arange(6, dtype="float32"), 3
    assert_runs_as([kernel.run, defined(kernel.to_python())], defined(source), arguments)


def loops(body, **like):
    like = {name: "float64[" + ",".join(":" * rank) + "]" for name, rank in like.items()}
    kernel = pa.loads(f"def f({', '.join(like)}):\n  {body}", "python", like=like)
    return re.sub(r"\s+(S\d+: )?", " ", " ".join(map(str, kernel.program.body)))


def test_loops_read_as_a_person_would_write_them():
    assert loops("B[1:-1] = A[:-2] + A[2:]", A=1, B=1) == (
        "for B_0 in range(1, A_shape0 - 1): B[B_0] = A[B_0 - 1] + A[B_0 + 1]"
    )
    assert loops("y += A @ x", A=2, x=1, y=1) == (
        "for y_0 in range(0, A_shape0): for y_k in range(0, A_shape1): "
        "y[y_0] = y[y_0] + A[y_0, y_k] * x[y_k]"
    )


@pytest.mark.parametrize(
    ("statement", "temporaries"),
    [
        ("A[:-1] = A[1:]", []),
        ("A[::2] += A[1::2]", []),
        ("A[:] = A * A + A", []),
        ("A[0] = A[1] + A[2]", []),
        ("A[:] = np.exp(A) / 2 + np.where(A > 0, A, 0)", []),
        ("A[1:] -= A[1, 1]", ["A_old"]),
        ("A[1:-1] = A[:-2] + A[2:]", ["A_new"]),
        ("A[:] = A.T", ["A_new"]),
    ],
)
def test_a_temporary_is_made_only_for_a_dependence(statement, temporaries):
    kernel = pa.loads(f"def f(A):\n  {statement}", "python", like={"A": np.ones((2, 2))})
    assert list(kernel.arrays) == ["A", *temporaries]
    assert_runs_as(
        [kernel.run], defined(f"import numpy as np\ndef f(A):\n  {statement}"), [inputs()["S"]]
    )


def test_shapes_that_must_agree_are_shown_and_checked():
    kernel = pa.loads("def f(A, B):\n  B[1:] = A[1:] * 2", "python")
    assert kernel.assumptions == ("B_shape0 == A_shape0",)
    for size in (2, 7):  # NumPy would broadcast the first
        with pytest.raises(pa.InvalidArgumentError, match="assumes B_shape0 == A_shape0"):
            kernel.run(np.ones(size), np.ones(5))
        with pytest.raises(ValueError, match="assumes B_shape0 == A_shape0"):
            defined(kernel.to_python())(np.ones(size), np.ones(5))


def test_an_extent_that_can_only_broadcast_is_one():
    source = "import numpy as np\ndef f(w, P):\n  return np.hstack((w, w)) + w * P"
    arguments = {"w": np.arange(3.0)[:, None], "P": np.ones((3, 2))}
    kernel = pa.loads(source, "python", like=arguments)
    assert "w_shape1 == 1" in kernel.assumptions
    assert_runs_as([kernel.run], defined(source), arguments.values())
