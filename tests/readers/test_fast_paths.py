"""Each fast path of the readers gives what the general path gives."""

import ast
import os
import random
import re
from functools import partial
from pathlib import Path

import pytest

import polyana as pa
from polyana.ir import traversal
from polyana.ir.nodes import nodes_in
from polyana.readers.c.syntax import lexer
from polyana.readers.c.syntax.cursor import tokens_of
from polyana.readers.c.syntax.preprocess import preprocess
from polyana.readers.python import builder, kernels, scopes, syntax
from tests.random_programs.judge import Case

SEEDS = int(os.environ.get("POLYANA_SEEDS", 40))
EVERY_FEATURE = -1
NO_LINE = re.compile("(?!)")


def never(*_):
    return None


class Everything(set):
    def __contains__(self, _):
        return True

    def __rsub__(self, _):
        return set()


def findings_with_every_index_kept(*arguments):
    return builder.Findings(*arguments, outlive=Everything())


def rewriter_of_every_part(*changes, having=0, rewriter=traversal._Rewriter, **named):
    return rewriter(*changes, **named)


GENERAL = {
    "c": {
        "readers.c.syntax.lexer._PLAIN": NO_LINE,
        "readers.c.syntax.expressions.Expressions._plain_operand": never,
        "readers.c.plain_cells._cell": never,
        "readers.c.loops._plain_stop": never,
        "readers.c.wrapping._UNSETTLED": EVERY_FEATURE,
        "ir.traversal._Rewriter": rewriter_of_every_part,
    },
    "python": {
        "readers.python.expressions.plain_cell": never,
        "readers.python.statements.plain_cell": never,
        "readers.python.negatives._never_wraps": never,
        "readers.python.scopes._binding_nodes": lambda x: list(scopes.own_nodes(x.body)),
        "readers.python.kernels.Findings": findings_with_every_index_kept,
        "ir.traversal._Rewriter": rewriter_of_every_part,
    },
}


def nearly_plain_c(pick):
    """Plain loops and cells, between statements that disturb the ways to those cells."""

    def cell():
        at = pick(["i", "i", "i + 1", "2", "u", "K", "(char)i", "L[i]", "'a'"])
        return pick([*(f"{x}[{at}]" for x in "AABpTG"), f"M[i][{at}]", f"R[{at}][1]", "s", "w.x"])

    def loop():
        stop = pick(["n", "n", "n - 1", "u", "(int)u", "(char)n", "L[0]", "n - i", "g()", "n + K"])
        head = f"{pick(['int', 'int', 'long', 'short'])} i = 0; i {pick(['<', '<='])} {stop}; i++"
        return f"for ({head}) {cell()} = {cell()} + {cell()};"

    moves = ["A++;", "A = B;", "p = T;", "p += 2;", "R[0] = A;", "h(&A);", "h(T);", "M++;"]
    moves += ["if (n) B = p;", "double **q = &B; *q = A;", "*(char *)T = 0;", "w.k = 1;", "h(&s);"]
    body = " ".join(f"{loop()} {{ {pick([*moves, '', ''])} }}" for _ in range(3))
    arguments = "int n, unsigned u, double *A, double *B, double M[n][n], double **R, int *L"
    locals_ = "double T[9], *p = A + 1, s = 0; union { double x; long k; } w;"
    return f"enum {{ K = 3 }}; double G[9]; void f({arguments}) {{ {locals_} {body} {loop()} }}"


def nearly_plain_python(pick):
    """Plain loops and cells, among views, negative subscripts and indices that outlive loops."""

    def cell():
        at = pick(["i", "i", "i + 1", "i - 1", "-1", "-i - 1", "n - i", "j", "L[i]", "i % 2"])
        return pick(
            [f"A[{at}]", f"A[{at}]", f"v[{at}]", f"M[i, {at}]", f"M[{at}][1]", f"W[{at}, 0]"]
        )

    lines = ["def f(n, A, M, L):", "v, W, j = A, M, 0"]
    views = ["v = A[1:]", "v = M[0]", "W = M.T", "v = A[::-1]", "v = A * 2", "W = M[1:]"]
    for _ in range(3):
        bounds = pick(["n", "1, n", "-1, n", "n, 0, -1", "0, n, 2", "0, n, L[-1]"])
        lines += [f"for i in range({bounds}):", f"    {cell()} = {cell()} + {cell()}"]
        lines += [pick([*views, "j = i", "A[0] = i", "v = np.zeros(n)", "A[n > 0] = 1", "pass"])]
    return "\n    ".join(lines) + "\n"


