import itertools
import pickle
import random

import numpy as np
import pytest
import scipy.sparse as sp

from polyana import PolyanaError, sparse
from tests.support.external import needs_compiler

NAMED = {
    0: ["dense"],
    1: ["dense", "coo"],  # of rank 1, csf is coo
    2: ["dense", "csr", "csc", "dcsr", "coo"],  # of rank 2, csf is dcsr
    3: ["dense", "coo", "csf"],
}
PATHS = [False, pytest.param(True, marks=needs_compiler)]


def correlate(I, W):  # noqa: E741
    windows = np.lib.stride_tricks.sliding_window_view(I, W.shape)
    return np.einsum("ijkl,kl->ij", windows, W)


KERNELS = {
    "spmv": ("y[i] += A[i, j] * x[j]", {"A": (5, 6), "x": (6,)}, lambda A, x: A @ x),
    "spmm": ("C[i, j] += A[i, k] * B[k, j]", {"A": (5, 6), "B": (6, 4)}, lambda A, B: A @ B),
    "add": ("C[i, j] = A[i, j] + B[i, j]", {"A": (5, 6), "B": (5, 6)}, lambda A, B: A + B),
    "product": ("C[i, j] = A[i, j] * B[i, j]", {"A": (5, 6), "B": (5, 6)}, lambda A, B: A * B),
    "sddmm": (
        "C[i, j] += S[i, j] * U[i, k] * V[k, j]",
        {"S": (5, 4), "U": (5, 3), "V": (3, 4)},
        lambda S, U, V: S * (U @ V),
    ),
    "mttkrp": (
        "M[i, r] += T[i, j, k] * B[j, r] * C[k, r]",
        {"T": (4, 3, 5), "B": (3, 2), "C": (5, 2)},
        lambda T, B, C: np.einsum("ijk,jr,kr->ir", T, B, C),
    ),
    "convolution": ("O[i, j] += I[i + k, j + l] * W[k, l]", {"I": (6, 5), "W": (2, 3)}, correlate),
}
OTHERS = [
    ("y[i] = -a[i] - 2 * b[i] * c[i]", dict.fromkeys("abc", (9,)), lambda a, b, c: -a - 2 * b * c),
    ("y[i] = (a[i] + b[i]) * (c[i] - 1)", dict.fromkeys("abc", (9,)),
     lambda a, b, c: (a + b) * (c - 1)),
    ("y[i] = a[i] + b[i] - c[i]", dict.fromkeys("abc", (9,)), lambda a, b, c: a + b - c),
    ("y[i] = a[i] * b[i] + c[i] + a[i]", dict.fromkeys("abc", (9,)), lambda a, b, c: a * b + c + a),
    ("s = A[i, j] * A[i, j]", {"A": (4, 5)}, lambda A: (A * A).sum()),
    ("B[i, j] = A[i, j] - A[j, i] * t", {"A": (4, 4), "t": ()}, lambda A, t: A - A.T * t),
    ("y[i] = A[i, i] + A[2, i]", {"A": (4, 4)}, lambda A: A.diagonal() + A[2]),
    ("y[i] += A[i, j] + b[i]", {"A": (4, 5), "b": (4,)}, lambda A, b: A.sum(1) + 5 * b),
    ("y[i] = a[2 * i + 1] + b[3 - i]", {"a": (9,), "b": (4,)}, lambda a, b: a[1::2] + b[::-1]),
    ("C[i, j] = a[i] * b[j]", {"a": (4,), "b": (5,)}, lambda a, b: np.outer(a, b)),
    ("C[k, i, j] = A[i, j, k] + B[j, k, i]", {"A": (3, 4, 2), "B": (4, 2, 3)},
     lambda A, B: A.transpose(2, 0, 1) + B.transpose(1, 2, 0)),
    ("C[i, j, k] = A[i, j, l] * B[l, k]", {"A": (3, 4, 2), "B": (2, 3)}, lambda A, B: A @ B),
    ("y[j] = A[i + j, j] * x[i]", {"A": (6, 4), "x": (3,)},
     lambda A, x: np.array([A[j : j + 3, j] @ x for j in range(4)])),
]  # fmt: skip


