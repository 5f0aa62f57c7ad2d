"""Which kernels a file has, and what their variables become."""

import pytest

import polyana as pa
from polyana.ir.expressions import Opaque, show
from polyana.ir.nodes import WORLD, Loop, Statement, nodes_in, show_statement
from polyana.readers.c import read_c

LOOP = "for (int i = 0; i < n; i++) A[i] = 0;"


def read(text, **options):
    (program,) = read_c(text, "f.c", **options)
    return program


def scop(inside, before="", after="", outside=""):
    return read(
        f"{outside}\nvoid f(int n, double A[n], double B[n][n]) {{ {before}\n"
        f"#pragma scop\n{inside}\n#pragma endscop\n{after} }}"
    )


def statements(program):
    return [show_statement(x) for x in nodes_in(program.body) if isinstance(x, Statement)]


def storages(program):
    return {array.name: array.storage for array in program.arrays}


def test_scops_come_before_functions_and_have_distinct_names():
    region = f"\n#pragma scop\n{LOOP}\n#pragma endscop\n"
    text = f"void f(int n, int *A) {{{region}{region}}}\nvoid g(int n, int *A) {{\n{LOOP}\n}}"
    found = [(p.name, p.source.first_line, p.source.last_line) for p in read_c(text, "f.c")]
    assert found == [("f.0", 3, 3), ("f.1", 7, 7)]
    assert [p.name for p in read_c(text, "f.c", "f")] == ["f.0", "f.1"]
    assert read(text, function="f.1").name == "f.1"
    source = read(text, function="g").source
    assert (source.first_line, source.last_line) == (10, 12)
    with pytest.raises(pa.UnknownNameError, match=r"f\.0, f\.1"):
        read(text, function="h")


def test_parameters_and_storage():
    program = read(
        "int N, unused; const int K = 2; double G[9];\n"
        "void f(long spare, double alpha, int n, double A[n]) { int m = 3, count; double s;\n"
        "#pragma scop\n"
        "for (int i = m; i < N; i += K) { double t = G[i]; static double u; u += t; count++; }\n"
        "s = alpha;\n"
        "#pragma endscop\nA[0] = s;}"
    )
    assert program.parameters == ("spare", "n", "N", "m")
    assert program.arguments == ("spare", "alpha", "n", "A")
    outer = dict.fromkeys(["G", "u", "s"], "outer")
    local = dict.fromkeys(["t", "count"], "local")
    assert storages(program) == {"alpha": "argument", "A": "argument", **local, **outer}
    assert program.body[0].private == ("t",)


def test_a_later_declaration_does_not_hide_a_global():
    program = scop("A[0] = t;", after="int t;", outside="float t;")
    assert [(x.dtype, x.storage) for x in program.arrays if x.name == "t"] == [("float32", "outer")]


def test_an_index_does_not_take_the_name_of_a_parameter():
    program = scop("int m = n; for (int n = 0; n < m; n++) A[m - n] = 0;")
    assert statements(program) == ["A[n - n_1] = 0"]


def test_an_extern_is_one_variable():
    program = scop("{ extern double x; x = 1; } { extern double x; A[0] = x; }")
    assert statements(program) == ["x = 1", "A[0] = x"]


def test_old_style_arguments_keep_their_order():
    assert read(f"void f(n, A) double *A; int n; {{ {LOOP} }}").arguments == ("n", "A")


def test_a_shape_is_forgotten_once_its_size_has_changed():
    assert [show(x) for x in scop(LOOP).arrays[1].shape] == ["n", "n"]
    assert scop(LOOP, before="n--;").arrays[1].shape == (None, None)


@pytest.mark.parametrize(
    ("before", "after", "is_live"),
    [
        ("", "", False),
        ("", "for (i = 0; i < n; i++) A[i] = i;", False),
        ("", "i = 0; A[i] = 1;", False),
        ("", "for (int i = 0; i < n; i++) A[i] = i;", False),
        ("", "A[0] = i;", True),
        ("", "if (n) i = 0; A[0] = i;", True),
        ("", "{ int i = 0; } A[0] = i;", True),
        ("", "for (int i = 0; i < n; i++); A[0] = i;", True),
        ("while (n) { A[0] = i;", "}", True),
        ("while (n) {", "if (A[0]) break; i = 0; } A[0] = i;", True),
        ("int *p = &i;", "A[0] = *p;", True),
    ],
)
def test_an_exit_value_is_kept_only_if_it_may_be_read(before, after, is_live):
    program = scop("for (i = 0; i < n; i++) A[i] = 0;", "int i;" + before, after)
    assert statements(program) == ["A[i] = 0", *["i = max(0, n)"] * is_live]


def test_global_indices_leave_a_nest_parallel():
    kernel = pa.loads(
        "int i, j; void f(int n, double B[n][n]) {"
        " for (i = 0; i < n; i++) for (j = 0; j < i; j++) B[i][j] = 0; }"
    )
    assert [loop.parallel for loop in kernel.loops] == [True, True]
    assert [s.writes[0].array for s in kernel.statements] == ["B", "j", "i"]


