"""Unsigned and narrow integers: exact, or under a visible assumption."""

import itertools
import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import polyana as pa
from polyana.cli.splice import spliced
from polyana.ir.expressions import show
from polyana.readers.c import read_c
from tests.support.external import needs_compiler
from tests.support.native import build, call
from tests.support.running import printed

TYPES = ["int", "long", "unsigned", "unsigned", "size_t", "size_t", "uint8_t", "int8_t"]


def assumptions(arguments, body):
    (program,) = read_c(f"void f({arguments}, double *A) {{ {body} }}", "f.c")
    return [show(condition) for condition in program.assumptions]


@pytest.mark.parametrize(
    ("arguments", "body", "expected"),
    [
        ("size_t n", "for (size_t i = 0; i < n; i++) A[i + 1] = A[i];", []),
        ("unsigned n", "for (unsigned i = 1; i < n; i++) A[i] = A[i - 1];", []),
        ("unsigned n", "for (unsigned i = n; i > 0; i--) A[i - 1] = 0;", []),
        ("size_t n", "for (size_t i = n; i--;) A[i] = A[i + 1];", []),
        ("size_t n", "for (int i = 0; i + 1 < n; i++) A[i] = 0;", []),
        ("size_t n", "if (n) for (size_t i = 0; i < n - 1; i++) A[i] = 0;", []),
        ("size_t n", "for (size_t i = 0; i < n; i++) for (size_t j = 0; j < n - i - 1; j++);", []),
        ("size_t n", "for (size_t i = 0; i < n - 1; i++) A[i] = 0;", ["n - 1 >= 0"]),
        ("unsigned n", "for (unsigned i = 0; i <= n; i++) A[i] = 0;", ["n + 1 <= 4294967295"]),
        ("unsigned n", "for (uint8_t i = 0; i < n; i++) A[i] = 0;", ["n <= 255"]),
        ("unsigned n", "for (unsigned i = 0; i < n; i++) A[i * n + i] = 0;", ["n <= 65535"]),
    ],
)
def test_assumptions_are_made_only_where_a_wrap_is_possible(arguments, body, expected):
    assert assumptions(arguments, body) == ["n >= 0", *expected]


@pytest.mark.parametrize(
    ("header", "trips"),
    [
        ("size_t i = n - 1; i < n; i--", 5),
        ("size_t i = n - 1; i != (size_t)-1; i--", 5),
        ("unsigned i = n - 1; i != -1; i--", 5),
        ("uint8_t i = 250; i != n; i++", 11),
        ("int i = -1; i < n; i++", 0),
    ],
)
def test_a_loop_that_relies_on_wrapping_runs_as_in_c(header, trips):
    count = np.zeros(1)
    pa.loads(f"void f(unsigned n, double *A) {{ for ({header}) A[0]++; }}").run(5, count)
    assert count[0] == trips


def test_an_assumption_of_the_reader_has_the_original_as_its_other_branch():
    kernel = pa.load(Path(__file__).parent / "cases" / "narrow-indices.c")
    assert "first >= 0" in map(show, kernel.program.premises)
    grid = np.zeros((16, 16, 16), np.int8)
    kernel.schedule().interchange("p", "q").apply().run(odd=0, first=-1, grid=grid)
    assert not grid.any()


@needs_compiler
def test_code_in_place_keeps_the_width_and_the_sign_of_its_integers(tmp_path):
    text = """void f(int n, int m, long *A, unsigned *size) {
      unsigned k = size[0];
      for (int i = 0; i < k; i++) A[i] = (long)n * m + (long)n * 100000;
    }"""
    program = pa.loads(text).schedule().reverse("i").apply().program
    function = build(spliced(text.encode(), [program], False).decode(), tmp_path).f
    for size in (0, 1):
        cells = np.zeros(2, np.int64)
        call(function, 10**5, 10**5, cells, np.array([size], np.uint32))
        assert cells.tolist() == [size * 2 * 10**10, 0]