def random_dense(rng, shape):
    """Small integers, so that every order of summation is exact. Some rows are empty."""
    data = rng.integers(-4, 5, shape) * (rng.random(shape) < 0.55)
    if len(shape) > 1:
        data[rng.integers(shape[0])] = 0
    return np.asarray(data, float)


def dense_of(result):
    return result.toarray() if sp.issparse(result) else result


def check(text, shapes, expected, formats, seed, **options):
    rng = np.random.default_rng(seed)
    tensors = {name: random_dense(rng, shape) for name, shape in shapes.items()}
    result = sparse.compile(text, formats, **options)(**tensors)
    np.testing.assert_array_equal(dense_of(result), expected(**tensors), f"{formats} {options}")
    return result


def combinations(text):
    ranks = {name: len(x.levels) for name, x in sparse.analyze(text).formats.items()}
    choices = itertools.product(*(NAMED[rank] for rank in ranks.values()))
    return [dict(zip(ranks, choice)) for choice in choices]


@pytest.mark.parametrize("name", KERNELS)
def test_every_combination_of_named_formats_equals_numpy(name):
    for seed, formats in enumerate(combinations(KERNELS[name][0])):
        check(*KERNELS[name], formats, seed, compiled=False)


@needs_compiler
@pytest.mark.parametrize("name", KERNELS)
def test_compiled_code_equals_numpy(name):
    for seed, formats in enumerate(random.Random(0).sample(combinations(KERNELS[name][0]), 4)):
        check(*KERNELS[name], formats, seed, compiled=True)


def random_format(rng, rank):
    levels = []
    for _ in range(rank):
        may_be_singleton = bool(levels) and levels[-1] != "dense"
        levels.append(rng.choice(["dense", "compressed"] + ["singleton"] * may_be_singleton))
    return sparse.Format(levels, rng.sample(range(rank), rank))


def check_random_levels(text, shapes, expected, seed, compiled):
    rng = random.Random(seed)
    named = sparse.analyze(text).formats
    formats = {name: random_format(rng, len(x.levels)) for name, x in named.items()}
    order = rng.choice([None, *sparse.analyze(text, formats).admissible_orders()])
    check(text, shapes, expected, formats, seed, order=order, compiled=compiled)


@pytest.mark.parametrize("text, shapes, expected", [*OTHERS, *KERNELS.values()])
def test_random_levels_and_orders_equal_numpy(text, shapes, expected):
    for seed in range(25):
        check_random_levels(text, shapes, expected, seed, compiled=False)


def untidy(dense, kind, index_type):
    """The same matrix with each entry split in two, and the entries of a row out of order."""
    tidy = getattr(sp, f"{kind}_array")(dense)
    if kind == "coo":
        coords = tuple(np.tile(axis, 2)[::-1] for axis in tidy.coords)
        result = sp.coo_array((np.tile(tidy.data, 2)[::-1] / 2, coords), shape=dense.shape)
        result.coords = tuple(axis.astype(index_type) for axis in result.coords)
        return result
    rows = [np.tile(np.arange(a, b), 2)[::-1] for a, b in itertools.pairwise(tidy.indptr)]
    at = np.concatenate(rows)
    result = type(tidy)((tidy.data[at] / 2, tidy.indices[at], tidy.indptr * 2), shape=dense.shape)
    result.indices, result.indptr = (x.astype(index_type) for x in (result.indices, result.indptr))
    result.has_canonical_format = True  # a false claim
    return result


