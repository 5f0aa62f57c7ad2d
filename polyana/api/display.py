"""What notebooks show of each value, and the functions that draw.

The layers below `display` cannot import it, so IPython's hooks are put on their classes from here.
A view loads when it is first shown, and no library of the `notebook` extra loads before that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyana.affine.expr import AffineExpr
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.api.base import View
from polyana.api.counts import ArrayRegion
from polyana.api.kernel import Kernel
from polyana.api.schedule import Schedule
from polyana.api.tables import Table
from polyana.api.verdict import Verdict
from polyana.checking.report import CrosscheckReport
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.union import ConstraintUnion
from polyana.display.extras import require
from polyana.errors import InvalidArgumentError, PolyanaError
from polyana.runtime.report import Verification
from polyana.viewable import GRAPH_VIEWS, Viewable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 120


def plot(
    x: Any,
    values: Mapping[str, int] | None = None,
    /,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    dims: Sequence[str] | None = None,
    color: str = "statement",
    kinds: str | Iterable[str] = ("flow", "anti", "output"),
    dataflow: bool = True,
    **parameters: int,
) -> Axes:
    """Draw a set, a kernel's iteration space, a schedule before and after, or an array region.

    Parameters go by keyword, or in `values` if their names are taken; the rest get small defaults.
    A value for an index takes a slice, and `dims` names the indices along the axes. For kernels
    and schedules, `color` is "statement", "order" or "wavefront", `kinds` chooses the arrows, and
    `dataflow=False` draws every dependent pair, not only neighbours.
    """
    require("plot", "matplotlib")
    from polyana.api.plots import draw, request_of

    return draw(x, request_of(values, parameters, dims, color, kinds, dataflow), ax)


def explore(kernel: Kernel, /, loops: Sequence[str] | None = None, **parameters: int) -> Any:
    """A widget to skew, reorder and tile nested `loops`. Its `schedule` is the one on show."""
    require("explore", "ipywidgets", "matplotlib")
    from polyana.api.explorer import Explorer

    return Explorer(kernel, loops, parameters)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext polyana` calls this, and gives the cell magic `%%polyana`."""
    require("the cell magic", "IPython")
    from polyana.api.magics import register

    register(shell)


def to_dot(graph: Any) -> str:
    """Graphviz's text for a kernel's dependence graph, or for a sparse iteration graph."""
    from polyana.display import graphs

    return graphs.to_dot(_graph(graph))


def to_svg(graph: Any) -> str:
    """The drawing of `to_dot(graph)`."""
    from polyana.display import graphs

    return graphs.drawn(to_dot(graph))


def to_graphml(graph: Any) -> str:
    """GraphML with an edge for each dependence. Distances and directions are text."""
    from polyana.display import graphs

    return graphs.to_graphml(_graph(graph))


def _graph(given: Any) -> Any:
    import networkx

    if isinstance(given, Kernel):
        return given.dependence_graph()
    if not isinstance(given, networkx.DiGraph):
        kind = type(given).__name__
        raise InvalidArgumentError(f"expected a kernel or a directed networkx graph, not {kind}")
    return given


def _latex(value: object) -> str | None:
    from polyana.display.latex import latex

    return latex(value)


def _html(value: object) -> str:
    from polyana.api.html import html_of
    from polyana.display import html

    try:
        return str(html.view(html_of(value)))
    except PolyanaError as error:
        return str(html.view(html.mono(html.shortened(repr(value))), html.line(html.muted(error))))


def _pretty(value: object, printer: Any, cycle: bool) -> None:
    """IPython's plain text: the long form, cut short."""
    from polyana.display.html import more, shortened

    try:
        lines = str(value).split("\n")
    except PolyanaError as error:
        lines = [repr(value), str(error)]
    shown = [*map(shortened, lines[:_MOST_LINES]), more(len(lines) - _MOST_LINES, "line")]
    printer.text(shown[0])
    for line in filter(None, shown[1:]):
        printer.break_()
        printer.text(line)


def _graph_html(graph: Any) -> str:
    from polyana.display import graphs, html

    return str(html.view(graphs.picture(graphs.to_dot(graph), str(graph))))


def _graph_svg(graph: Any) -> str | None:
    try:
        return to_svg(graph)
    except PolyanaError:
        return None  # the HTML view gives the reason


def _graph_text(graph: Any, **_: object) -> dict[str, str]:
    from polyana.display import graphs

    return {"text/plain": graphs.to_text(graph)}


def _install(hook: str, view: Callable[..., object], *classes: type) -> None:
    for kind in classes:
        setattr(kind, hook, view)


_FORMULAS = AffineExpr, AffineMap, AffineValueMap, IntegerSet, IntegerValueSet, HyperRectangularSet
_LONG = FlatAffineConstraints, ConstraintUnion, Kernel, Table, Schedule, CrosscheckReport
_install("_repr_latex_", _latex, *_FORMULAS)
_install("_repr_html_", _html, *_LONG, View, ArrayRegion, Verdict, Verification, Viewable)
_install("_repr_pretty_", _pretty, *_LONG)
GRAPH_VIEWS.update(_repr_html_=_graph_html, _repr_svg_=_graph_svg, _repr_mimebundle_=_graph_text)
