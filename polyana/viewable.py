"""How the layers below `display` offer a value to notebooks. `api.display` supplies the views."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Graph = TypeVar("Graph")

GRAPH_VIEWS: dict[str, Callable[..., Any]] = {}
"""By the name of IPython's hook."""


class Viewable:
    """The base of classes that load after `import polyana`, and so cannot be given hooks then."""

    __slots__ = ()


def viewable_graph(graph: Graph) -> Graph:
    """The same networkx graph. Its hooks are attributes, so that its class stays the plain one."""
    for hook, view in GRAPH_VIEWS.items():
        setattr(graph, hook, partial(view, graph))
    return graph
