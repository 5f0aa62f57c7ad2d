"""What `polyana.viewable` asks for when a value is shown."""

from __future__ import annotations

from typing import Any

from polyana.display import graphs, html, records
from polyana.display.latex import latex
from polyana.display.views import html_of
from polyana.errors import PolyanaError

_MOST_LINES = 120

as_latex, as_table, as_record = latex, records.text_table, records.record_of


def as_html(value: object) -> str:
    try:
        return str(html.view(html_of(value)))
    except PolyanaError as error:
        return str(html.view(html.mono(html.shortened(repr(value))), html.line(html.muted(error))))


def as_text(value: object) -> str:
    """IPython's plain text: the long form, cut short."""
    try:
        lines = str(value).split("\n")
    except PolyanaError as error:
        lines = [repr(value), str(error)]
    shown = [*map(html.shortened, lines[:_MOST_LINES]), html.more(len(lines) - _MOST_LINES, "line")]
    return "\n".join(filter(None, shown))


def graph_html(graph: Any) -> str:
    return str(html.view(graphs.picture(graphs.to_dot(graph), str(graph))))


def graph_svg(graph: Any) -> str | None:
    try:
        return graphs.drawn(graphs.to_dot(graph))
    except PolyanaError:
        return None  # the HTML view gives the reason


def graph_text(graph: Any, **_: object) -> dict[str, str]:
    return {"text/plain": graphs.to_text(graph)}
