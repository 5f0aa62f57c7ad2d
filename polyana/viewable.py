"""IPython's hooks, for the values of every layer.

A value only says that it can be shown. `display` draws it, and loads when a notebook first asks.
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any, TypeVar

Graph = TypeVar("Graph")


def view(kind: str, value: object, /, *args: object, **options: object) -> Any:
    """What the function `kind` of `display.hooks` makes of the value."""
    return getattr(import_module("polyana.display.hooks"), kind)(value, *args, **options)


class Viewable:
    """Shows as HTML, and in a terminal as its long text."""

    __slots__ = ()

    def _repr_html_(self) -> Any:
        return view("as_html", self)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # IPython would prefer a subclass's `__repr__` to an inherited `_repr_pretty_`.
        return {"text/plain": view("as_text", self)}


class Mathematical:
    """Shows as LaTeX."""

    __slots__ = ()

    def _repr_latex_(self) -> Any:
        return view("as_latex", self)


def viewable_graph(graph: Graph) -> Graph:
    """The same networkx graph. Its hooks are attributes, so that its class stays the plain one."""
    vars(graph).update(
        _repr_html_=partial(view, "graph_html", graph),
        _repr_svg_=partial(view, "graph_svg", graph),
        _repr_mimebundle_=partial(view, "graph_text", graph),
    )
    return graph