@pytest.mark.parametrize("compiled", PATHS)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize(
    "text, result, expected",
    [
        ("C[i, j] = A[i, j] + B[i, j]", "csr", lambda A, B: A + B),
        ("C[i, j] = A[i, k] * B[k, j]", "csr", lambda A, B: A @ B),
        ("C[i, j] = A[i, j] * A[i, j] * B[0, 0]", "dense", lambda A, B: A * A * B[0, 0]),
    ],
)
def test_unsorted_and_repeated_indices(text, result, expected, index_type, compiled):
    rng = np.random.default_rng(3)
    A, B = random_dense(rng, (7, 7)), random_dense(rng, (7, 7))
    B[0, 0] = 3
    f = sparse.compile(text, {"A": "csr", "B": "csr", "C": result}, compiled=compiled)
    for kind in ("csr", "csc", "coo"):
        given = untidy(A, kind, index_type)
        before = given.data.copy()
        found = f(A=given, B=untidy(B, kind, index_type))
        np.testing.assert_array_equal(dense_of(found), expected(A, B))
        np.testing.assert_array_equal(given.data, before)
        assert result == "dense" or found.has_canonical_format


@pytest.mark.parametrize("compiled", PATHS)
def test_a_long_row_of_a_workspace_comes_out_sorted(compiled):
    A, B = (sp.random_array(s, density=0.1, rng=0).tocsr() for s in ((3, 200), (200, 300)))
    formats = dict.fromkeys("ABC", "csr")
    C = sparse.compile("C[i, j] = A[i, k] * B[k, j]", formats, compiled=compiled)(A=A, B=B)
    assert C.has_canonical_format and C.nnz == (A @ B).nnz
    np.testing.assert_allclose(C.toarray(), (A @ B).toarray())


@pytest.mark.parametrize("name", ["coo", "dcsr"])
def test_a_product_searches_the_rows_of_its_second_factor(name):
    f = sparse.compile(KERNELS["spmm"][0], dict.fromkeys("ABC", name), compiled=False)
    assert "B_crd0[middle] < k" in f.to_python() and "min(" not in f.to_python()
    A = sp.random_array((300, 300), density=0.01, rng=0)
    np.testing.assert_allclose(f(A=A, B=A).toarray(), (A @ A).toarray())


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (3, 3)])
@pytest.mark.parametrize("name", ["csr", "csc", "dcsr", "coo"])
def test_empty_matrices(name, shape):
    f = sparse.compile(KERNELS["add"][0], dict.fromkeys("ABC", name), compiled=False)
    result = f(A=sp.csr_array(shape), B=sp.coo_array(shape))
    assert (result.shape, result.nnz) == (shape, 0)
    assert result.format == (name if name in ("csr", "csc") else "coo")


@pytest.mark.parametrize("compiled", PATHS)
def test_coordinates_past_32_bits(compiled):
    n = 2**40
    A = sp.coo_array(([1.0, 2.0], ([5, n - 1], [n - 2, 7])), shape=(n, n))
    f = sparse.compile("C[i, j] = A[i, j] + A[j, i]", {"A": "dcsr", "C": "coo"}, compiled=compiled)
    C = f(A=A)
    assert list(zip(*C.coords, C.data)) == [
        (5, n - 2, 1),
        (7, n - 1, 2),
        (n - 2, 5, 1),
        (n - 1, 7, 2),
    ]


@pytest.mark.parametrize("kind", ["csr_matrix", "bsr_array", "dia_array", "lil_array", "dok_array"])
def test_other_scipy_classes(kind):
    options = {"blocksize": (2, 3)} if kind == "bsr_array" else {}
    for name, shape in itertools.product(("csr", "dense"), ((4, 9), (8, 3))):
        A = random_dense(np.random.default_rng(0), shape)
        f = sparse.compile("B[i, j] = A[i, j]", {"A": name}, compiled=False)
        np.testing.assert_array_equal(f(A=getattr(sp, kind)(A, **options)), A)
        assert not f(A=getattr(sp, kind)(shape)).any()


def test_the_padding_of_diagonals_is_no_entry():
    A = sp.dia_array((np.arange(1.0, 16).reshape(3, 5), [-2, 0, 1]), shape=(3, 4))
    f = sparse.compile("B[i, j] = A[i, j]", {"A": "csr"}, compiled=False)
    np.testing.assert_array_equal(f(A=A), A.toarray())


