"""Bad input is refused with its line, the construct and what to write instead."""

import pytest

import polyana as pa
from polyana.readers.c import read_c

FOR = "for (int i = 0; i < n; i++)"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("while (n) A[0]++;", "a while loop; write for"),
        ("do A[0]++; while (n);", "a do-while loop; write for"),
        (f"{FOR} if (A[i]) break;", "break; put the condition"),
        (f"{FOR} goto end; end: ;", "goto; use"),
        (f"{FOR} return;", "return inside the kernel"),
        (f"{FOR} switch (i) {{}}", "switch; use if"),
        (f"{FOR} {{ if (i) {{ if (n) continue; }} A[i] = 0; }}", "continue from this depth"),
        (f"{FOR} if (A[i]) exit(1);", "a call to exit"),
        (f"{FOR} *(A + i) = 0;", "pointer arithmetic; subscript"),
        (f"{FOR} {{ A[0] = 0; A++; }}", "pointer 'A' may point into another array"),
        (f"{FOR} {{ double *p = A + i; }}", "pointer arithmetic; subscript"),
        (f"{FOR} {{ double *p = malloc(8); }}", "the pointer 'p' is not set to an array"),
        (f"{FOR} {{ float *p = A; }}", "another type or shape"),
        ("{ double M[2][2], *p = &M[0][0]; }", "the pointer 'p' may flatten 'M'"),
        (f"{FOR} alias[i] = A[i];", "pointer 'alias' may point into another array"),
        (f"{FOR} rows[i][0] = A[i];", "pointer 'rows' may point into another array"),
        (f"{FOR} shared[i] = A[i];", "pointer 'shared' may point into another array"),
        (f"{FOR} A[i][0] = 0;", "too many subscripts"),
        (f"{FOR} A[i * 0.5] = 0;", "a subscript is not an integer"),
        (f"{FOR} A[i / 0] = 0;", "division by zero"),
        (f"{FOR} point.x = 0;", "the struct member 'x'"),
        (f"{FOR} {{ long double x = 0; }}", "'x' has a long double type"),
        (f"{FOR} A[n++] = 0;", r"\+\+ inside an expression; make it a statement"),
        (f"{FOR} A[g()] += 1;", "unknown call in the subscript"),
        (f"{FOR} i += 2;", "the index 'i' is modified inside its loop"),
        (f"{FOR} for (i = 0; i < 2; i++);", "the index 'i' is modified inside its loop"),
        (f"{FOR} g(&i);", "the address of the index 'i'"),
        (f"{FOR} n--;", "may change 'n', which its test reads"),
        (f"{FOR} g(&n);", "may change 'n', which its test reads"),
        (f"{FOR} A[i] = M;", "'M' is not declared; declare it, or define it with -D M="),
        (f"{FOR} {{ double t[i + 1]; t[0] = 0; }}", "size of 't' depends on more than parameters"),
        (f"{FOR} A[i] = 0 A[0] = 1;", "a syntax error before 'A'"),
        (f"{FOR} A[i] = ;", "a syntax error"),
        (f"{FOR} A[i] = 1 \u2212 2;", "a syntax error"),
        ("for (int i = 0; i < N; i++) g();", r"g\(\) may change the global 'N'"),
        ("for (int i = 0; i < g(); i++);", "an unknown call in a loop test"),
        ("for (int i = 0; i < n; i += n);", "step is not a constant"),
        ("for (int i = 1; i < n; i *= 2);", "step is not a constant"),
        ("for (int i = 0; i < n; i += 0);", "step is zero"),
        ("for (int i = 0; i != n; i += 2);", "may step over; write <"),
        ("for (int i = 5; i != 0; i++);", "does not stop 'i' as it counts up"),
        ("for (int i = 0; i < n; i--);", "does not stop 'i' as it counts down"),
        ("for (int i = 0; ; i++);", "does not stop 'i'"),
        ("for (int i = 0; i * i < n; i++);", "not a bound on 'i'"),
        ("for (int i = 0; i < n && A[i] > 0; i++);", "floating-point"),
        ("for (int i = 0; i < n && i % 3 < 2; i++);", "not a bound on 'i'"),
        ("for (int i = 0; i < 2 || i > 4; i++);", "not a bound on 'i'"),
        ("for (int i = 0, j = n; i < j; i++, j--);", "steps several variables"),
        ("for (double x = 0; x < 1; x++);", "the index 'x' is not an integer"),
        ("int after = 0;", "'after' is declared inside the scop and used after it"),
        ('#include "absent.h"', 'the header "absent.h" was not found; give its folder with -I'),
        ("#error no way", "#error no way"),
        ("#ifdef", "a malformed preprocessor directive"),
        ("#if 1 +\n#endif", "could not evaluate"),
        ("#frobnicate", "unknown directive"),
        ("#pragma scop", "#pragma scop inside a scop"),
        ("/* A[0] = 0;", "a comment that is never closed"),
    ],
)
def test_refusals(code, message):
    text = (
        "int N, after; struct { int x; } point;"
        "double *shared; void set(double *p) { shared = p; }\n"
        "void f(int n, double *A) { double *alias = A + 1, *rows[2]; rows[0] = A;\n"
        f"#pragma scop\n{code}\n#pragma endscop\nN = after; }}"
    )
    with pytest.raises(pa.SourceError, match=message) as caught:
        read_c(text, "f.c")
    assert (caught.value.file, caught.value.line) == ("f.c", 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no function with a loop"),
        ("}", "a syntax error"),
        ("void f() {\n#pragma scop\n}", "with no #pragma endscop"),
        ("void f() {\n#pragma endscop\n}", "with no #pragma scop"),
        ("#pragma scop\n", "outside a function"),
        ("void f() { while (1); } void g() { for (;;); }", "this is in f; .* --function g"),
    ],
)
def test_files_without_a_kernel(text, message):
    with pytest.raises(pa.SourceError, match=message):
        read_c(text, "f.c")


