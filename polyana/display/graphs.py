"""Dependence graphs and sparse iteration graphs as DOT, SVG and GraphML."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from textwrap import shorten, wrap
from threading import Lock
from typing import Any

from polyana.analysis.describe import distance_text
from polyana.api.graph import for_graphml
from polyana.display import html
from polyana.display.html import Html
from polyana.display.palette import KIND_COLOURS, RED
from polyana.errors import LimitError
from polyana.extras import MissingExtraError, require_extra

MOST_EDGES = 300  # Graphviz cannot be interrupted, and takes minutes on a dense graph
_GRAPHVIZ = Lock()  # it keeps global state
_MOST_LABELS = 4
_STYLES = {"flow": "solid", "anti": "dashed", "output": "dotted"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f]")  # XML has no way to write these
_DEFAULTS = (
    'graph [fontname="Helvetica", fontsize=10, pad=0.1, ranksep=0.35]',
    'node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", fillcolor=white]',
    'edge [fontname="Helvetica", fontsize=10, arrowsize=0.8]',
)


def quoted(text: object) -> str:
    """A DOT string that shows as this text. Graphviz reads escapes and entities in labels."""
    plain = _UNPRINTABLE.sub(" ", str(text)).replace("&", "&amp;").replace("\\", "\\\\")
    return '"' + plain.replace('"', '\\"').replace("\n", "\\n") + '"'


def element(*ends: object, **attributes: object) -> str:
    """A node, or an edge between two."""
    settings = ", ".join(f"{key}={quoted(value)}" for key, value in attributes.items())
    return f"{' -> '.join(map(quoted, ends))} [{settings}]"


def digraph(name: str, lines: Iterable[str]) -> str:
    body = "".join(f"  {line}\n" for line in (*_DEFAULTS, *lines))
    return f"digraph {quoted(name)} {{\n{body}}}\n"


def to_dot(graph: Any) -> str:
    """Dependences of one kind between two statements share an edge, and each cycle has a box."""
    if not graph.is_multigraph():
        return digraph(graph.name, _iteration_lines(graph))
    return digraph(graph.name, _dependence_lines(graph))


def _cycles(graph: Any) -> list[list[Any]]:
    import networkx

    place = {node: position for position, node in enumerate(graph)}
    groups = [
        sorted(x, key=place.__getitem__) for x in networkx.strongly_connected_components(graph)
    ]
    cyclic = [x for x in groups if len(x) > 1 or graph.has_edge(x[0], x[0])]
    return sorted(cyclic, key=lambda group: place[group[0]])


def _dependence_lines(graph: Any) -> Iterator[str]:
    for node, text in graph.nodes(data="text", default=""):
        lines = wrap(shorten(text, 150, placeholder=" ..."), 44)
        yield element(node, label="\n".join([str(node), *lines]))
    for number, group in enumerate(_cycles(graph)):
        looks = 'label="cycle"; labeljust=l; style="rounded,filled"; color="#bbbbbb"'
        members = "; ".join(map(quoted, group))
        yield f'subgraph cluster_{number} {{ {looks}; fillcolor="#f3f3f3"; {members} }}'
    # Graphviz draws a node's second loop through the label of its first, so all kinds share one.
    edges: dict[tuple[Any, Any, str], dict[str, list[str]]] = {}
    for (source, sink, kind), labels in _bundles(graph).items():
        rest = html.more(len(labels) - _MOST_LABELS, "distance")
        kinds = edges.setdefault((source, sink, kind * (source != sink)), {})
        kinds[kind] = [kind, *list(labels)[:_MOST_LABELS], rest]
    for (source, sink, _), kinds in edges.items():
        text = "\n".join(f" {line} " for lines in kinds.values() for line in lines if line)
        kind = next(iter(kinds)) if len(kinds) == 1 else ""
        colour, style = KIND_COLOURS.get(kind, "black"), _STYLES.get(kind, "solid")
        yield element(source, sink, label=text, color=colour, fontcolor=colour, style=style)


def _bundles(graph: Any) -> dict[tuple[Any, Any, str], dict[str, None]]:
    bundles: dict[tuple[Any, Any, str], dict[str, None]] = {}
    for source, sink, facts in graph.edges(data=True):
        distance = distance_text(facts["distance"]) if facts.get("distance") else ""
        words = [facts.get("array"), distance, "" if facts.get("exact", True) else "(possible)"]
        label = " ".join(filter(None, words))
        bundles.setdefault((source, sink, facts.get("kind", "")), {})[label] = None
    return bundles


def _iteration_lines(graph: Any) -> Iterator[str]:
    yield "rankdir=LR"
    cycle_of = {node: number for number, group in enumerate(_cycles(graph)) for node in group}
    for node, reduction in graph.nodes(data="reduction"):
        yield element(node, label=f"{node}\nsum" if reduction else node, shape="ellipse")
    for before, after, tensors in graph.edges(data="tensors", default=()):
        colour = RED if cycle_of.get(before, -1) == cycle_of.get(after) else "black"
        yield element(before, after, label=", ".join(tensors), color=colour, fontcolor=colour)


def to_text(graph: Any) -> str:
    """For terminals: a line for each edge of the drawing."""
    if graph.is_multigraph():
        edges = [(a, b, f"{kind} {', '.join(x)}") for (a, b, kind), x in _bundles(graph).items()]
    else:
        edges = [(a, b, ", ".join(x)) for a, b, x in graph.edges(data="tensors", default=())]
    lines = [html.shortened(f"  {a} -> {b}: {label}") for a, b, label in edges[: html.MOST_ROWS]]
    return "\n".join(filter(None, [str(graph), *lines, html.more(len(edges) - len(lines), "line")]))


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """Drop the warnings that pygraphviz's Fontconfig prints from C about newer systems' files.

    Anything else that is written to standard error is kept.
    """
    with TemporaryFile() as caught, open(os.dup(2), "wb") as stderr:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            caught.seek(0)
            stderr.writelines(x for x in caught if not x.startswith(b"Fontconfig warning"))


def drawn(dot: str) -> str:
    """The SVG of DOT text that was made here."""
    require_extra("notebook", "drawing a graph", "pygraphviz")
    import pygraphviz

    with _GRAPHVIZ:
        graph = pygraphviz.AGraph(string=dot)
        try:
            size = max(graph.number_of_edges(), graph.number_of_nodes())
            if size > MOST_EDGES:
                raise LimitError(
                    f"a graph with {size:,} edges or nodes is too large to draw (the most is "
                    f"{MOST_EDGES}); draw a subgraph, or export it with to_dot or to_graphml"
                )
            with _without_font_warnings():
                svg: str = graph.draw(format="svg", prog="dot").decode()
        finally:
            graph.close()
    return re.sub(r"<!--.*?-->\n", "", svg[svg.index("<svg") :], flags=re.DOTALL)


def picture(dot: str, description: str) -> Html:
    """The drawing, or the reason why there is none."""
    try:
        return html.image(drawn(dot), description)
    except (LimitError, MissingExtraError) as error:
        return html.line(html.muted(f"{description}: {error}"))


def to_graphml(graph: Any) -> str:
    import networkx

    def plain(facts: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value if isinstance(value, int | float) else _UNPRINTABLE.sub(" ", str(value))
            for key, value in for_graphml(facts).items()
        }

    copy = type(graph)(**plain(graph.graph))
    copy.add_nodes_from((node, plain(facts)) for node, facts in graph.nodes(data=True))
    for number, (source, sink, facts) in enumerate(graph.edges(data=True)):
        # networkx writes an edge's key as its id, which GraphML wants to be unique in the file.
        copy.add_edge(source, sink, *[number] * graph.is_multigraph(), **plain(facts))
    return "\n".join(networkx.generate_graphml(copy)) + "\n"
