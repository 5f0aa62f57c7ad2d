import itertools
import pickle

import pytest
import sympy

import polyana as pa
from tests.support.external import EXAMPLES
from tests.support.sets import at

n, N, T, U = sympy.symbols("n N T U", integer=True)


@pytest.fixture
def matmul():
    return pa.load(EXAMPLES / "matmul_update.c")


def square(statement, header="for j in range(1, N - 1):"):
    text = f"def f(N, A, B, p):\n for i in range(1, N - 1):\n  {header}\n   {statement}"
    return pa.loads(text, format="python")


STENCIL = "B[i, j] = A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1] + A[i, j]"


def test_one_iteration(matmul):
    region = matmul.assume("n >= 1").loop("j").region("B")
    assert region.cells.symbol_names == ("n", "i", "j")
    assert (region.count, region.buffer_shape, region.buffer_size) == (n, (n, 1), n)
    known = {"n": 4, "i": 0, "j": 2}
    inside = [x for x in itertools.product(range(-1, 6), repeat=2) if region.box.contains(x, known)]
    assert inside == [(k, 2) for k in range(4)]
    assert pickle.loads(pickle.dumps(region)) == region


def test_the_box_and_the_buffer_hold_more_than_the_cells():
    region = square(STENCIL).assume("N >= 3").loop("j").region("A", "read")
    assert (region.count, region.buffer_size, region.exact) == (5, 9, True)
    assert at(pa.count(region.box), N=9, i=3, j=3) == 9


def test_partial_tiles(matmul):
    region = matmul.tile_region({"i": 32, "j": 16, "k": 8}, "C")
    counts = [at(region.count, n=40, i_tile=i, j_tile=j, k_tile=0) for i in (0, 1) for j in (1, 2)]
    assert counts == [32 * 16, 32 * 8, 8 * 16, 8 * 8]
    assert [at(region.buffer_size, n=size) for size in (-1, 5, 20, 999)] == [0, 25, 320, 512]


def test_symbolic_sizes(matmul):
    assert matmul.tile_footprint(dict.fromkeys("ijk", "T")) == 3 * T**2
    assert matmul.tile_footprint({"i": T, "j": U, "k": 4}, "B", in_bytes=True) == 32 * U
    assert matmul.assume("n >= 1").tile_footprint({"i": "T", "j": "T"}, "A") == T * n
    assert (
        sympy.expand(square(STENCIL).tile_footprint({"i": T, "j": U}, "A")) == T * U + 2 * T + 2 * U
    )


@pytest.mark.parametrize(
    ("statement", "exact"),
    [
        (STENCIL, True),
        ("A[2 * i, j] = A[2 * i + 3, j + 1]", True),
        ("A[i + j, 0] = A[i + j + 2, 0]", True),
        ("A[i, j] = A[j, i]", False),
        ("A[i // 2, j] = 0", False),
        ("if (i + j) % 2: A[i, j] = 0", False),
        ("if i < j: A[i, j] = A[i - 1, j]", True),
    ],
)
def test_a_symbolic_footprint_is_that_of_a_full_tile(statement, exact):
    kernel = square(statement)
    formula = kernel.tile_footprint({"i": "T", "j": "U"}, "A")
    assert isinstance(formula, pa.UpperBound) != exact
    for t, u in [(2, 2), (3, 5), (4, 2)]:
        tile = at(kernel.tile_region({"i": t, "j": u}, "A").count, N=99, i_tile=2, j_tile=9)
        claimed = at(formula, N=99, T=t, U=u)
        assert claimed == tile if exact else tile <= int(claimed)


def test_unknown_subscripts_in_a_tile():
    kernel = square("B[i, j] = A[p[j]]")
    assert kernel.tile_footprint({"i": "T", "j": "U"}, "A") == pa.UpperBound(T * U)
    region = kernel.loop("j").region("A")
    assert (region.count, region.exact) == (pa.UpperBound(1), False)
    with pytest.raises(pa.UnsupportedError):
        _ = region.buffer_size


def test_tile_sizes_fill_the_cache(matmul):
    def needed(sizes):
        return matmul.tile_footprint(sizes, in_bytes=True)

    sizes = matmul.tile_sizes(["i", "j", "k"], 32 * 1024)
    assert min(sizes.values()) == 36 and needed(sizes) <= 32 * 1024
    assert all(needed({**sizes, loop: size + 1}) > 32 * 1024 for loop, size in sizes.items())
    assert matmul.tile_sizes(["i", "j", "k"], 24 * 1024, multiple_of=16) == dict.fromkeys("ijk", 32)
    assert matmul.bind(n=10).tile_sizes(["i", "j"], 2**20) == {"i": 10, "j": 10}


def test_bad_arguments(matmul):
    apart = pa.loads(
        "def f(A):\n for i in range(3): A[i] = 0\n for j in range(3): A[j] = 0", "python"
    )
    for call, message in [
        (lambda: matmul.tile_sizes(["i", "j"], 4096), "depends on n; bind it"),
        (lambda: matmul.tile_sizes(["i", "j", "k"], 8), "needs 24 bytes"),
        (lambda: matmul.tile_sizes([], 4096), "at least one loop"),
        (lambda: matmul.tile_sizes(["i"], 0.5), "must be an integer"),
        (lambda: matmul.tile_region({"i": 0}, "A"), "positive"),
        (lambda: matmul.tile_region({"i": "T"}, "A"), "must be an integer"),
        (lambda: matmul.tile_region({"x": 2}, "A"), "no loop"),
        (lambda: matmul.tile_region(32, "A"), "a dict"),
        (lambda: matmul.tile_footprint({"i": "T + 1"}), "a number or a name"),
        (lambda: matmul.tile_footprint({"i": 2}, "X"), "no array"),
        (lambda: matmul.loop("i").region("X"), "no array"),
        (lambda: apart.tile_region({"i": 2, "j": 2}, "A"), "must be nested"),
    ]:
        with pytest.raises(pa.InvalidArgumentError, match=message):
            call()


@pytest.mark.parametrize("example", ["matmul_update.c", "gauss_seidel.c", "cholesky.c", "lu.c"])
@pytest.mark.parametrize("size", [32, 256])
def test_tiling_changes_no_formula(example, size):
    kernel = pa.load(EXAMPLES / example)
    kernel = kernel.assume(" and ".join(f"{name} >= 3" for name in kernel.parameters))
    tiled = kernel.auto_schedule(tile=size).apply()
    assert len(tiled.loops) > len(kernel.loops)
    assert {s.count for s in tiled.statements} == {s.count for s in kernel.statements}
    assert (tiled.flops(), tiled.footprint()) == (kernel.flops(), kernel.footprint())


def test_a_buffer_for_strided_subscripts_has_a_short_linear_formula():
    body = "for (int i = 0; i <= N; i++) A[i % 3] = A[i / 2] * A[3 * i];"
    kernel = pa.loads(f"void f(int N, double *A) {{ {body} }}", format="c")
    size, n = kernel.tile_region({"i": 2}, "A").buffer_size, sympy.Symbol("N", integer=True)
    assert len(str(size)) < 400
    for last in range(-1, 20):
        tiles = [range(first, min(first + 1, last) + 1) for first in range(0, last + 1, 2)]
        cells = [[x for i in tile for x in (i % 3, i // 2, 3 * i)] for tile in tiles]
        assert size.subs(n, last) == max((max(x) - min(x) + 1 for x in cells), default=0)
