"""Text that is no program is refused with its line and the cause."""

import pytest

import polyana as pa
from polyana.readers.c import read_c

FOR = "for (int i = 0; i < n; i++)"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (f"{FOR} A[i][0] = 0;", "too many subscripts"),
        (f"{FOR} A[i * 0.5] = 0;", "a subscript is not an integer"),
        (f"{FOR} A[i] = M;", "'M' is not declared; declare it, or define it with -D M="),
        (f"{FOR} A[i] = 0 A[0] = 1;", "a syntax error before 'A'"),
        (f"{FOR} A[i] = ;", "a syntax error"),
        (f"{FOR} A[i] = 1 \u2212 2;", "a syntax error"),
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
    text = f"\nvoid f(int n, double *A) {{\n#pragma scop\n{code}\n#pragma endscop\n}}"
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
        ("#pragma scop\n", "with no #pragma endscop"),
        ("void f() { while (1) x; } void g() { for (;;); }", "this is in f; .* --function g"),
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
        (kernel(f"A[i] = {'(' * 5000}1{')' * 5000};"), "nesting"),
        (kernel(f"A[i] = {'i + ' * 5000}1;"), "nesting"),
        (kernel("{" * 5000 + "}" * 5000), "nesting"),
        (kernel(FOR * 40 + ";"), "loop_depth"),
    ],
    ids=range(11),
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
