"""What is not understood is conservative: it costs the loops around it, and only them."""

import pytest

import polyana as pa

HEADER = """
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct node { double value; struct node *next; };
struct view { int n; double *data, *other; };
double *shared, G[99];
int N;
void aim(double *p) { shared = p; }
double *unknown(void);
void attach(struct view *, double *), locate(double **), touch(double *), idle(void);
int depth(int k) { return k ? depth(k - 1) + 1 : 0; }
static void shift(int n, double *to, double *from) { for (int i = 0; i < n; i++) to[i] = from[i]; }
"""
FOR = "for (int i = 0; i < n; i++)"


def load(body):
    head = "void f(int n, double *A, double *B, double **R, struct view *v, struct node *list)"
    return pa.loads(f"{HEADER}{head} {{ {body} }}", function="f")


SERIAL = [
    f"double *p = A + 1; {FOR} p[i] = A[i];",
    f"double *p = n > 9 ? A : B; {FOR} p[i + 1] = A[i];",
    f"double *p = A; if (n > 9) p = B; {FOR} p[i + 1] = B[i];",
    f"double *p = A; {FOR} {{ R[0][i] = p[0]; p = B; }}",
    f"double *p = unknown(); {FOR} p[i] = A[i];",
    f"double *p; locate(&p); {FOR} p[i] = A[i];",
    f"{FOR} shared[i] = A[i];",
    f"{FOR} shared = A + i;",
    f"R[0] = A; {FOR} R[0][i + 1] = A[i];",
    f"{FOR} R[i] = R[i + 1];",
    f"v->other = v->data + 1; {FOR} v->other[i] = v->data[i];",
    f"struct view w = *v; {FOR} w.data[i + 1] = v->data[i];",
    f"struct view w; attach(&w, A); {FOR} w.data[i + 1] = A[i];",
    f"attach(v, A); {FOR} v->data[i + 1] = A[i];",
    f"struct view w; memcpy(&w, v, sizeof w); {FOR} w.data[i + 1] = v->data[i];",
    f"char *p = (char *)A; {FOR} p[i] = A[i];",
    f"double *p = (double *)((long)A + 8); {FOR} p[i] = A[i];",
    f"void *p = A; {FOR} ((double *)p)[i + 1] = A[i];",
    f"union {{ double d[9]; int k[18]; }} u; {FOR} u.k[i] = u.d[i];",
    f"union {{ double *a; long k; }} u; u.k = (long)A; {FOR} u.a[i + 1] = A[i];",
    f"{FOR} {{ list->value = i; list = list->next; }}",
    f"struct node *p = list->next; {FOR} p[i].value = list[i].value;",
    f"if (B - A > 0) {FOR} B[i] = A[i];",
    "shift(n, A + 1, A);",
    f"{FOR} memmove(A + i, A + i + 1, 16);",
    f"{FOR} memset(A + i, 1, 16);",
    f"double *old = 0; {FOR} {{ double *p = malloc(8); *p = old ? *old : 1; A[i] = *p; old = p; }}",
    f"{FOR} {{ if (A[i]) exit(1); A[i] = 1; }}",
    f"{FOR} A[i] = depth(i);",
    f"{FOR} {{ static double k; A[i] = k++; }}",
    f'{FOR} asm volatile("nop");',
    f"{FOR} touch(A + i);",
    f"int k = 0, *p = &k; {FOR} {{ A[k] = i; *p = 0; }}",
    f"void (*g)(void) = idle; {FOR} g();",
    f"double M[9][9], *p = M[0]; {FOR} p[i + 10] = M[1][i];",
]
PARALLEL = [
    f"double *p = A + n; {FOR} p[i] = A[i];",
    f"double *p = B; p = A; {FOR} p[i + 1] = B[i];",
    "shared = G + 50; for (int i = 0; i < 50; i++) shared[i] = G[i];",
    f"{FOR} v->data[i] = v->other[i + 1];",
    "int rows = v->n; touch(A); for (int i = 0; i < rows; i++) A[i + rows] = A[i];",
    f"{FOR} {{ double *t = malloc(16); t[0] = A[i]; B[i] = t[0]; free(t); }}",
    f"{FOR} {{ long double x = A[i]; B[i] = x * x; }}",
    f"{FOR} A[i] = isdigit(i) + strlen(__func__);",
    f"for (struct node *p = list; p; p = p->next) p->value = 0; {FOR} A[i] = B[i + 1];",
    f'asm("nop"); printf("%s", __func__); {FOR} A[i] = B[i + 1];',
    f"if (!A) return; {FOR} A[i] = B[i + 1];",
    "shift(n, A, B + 1);",
]


@pytest.mark.parametrize("body", SERIAL)
def test_a_loop_that_may_depend_on_itself_is_not_parallel(body):
    assert not load(body).loops[-1].parallel


@pytest.mark.parametrize("body", PARALLEL)
def test_a_loop_that_cannot_is(body):
    assert load(body).loops[-1].parallel


@pytest.mark.parametrize(
    "before",
    ["double *p = A + 1;", "double *p; p = A;", "double *q[1], *p; q[0] = A; p = q[0];"],
)
def test_pointers_that_are_set_before_a_scop(before):
    kernel = load(f"{before}\n#pragma scop\n{FOR} p[i + 1] = A[i];\n#pragma endscop\n")
    assert not kernel.loop("i").parallel


def test_a_call_may_change_a_global_bound():
    assert not load("for (int i = 0; i < N; i++) { A[i] = 0; idle(); }").statements[-1].exact


@pytest.mark.parametrize("body", [SERIAL[1], SERIAL[15], SERIAL[18], PARALLEL[6]])
def test_what_is_not_modelled_is_not_written_as_code(body):
    with pytest.raises(pa.UnsupportedError, match="not modelled"):
        load(body).to_c()
