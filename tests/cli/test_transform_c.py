"""`polyana transform` on C with results, comments, structs, pointers and no function."""

import ctypes

import numpy as np
import pytest
from typer.testing import CliRunner

from polyana.cli.main import app
from tests.support.external import needs_compiler
from tests.support.native import build, call

NEST = "for (int i = 0; i < 4; i++)\n  for (int j = 0; j < n; j++)"
HEAD = """#include <stdlib.h>
struct pair { double a, b; };
struct grid { int n; double *cells; };
static double twice(double *x) { return *x *= 2; }
"""
BODIES = {
    "result": f"double s = 0;\n{NEST} x[4 * j + i] += i;\ns = x[1];\nreturn s + n;",
    "early_return": f"if (n > 9) return -1;\n{NEST} x[4 * j + i] += i;\nreturn x[1];",
    "members": f"{NEST} p[4 * j + i].a += p[j].b * g->cells[i] + g->n;\nreturn 0;",
    "pointers": f"double *q = x;\n{NEST} twice(q + 4 * j + i);\nreturn *q;",
    "heap": f"double *t = malloc(16 * n * sizeof *t);\n{NEST} t[16 * j + i] = x[i];\n"
    "double r = t[17]; free(t); return r;",
}


def transformed(tmp_path, text, step="interchange(i, j)"):
    (tmp_path / "f.c").write_text(text)
    result = CliRunner().invoke(app, ["transform", str(tmp_path / "f.c"), "-s", step])
    assert result.exit_code == 0, result.stderr
    return result.stdout


class Grid(ctypes.Structure):
    _fields_ = (("n", ctypes.c_int), ("cells", ctypes.c_void_p))


@needs_compiler
def test_the_new_functions_compute_and_return_the_same(tmp_path):
    text = HEAD
    for name, body in BODIES.items():
        function = f"double NAME(int n, double *x, struct pair *p, struct grid *g) {{\n{body}\n}}\n"
        new = transformed(tmp_path, HEAD + function).removeprefix(HEAD)
        assert new.index("j = 0") < new.index("i = 0")
        text += function.replace("NAME", f"old_{name}") + new.replace("NAME", f"new_{name}")
    library = build(text, tmp_path)
    for name in BODIES:
        outcomes = []
        for function in (library[f"old_{name}"], library[f"new_{name}"]):
            x, pairs = np.arange(1.0, 17), np.arange(32.0)
            function.restype, grid = ctypes.c_double, Grid(3, x.ctypes.data)
            pointers = (ctypes.c_void_p(array.ctypes.data) for array in (x, pairs))
            outcomes.append([function(4, *pointers, ctypes.byref(grid)), *x, *pairs])
        assert outcomes[0] == outcomes[1], name


def test_comments_move_with_their_statements(tmp_path):
    text = """/* head */ void f(int n, double A[n], double B[n]) {
  // all cells
  for (int i = 0; i < n; i++) {
    /* first
       of two */
    A[i] = 1;  // one
    if (i > 2)  // not at the edge
      B[i] = '/' + 2; /* two */
  }
  // done
} // tail
"""
    lines = [line.strip() for line in transformed(tmp_path, text, "distribute(i)").splitlines()]
    at = lines.index("A[i] = 1;  // one")
    assert lines[at - 2 : at] == ["/* first", "of two */"]
    assert lines[lines.index("B[i] = 49;  /* two */") - 1] == "// not at the edge"
    assert lines[1] == "// all cells" and lines[-2:] == ["// done", "} // tail"]
    assert "".join(lines).count("head") == 1


@pytest.mark.parametrize("pragmas", [("", ""), ("#pragma scop\n", "#pragma endscop\n")])
def test_a_fragment_is_replaced_where_it_stands(tmp_path, pragmas):
    nest = "for (i = 0; i < N; i++)\n  for (j = 0; j < M; j++)\n    A[j][i] = 0;\n"
    new = transformed(tmp_path, f"// mine\n{pragmas[0]}{nest}{pragmas[1]}")
    assert new.startswith(f"// mine\n{pragmas[0]}for (long j = 0; j < M; j++)")
    assert new.endswith(f"A[j][i] = 0;\n{pragmas[1]}")


@needs_compiler
def test_new_code_writes_nothing_where_an_unsigned_start_ended_the_old(tmp_path):
    text = """void mark(int first, double grid[16][16]) {
  for (unsigned p = first; p < 14; p++)
    for (short q = 0; q < 13; q += 2)
      grid[p][q] = 1;
}"""
    library, grid = build(transformed(tmp_path, text, "interchange(p, q)"), tmp_path), np.zeros(512)
    call(library.mark, -1, grid[256:])
    assert not grid.any()
    call(library.mark, 13, grid[256:])
    assert grid.sum() == 7
