"""The system's headers and predefined macros are those that its compiler has."""

import pytest

import polyana as pa
from tests.support.external import needs_compiler

SHIFT = "void f(int n, double *A) { for (int i = 1; i < n; i++) A[i] = A[i - D] + 1; }"


def chooses_first(lines):
    """Whether the lines take their first branch, which makes the loop serial."""
    text = f"{lines}\n#define D 1\n#else\n#define D 0\n#endif\n{SHIFT}"
    return not pa.loads(text).loop("i").parallel


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")


@needs_compiler
@pytest.mark.parametrize(
    "lines",
    [
        "#include <limits.h>\n#if INT_MAX > 32767",
        "#include <limits.h>\n#if CHAR_BIT == 8 && LONG_MIN < -INT_MAX",
        "#include <stdint.h>\n#if SIZE_MAX > UINT32_MAX && UINT_FAST16_MAX",
        '#include "float.h"\n#if DBL_MANT_DIG == 53',
        "#if __LP64__ && defined __GNUC__ && __STDC_VERSION__ >= 199901L",
        "#include <math.h>\n#if defined M_PI && defined isnan",
        "#ifndef M_PI",
        "#if !INT_MAX && !true",
        "#include <stdbool.h>\n#if true",
        "#include <limits.h>\n#undef INT_MAX\n#include <stdio.h>\n#ifndef INT_MAX",
        "#define _GNU_SOURCE\n#include <math.h>\n#ifdef M_PIl",
        "#if __has_include(<stdio.h>) && !__has_include(<no/such.h>)",
        "#if defined(__has_builtin) && __has_builtin(__builtin_expect)",
        "#define X\n#if 0\n#elifdef X",
        "#if 0\n#elifndef X",
        '#define X 1\n#pragma push_macro("X")\n#undef X\n#pragma pop_macro("X")\n#if X',
        '#pragma push_macro("X")\n#define X 1\n#pragma pop_macro("X")\n#ifndef X',
    ],
)
def test_conditions_see_what_the_compiler_sees(lines):
    assert chooses_first(lines)


def test_a_popped_macro_does_not_reach_back():
    kernel = pa.loads(
        '#define N 3\n#pragma push_macro("N")\n#undef N\n#define N 5\n'
        'void f(int *A) { for (int i = 0; i < N; i++)\n#pragma pop_macro("N")\n'
        "for (int j = 0; j < N; j++) A[j] = 0; }"
    )
    assert [loop.constant_trip_count for loop in kernel.loops] == [5, 3]


@needs_compiler
def test_all_types_of_the_standard_headers_are_known():
    names = "complex inttypes pthread setjmp signal stdarg stdatomic stdio sys/time time wchar"
    kernel = pa.loads(
        "".join(f"#include <{name}.h>\n" for name in names.split())
        + "uint_fast16_t a; jmp_buf b; sig_atomic_t c; fpos_t d; atomic_int e; mbstate_t g;\n"
        "void f(int n, int_least8_t *A, struct timeval *t, struct tm *u) {"
        " for (int i = 0; i < n; i++) A[i] = t[i].tv_usec + u->tm_year; }"
    )
    assert (kernel.arrays["A"].dtype, kernel.arrays["t.tv_usec"].dtype) == ("int8", "int64")
    assert kernel.loop("i").parallel and kernel.parameters == ("n", "u->tm_year")


@needs_compiler
def test_a_condition_on_a_header_that_was_not_found_is_never_guessed_in_silence():
    with pytest.raises(pa.SourceError, match=r":2: .*needs WIDE, but <absent.h> was not found"):
        chooses_first("#include <absent.h>\n#if WIDE > 1")
    kernel = pa.loads(f"#include <absent.h>\n#ifndef D\n#define D 1\n#endif\n{SHIFT}")
    assert "line 2: D is taken as undefined, though <absent.h> was not found" in str(kernel)


def test_without_a_compiler_common_names_still_work(no_compiler):
    kernel = pa.loads(
        "#include <math.h>\n#include <stdint.h>\n#include <stdio.h>\n"
        "void f(size_t n, uint_fast16_t *A) { for (size_t i = 0; i < n; i++) A[i] = M_PI * i; }"
    )
    assert kernel.loop("i").parallel and kernel.arrays["A"].dtype == "uint64"


@pytest.mark.parametrize(
    "lines",
    ["#include <limits.h>\n#if INT_MAX > 9", "#ifdef __GNUC__", "#include <math.h>\n#ifndef M_PI"],
)
def test_without_a_compiler_its_macros_are_not_guessed(lines, no_compiler):
    with pytest.raises(pa.SourceError, match="there is no C compiler; name a compiler in CC"):
        chooses_first(lines)
