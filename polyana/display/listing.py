"""A program as a listing: the text that the user wrote, or its loops once it is transformed."""

from __future__ import annotations

import ast
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping

from polyana.display import code, html
from polyana.display.html import Html
from polyana.errors import PolyanaError
from polyana.ir.nodes import Loop, Program, Source, Statement, lines_of, nodes_in, show_statement
from polyana.transform.outline import outline
from polyana.transform.plan import Plan

Notes = Mapping[str, Html]
"""By the name of a loop."""


def annotated(program: Program, notes: Notes) -> Html:
    """The program's listing, with a note at each loop and a name at each statement."""
    source = _readable_source(program)
    if source is None:
        rows = _nest(program)
        shown = rows[: code.MOST_LINES]
        coloured = code.highlighted("\n".join(html.shortened(x) for x, _ in shown), "python")
        lines = [code.Line(0, x, _note(node, notes)) for x, (_, node) in zip(coloured, shown)]
        return code.listing(lines, len(rows) - len(shown))
    by_line = defaultdict(list)
    for node in nodes_in(program.body):
        if note := _note(node, notes):
            by_line[node.location.line].append(note)
    joined = {number: html.join(found, "<br>") for number, found in by_line.items()}
    spans = [(source.first_line, source.last_line), *_called(source, by_line)]
    return html.join([code.excerpt(source.text, source.language, *x, joined) for x in spans])


def _called(source: Source, numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last lines of the other Python functions that hold some of these lines."""
    outside = [n for n in numbers if not source.first_line <= n <= source.last_line]
    if source.language != "python" or not outside:
        return []
    try:
        tree = ast.parse(textwrap.dedent(source.text))
    except SyntaxError:  # a notebook's cell may hold more than Python
        return [(n, n) for n in sorted(outside)]
    spans = [
        (x.lineno, x.end_lineno or 0) for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)
    ]
    return sorted({max((x for x in spans if x[0] <= n <= x[1]), default=(n, n)) for n in outside})


def _readable_source(program: Program) -> Source | None:
    """The text that shows the kernel's loops. OpenScop has only matrices."""
    source = program.source
    return source if source and source.language != "openscop" and not program.transformed else None


def shown_loops(program: Program) -> set[str]:
    """The names of the loops that fit in a listing. Only these need to be analysed."""
    source = _readable_source(program)
    if source is None:
        nodes = [node for _, node in _nest(program)][: code.MOST_LINES]
    else:
        end = source.first_line + code.MOST_LINES
        hidden = range(end, source.last_line + 1)
        nodes = [node for node in nodes_in(program.body) if node.location.line not in hidden]
    return {node.name for node in nodes if isinstance(node, Loop)}


def statement_line(program: Program, name: str, note: Html) -> code.Line:
    """The line on which a statement starts."""
    node = next(x for x in nodes_in(program.body) if isinstance(x, Statement) and x.name == name)
    source, number = _readable_source(program), node.location.line
    text, language = show_statement(node), "python"
    if source and source.first_line <= number <= source.last_line:
        text, language = source.text.split("\n")[number - 1].strip(), source.language
    return code.Line(number, code.highlighted(html.shortened(text), language)[0], note)


def generated(plan: Plan) -> Html:
    """The code of a plan in its kernel's language, or its outline where no code can be written."""
    from polyana.transform.codegen.application import applied

    try:
        if not plan.collision:
            return _written(applied(plan))
        reason = plan.collision.reason
    except PolyanaError as error:
        reason = str(error)
    loops = html.mono("\n".join(outline(plan)))
    return html.join([html.line(f"an outline only: {reason}"), html.line(loops)])


def _written(program: Program) -> Html:
    from polyana.writers.c import to_c
    from polyana.writers.mlir import to_mlir
    from polyana.writers.python import to_python

    language = program.source.language if program.source else "python"
    if language in ("c", "openscop"):
        return code.block(to_c(program), "c")
    return code.block(to_mlir(program) if language == "mlir" else to_python(program), language)


def _nest(program: Program) -> list[tuple[str, object]]:
    """Each line of the loops with its node. A statement's name is left for the margin."""
    rows = [row for node in program.body for row in lines_of(node)]
    return [
        (text.replace(f"{x.name}: ", "", 1) if isinstance(x, Statement) else text, x)
        for text, x in rows
    ]


def _note(node: object, notes: Notes) -> Html:
    if not isinstance(node, Statement | Loop):
        return Html()
    return notes.get(node.name, Html()) if isinstance(node, Loop) else html.muted(node.name)
