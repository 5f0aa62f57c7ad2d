"""The values that a kernel hands out, against the ranges that CPython runs."""

import subprocess
import sys
from itertools import product

import pytest

import polyana as pa


def python(*lines, arguments="A, B, N, M"):
    return pa.loads("\n".join([f"def f({arguments}):", *(f" {x}" for x in lines)]), format="python")


def c(body):
    return pa.loads(f"void f(int n, int m, double *A, int *B) {{ {body} }}", format="c")


@pytest.mark.parametrize(
    "bounds",
    [
        "N",
        "i + 1, M",
        "max(0, i - 2), min(M, i + 3)",
        "N - 1, i, -1",
        "min(N, M), -1, -3",
        "i // 2, 2 * min(N, M) + 1, 3",
    ],
)
def test_bounds_step_and_domain_give_the_range(bounds):
    k = python("for i in range(N):", f" for j in range({bounds}):", "  A[i, j + 9] = M")
    loop = k.loop("j")
    for N, M in product((0, 3, 5), (-1, 2, 7)):
        sizes = {name: {"N": N, "M": M}[name] for name in k.parameters}
        points = []
        for i in range(N):
            low, high = (side.evaluate({"i": i, **sizes}) for side in (loop.lower, loop.upper))
            ours = range(max(low), min(high) + 1)[:: loop.step]
            assert ours == eval(f"range({bounds})", {"i": i, "N": N, "M": M})
            points += [(i, j) for j in sorted(ours)]
        assert loop.domain.points(sizes) == points


def test_bounds_are_merged_under_the_assumptions():
    k = python("for i in range(128 * M, min(128 * M + 128, N)): A[i] = 0")
    assert k.loop("i").upper.map.num_results == 2
    full = k.assume("N % 128 == 0 and 128 * M < N")
    assert full.loop("i").upper.evaluate({"M": 1, "N": 1024}) == (255,)
    assert full.box(["i"]).constant_extent("i") == 128


def test_bounds_with_cases_or_data():
    halved = c("for (int i = 0; i < n / 2; i++) A[i] = 0;").loop("i")
    for n in range(-5, 6):
        assert range(min(halved.upper.evaluate({"n": n, "m": 0})) + 1) == range(int(n / 2))
    assert c("for (int i = -9; i < n / 2; i++) A[i + 9] = 0;").loop("i").upper is None
    ragged = c("for (int i = 0; i < n; i++) for (int j = 0; j < B[i]; j++) A[j] = 0;")
    assert ragged.loop("j").upper is None and ragged.loop("j").lower.evaluate(
        {"i": 1, "n": 2, "m": 0}
    ) == (0,)
    with pytest.raises(pa.InvalidArgumentError, match="no box"):
        ragged.box(["i", "j"])


def test_children_are_in_source_order():
    k = python(
        "for i in range(N):",
        " A[i] = 0",
        " if i > 2:",
        "  for j in range(M): B[j] = 1",
        " else: B[i] = 2",
        " for l in range(M): A[l] = 3",
    )
    assert [child.name for child in k.loop("i").children] == ["S0", "j", "S2", "l"]
    assert k.loop("i").children[0] == k.statements[0]
    assert k.loop("l").parent == k.loop("i")


@pytest.mark.parametrize(
    ("subscript", "is_map"),
    [
        ("2 * i + j + 1", True),
        ("(i + j) % 4", True),
        ("i / 2", True),
        ("i * m + j", True),
        ("i > 0 ? i - 1 : 0", False),
        ("i * j", False),
        ("B[i]", False),
    ],
)
def test_access_maps(subscript, is_map):
    k = c(f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) A[{subscript}] = 0;")
    found = k.statements[0].writes[0].map
    assert (found is not None) == is_map
    for i, j in product(range(4), range(5)) if is_map else ():
        wanted = eval(subscript.replace("/", "//"), {"i": i, "j": j, "m": 5})
        assert found.evaluate([i, j], [4, 5]) == (wanted,)


def test_boxes_of_bands():
    k = python(
        "for t in range(M):",
        " for i in range(1, N - 1):",
        "  if i > 2:",
        "   for j in range(N, 0, -1):",
        "    for l in range(j): A[i, j] += l",
    )
    sizes = {"N": 6, "M": 0}
    assert k.box(["i", "j"]).points(sizes) == [*product((3, 4), range(1, 7))]
    assert k.box(["j", "i"]).points(sizes) == [*product(range(1, 7), (3, 4))]
    assert k.box("t").symbol_names == k.parameters
    for loops in (["j", "l"], ["l"], ["t", "j"], ["i", "i"], []):
        with pytest.raises(pa.InvalidArgumentError, match="band"):
            k.box(loops)
    with pytest.raises(pa.InvalidArgumentError, match="no box"):
        python("for i in range(0, N, 2): A[i] = 0").box(["i"])
    assert pa.evaluate(k.box(["i", "j"]).volume(), **sizes) == 12


WITHOUT_ISL = """
import sys
sys.modules["islpy"] = None
import polyana as pa

sources = {
    "python": "def f(A, N):\\n for i in range(N):\\n  for j in range(4 * i, 4 * N):\\n"
    "   for l in range(j, j + 6, 2): A[i, j - 4 * i] += l",
    "c": "void f(int N, double A[N][N]) { for (int i = 0; i < N; i++)"
    " for (int j = 4 * i; j < 4 * N; j++) for (int l = j; l < j + 6; l += 2) A[i][j / 4] += l; }",
    "mlir": '''func.func @f(%A: memref<?xf64>, %N: index, %x: f64) {
      affine.for %i = 0 to %N {
        affine.for %j = affine_map<(d0) -> (d0 * 4)>(%i) to affine_map<()[s0] -> (s0 * 4)>()[%N] {
          affine.for %l = affine_map<(d0) -> (d0)>(%j) to affine_map<(d0) -> (d0 + 6)>(%j) step 2 {
            affine.store %x, %A[%l] : memref<?xf64>
          }
        }
      }
      return
    }''',
}
for language, text in sources.items():
    k = pa.loads(text, format=language)
    i, j, l = k.loops
    assert k.parameters == ("N",), language
    assert [x.constant_trip_count for x in k.loops] == [None, None, 3]
    assert [x.trip_count_divisor for x in k.loops] == [1, 4, 3]
    assert pa.evaluate(j.trip_count, N=5, i=2) == 12
    assert j.upper.evaluate({"i": 0, "N": 5}) == (19,)
    domain = k.statements[0].domain
    assert not domain.is_empty() and k.bind(N=0).statements[0].domain.is_empty()
    assert domain.fix("N", 2).constant_bounds(2) == (0, 11)
    assert domain.lexmax().points([2]) == [(1, 7, 11)]
    assert k.assume("N == 7").loops[0].constant_trip_count == 7
    assert k.box([i.name]).points([2]) == [(0,), (1,)]
"""


def test_the_questions_about_loops_need_no_islpy():
    done = subprocess.run([sys.executable, "-c", WITHOUT_ISL], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
