"""The notebook's views of some kernels as one HTML page, with no script and no outside file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyana.api.kernel import Kernel
from polyana.display import graphs, html
from polyana.display.html import Html, tag
from polyana.display.views import html_of, table_html
from polyana.errors import PolyanaError
from polyana.extras import require_extra

_MOST_ROWS = 500
_STYLE = """
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif }
body { max-width: 75em; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #8888; margin-top: 2em }
th, td { padding: 3px 10px; text-align: right }
thead { border-bottom: 1px solid #888 }
tbody tr:nth-child(even) { background: #8881 }
summary { cursor: pointer; margin: 0.5em 0 }
h1, h2, nav { overflow-wrap: anywhere }
nav ol { columns: 22em; padding: 0; list-style-position: inside }
nav li { break-inside: avoid }
@media (max-width: 800px) {
  .listed { display: grid; grid-template-columns: 3em 1fr }
  .listed td { white-space: pre-wrap !important; overflow-wrap: anywhere }
  .listed .note { grid-column: 1 / -1 }
  .listed .note:empty { display: none }
}
"""
_MARKS = {
    "parallel": "The loop's iterations can run at once.",
    "reduction": "They can run at once if its sums, or the like, may be reordered.",
    "serial": "An iteration depends on an earlier one.",
    "may be serial": "A dependence could be neither shown nor ruled out.",
    "not exact": "The analysis covers this construct, but cannot follow it exactly.",
}


class Section(NamedTuple):
    """A part of the page. It is plain text, so worker processes can make it."""

    title: str
    file: str
    markup: str


def require_libraries() -> None:
    require_extra("notebook", "an HTML page", "matplotlib", "pygraphviz")


def section(kernel: Kernel) -> Section:
    source, dependences = kernel._program.source, kernel.dependences()
    dot = graphs.to_dot(kernel.dependence_graph())
    parts = [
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
    return Section(kernel.name, source.file if source else "", str(html.join(parts)))


def _iteration_space(kernel: Kernel) -> Html:
    from polyana.display.plots.pictures import rendered
    from polyana.display.plots.request import Request

    try:
        return html.image(rendered(kernel, Request({}), "svg").decode(), "the iteration space")
    except PolyanaError as error:
        return html.line(html.muted(error))


def error_section(path: str, error: PolyanaError) -> Section:
    title = f"error in {error.function}" if error.function else "error"
    return Section(title, path, str(html.warning(html.mono(error))))


def page(sections: Sequence[Section]) -> str:
    """A whole document, to be written as UTF-8."""
    files = list(dict.fromkeys(x.file for x in sections))
    title = f"Loops of {files[0]}" if len(files) == 1 else f"Loops of {len(files)} files"
    links, parts = [], []
    for number, (name, file, markup) in enumerate(sections, 1):
        place = tag("small", html.muted(file))
        links.append(tag("li", tag("a", name, href=f"#part-{number}"), " ", place))
        parts.append(tag("section", tag("h2", name, " ", place), Html(markup), id=f"part-{number}"))
    contents = tag("nav", tag("h2", "Contents"), tag("ol", *links)) if len(links) > 1 else ""
    key = [html.line(html.badge(mark), " ", meaning) for mark, meaning in _MARKS.items()]
    key.append(html.line("S0, S1 and so on name statements. Trips are a loop's iterations."))
    top = tag("header", tag("h1", title), contents, tag("h2", "Key to the marks"), *key)
    meta = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head = tag("head", meta, tag("title", f"{title} - polyana"), tag("style", Html(_STYLE)))
    return f"<!doctype html>\n{tag('html', head, tag('body', top, *parts), lang='en')}\n"
