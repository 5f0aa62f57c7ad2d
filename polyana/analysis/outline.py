"""A kernel as plain text: the nest, with trip counts and why each serial loop is serial."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.describe import clearest, describe
from polyana.analysis.formulas import as_text, expr_of, trip_formula
from polyana.analysis.model import LoopModel, Model
from polyana.analysis.reasons import Reason, reasons_of
from polyana.analysis.witness import witness_of
from polyana.ir.expressions import Expr, show
from polyana.ir.nodes import Body, If, Loop, Statement, show_header, show_statement

_MOST_REASONS = 3


def nest_lines(
    model: Model, carried: Mapping[LoopModel, Sequence[DependenceModel]]
) -> Iterator[str]:
    """The lines of the report, made as they are asked for."""
    loops, statements = iter(model.loops), iter(model.statements)

    def visit(body: Body, depth: int) -> Iterator[str]:
        def row(text: str, line: int = 0) -> str:
            return f"{line or '':>5}  {'  ' * depth}{text}"

        for node in body:
            if isinstance(node, Statement):
                yield row(f"{node.name}: {show_statement(node)}", node.location.line)
                statement = next(statements)
                if not statement.loops:  # any other has its reasons at a loop
                    found = (x for y in statement.accesses for x in reasons_of(model, y))
                    yield from (row(f"  # not exact: {x}") for x in _first(found))
            elif isinstance(node, Loop):
                loop = next(loops)
                yield row(_header(model, loop, carried.get(loop, ())), node.location.line)
                doubts = reasons_of(model, loop)
                if loop in carried:
                    reason = clearest(carried[loop])
                    doubts += reasons_of(model, reason)
                    yield row(f"  # {describe(reason)}")
                    yield row(f"  # {witness_of(reason)}")
                yield from (row(f"  # not exact: {x}") for x in _first(doubts))
                yield from visit(node.body, depth + 1)
            elif isinstance(node, If):
                yield row(f"if {show(node.condition)}:", node.location.line)
                yield from visit(node.body, depth + 1)
                if node.orelse:
                    yield row("else:")
                    yield from visit(node.orelse, depth + 1)

    yield f"kernel {model.program.name}({', '.join(model.parameters)})"
    yield from (f"       assuming {show(condition)}" for condition in model.program.assumptions)
    yield from (f"       note: {note}" for note in model.program.notes)
    yield from visit(model.program.body, 0)


def _first(reasons: Iterable[Reason]) -> list[Reason]:
    return list(dict.fromkeys(reasons))[:_MOST_REASONS]


def _header(model: Model, loop: LoopModel, carried: Sequence[DependenceModel]) -> str:
    def bound(expr: Expr) -> str:
        form = loop.scope.form(expr)
        return show(expr if form is None else expr_of(form, loop.scope))

    node, formula = loop.node, trip_formula(model, loop)
    trips = "trips depend on data" if formula is None else f"{as_text(formula)} trips"
    verdict = "serial" if any(d.exact for d in carried) else "may be serial"
    return (
        f"{show_header(node, bound)}  # {node.name}: {trips}, {verdict if carried else 'parallel'}"
    )
