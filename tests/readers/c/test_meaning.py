"""Whatever loads must compute what the C compiler's build of the same text computes."""

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_compiler
from tests.support.native import build, call

HEADER = """
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define floord(n, d) ((n) < 0 ? -((-(n) + (d) - 1) / (d)) : (n) / (d))
#define ceild(n, d) ((n) < 0 ? -(-(n) / (d)) : ((n) + (d) - 1) / (d))
#define real_floord(n, d) floor(((double)(n)) / ((double)(d)))
#define real_ceild(n, d) ceil(((double)(n)) / ((double)(d)))
#define MINUS_ONE -1
#define L 10
#define SCALED(f) (1.5f * f)
#define MARK(x) A[0] = (A[0] * 31 + (x)) % 1000003
#define TWICE(s) do { s; s; } while (0)
enum { RED, GREEN = 5, BLUE };
typedef double real;
static const int STEP = 3;
static const int order[4] = {2, 0, 3, 1};
static const double weights[2][2] = {{0.5, 1}, {2}};
static int smaller(int a, int b) { if (a < b) return a; return b; }
static float half(float x) { return x / 2; }
"""
EXACT = {
    "up": "for (int i = 0; i <= n; i += 2) MARK(i);",
    "down": "for (int i = n; i >= m; i = i - 3) MARK(i);",
    "mirrored": "for (int i = 0; n > i; i = 1 + i) MARK(i);",
    "conjunction": "for (int i = m; i < n && i <= 4; ++i) MARK(i);",
    "offset_test": "for (int i = -3; 2 * i + 1 < n - i; i++) MARK(i);",
    "scaled_down": "for (int i = 5; 3 * i >= n; i--) for (int j = 4; 2 * j > m; j--) MARK(i + j);",
    "scaled_up": "for (int i = -4; i * 3 <= n; i++) MARK(i);",
    "invariant_test": "for (int i = 0; i < n && m > 2; i++) MARK(i);",
    "lower_test": "for (int i = m; i >= 0 && i < n; i++) MARK(i);",
    "real_extremes": "for (int i = fmax(m, 1); i < fmin(n, 7); i++) MARK(i + fmin(i, 2.5) > 4);",
    "to_long": "for (int i = 0; i < n; i++) A[i] = lround(i / -2.0) + 9 * lrintf(i / 2.0f);",
    "bitwise_tests": "for (int i = 0; i < n; i++) if (((i == 0) | (i > m)) ^ (i == 4)) MARK(i);",
    "unequal": "for (int i = -2; i != n; i++) MARK(i); for (int j = n + 2; j; j--) MARK(j);",
    "unequal_behind": "for (int i = 2; i != m && i < n; i++) MARK(i);",
    "step_in_test": "int i; for (i = n; i-- > 0;) MARK(i); A[1] = i;",
    "extremes": "for (int i = max(m, 1); i < min(n, min(m + 4, 6)); i++) MARK(i);",
    "own_function": "for (int i = 0; i < smaller(n, m); i++) F[i] = half(X[i]);",
    "rounded": "for (int i = ceild(m, 3); i <= floord(n, 2); i++) MARK(i);",
    "rounded_in_doubles": "int lo = real_ceild(m, 3);"
    "for (int i = lo; i <= min(real_floord(n, 2) + 1, 3); i++) MARK(i);",
    "truncation": "for (int i = -5; i < n; i++) { A[9 + i / 2] += i % 3; A[20 + i % -4]++; }",
    "branches": "for (int i = -2; i < n; i++) if (i % 2 == 1 || !(i < m && i)) A[i + 2] = 1;"
    "else if (i != 3) A[i + 2] = 2; else A[30]--;",
    "temporaries": "for (int i = 0; i < n; i++) { int k = 2 * i + 1; k += 3; A[k] = k; }",
    "clamped": "for (int t = 0; t < n; t += STEP) { int end = t + STEP; if (end > n) end = n;"
    "for (int i = t; i < end; i++) A[i] += t; }",
    "exit_values": "int i, j = 77; for (i = m; i < n; i += 3) for (j = i; j > 0; j -= 2) A[j]++;"
    "A[20] = i; A[21] = j;",
    "exit_in_subscript": "int i; for (i = 0; i < n; i++) A[i] = 1; A[i] = 9;",
    "exit_of_triangle": "int i, j = -1, k = -2; for (i = 0; i < n; i++) for (j = i; j < m; j++)"
    "for (k = 0; k < j; k++) A[k]++; A[20] = j; A[21] = k;",
    "exit_read_next_time": "int j = 9; for (int i = 0; i < n; i++) { A[i] = j;"
    "for (j = 0; j < i; j += 2) X[j] = 0; }",
    "remainder_loop": "int i = 0; for (; i + 3 < n; i += 4) MARK(i); for (; i < n; i++) MARK(-i);",
    "changed_argument": "n /= 2; for (; m < n; m++) MARK(m); A[1] = m;",
    "shadowing": "for (int i = 0; i < n; i++) { real m = i;"
    "for (int i = 0; i < 2; i++) { real n = i; X[i] += m + n; } }",
    "skipping": "for (int i = 0; i < n; i++) { if (i == m) continue; A[i] = 1;"
    "if (i % 2) { A[i] = 2; continue; } A[i] += 5; }",
    "tables": "for (int i = 0; i < 4; i++) A[order[i]] = 8 * weights[i / 2][i % 2] + BLUE;",
    "local_arrays": "for (int i = 0; i < n; i++) { long t[3] = {i, m};A[i] = t[0] * t[1] + t[2]; }",
    "local_size": "int size = n + 4; real t[size]; for (int i = 0; i < size; i++) t[i] = i;"
    "X[0] = t[size - 1];",
    "pointers": "for (int i = 0; i < n; i++) { int k = i; long *p = &A[k + 1], *q = p; k = 0;"
    "p[1] = *q + k; }",
    "chains": "int k; char c; for (int i = 0; i < n; i++) { X[i] = k = X[i] * 7; "
    "A[i] = c = A[i + 1] += 200; F[i] = k, X[9] = c; }",
    "floats": "for (int i = 0; i < n; i++) { F[i] = sqrt(F[i]) * 0.1f + sqrtf(X[i]) / 3;"
    "X[i] = SCALED(F[i]) + fabs(-F[i]) * 1e-1 + (float)X[i] + i / 2 + 0x1p-2 + pow(F[i], 2); }",
    "conversions": "for (int i = -2; i < n; i++) { bool b = i; A[i + 2] = (int)(-2.7 * i) + b"
    "+ (unsigned char)(i * 100) + (short)(i * 20000) + abs(i) + (i > 1) - 'a' + 010; }",
    "wide": "long big = 100000; for (int i = 0; i < n; i++) A[i] = big * (int)(A[i] + 99999)"
    "+ (1L << 40) + 10ULL + sizeof(real) + sizeof order / sizeof order[0] + INT_MAX;",
    "hashing": "uint32_t h = n; uint64_t g = m; for (int i = 0; i < 5; i++) {"
    "h = h * 2654435761u + i; h ^= h >> 13; g = g * 6364136223846793005ULL - 1;"
    "A[i] = h % 1000 + (g >> 40) + (-1 < h) + ~h / 7; }",
    "macros": "for (int i = 0; i < n; i++) { A[i] = i-MINUS_ONE; TWICE(A[i] *= L); }",
    "unsigned_test": "for (int i = -3; i < 7; i++) { if (i < (unsigned)n) A[i + 3] = 0;"
    "if ((size_t)(i - 1) >= (size_t)m) A[i + 20] = 0; }",
    "narrow_subscript": "for (int i = 0; i < n; i++) A[(uint8_t)(i - 2) % 32] = i;",
    "foreign_names": "for (int größe = 0; größe < n; größe++) { int π = größe + 1; A[π] = 1; }",
    "changed_start": "int k, from = m; A[0] = 1; from += A[0];"
    "for (k = from; k < n; k += 2) from += 5; A[1] = k; A[2] = from;",
    "unsigned_bound": "unsigned len = A[3] % 2; for (size_t k = 0; k + 2 < len; k++) MARK(k);",
}
DATA_DEPENDENT = {
    "bounds": "for (int i = 0; i < n; i++) for (int k = A[i] % 3; k < A[i + 1]; k++) X[k] += i;",
    "subscript": "for (int i = 0; i < n; i++) { int k = A[i] % 5; X[k] += 1; }",
    "counter": "int k = 0; for (int i = 0; i < n; i++) if (X[i] > 0.5) { A[k] = i; k++; }",
    "changed_test": "for (int i = 0; i < n; i++) if (A[i] > 4) { A[i] = 0; X[i] = 1; }",
    "compressed_rows": "for (int i = 0; i < n; i++)"
    "for (unsigned k = A[i]; k < (unsigned)A[i + 1]; k++) X[k] += i;",
    "saved_pointer": "for (int i = 0; i < n; i++) { real *p = &X[A[i]]; A[i] = 0; p[1] = i; }",
}
CASES = EXACT | DATA_DEPENDENT


def function(name):
    return f"void {name}(int n, int m, long A[32], double X[32], float F[32]) {{ {CASES[name]} }}\n"


def inputs():
    rng = np.random.default_rng(0)
    return rng.integers(0, 10, 32), rng.random(32), rng.random(32).astype(np.float32)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(HEADER + "".join(map(function, CASES)), tmp_path_factory.mktemp("meaning"))


@needs_compiler
@pytest.mark.parametrize("name", CASES)
def test_it_runs_as_the_compiled_function_does(name, library):
    kernel = pa.loads(HEADER + function(name), function=name)
    for n, m in [(-2, -1), (0, 3), (1, 0), (5, -4), (6, 1), (7, 3), (8, 9)]:
        ours, theirs = inputs(), inputs()
        kernel.run(n, m, *ours)
        call(library[name], n, m, *theirs)
        for found, expected in zip(ours, theirs):
            np.testing.assert_array_equal(found, expected, err_msg=f"n={n}, m={m}")


@pytest.mark.parametrize("name", CASES)
def test_dependences_are_exact_unless_data_decide(name):
    kernel = pa.loads(HEADER + function(name), function=name)
    assert all(d.exact for d in kernel.dependences()) == (name in EXACT)