def texts_in(language):
    """Each with the name of its kernel."""
    cases = map(Case, range(language == "python", 2 * SEEDS, 2))
    yield from ((case.text, case.writer.name) for case in cases)
    write = nearly_plain_c if language == "c" else nearly_plain_python
    yield from ((write(random.Random(seed).choice), "f") for seed in range(SEEDS))


def reading(text, name, language):
    try:
        program = pa.loads(text, format=language, function=name).program
    except pa.PolyanaError as error:
        return str(error)
    return program, program.notes, [node.location for node in nodes_in(program.body)]


@pytest.mark.parametrize("language", GENERAL)
def test_a_kernel_is_read_alike_without_them(language, monkeypatch):
    texts, read = list(texts_in(language)), partial(reading, language=language)
    fast = [read(*x) for x in texts]
    assert sum(isinstance(x, str) for x in fast) < len(fast) / 5
    for name, general in GENERAL[language].items():
        monkeypatch.setattr(f"polyana.{name}", general)
    for (text, name), found in zip(texts, fast):
        assert found == read(text, name), text


LINES = ["#define F(x) (x + G)", "#define G 2", "#undef G", "#undef F", "#define H F(", "a = b;"]
LINES += ["F", "(a)", "F(a", "a, G", ")", "c[G] = 1.0f;", "/* a", "b */", "a // G", "__LINE__"]
LINES += ["a \\", "", "#if G", "#endif", "H a", "- -a", "#define a G"]


def test_lines_without_macros_are_preprocessed_as_the_others_are(monkeypatch):
    def words(text):
        try:
            return [x[:2] for x in tokens_of(preprocess(text, "f.c", [], {}, False).lines)]
        except pa.PolyanaError as error:
            return str(error)

    texts = ["\n".join(random.Random(seed).choices(LINES, k=9)) for seed in range(3 * SEEDS)]
    fast = list(map(words, texts))
    assert sum(isinstance(x, list) for x in fast) > len(fast) / 4
    monkeypatch.setattr(lexer, "_PLAIN", NO_LINE)
    for text, found in zip(texts, fast):
        assert found == words(text), text


def test_the_walk_of_a_python_tree_finds_what_ast_walk_finds():
    marks = ast.expr_context | ast.operator | ast.unaryop | ast.boolop
    for module in (builder, kernels, scopes, syntax):
        tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
        found = [tree, *(x for level in syntax.levels_under(tree) for x in level)]
        assert found == [x for x in ast.walk(tree) if not isinstance(x, marks)]


NEST = "    for i in range(n):\n        A[i] = f'{i}'\n"
PARTS = [NEST] * 12 + ["    x = 1\n", "\n# note\n", "def g(n, A):\n    pass\n", "y = 2\r"]
PARTS += [f'    """\n{NEST}    """\n', "    x = [i\n    for i in A]\n", "if n:\n    pass\n"]
PARTS += ["class C:\n    pass\n", "    else:\n        pass\n", "    if n:\n"]


def test_a_text_is_parsed_in_pieces_as_it_is_whole(monkeypatch):
    monkeypatch.setattr(syntax, "_LONG", 0)
    monkeypatch.setattr(syntax, "_PIECE", 60)
    pieced = 0
    for seed in range(5 * SEEDS):
        text = "def f(n, A):\n" + "".join(random.Random(seed).choices(PARTS, k=8))
        if module := syntax._in_pieces(text, "f.py"):
            whole = ast.dump(ast.parse(text), include_attributes=True)
            assert ast.dump(module, include_attributes=True) == whole, text
            pieced += 1
    assert pieced > SEEDS / 3