def test_bytes_stay_in_their_row_by_a_visible_assumption():
    body = "for (int i = 0; i < 4; i++) __builtin_memcpy(T[i], A, n * sizeof *A);"
    assert assumptions("int n, double T[4][6]", body) == ["6 - n >= 0"]


def test_size_t_loops_are_exact():
    kernel = pa.loads(
        "void f(size_t n, double A[n][n]) { for (size_t i = 1; i < n; i++)"
        " for (size_t j = 0; j < i; j++) A[i][j] = A[i - 1][j]; }"
    )
    assert [loop.parallel for loop in kernel.loops] == [False, True]
    assert [(d.exact, d.distance) for d in kernel.dependences()] == [(True, ((1, 1), (0, 0)))]


def random_function(name, rng):
    def term(names):
        text = rng.choice([*names, *names, "0", "3", "2u"])
        if rng.random() < 0.5:
            text = f"{text} {rng.choice('+--')} {rng.choice([*names, '1', '2'])}"
        if rng.random() < 0.2:
            text = f"({text}) {rng.choice('/%*')} 2"
        return f"({rng.choice(TYPES)})({text})" if rng.random() < 0.1 else text

    def header(index, names):
        upward = rng.random() < 0.6
        sign = rng.choice(["<", "<", "<="] if upward else [">", ">", ">="])
        step = f"{index} {'+' if upward else '-'}= {rng.choice([1, 1, 2])}"
        tested = rng.choice([index, index, f"{index} + 1", f"{index} - 1"])
        return f"for ({index} = {term(names)}; {tested} {sign} {term(names)}; {step})"

    n, m, i, j = (rng.choice(TYPES[: rng.choice([6, 8])]) for _ in range(4))
    test = f"{term('nij')} {rng.choice(['<', '>=', '=='])} {term('mij')}"
    return f"""void {name}({n} n, {m} m, long A[20]) {{
      {i} i; {j} j = 0;
      {header("i", "nm")} {header("j", "nmi")} {{
        if ({test}) A[0] = (A[0] * 31 + (int8_t)i * 7 + (int8_t)j) % 1000003;
        A[10 + ({term("nij")}) % 7]++;
      }}
      A[1] = i % 1000; A[2] = j % 1000;
    }}\n"""


@needs_compiler
def test_random_loops_agree_with_the_compiler(tmp_path, count=40):
    rng = random.Random(count)
    texts = {f"f{k}": random_function(f"f{k}", rng) for k in range(count)}
    # A run that uses up its fuel has wrapped into billions of iterations, and is left out.
    prelude = "#include <stdint.h>\n#include <stddef.h>\n#define for(...) for (__VA_ARGS__) "
    prelude += "if (++A[19] > 500) return; else\n"
    library = build(prelude + "".join(texts.values()), tmp_path)
    compared = 0
    for name, text in texts.items():
        kernel = pa.loads(text)
        signature = {x: y.startswith(("u", "size")) for y, x in re.findall(r"(\w+) ([nm]),", text)}
        for n, m in itertools.product([-2, 0, 1, 4, 7], [-1, 0, 2, 5]):
            if not ((signature["n"] and n < 0) or (signature["m"] and m < 0)):
                ours, theirs = np.zeros(20, np.int64), np.zeros(20, np.int64)
                call(library[name], n, m, theirs)
                if theirs[19] <= 500:
                    kernel.run(n, m, ours)
                    assert ours[:19].tolist() == theirs[:19].tolist(), (text, n, m)
                    compared += 1
    assert compared > 3 * count


