"""The dependence graph as networkx holds it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from polyana.analysis.describe import distance_text
from polyana.api.accesses import Dependence
from polyana.api.views import Statement
from polyana.viewable import viewable_graph

_EDGE_ATTRIBUTES = ("kind", "array", "depth", "distance", "direction", "exact")


def graph_of(name: str, statements: Iterable[Statement], dependences: Iterable[Dependence]) -> Any:
    import networkx

    graph = networkx.MultiDiGraph(name=name)
    graph.edge_attr_dict_factory = _Edge
    for statement in statements:
        graph.add_node(statement.name, line=statement.line, text=statement.text)
    for d in dependences:
        facts = {name: getattr(d, name) for name in _EDGE_ATTRIBUTES}
        graph.add_edge(d.source.statement, d.sink.statement, dependence=d, **facts)
    return viewable_graph(graph)


def for_graphml(facts: Mapping[str, Any]) -> dict[str, Any]:
    """GraphML has only numbers, booleans and text: tuples become text, and None is left out."""

    def plain(key: str, value: Any) -> Any:
        if not isinstance(value, tuple):
            return value
        return distance_text(value) if key == "distance" else ", ".join(map(str, value))

    return {x: plain(x, facts[x]) for x in facts if facts[x] is not None and x != "dependence"}


class _Edge(dict[str, Any]):
    """An edge's attributes. networkx's writers read them through `items`, and nothing but plain
    values can pass there, so `items` alone gives them in that form."""

    def items(self) -> Any:
        return for_graphml(self).items()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Edge, (dict(self),)
