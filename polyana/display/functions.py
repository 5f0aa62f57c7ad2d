"""The public functions that draw. No library of the `notebook` extra loads before one is called."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from polyana.api.kernel import Kernel
from polyana.errors import InvalidArgumentError
from polyana.extras import require_extra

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

    Args:
        x: What to draw. Reuse profiles and rooflines may come in a list.
        values: The same as `parameters`, for names that are taken.
        ax: The matplotlib axes to draw on. A schedule takes two, or one for its result alone.
        dims: The indices along the axes, the first across. Three give a solid picture.
        color: "statement", "order" or "wavefront".
        kinds: The kinds of dependence that get arrows.
        dataflow: False draws every dependent pair, and not only neighbours.
        **parameters: Values of parameters and of named tile sizes; the rest get small defaults.
            A value for an index takes a slice.

    Raises:
        InvalidArgumentError: `x` has no picture, or lacks one of the names.
        LimitError: There are too many points to draw.
        MissingExtraError: The `notebook` extra is not installed.

    Examples:
        >>> import polyana as pa
        >>> from matplotlib.figure import Figure
        >>> ax = pa.plot(pa.load("examples/heat_1d.c"), ax=Figure().subplots(), steps=3, n=5)
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('t', 'x')
    """
    require_extra("notebook", "plot", "matplotlib")
    from polyana.display.plots.pictures import draw, request_of

    return draw(x, request_of(values, parameters, dims, color, kinds, dataflow), ax)


def explore(kernel: Kernel, /, loops: Sequence[str] | None = None, **parameters: int) -> Any:
    """A widget in which to try steps on a kernel, and see their verdict, picture and code.

    Any step can be added to any loop. The widget's `schedule` is the one on show, and `controls`
    has each control and button by its label.

    Args:
        kernel: The kernel to explore.
        loops: Up to four nested loops, which get controls that skew, reorder and tile them. By
            default they are the outer three around a deepest statement.
        **parameters: The sizes of the picture, or indices at which to slice it.

    Raises:
        InvalidArgumentError: The kernel has no loop, or lacks one of the names.
        MissingExtraError: The `notebook` extra is not installed.

    Examples:
        >>> import polyana as pa
        >>> explorer = pa.explore(pa.load("examples/heat_1d.c"))
        >>> explorer.controls["order"].value = ("x", "t")
        >>> explorer.controls["Repair"].click()
        >>> explorer.schedule.steps
        (skew('x', by='t', factor=1), permute(['x', 't']))
    """
    require_extra("notebook", "explore", "ipywidgets", "matplotlib")
    from IPython.core.getipython import get_ipython

    from polyana.display.explorer.widget import Explorer

    shell, caller = get_ipython(), sys._getframe(1)
    variables = shell.user_ns if shell else ChainMap({}, caller.f_locals, caller.f_globals)
    return Explorer(kernel, loops, parameters, variables)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext polyana` calls this, and gives the cell magic `%%polyana`.

    Args:
        shell: IPython's shell.

    Raises:
        MissingExtraError: IPython is not installed.

    Examples:
        >>> import polyana as pa
        >>> from unittest.mock import Mock
        >>> pa.load_ipython_extension(shell := Mock())
        >>> shell.register_magic_function.call_args.args[0].__name__
        'polyana'
    """
    require_extra("notebook", "the cell magic", "IPython")
    from polyana.display.magics import register

    register(shell)


def to_dot(graph: Any) -> str:
    """Graphviz's text for a kernel's dependence graph, or for a sparse iteration graph.

    Args:
        graph: A kernel, a dependence graph or a part of one, or a sparse iteration graph.

    Raises:
        InvalidArgumentError: It is none of those.

    Examples:
        >>> import polyana as pa
        >>> pa.to_dot(pa.load("examples/matmul.c")).splitlines()[0]
        'digraph "matmul" {'
    """
    from polyana.display import graphs

    return graphs.to_dot(_graph(graph))


def to_svg(graph: Any) -> str:
    """The drawing of `to_dot(graph)`.

    Args:
        graph: A kernel, a dependence graph or a part of one, or a sparse iteration graph.

    Raises:
        InvalidArgumentError: It is none of those.
        LimitError: It has more than 300 edges or nodes.
        MissingExtraError: The `notebook` extra is not installed.

    Examples:
        >>> import polyana as pa
        >>> pa.to_svg(pa.load("examples/matmul.c"))[:4]
        '<svg'
    """
    from polyana.display import graphs

    return graphs.drawn(to_dot(graph))


def to_graphml(graph: Any) -> str:
    """GraphML with an edge for each dependence. Distances and directions are text.

    Args:
        graph: A kernel, a dependence graph or a part of one, or a sparse iteration graph.

    Raises:
        InvalidArgumentError: It is none of those.

    Examples:
        >>> import polyana as pa
        >>> pa.to_graphml(pa.load("examples/heat_1d.c")).count("<edge ")
        3
    """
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