WITH_HUGE_VALUES = [
    "for (size_t i = 0; i < n && i < big; i++) A[i] += 1;",
    "for (size_t i = 0; i < n; i++) if (i < big) A[i] += 1;",
    "for (size_t i = 0; i < n; i++) { if (i >= big) break; A[i] += 1; }",
    "for (size_t i = big; i < n; i++) A[i] += 1;",
    "for (size_t i = 0; i < n; i++) A[(big + i) % 7] += (big >> 61) + (big > 5) + big / 3 % 5;",
    "for (size_t i = 0; i < n && i < cell[0]; i++) A[i] += 1;",
    "for (size_t i = 0; i <= cell[0] && i < n; i++) A[i] += 1;",
    "for (size_t i = 0; i < n; i++) for (size_t j = cell[0]; j < n; j++) A[j] += 1;",
    "for (size_t i = 0; i < n; i++) for (size_t j = cell[0] - 2; j < cell[0]; j++) A[i] += j % 5;",
    "size_t k = cell[0]; for (size_t i = 0; i < n; i++) if ((k + i) % 3 && i < k) A[i] += 1;",
    "size_t k = cell[0]; for (size_t i = 0; i < n; i++) { if (i >= k) break; A[i] += 1; }",
]


@needs_compiler
def test_values_from_2_to_the_63_up_mean_what_they_do_in_c(tmp_path):
    head = "void f{}(size_t n, size_t big, size_t *cell, long *A) {{ {} }}\n"
    texts, kernels = ["#include <stddef.h>\n"], []
    for at, body in enumerate(WITH_HUGE_VALUES):
        texts.append(head.format(at, body))
        kernel = pa.loads(texts[0] + texts[-1])
        with suppress(pa.UnsupportedError):  # a loop that data ends cannot be cut
            kernel = kernel.schedule().strip_mine("i", 2).apply()
        in_place = spliced((texts[0] + texts[-1]).encode(), [kernel.program], False).decode()
        texts += [in_place.replace(" f", " g", 1), kernel.to_c().replace("void f", "void h")]
        kernels.append(kernel)
    library = build("".join(texts), tmp_path)
    for (at, kernel), big in itertools.product(enumerate(kernels), [3, 2**63, 2**64 - 1]):
        cell, found = np.array([big], np.uint64), np.zeros((5, 8), np.int64)
        for name, row in zip("fgh", found):
            call(library[f"{name}{at}"], 6, big, cell, row)
        kernel.run(6, big, cell, found[3])
        printed(kernel)(6, big, cell, found[4])
        assert (found == found[0]).all(), (WITH_HUGE_VALUES[at], big, found)


@needs_compiler
def test_printed_code_computes_in_long_where_the_source_did(tmp_path):
    text = """void f(int n, int big, int *I, unsigned *U, long *A) {
      for (long i = 0; i < n; i++) {
        A[i] = i * I[0] + (i - U[0]) + ((long)big + big) + (long)big * I[0];
        A[i] += big * 2L + (int)(big * 3L) / 2;
        A[i + n] = (i - 5 < U[0]) + (i & 1 ? U[0] : -i) + ((long)big << I[1]) + (1L << (n + 31));
      }
    }"""
    program = pa.loads(text).schedule().peel("i", 1, 1).apply().program
    new = spliced(text.encode(), [program], False).decode().replace(" f(", " g(")
    library, found = build(text + "\n" + new, tmp_path), np.zeros((3, 6), np.int64)
    given = 3, 2 * 10**9, np.int32([2 * 10**9, 3]), np.uint32([7])
    for name, row in zip("fg", found):
        call(library[name], *given, row)
    printed(pa.loads(text))(*given, found[2])
    assert (found == found[0]).all()


@needs_compiler
def test_a_new_bound_that_doubles_an_int_does_not_overflow(tmp_path):
    text = """void f(int n, long *A) {
      for (int i = n - 3; i < n; i++)
        for (int j = 0; j < 2; j++) A[2 * (n - 1 - i) + j] = i - j;
    }"""
    skewed = pa.loads(text).schedule().skew("j", by="i", factor=2).interchange("i", "j")
    new = spliced(text.encode(), [skewed.apply().program], False).decode().replace(" f(", " g(")
    library, found = build(text + "\n" + new, tmp_path), np.zeros((2, 6), np.int64)
    for name, row in zip("fg", found):
        call(library[name], 2 * 10**9, row)
    assert found[0].all() and (found == found[0]).all()