@pytest.mark.parametrize(
    ("definitions", "bound", "expected"),
    [
        ("", "n < 9 ? n : 9", "min(n, 9)"),
        ("", "n <= 9 ? 9 : n", "max(n, 9)"),
        ("int min(int, int);", "min(n, min(9, 2 * n))", "min(n, 9, 2 * n)"),
        ("int min(int a, int b) { return a > b ? a : b; }", "min(n, 9)", "max(n, 9)"),
        ("", "floord(n, 4)", "n // 4"),
        (
            "#define F(n,d) ((n) < 0 ? -((-(n) + (d) - 1) / (d)) : (n) / (d))",
            "F(n-1,4)",
            "(n - 1) // 4",
        ),
        (
            "#define C(n,d) ((n) < 0 ? -(-(n) / (d)) : ((n) + (d) - 1) / (d))",
            "C(n,4)",
            "ceildiv(n, 4)",
        ),
        ("", "(n % 4 + 4) % 4", "n % 4"),
    ],
)
def test_bounds_stay_in_one_piece(definitions, bound, expected):
    program = scop(f"for (int i = 0; i < ({bound}); i++) A[i] = 0;", outside=definitions)
    assert show(program.body[0].stop) == expected


def test_pointers_resolve_to_their_arrays():
    inside = "for (int i = 1; i < n; i++) { double *row = B[i], *v = &p[1]; row[0] = v[i]; }"
    assert statements(scop(inside, before="double *p = A;")) == ["B[i, 0] = A[1 + i]"]
    fresh = scop("t[0] = u[0];", "double *t = malloc(8), *u; posix_memalign((void **)&u, 8, 8);")
    assert storages(fresh)["t"] == storages(fresh)["u"] == "outer"


def test_an_unknown_call_touches_all_that_it_can_reach():
    inside = 'for (int i = 0; i < n; i++) G[i] = g(&B[i][1], &x, A[i], "text") + limit + K[i];'
    program = scop(inside, "double x;", outside="int limit; double G[9]; const int K[2] = {1};")
    call = next(x for x in nodes_in(program.body) if isinstance(x, Statement)).values[0]
    while not isinstance(call, Opaque):
        call = call.operands[0]
    assert {ref.array for ref in call.writes} == {WORLD, "B", "x", "G", "limit"}
    assert program.parameters == ("n",)


def test_no_call_changes_a_constant():
    program = scop("for (int i = 0; i < N; i++) g();", outside="extern const int N;")
    assert (program.parameters, storages(program)[WORLD]) == (("n", "N"), "outer")


def test_printing_changes_no_global():
    program = scop('for (int i = 0; i < N; i++) fprintf(stderr, "%f", A[i]);', outside="int N;")
    assert program.parameters == ("n", "N")


def test_headers_and_definitions(tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "type.h").write_bytes(b"\xef\xbb\xbftypedef float real; // \xe9\r\n")
    (tmp_path / "near.h").write_text("#pragma once\n#include <type.h>\n#include <stdio.h>\n")
    (tmp_path / "f.c").write_text(
        '#include "near.h"\n#include "near.h"\n#if N > 4 && defined(UP)\n'
        "void f(real A[N]) { for (int i = 0; i < TWICE(N); i++) A[i] = 0; }\n#endif\n"
    )
    define = {"N": "8", "UP": None, "TWICE(x)": "2 * x"}
    kernel = pa.load(tmp_path / "f.c", include=[tmp_path / "far"], define=define)
    assert (kernel.loops[0].constant_trip_count, kernel.loops[0].line) == (16, 4)
    with pytest.raises(pa.SourceError, match=r"f\.c:4: .*<type\.h> was not found: .* -I"):
        pa.load(tmp_path / "f.c", define=define)


def test_lines_survive_comments_continuations_and_macros():
    program = read(
        "/* é\f\u2028\n*/\n#define CLEAR(x, \\\n  y) x = \\\n y\n"
        "void f(int n, double *__restrict__ A __attribute__((unused))) {\n"
        "#pragma omp parallel \\\n for\n"
        "\tfor (int i = 0; i < n; i++) { // à\n"
        "CLEAR(A[i],\n 0); /* a\n b */ A[i]\n += 1;\n"
        "A[i]++; // C:\\\n A[i]--;\n A[i] = '\"'; } } // /*"
    )
    assert [(type(x), x.location.line) for x in nodes_in(program.body)] == [
        (Loop, 9),
        (Statement, 10),
        (Statement, 12),
        (Statement, 14),
        (Statement, 16),
    ]


@pytest.mark.parametrize("call", ["isinf(A[i])", "ldexp(A[i], i)", "exp10f(A[i])", "llround(A[i])"])
def test_math_calls_leave_a_loop_parallel(call):
    kernel = pa.loads(f"void f(int n, double *A) {{ for (int i = 0; i < n; i++) A[i] = {call}; }}")
    assert kernel.loop("i").parallel
