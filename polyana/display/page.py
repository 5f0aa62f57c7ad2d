"""The notebook's views of some kernels as one HTML page, with no script and no outside file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from polyana.api.kernel import Kernel
from polyana.display import graphs, html
from polyana.display.extras import require
from polyana.display.html import Html, tag
from polyana.display.views import html_of, table_html
from polyana.errors import PolyanaError

_MOST_ROWS = 500
_STYLE = """
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { max-width: 75em; margin: 2em auto; padding: 0 1em }
section + section { border-top: 1px solid #8888; margin-top: 2em }
th, td { padding: 3px 10px; text-align: right }
thead { border-bottom: 1px solid #888 }
tbody tr:nth-child(even) { background: #8881 }
summary { cursor: pointer; margin: 0.5em 0 }
"""


def require_extra() -> None:
    require("an HTML page", "matplotlib", "pygraphviz")


def section(kernel: Kernel) -> str:
    """Markup for `page`. It is text, so worker processes can make it."""
    source, dependences = kernel._program.source, kernel.dependences()
    dot = graphs.to_dot(kernel.dependence_graph())
    parts = [
        tag("h2", kernel.name, " ", tag("small", html.muted(source.file if source else ""))),
        html_of(kernel),
        html.beside(
            ("iteration space", _iteration_space(kernel)),
            ("dependence graph", graphs.picture(dot, "the dependence graph")),
        ),
    ]
    tables: dict[str, Sequence[object]] = {
        "loops": kernel.loops,
        "statements": kernel.statements,
        "dependences": dependences,
    }
    for name, items in tables.items():
        parts.append(html.folded(f"{name}: {len(items)}", table_html(items, _MOST_ROWS)))
    return str(tag("section", *parts))


def _iteration_space(kernel: Kernel) -> Html:
    from polyana.display.plots.pictures import rendered
    from polyana.display.plots.request import Request

    try:
        return html.image(rendered(kernel, Request({}), "svg").decode(), "the iteration space")
    except PolyanaError as error:
        return html.line(html.muted(error))


def error_section(path: str, error: PolyanaError) -> str:
    return str(tag("section", tag("h2", path), tag("pre", error)))


def page(sections: Iterable[str]) -> str:
    """A whole document, to be written as UTF-8."""
    head = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    parts = tag("head", head, tag("title", "polyana"), tag("style", Html(_STYLE)))
    return f"<!doctype html>\n{tag('html', parts, tag('body', *map(Html, sections)), lang='en')}\n"
