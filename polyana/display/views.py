"""The HTML view of each kind of value that users hold."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.analysis.describe import clearest, describe
from polyana.analysis.locality.misses import CacheMisses
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline
from polyana.analysis.witness import Witness
from polyana.api.accesses import Access, Dependence
from polyana.api.base import View
from polyana.api.kernel import Kernel
from polyana.api.regions import ArrayRegion
from polyana.api.schedule import Schedule
from polyana.api.tables import ListTable, TupleTable
from polyana.api.verdict import Verdict
from polyana.api.views import Loop, Statement
from polyana.checking.report import CrosscheckReport
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.union import ConstraintUnion
from polyana.display import code, html, listing
from polyana.display.constraints import constraints_html
from polyana.display.html import Html, tag
from polyana.display.locality import chart_html, misses_html
from polyana.display.records import assuming, mark_of, row_of, trips_of
from polyana.display.reports import crosscheck_html, verification_html
from polyana.ir.nodes import Program, nodes_in
from polyana.ir.nodes import Statement as StatementNode
from polyana.runtime.report import Verification

_BADGED = ("mark", "status")
_CODE = ("source", "sink", "text", "domain", "steps", "trip count")


def html_of(value: object) -> Html:
    match value:
        case FlatAffineConstraints() | ConstraintUnion():
            return constraints_html(value)
        case Kernel():
            return html.join([_heading(value), _listing(value)])
        case ListTable() | TupleTable():
            return table_html(value)
        case Loop():
            reason = clearest([d._model for d in value.carried]) if value.carried else None
            why = html.line(html.muted("carries "), html.mono(describe(reason))) if reason else ""
            return html.join([table_html([value]), why, _reasons([value])])
        case Dependence():
            witness = value.witness()
            lines = _witness_lines(value._kernel._program, witness)
            return html.join([table_html([value]), html.line(repr(witness)), lines])
        case Statement() | Access():
            return html.join([table_html([value]), _reasons([value])])
        case ArrayRegion():
            cover = "" if value.exact else " (a cover of the true cells)"
            heading = html.line(html.mono(repr(value)[1:-1]), cover)
            return html.join([heading, constraints_html(value.cells)])
        case Verdict():
            return verdict_html(value)
        case Schedule():
            return _schedule(value)
        case CacheMisses():
            return misses_html(value)
        case ReuseProfile() | Roofline():
            return chart_html(value)
        case CrosscheckReport():
            return crosscheck_html(value)
        case Verification():
            return verification_html(value)
    from polyana.display.sparse import sparse_html

    return sparse_html(value)


def table_html(items: Sequence[object], most: int = html.MOST_ROWS) -> Html:
    def cell(column: str, text: str) -> str:
        return (
            html.badge(text) if column in _BADGED else html.mono(text) if column in _CODE else text
        )

    rows = [row_of(item) for item in items[:most]]
    if not rows:
        return html.line(html.muted("(none)"))
    cells = [[cell(*entry) for entry in row.items()] for row in rows]
    return html.table(list(rows[0]), cells, len(items) - len(rows))


def _heading(kernel: Kernel) -> Html:
    facts = ["transformed"] * kernel._program.transformed
    facts += [f"{name} = {value}" for name, value in kernel._program.bound]
    facts += [f"assuming {condition}" for condition in kernel.assumptions]
    facts += kernel.notes
    signature = tag("b", html.mono(f"{kernel.name}({', '.join(kernel.parameters)})"))
    return html.line(signature, " ", "; ".join(facts))


def _listing(kernel: Kernel) -> Html:
    def note(loop: Loop) -> Html:
        trips = trips_of(loop)
        short = trips if len(trips) <= 36 else f"{trips[:32]} ..."
        count = tag("span", f"{short} trip{'s' * (trips != '1')}", title=trips * (short != trips))
        return html.join([html.badge(mark_of(loop)), tag("b", loop.name, ":"), count], " ")

    shown = listing.shown_loops(kernel._program)
    notes = {loop.name: note(loop) for loop in kernel.loops if loop.name in shown}
    statements = kernel.statements[: code.MOST_LINES]
    accesses = [y for x in statements for y in (*x.writes, *x.reads)]
    reasons = _reasons([*(x for x in kernel.loops if x.name in shown), *statements, *accesses])
    return html.join([listing.annotated(kernel._program, notes), reasons])


def _reasons(parts: Sequence[View]) -> Html:
    """Why some answers about these parts are not exact."""
    found = sorted({reason for part in parts for reason in part.reasons})
    lines = [html.line(html.badge("not exact"), " ", x) for x in found[: html.MOST_ROWS]]
    return html.join([*lines, html.more(len(found) - len(lines), "reason")])


def _witness_lines(program: Program, witness: Witness) -> Html:
    names = {node.name for node in nodes_in(program.body) if isinstance(node, StatementNode)}
    lines = [
        listing.statement_line(program, instance.statement, html.mono(str(instance)))
        for instance in (witness.source, witness.sink)
        if instance.statement in names
    ]
    return code.listing(lines)


def verdict_html(verdict: Verdict) -> Html:
    words = verdict.reason or "every instance runs once, and every dependence keeps its order"
    premise = tag("b", assuming(verdict), ": ") if verdict.assumptions else ""
    parts = [html.line(html.badge(verdict.status), " ", premise, words)]
    if witness := verdict.witness:
        parts.append(_witness_lines(verdict.schedule.kernel._program, witness))
    if violated := verdict.violated:
        doubt = "" if verdict.status == "illegal" else "possibly "
        summary = f"{doubt}violated dependences: {len(violated)}"
        parts.append(html.folded(summary, table_html(violated)))
    return html.join(parts)


def _schedule(schedule: Schedule) -> Html:
    verdict, shown = schedule.check(), schedule.steps[: html.MOST_ROWS]
    steps = [tag("li", html.mono(repr(step))) for step in shown]
    rest = html.more(len(schedule.steps) - len(shown), "step")
    before = listing.annotated(schedule.kernel._program, {})
    return html.join(
        [
            _heading(schedule.kernel),
            tag("ol", *steps, style="margin:4px 0") if steps else html.line(html.muted("no steps")),
            html.muted(rest) if rest else "",
            verdict_html(verdict),
            html.beside(("before", before), code_after(verdict)),
        ]
    )


def code_after(verdict: Verdict) -> tuple[str, Html]:
    """A caption, and the code that a schedule would give."""
    doubt = "" if verdict else html.warning(tag("b", "not proved legal: do not use this code"))
    caption = f"after, {assuming(verdict)}" if verdict.assumptions else "after"
    return caption, html.join([doubt, listing.generated(verdict.schedule._plan)])
