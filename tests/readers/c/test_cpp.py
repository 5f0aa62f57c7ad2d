"""The C-like part of C++, and what keeps one unreadable function from failing the others."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app

SOURCE = """#include <algorithm>
#include <cmath>
#include <cstddef>
struct Cell { float v; };
constexpr int TILE = 2;
static inline void add(double &to, const double &x) { to += x; }
extern "C" {
void clamp(int n, double (&A)[8], const Cell *c, double &total) {
  for (auto i = 0; i < std::min(n, 4 * TILE); ++i) {
    auto &cell = A[i];
    const auto half = static_cast<double>(i) / 2;
    cell = std::max(std::abs(cell), half) + std::sqrt(c[i].v) * double(std::size_t(2));
    add(total, cell);
  }
}
}
"""
LOOP = "for (int i = 0; i < n; i++)"


@pytest.mark.parametrize("suffix", [".cpp", ".cc", ".h"])
def test_references_auto_and_std(tmp_path, suffix):
    (tmp_path / f"k{suffix}").write_text(SOURCE)
    kernel = pa.load(tmp_path / f"k{suffix}")
    cells, roots, total = np.full(8, -1.25), np.full(8, 4, np.float32), np.zeros(())
    kernel.run(4, cells, roots, total)
    assert cells[:5].tolist() == [5.25, 5.25, 5.25, 5.5, -1.25] and total == 21.25
    assert all(d.exact for d in kernel.dependences())


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"template <class T> void f(int n, T *A) {{ {LOOP} A[i] = 0; }}", "'template'"),
        (f"void f(int n, std::vector<int> &A) {{ {LOOP} A[i] = 0; }}", "std::vector"),
        (f"void f(int n) {{ int *A = new int[n]; {LOOP} A[i] = 0; }}", "'new'"),
        (f"void f(int n) {{ {LOOP} std::cout << i; }}", "std::cout"),
        (f"void f(int n) {{ auto g = [](int i) {{ return i; }}; {LOOP} g(i); }}", "a lambda"),
        ("void f(int (&A)[4]) { for (int &x : A) x = 0; }", "a range-based for"),
        (f"class M {{ void f(int n) {{ {LOOP}; }} }};", "'class'"),
        (
            f"struct P {{ int x; P() {{}} }}; void f(int n) {{ {LOOP} {{ P p; }} }}",
            "member function",
        ),
        (f"struct P {{ int &r; }}; void f(int n, P p) {{ {LOOP} p.r++; }}", "or a reference"),
        (f"int k; void f(int n, int k) {{ {LOOP} ::k++; }}", "a local of that name"),
        (f"void f(int n) {{ {LOOP} if (int k = i % 2); }}", "a declaration in a condition"),
    ],
)
def test_the_rest_is_refused_by_name(text, name):
    with pytest.raises(pa.SourceError, match=f"{name} is C\\+\\+"):
        pa.loads(text, format="c++")


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("++A[0] += 2;", [7, 2, 3]),
        ("i ? A[0] = 5 : A[1] = 6;", [5, 6, 3]),
        ("int k(4); int &r = ++k; r++; A[i] = k;", [6, 6, 3]),
        ("const double &copy = A[i]; A[i] = 9; A[2] += copy;", [9, 9, 6]),
        ("next(A, i) += A[i];", [1, 3, 6]),
    ],
)
def test_what_a_reference_refers_to(statement, expected):
    text = "long &next(long *v, int i) { return v[i + 1]; }"
    kernel = pa.loads(f"{text} void f(int n, long *A) {{ {LOOP} {{ {statement} }} }}", format="c++")
    cells = np.array([1, 2, 3])
    kernel.run(2, cells)
    assert cells.tolist() == expected


@pytest.mark.parametrize(
    "statement",
    [
        "(i % 2 ? A[0] : B[0]) += i;",
        "long &r = i % 2 ? A[0] : B[0]; r++;",
        "(i % 2 ? S[0] : S[1]).x++;",
    ],
)
def test_a_write_through_a_choice_is_seen(statement):
    text = f"void f(int n, long *A, long *B, P *S) {{ {LOOP} {{ {statement} }} }}"
    assert not pa.loads("struct P { int x; };" + text, format="c++").loops[0].parallel


def c_function(name, statement):
    return f"void {name}(int n, int *A) {{\n  {LOOP} {{ {statement} }}\n}}\n"


def python_function(name, statement):
    return f"def {name}(n, A):\n    for i in range(n):\n        {statement}\n"


def mlir_function(name, statement):
    return f"func.func @{name}() {{\n  affine.for %i = 0 to 4 {{ {statement} }}\n}}\n"


@pytest.mark.parametrize(
    ("suffix", "function", "good", "bad"),
    [
        (".c", c_function, "A[i] = 0;", "A[i] = 0"),
        (".c", c_function, "A[i] = 0;", "A[i] = undeclared;"),
        (".c", c_function, "A[i] = 0;", "{ A[i] = 0;"),
        (".py", python_function, "A[i] = 0", "yield i"),
        (".py", python_function, "A[i] = 0", "A[i] = = 0"),
        (".mlir", mlir_function, "", "affine.load ???"),
    ],
)
def test_one_unreadable_function_fails_no_other(tmp_path, suffix, function, good, bad):
    path, errors = tmp_path / f"k{suffix}", []
    path.write_text(function("first", good) + function("broken", bad) + function("last", good))
    assert [k.name for k in pa.load_all(path, errors=errors)] == ["first", "last"]
    assert [error.function for error in errors] == ["broken"]
    assert pa.load(path, function="last").name == "last"
    with pytest.raises(pa.SourceError):
        pa.load_all(path)
    result = CliRunner().invoke(app, ["analyze", "--json", str(path)])
    report = json.loads(result.stdout)
    assert (len(report["kernels"]), report["errors"][0]["function"]) == (2, "broken")
    assert result.exit_code == 1
