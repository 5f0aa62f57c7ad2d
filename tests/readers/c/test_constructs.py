"""Pointers, structs, jumps, calls and memory compute what gcc's build of the same text computes."""

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.native import build, call

HEADER = """
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define MARK(x) A[0] = (A[0] * 31 + (x)) % 1000003
#define MAX(a, b) ({ __typeof__(a) _a = (a); __auto_type _b = (b); _a > _b ? _a : _b; })
struct point { double x, y; };
typedef struct { struct point corner; int sides[3]; struct { long id; }; double *data; } shape;
enum colour { RED, GREEN = 4, BLUE };
static const struct point unit = {1, 2};
static void scale(int n, double *v, double by) { for (int i = 0; i < n; i++) v[i] *= by; }
static void swap(long *a, long *b) { long t = *a; *a = *b; *b = t; }
static double sum(int n, const double v[]) { double s = 0; while (n--) s += *v++; return s; }
static int find(const long *v, int n, long x) {
  for (int i = 0; i < n; i++) if (v[i] == x) return i;
  return -1;
}
static void diagonal(int n, int k, double m[n][k]) { for (int i = 0; i < n; i++) m[i][i] += 1; }
static struct point turned(struct point p) { struct point q = {.y = p.x, .x = -p.y}; return q; }
static double *third(double *v) { return v + 2; }
static int bump(int *k) { return ++*k; }
static int old_style(a, v) long *v; { v[a] = a; return a + 1; }
"""
EXACT = {
    "post_increment": "int k = 1; for (int i = 0; i < n; i++) { A[k++] = i; A[k++] = -i; }",
    "second_counter": "for (int i = 0, j = 20; i < n; i++, j -= 2) A[j] = i;",
    "meeting": "for (int i = 0, j = n; i < j; i++, j--) swap(A + i, &A[j]);",
    "walking": "double *p = X, *q = X + 16; for (int i = 0; i < n; i++) *p++ = *q++ * 2;",
    "offset": "long *p = A + 4; for (int i = 0; i < n; i++) *(p + i) = *(A + 20 + i) + i[p];",
    "pointer_loop": "for (double *p = X, *end = X + n; p < end; p++) *p += p - X;",
    "backwards": "long *p = A + 20; for (int i = 0; i < n; i++) *--p = i;",
    "counting_while": "int i = m; while (i < n) { A[i + 9] = i; i += 2; } A[1] = i;",
    "count_down": "if (n > 0) while (n--) A[n] = n;",
    "do_while": "int i = 0; do A[i] += 1; while (++i < n);",
    "affine_break": "for (int i = 0; i < n; i++) { if (i == m) break; MARK(i); }",
    "early_return": "if (n < 2) return; for (int i = 0; i < n; i++) A[i] = i;",
    "forward_goto": "for (int i = 0; i < n; i++) { if (i % 2) goto odd; A[i] = 1; goto end;"
    "odd: A[i] = 2; end: A[i] *= 3; }",
    "switch": "for (int i = 0; i < n; i++) switch (i) { case RED: A[i] = 1; case 1: A[i] += 2;"
    "break; case GREEN ... BLUE: continue; default: A[i] = 9; }",
    "inlined": "for (int t = 0; t < m; t++) scale(n, X + 3, 0.5);",
    "returned_pointer": "for (int i = 0; i < n; i++) third(X)[i] = i;",
    "old_style": "for (int i = 0; i < n; i++) A[i + 10] = old_style(i, A);",
    "rows": "double (*r)[4] = (double (*)[4])X; for (int i = 0; i < n; i++) r[i][1] = r[i][2];",
    "flattened": "long t[3][4], *p = &t[0][0]; for (int i = 0; i < 12; i++) p[i] = i;"
    "A[1] = t[2][1];",
    "sized_by_initialiser": "const long w[] = {3, 1, 2}; long t[][2] = {{n, 1}, {2}};"
    " for (int i = 0; i < n; i++) X[i] = w[i % 3] + t[i % 2][0] + sizeof w;",
    "matrix_argument": "double t[3][4] = {1, 2, 3, 4, {5}}; diagonal(3, 4, t);"
    "memcpy(X, t, sizeof t);",
    "structs": "for (int i = 0; i < n; i++) { struct point p = {X[i], i}, q = turned(p);"
    "X[i] = q.x * 2 + q.y; }",
    "nested_structs": "shape s = {.sides = {3, 4}, .data = X}, *p = &s; s.id = n;"
    "for (int i = 0; i < 3; i++) p->data[i] = p->sides[i] + s.id + p->corner.y;",
    "array_of_structs": "struct point t[8];"
    "for (int i = 0; i < n; i++) t[i] = (struct point){i, m};"
    "for (int i = 0; i < n; i++) X[i] = t[i].x - (t + i)->y;",
    "one_type_union": "union { long a, b; } u;for (int i = 0; i < n; i++) { u.a = i; A[i] = u.b; }",
    "malloc": "if (n < 1) return; double *t = malloc(n * sizeof *t); if (!t) return;"
    "for (int i = 0; i < n; i++) t[i] = X[n - i]; memcpy(X, t, sizeof(double) * n); free(t);",
    "calloc": "for (int i = 0; i < n; i++) { long *t = (long *)calloc(4, sizeof(long));"
    "t[i % 4] = i; A[i] = t[1] + t[2]; free(t); }",
    "memset": "memset(A + 2, 0, 3 * sizeof *A); memset(A + 9, 0xff, 16);"
    "for (int i = 0; i < n; i++) memset(&X[i], 0, sizeof(double));",
    "bytes_over_rows": "long t[3][4] = {0}; memset(t[1], 1, 6 * sizeof(long));"
    "if (n >= 0) memcpy(&t[0][2], A, n * sizeof(long)); memcpy(A, t, sizeof t);",
    "whole_rows": "if (n < 1 || m < 1 || m > 3) return; long t[n][m];"
    "memset(&t[0][0], 255, n * m * sizeof(long)); memset(t[1], 0, (n - 1) * m * sizeof(long));"
    "for (int i = 0; i < n; i++) A[i] = t[i][m - 1];",
    "overwritten_operands": "A[0] = 2; memcpy(A, A + 9 + A[0], 4 * sizeof *A);"
    "char c[4] = {1, 2, 3, 4}; memset(c, c[1] + 1, 4); for (int i = 0; i < 4; i++) X[i] = c[i];",
    "any_cell": "long t[3][4]; for (int i = 0; i < 12; i++) { (&t[0][0])[i] = i; *(*t + i) += 1; }"
    "for (long *p = &t[2][3]; p > &t[0][0]; p--) *p *= 2; memcpy(A, t, sizeof t);",
    "hints": "long *p = __builtin_assume_aligned(A, 8);"
    "for (int i = 0; i < n; i++) { __builtin_prefetch(X + i); p[i + 1] += A[i]; }",
    "gnu": "for (int i = 0; i < n; i++) A[i] = MAX(i, m) + (i ?: 7) + __builtin_expect(i, 0);",
    "headers": "for (uint_fast16_t i = 0; i < 3; i++) { A[i] = INT_LEAST16_MAX + UINT64_C(1) +"
    'sizeof(shape) + sizeof(div_t) + sizeof "abc"; X[i] = fmin(DBL_MAX, INFINITY) * M_1_PI; }',
    "text": 'char s[] = "a\\tb"; for (int i = 0; i < sizeof s; i++) A[i] = s[i];',
    "comma": "int k; for (int i = 0; i < n; i++) A[i] = (k = i + 1, 2 * k);",
}
DATA_DEPENDENT = {
    "compaction": "int k = 0; for (int i = 0; i < n; i++) if (X[i] > 0.5) A[k++] = i;",
    "search": "for (int i = 0; i < n; i++) A[20 + i] = find(A, 9, i);",
    "sum": "for (int i = 0; i < n; i++) { X[i] = sum(i, X + 9); if (X[i] > 2) break; }",
    "sentinel": "long *p = A + 1; A[12] = 0; while (*p) *p++ += 1; A[0] = p - A;",
    "resumed": "int k = A[0]; for (k--; k >= 0; k--) if (A[k] > 6) break; else A[k]++; A[20] = k;",
    "overwritten_subscript": "struct { long k, v; } s[3] = {{1, 1}, {2, 3}, {4, 5}};"
    "s[0] = s[s[0].k]; for (int i = 0; i < 3; i++) A[i] = s[i].k * 10 + s[i].v;",
    "no_limit": "size_t end = n > 3 ? n : SIZE_MAX; for (size_t i = 0; i < 9 && i < end; i++)"
    "MARK(i);",
    "not_found": "size_t at = -1, j = 0; for (size_t i = 0; i < 9; i++) if (A[i] == n) at = i;"
    "for (size_t i = 0; i < 9 && i < at; i++) MARK(i); while (j < 9) { if (j >= at) break; j++; }"
    "A[20] = j;",
    "negative_limit": "size_t i = 3; if (n) while (i >= n + n) { MARK(i); i--; }",
    "doubling": "for (int i = 1; i < n; i *= 2) MARK(i);",
    "real_index": "for (double x = 0; x < n; x += 0.75) MARK((long)(4 * x));",
    "changed_index": "for (int i = 0; i < n; i++) { MARK(i); if (A[i + 1] > 4) i++; }",
    "changed_bound": "for (int i = 0; i < n; i++) { MARK(i); if (A[i + 1] > 4) n--; }",
    "backward_goto": "int i = 0; again: MARK(i); if (A[++i] > 2 && i < n) goto again;",
    "short_circuit": "int k = 0; for (int i = 0; i < n; i++) if (A[i + 1] > 4 && bump(&k) > 1)"
    "MARK(k); else MARK(A[i + 1] % 2 ? k++ : -1);",
    "out_of_a_nest": "int i, j = 0; for (i = 0; i < n; i++) for (j = 0; j < 3; j++)"
    "if (A[i + j] > 7) goto found; else A[i + j]++; found: A[20] = i; A[21] = j;",
    "duff": "int k = 2; long *p = A + 1; switch (A[9] % 3) { case 0: do { *p++ = 1;"
    "case 1: *p++ = 2; case 2: *p++ = 3; } while (--k > 0); }",
}
STEPS = {"named_step": "if (m > 0) for (int i = 0; i < n; i += m) MARK(i);"}
CASES = EXACT | DATA_DEPENDENT | STEPS


def function(name):
    return f"void f_{name}(int n, int m, long A[32], double X[32]) {{ {CASES[name]} }}\n"


def inputs():
    rng = np.random.default_rng(0)
    return rng.integers(0, 10, 32), rng.random(32)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(HEADER + "".join(map(function, CASES)), tmp_path_factory.mktemp("constructs"))


@needs_compiler
@pytest.mark.parametrize("name", CASES)
def test_it_runs_as_the_compiled_function_does(name, library):
    kernel = pa.loads(HEADER + function(name), function=f"f_{name}")
    for n, m in [(-2, -1), (0, 3), (1, 0), (5, -4), (6, 1), (7, 3), (8, 9)]:
        ours, theirs = inputs(), inputs()
        kernel.run(n, m, *ours)
        call(library[f"f_{name}"], n, m, *theirs)
        for found, expected in zip(ours, theirs):
            np.testing.assert_array_equal(found, expected, err_msg=f"n={n}, m={m}")
    if name not in STEPS:
        assert all(d.exact for d in kernel.dependences()) == (name in EXACT)
