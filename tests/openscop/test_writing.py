"""What is written reads back as the same kernel, and means the same to the format's own tools."""

import ctypes
import re
import subprocess

import numpy as np
import pytest

import polyana as pa
from polyana.runtime.compiler import build
from tests.support.external import EXAMPLES, PLUTO_BUILD, needs_pluto_build

NAMES = ["cholesky.c", "edit_distance.c", "histogram.py", "red_black.c", "back_substitution.c"]
POLYHEDRAL = ["cholesky.c", "jacobi_2d.c", "lu.c", "gauss_seidel.c"]
MIXED = """void f(int n, float A[n][n], int B[n], float x[n * n]) {
  for (int i = n - 1; i >= 0; i -= 2) {
    float s = 0;
    for (int j = 0; j < n; j++)
      if (j < i || j > 5) { if (A[i][j] > 0) s += A[j / 2][i] * x[i * n + j]; }
    B[i] = B[i] / 3 + s;
  } }"""


def at_sizes(kernel):
    return dict.fromkeys(kernel.parameters, 9)


def summary(kernel):
    return sorted(str((d.array, d.kind, d.distance)) for d in kernel.dependences())


@pytest.mark.parametrize("name", NAMES)
def test_round_trips(name):
    kernel = pa.load(EXAMPLES / name)
    back = pa.loads(kernel.to_openscop(), format="openscop")
    assert pa.Kernel.from_program(back.program) == back
    assert [x.parallel for x in back.loops] == [x.parallel for x in kernel.loops]
    if name.endswith(".c"):
        assert pa.verify(kernel, back, at_sizes(kernel))


def test_types_strides_unions_and_tests_on_data_survive():
    kernel = pa.loads(MIXED)
    text = kernel.to_openscop()
    assert "MAY_WRITE" in text and "DOMAIN\n2\n" in text
    assert pa.verify(kernel, pa.loads(text, "openscop"), n=9)


def test_a_tiled_kernel_survives():
    kernel = pa.load(EXAMPLES / "heat_1d.c")
    tiled = pa.loads(kernel.auto_schedule(tile=4).apply().to_openscop(), "openscop")
    assert pa.verify(kernel, tiled, at_sizes(kernel))


def test_bounds_that_are_not_affine_are_refused():
    kernel = pa.loads(
        "void f(int *n, int *A) { for (int i = 0; i < 9; i++)"
        " for (int j = 0; j < n[i]; j++) A[j] = 0; }"
    )
    with pytest.raises(pa.UnsupportedError, match="the loop j"):
        kernel.to_openscop()


def tool(folder, program, *arguments):
    command = [PLUTO_BUILD / program, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def agrees_under_gcc(kernel, code):
    """`code` is loops as CLooG prints them, in place of the kernel's own."""
    header = re.search(r"void \w+(\(.*?\))\s*{", kernel.program.source.text, re.DOTALL)[1]
    macros = """#include <math.h>
#define floord(n, d) ((int)floor((double)(n) / (d)))
#define ceild(n, d) ((int)ceil((double)(n) / (d)))
#define max(x, y) ((x) > (y) ? (x) : (y))
#define min(x, y) ((x) < (y) ? (x) : (y))
"""
    code = re.sub(r"#(include|define (ceild|floord|max|min)\b).*", "", code)
    code = re.sub(r"/\* Original iterators.*\n.*", "", code)  # unused, and one may be named n
    times = ", ".join(f"c{k}" for k in range(1, 20))
    function = build(f"{macros}void g{header} {{ int {times}; {{\n{code}\n}} }}", ("-O1",)).g
    rng = np.random.default_rng(0)
    given = [
        40 if name in kernel.parameters else rng.random((40, 40)) + 40 * np.eye(40)
        for name in kernel.program.arguments
    ]
    ours = [np.copy(x)[()] for x in given]
    kernel.compile()(*ours)
    function(*(x if isinstance(x, int) else x.ctypes.data_as(ctypes.c_void_p) for x in given))
    return all(np.allclose(x, y) for x, y in zip(ours, given))


@needs_pluto_build
@pytest.mark.parametrize("name", POLYHEDRAL)
def test_cloog_and_pluto_after_us(name, tmp_path):
    kernel = pa.load(EXAMPLES / name)
    (tmp_path / "k.scop").write_text(kernel.to_openscop())
    tool(tmp_path, "tool/pluto", "--readscop", "k.scop", "--tile", "--noparallel", "-o", "k.c")
    assert agrees_under_gcc(kernel, (tmp_path / "k.c").read_text())
    (tmp_path / "k.scop").write_text(kernel.auto_schedule(tile=8).apply().to_openscop())
    assert agrees_under_gcc(kernel, tool(tmp_path, "cloog-isl/cloog", "-openscop", "k.scop"))


@needs_pluto_build
@pytest.mark.parametrize("name", POLYHEDRAL)
def test_candl_finds_our_dependences(name, tmp_path):
    kernel = pa.load(EXAMPLES / name)
    (tmp_path / "k.scop").write_text(kernel.to_openscop())
    graph = tool(tmp_path, "installed/bin/candl", "k.scop")
    kinds = {"RAW": "flow", "WAR": "anti", "WAW": "output"}
    theirs = {
        (a, b, kinds[x]) for a, b, x in re.findall(r"(S\d+) -> (S\d+) .*?(RAW|WAR|WAW)", graph)
    }
    assert theirs == {(d.source.statement, d.sink.statement, d.kind) for d in kernel.dependences()}


@needs_pluto_build
@pytest.mark.parametrize("name", POLYHEDRAL)
def test_clan_before_us(name, tmp_path):
    original = pa.load(EXAMPLES / name)
    loops = original.program.source.text.partition(") {")[2].rpartition("}")[0]
    (tmp_path / "k.c").write_text(f"#pragma scop\n{loops}\n#pragma endscop\n")
    kernel = pa.loads(tool(tmp_path, "installed/bin/clan", "k.c"), format="openscop")
    assert summary(kernel) == summary(original)
    assert [x.name for x in kernel.loops] == [x.name for x in original.loops]
    assert pa.verify(original, kernel, at_sizes(kernel))
