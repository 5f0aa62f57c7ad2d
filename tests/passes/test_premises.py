"""A reader's assumption is tested by the code, and the user's is stated above it."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.native import build

NARROW = """#include <stdbool.h>
char grid[16][16][16];
int first;
void mark(bool odd)
{
  for (unsigned p = first; p < 14; p++)
    for (short q = odd; q < 13; q += 2)
      grid[p - 2][q][p] = p + q;
}
"""


@pytest.fixture(scope="module")
def interchanged():
    return pa.loads(NARROW).schedule().interchange("p", "q")


def test_a_verdict_shows_what_it_rests_on(interchanged):
    verdict = interchanged.check()
    assert "first >= 0" in verdict.assumptions
    assert "first >= 0" in repr(verdict) and "first &gt;= 0" in verdict._repr_html_()


def test_run_and_python_take_the_original_where_a_premise_fails(interchanged):
    result, names = interchanged.apply(), {}
    exec(result.to_python(), names)
    for run in (result.run, names["mark"]):
        for first, written in ((-1, 0), (13, 6)):
            run(odd=1, first=first, grid=(grid := np.zeros((16, 16, 16), np.int8)))
            assert np.count_nonzero(grid) == written


@needs_compiler
def test_the_transformed_file_writes_what_the_original_does(interchanged, tmp_path):
    (source := tmp_path / "narrow.c").write_text(NARROW)
    command = [sys.executable, "-m", "polyana", "transform", source, "-s", "interchange(p, q)"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Room before the grid shows a write to grid[-3].
    padded = "char room[24][16][16];\n#define grid (room + 8)"
    library = build(text.replace("char grid[16][16][16];", padded), tmp_path)
    room = np.ctypeslib.as_array((ctypes.c_char * (24 * 256)).in_dll(library, "room")).view(np.int8)
    compiled, grid = interchanged.apply().compile(flags=["-O0"]), np.zeros((16, 16, 16), np.int8)
    for first, written in ((-1, 0), (13, 6)):
        ctypes.c_int.in_dll(library, "first").value = first
        library.mark(1)
        compiled(odd=1, first=first, grid=grid)
        assert np.count_nonzero(room) == np.count_nonzero(grid) == written


def test_the_users_assumptions_are_a_comment_and_no_test():
    kernel = pa.loads("void f(int n, int m, double x[n]) { for (int i = 0; i < n; i++) x[i] = m; }")
    result = kernel.assume("n % 4 == 0").bind(m=3).schedule().unroll("i", 4).apply()
    for text in (result.to_c(), result.to_python()):
        assert "Assumes n % 4 == 0" in text and "Assumes m == 3" in text and "if " not in text


def test_a_premise_that_values_make_true_is_gone(interchanged):
    result = interchanged.apply().bind(first=3)
    assert not any("3 >= 0" in x for x in result.assumptions)
    tiled = interchanged.kernel.bind(first=3, odd=1).schedule().tile({"p": "T"}).apply()
    assert "T >= 1" in tiled.to_c() and "else" not in tiled.bind(T=4).to_c()