@pytest.mark.parametrize("name", ["csr", "coo", "dense"])
def test_a_boolean_that_is_stored_twice_counts_once(name):
    A = sp.csr_array(([True, True, False], [0, 0, 1], [0, 3]), shape=(1, 2))
    f = sparse.compile(KERNELS["spmv"][0], {"A": name}, compiled=False)
    assert f(A=A, x=[5, 7]).tolist() == [5]


@pytest.mark.parametrize("compiled", PATHS)
def test_a_constant_too_large_for_the_type(compiled):
    f = sparse.compile("s[] = +x[i] * 1e300", compiled=compiled)
    assert f(x=np.ones(2, np.float32)) == np.inf


@pytest.mark.parametrize("formats", [{"A": "dense"}, {"A": "csr"}, {"A": "coo", "y": "dense"}])
def test_dense_levels_that_no_memory_holds(formats):
    A = sp.coo_array(([1.0], ([5], [7])), shape=(2**50, 2**50))
    with pytest.raises(PolyanaError, match="dense level"):
        sparse.compile("y[i] = A[i, j]", formats, compiled=False)(A=A)


def test_scipy_arrays_of_one_and_three_dimensions():
    T, x = (random_dense(np.random.default_rng(1), shape) for shape in ((3, 4, 5), (5,)))
    formats = {"T": "csf", "x": "coo", "R": "coo"}
    f = sparse.compile("R[i, j, k] = T[i, j, k] * x[k]", formats, compiled=False)
    np.testing.assert_array_equal(f(T=sp.coo_array(T), x=sp.csr_array(x)).toarray(), T * x)


@pytest.mark.parametrize("compiled", PATHS)
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "complex128"])
def test_the_result_has_numpys_type(dtype, compiled):
    A = np.array([[200, 0], [3, 100]], dtype)
    found = sparse.compile("y[i] = c * A[i, j] * A[i, j]", {"A": "csr"}, compiled=compiled)(
        A=A, c=2
    )
    assert found.dtype == dtype
    np.testing.assert_array_equal(found, (2 * A * A).sum(1, dtype))


def test_a_given_result_is_added_to():
    A, y = np.array([[1.0, 2.0], [0.0, 3.0]]), np.ones(2)
    f = sparse.compile(KERNELS["spmv"][0], {"A": "csr"}, compiled=False)
    assert f(A=A, x=y, y=y) is y and y.tolist() == [4, 4]
    g = sparse.compile("B[i, j] += A[i, j]", {"A": "csr", "B": "csr"}, compiled=False)
    np.testing.assert_array_equal(g(A=A, B=sp.eye_array(2)).toarray(), A + np.eye(2))
    T = sp.coo_array(np.ones((2, 1, 2)))
    total = sparse.compile("R[i, j, k] += T[i, j, k]", {"R": "coo"}, compiled=False)(T=T, R=T)
    assert total.data.tolist() == [2, 2, 2, 2]


def test_an_affine_result_and_a_given_extent():
    f = sparse.compile("c[i + j] += a[i] * b[j]", {"a": "coo", "b": "coo"}, compiled=False)
    assert f(a=[1, 0, 2], b=[3, 1]).tolist() == np.convolve([1, 0, 2], [3, 1]).tolist()
    g = sparse.compile("y[i] += x[i + j]", {"x": "coo"}, compiled=False)
    assert g(x=[1, 0, 2, 5], j=2).tolist() == [1, 2, 7]


@pytest.mark.parametrize("compiled", PATHS)
def test_names_that_languages_keep(compiled):
    text = "sum[int] = lambda[int, for] * größe[for] * range[int] + min[int, for] * pa_entry"
    A, x = np.array([[1.0, 2.0], [0.0, 3.0]]), np.array([2.0, 5.0])
    f = sparse.compile(text, {"lambda": "coo", "min": "csr"}, compiled=compiled)
    found = f(**{"lambda": A, "größe": x, "range": x, "min": A, "pa_entry": 2})
    np.testing.assert_array_equal(found, A @ x * x + 2 * A.sum(1))


