"""A sparse kernel's iteration graph, merge lattices and code, as HTML."""

from __future__ import annotations

from polyana.display import code, graphs, html
from polyana.display.html import Html
from polyana.sparse import Analysis, Lattice, SparseKernel

_MOST_POINTS = 16


def sparse_html(value: object) -> Html:
    if isinstance(value, Lattice):
        return _lattice(value)
    assert isinstance(value, Analysis)
    heading, *facts = repr(value).split("\n")
    mark = [html.badge("cycle"), " "] if value.cycle and type(value) is Analysis else []
    parts = [html.line(*mark, html.tag("b", html.mono(heading))), *map(html.line, facts)]
    graph = graphs.picture(graphs.to_dot(value.iteration_graph), "the iteration graph")
    panels = [("iteration graph", graph)]
    if not isinstance(value, SparseKernel):
        return html.join([*parts, html.beside(*panels)])
    panels += [(f"lattice of {x}", _lattice(value.lattice(x))) for x in value.loop_order]
    listing = html.folded("C code", code.block(value.to_c(), "c"))
    return html.join([*parts, html.beside(*panels), listing])


def _lattice(lattice: Lattice) -> Html:
    """A Hasse diagram. The loop goes down an edge when a tensor runs out of entries."""
    cases = [
        (" & ".join(point.accesses) or f"every {lattice.index}", point.expression)
        for point in lattice.points
    ]
    if len(cases) > _MOST_POINTS:
        return html.table(["where", "computes"], cases[:_MOST_POINTS], len(cases) - _MOST_POINTS)
    nodes = [graphs.element(n, label=f"{where}\n→ {what}") for n, (where, what) in enumerate(cases)]
    edges = [graphs.element(*edge) for edge in lattice.edges]
    return graphs.picture(graphs.digraph("lattice", nodes + edges), repr(lattice))
