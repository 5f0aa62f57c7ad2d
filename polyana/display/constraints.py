"""A system as its matrix, with each row beside it as a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.rows import Row
from polyana.constraints.union import PointSet, Relation
from polyana.display import html
from polyana.display.html import Html, tag

_MOST_PIECES = 6
_MOST_COLUMNS = 24
_MINUS = "\N{MINUS SIGN}"


def comparison(row: Row, names: Sequence[str], is_equality: bool = False) -> str:
    """A row typeset as mathematics, not as code, with its first variable on the left and positive.

    >>> comparison((-1, 0, 1, -1), ["i", "j", "N"]), comparison((2, -1, 0, 0), "ijN", True)
    ('i ≤ N ... 1', '2i = j')
    """
    sign = -1 if next((x for x in row[:-1] if x), 0) < 0 else 1
    terms = [(sign * x, name) for x, name in zip(row, [*names, ""]) if x]
    left = [(x, name) for x, name in terms if x > 0 and name]
    right = [(-x, name) for x, name in terms if x < 0 or not name]
    return f"{_sum(left)} {'=' if is_equality else '≥' if sign > 0 else '≤'} {_sum(right)}"


def _sum(terms: Iterable[tuple[int, str]]) -> str:
    text = "".join(
        f" {'+' if x > 0 else _MINUS} {'' if abs(x) == 1 and name else abs(x)}{name}"
        for x, name in terms
    )
    return _MINUS + text[3:] if text.startswith(f" {_MINUS}") else text[3:] or "0"


def constraints_html(points: PointSet) -> Html:
    parts = [_matrix(piece, points) for piece in points.pieces[:_MOST_PIECES]]
    body = html.join(parts, html.line(tag("b", "or"))) or html.line("no points")
    rest = html.more(len(points.pieces) - _MOST_PIECES, "piece")
    return html.join([_heading(points), body, html.line(html.muted(rest)) if rest else ""])


def _heading(points: PointSet) -> Html:
    if not isinstance(points, Relation):
        return Html()
    dims, split = points.dim_names, points.num_source_dims
    source, target = ", ".join(dims[:split]), ", ".join(dims[split:])
    return html.line(html.mono(f"{points.source_name}[{source}] → {points.target_name}[{target}]"))


def _matrix(piece: FlatAffineConstraints, whole: PointSet) -> Html:
    locals_ = tuple(f"q{i}" for i in range(piece.num_locals))
    groups = {"dims": whole.dim_names, "symbols": whole.symbol_names, "locals": locals_}
    columns = [(kind, name) for kind, names in groups.items() for name in names]
    names, shown = [name for _, name in columns], columns[:_MOST_COLUMNS]
    kinds = [kind for kind, _ in shown] + ["const"]
    edges = [f"border-left:{html.RULE}" * (a != b) for a, b in zip([kinds[0], *kinds], kinds)]

    def cells(kind: str, entries: Iterable[object]) -> Html:
        return html.join(tag(kind, x, style=edge) for x, edge in zip(entries, edges))

    def body(row: Row, is_equality: bool) -> Html:
        entries = [x or html.muted(0) for x in (*row[: len(shown)], row[-1])]
        sign = tag("td", "= 0" if is_equality else "≥ 0", style="white-space:nowrap")
        words = html.shortened(comparison(row, names, is_equality))
        style = f"{html.LEFT};padding-left:32px;white-space:nowrap"
        return tag("tr", cells("td", entries), sign, tag("td", words, style=style))

    centre = "text-align:center;font-weight:normal"
    spans = [
        tag("th", html.muted(kind), colspan=kinds.count(kind), style=centre)
        for kind in dict.fromkeys(kinds[:-1])
    ]
    header = cells("th", [*names[: len(shown)], "const"])
    rows = [*((row, True) for row in piece.equalities), *((x, False) for x in piece.inequalities)]
    notes = [
        "no constraints" * (not rows),
        "for some integer " + html.shortened(", ".join(locals_)) if locals_ else "",
        html.more(len(rows) - html.MOST_ROWS, "row"),
        html.more(len(columns) - len(shown), "column"),
    ]
    head = tag("thead", tag("tr", *spans), tag("tr", header))
    matrix = tag("tbody", *[body(*row) for row in rows[: html.MOST_ROWS]])
    return html.grid([head, matrix], "; ".join(filter(None, notes)))