def test_it_runs_without_a_compiler_and_pickles(monkeypatch):
    monkeypatch.setenv("CC", "/no/such/compiler")
    f = sparse.compile(KERNELS["spmv"][0], {"A": "csr"})
    assert f(A=np.eye(2), x=[3, 4]).tolist() == [3, 4]
    assert pickle.loads(pickle.dumps(f)) == f and len({f, f}) == 1


@pytest.mark.parametrize(
    "kind, part, value, message",
    [
        ("csr", "indices", [0, 1, 3], "3 is out of range"),
        ("csr", "indices", [0, -1, 2], "-1 is out of range"),
        ("csr", "indices", [0.0, 1.0, 2.0], "not a vector of integers"),
        ("csr", "indptr", [0, 2, 1, 3], "never fall"),
        ("csr", "indptr", [1, 1, 2, 3], "start at 0"),
        ("csr", "indptr", [0, 1, 2, 9], "past the 3 indices"),
        ("csc", "indptr", [0, 1, 2], "has 3 entries, not 4"),
        ("csc", "data", [1.0], "3 indices for data"),
        ("bsr", "indices", [0, 1, 7], "7 is out of range"),
        ("bsr", "data", [1.0, 1.0, 1.0], "do not tile"),
        ("bsr", "data", np.ones((3, 2, 2)), "do not tile"),
        ("dia", "offsets", [0, 1], "2 offsets for data"),
        ("dia", "offsets", [0.5], "not a vector of integers"),
        ("lil", "data", [[1.0] * 9999] * 3, "same length"),
        ("lil", "rows", [[0], [1]], "same length"),
        ("lil", "rows", [[0], [1], [2**40]], "out of range"),
        ("lil", "rows", [[0], [1], [0.5]], "integer"),
        ("coo", "coords", [[0, 1, 5], [0, 1, 2]], "5 is out of range"),
        ("coo", "data", [1.0], "differ in length"),
    ],
)
def test_corrupt_index_arrays(kind, part, value, message):
    A = sp.eye_array(3).asformat(kind)
    setattr(A, part, np.array(value))
    with pytest.raises(PolyanaError, match=f"A are corrupt.*{message}"):
        sparse.compile(KERNELS["spmv"][0], {"A": "csr"})(A=A, x=np.ones(3))


@pytest.mark.parametrize(
    "text, arguments, message",
    [
        (
            "y[i] = A[i, j] * x[j]",
            {"A": np.eye(3), "x": [1, 2]},
            "j has 3 values along axis 1 of A",
        ),
        ("y[i] = x[i]", {"x": np.eye(3)}, "1 subscripts, but the shape"),
        ("y[i] = x[i]", {}, "needs a value for x"),
        ("y[i] = x[i]", {"x": [1], "z": [1]}, "no tensor or index is named 'z'"),
        ("y[i] = x[i]", {"x": ["a"]}, "must hold numbers"),
        ("y[i] = x[i]", {"x": [0.5], "y": np.zeros(1, int)}, "hold float64"),
        ("y[i] = x[i] * x[i + 1]", {"x": [1, 2]}, "i \\+ 1 of x runs from 1 to 2"),
        ("y[i] = x[i - 1]", {"x": [1, 2]}, "runs from -1"),
        ("y[i] = x[i + j]", {"x": [1, 2]}, "no shape gives the extent of i"),
    ],
)
def test_bad_arguments(text, arguments, message):
    with pytest.raises(PolyanaError, match=message):
        sparse.compile(text, {"x": "coo"})(**arguments)


def test_tensors_have_no_order():
    with pytest.raises(PolyanaError, match=r"by name: A=\.\.\., x=\.\.\.$"):
        sparse.compile(KERNELS["spmv"][0])(np.eye(2), [1, 2])


def test_a_boolean_counts_as_a_wide_integer():
    difference = sparse.compile("y[i] = a[i] - b[i]", formats={})
    assert difference(a=np.array([False]), b=np.array([1], np.uint8)).tolist() == [-1]
