"""The public functions that draw. No library of the `notebook` extra loads before one is called."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyana.api.kernel import Kernel
from polyana.display.extras import require
from polyana.errors import InvalidArgumentError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    from polyana.display.plots.pictures import draw, request_of

    return draw(x, request_of(values, parameters, dims, color, kinds, dataflow), ax)


def explore(kernel: Kernel, /, loops: Sequence[str] | None = None, **parameters: int) -> Any:
    """A widget in which to try steps on a kernel, and see their verdict, picture and code.

    Any step can be added to any loop. `loops` names up to four nested loops that also get controls
    of their own. `parameters` are the sizes of the picture, or indices at which to slice it. A name
    that the kernel lacks is an `UnknownNameError`. The widget's `schedule` is the one on show.

    >>> import polyana as pa
    >>> explorer = pa.explore(pa.load("examples/heat_1d.c"))
    >>> explorer.controls["order"].value = ("x", "t")
    >>> explorer.controls["Repair"].click()
    >>> explorer.schedule.steps
    (skew('x', by='t', factor=1), permute(['x', 't']))
    """
    require("explore", "ipywidgets", "matplotlib")
    from IPython.core.getipython import get_ipython

    from polyana.display.explorer.widget import Explorer

    shell, caller = get_ipython(), sys._getframe(1)
    variables = shell.user_ns if shell else ChainMap({}, caller.f_locals, caller.f_globals)
    return Explorer(kernel, loops, parameters, variables)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext polyana` calls this, and gives the cell magic `%%polyana`."""
    require("the cell magic", "IPython")
    from polyana.display.magics import register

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