def doubling(first, step, count=60):
    return first + "".join(step.format(k + 1, k) for k in range(count))


def kernel(statement):
    return f"\nvoid f(int n, int *A) {{ {FOR} {statement} }}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("#define M0 1\n", "#define M{0} M{1} + M{1}\n") + "M60", "macro_tokens"),
        (doubling("#define M0\n", "#define M{0} M{1} M{1}\n") + "M60", "macro_tokens"),
        ("#define D(x) x + x\n" + "D(" * 60 + "1" + ")" * 60, "macro_tokens"),
        ("#define D(x) " + "x " * 3000 + "\nD(D(D(1)))", "macro_tokens"),
        ("#define C(x) x##x\n#define D(x) C(x)\n" + "D(" * 50 + "x" + ")" * 50, "macro_tokens"),
        (doubling("#define M0 1\n", "#define M{0} M{1}\n", 900) + "M900", "nesting"),
        ("int d(int x) { return x + x; }" + kernel(f"A[i] = {'d(' * 40}i{')' * 40};"), "macro_t"),
        ("int g(int x) { x++; return x; }" + kernel(f"A[i] = {'g(' * 40}i{')' * 40};"), "macro_t"),
        (kernel(f"A[i] = {'(' * 5000}1{')' * 5000};"), "nesting"),
        (kernel(f"A[i] = {'i + ' * 5000}1;"), "nesting"),
        (kernel("{" * 5000 + "}" * 5000), "nesting"),
        (kernel("{" + "if (A[i]) continue;" * 900 + "}"), "nesting"),
        (kernel(FOR * 40 + ";"), "loop_depth"),
        (kernel("{ int t[9999][9999] = {0}; }"), "macro_tokens"),
    ],
    ids=range(14),
)
def test_limits(text, message):
    with pa.limits(macro_tokens=50_000), pytest.raises(pa.LimitError, match=message):
        read_c(text, "f.c")


def test_a_header_that_includes_itself(tmp_path):
    (tmp_path / "f.c").write_text('#include "f.c"\n#include "f.c"\n')
    with pytest.raises(pa.LimitError, match=r"f\.c:1: the depth of #include"):
        pa.load(tmp_path / "f.c")


def test_headers_that_double_at_each_level(tmp_path):
    for level in range(40):
        (tmp_path / f"{level}.h").write_text(f'#include "{level + 1}.h"\n' * 2)
    (tmp_path / "40.h").write_text("")
    with pytest.raises(pa.LimitError, match="the size of all headers"):
        pa.load(tmp_path / "0.h")


def test_doubling_temporaries_stay_scalars():
    (program,) = read_c(kernel(f"{{ int k = i; {'k = k + k;' * 100} A[k] = 0; }}"), "f.c")
    assert len(program.body[0].body) > 50
