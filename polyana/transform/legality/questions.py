"""What a plan allows: permutations, tiling, fusion and distribution."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, permutations, product
from math import factorial

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import StatementModel
from polyana.errors import LimitError
from polyana.transform.legality.exemptions import is_reordered, reassociated
from polyana.transform.legality.judge import judge
from polyana.transform.legality.order import DependenceGraph, levels_of
from polyana.transform.plan import Plan, Row, Span, nested, shared_depth
from polyana.transform.steps.indices import permute
from polyana.transform.steps.structure import fuse
from polyana.transform.steps.tiling import tile

_MOST_PERMUTED = 8


def is_legal(graph: DependenceGraph, plan: Plan) -> bool:
    """Whether it is proved legal. A list of what is legal must not be cut short in silence."""
    status, limit = judge(graph, plan)
    if limit:
        raise LimitError(limit)
    return status == "legal"


def legal_permutations(
    graph: DependenceGraph, plan: Plan, loops: Sequence[str]
) -> list[tuple[str, ...]]:
    if len(nested(plan, loops)) > _MOST_PERMUTED:
        raise LimitError(
            f"{len(loops)} loops have {factorial(len(loops)):,} orders; "
            f"name {_MOST_PERMUTED} at most"
        )
    return [order for order in permutations(loops) if is_legal(graph, permute(plan, order))]


def loops_in(plan: Plan, span: Span | None) -> list[Span]:
    """The children that are loops which users can name."""
    return [x for x in plan.children(span) if plan.is_loop(x) and not plan.axes[x.name].jam]


def perfect_nest(plan: Plan, outer: Span) -> list[Span]:
    """The loop, and those that are perfectly nested in it."""
    nest = [outer]
    while len(inner := loops_in(plan, nest[-1])) == 1 and inner[0][2:] == outer[2:]:
        nest += inner
    return nest


def perfect_nests(plan: Plan, around: Span | None = None) -> Iterator[list[Span]]:
    for outer in loops_in(plan, around):
        yield (nest := perfect_nest(plan, outer))
        yield from perfect_nests(plan, nest[-1])


def inside(
    graph: DependenceGraph, plan: Plan, span: Span
) -> Iterator[tuple[DependenceModel, Row, Row]]:
    """The dependences with both ends in a loop, with the row of each end."""
    free = reassociated(plan)
    for source, sink in product(plan.rows_of(span), repeat=2):
        for dependence in graph.of(plan).joining(source, sink):
            if not is_reordered(dependence, free):
                yield dependence, source, sink


def carried(
    graph: DependenceGraph, plan: Plan, loop: Span, depth: int = 0
) -> Iterator[tuple[DependenceModel, Row]]:
    """What the loop would carry if it ran inside the others up to `depth`, with each source."""
    for dependence, source, sink in inside(graph, plan, loop):
        levels = levels_of(plan, source, sink, max(depth, loop.depth + 1))
        own = levels.pop(loop.depth)._replace(positive=True)
        if graph.has_sought(dependence, [*levels, own], False):
            yield dependence, source


def backward(
    graph: DependenceGraph, plan: Plan, loop: Span, outside: int
) -> Iterator[DependenceModel]:
    """What goes back in the loop, and is not carried by the first `outside` loops."""
    for dependence, source, sink in inside(graph, plan, loop):
        levels = levels_of(plan, source, sink, loop.depth + 1)
        asked = [*levels[:outside], levels[-1]._replace(negative=True)]
        if graph.has_sought(dependence, asked, False):
            yield dependence


def runs_forward(graph: DependenceGraph, plan: Plan, loop: Span, outside: int) -> bool:
    return not any(backward(graph, plan, loop, outside))


def tilable_bands(graph: DependenceGraph, plan: Plan) -> list[tuple[str, ...]]:
    """The sets of loops that `tile` can take with any sizes, and that are in no larger such set.

    Each is a loop and some levels inside it: one loop of each level, or all that a level has.
    """
    found: dict[tuple[str, ...], None] = {}

    def grow(band: tuple[str, ...], last: Sequence[Span]) -> None:
        found[band] = None
        inner = [child for loop in last for child in loops_in(plan, loop)]
        for level in dict.fromkeys([tuple(inner), *((x,) for x in inner if len(last) == 1)]):
            names = (*band, *(loop.name for loop in level))
            if level and _is_tilable(graph, plan, names):
                grow(names, level)

    for name in plan.loop_names():
        covered = any(band[0] != name and name in band for band in found)
        if (not covered or loops_in(plan, plan.loop(name))) and _is_tilable(graph, plan, [name]):
            grow((name,), [plan.loop(name)])
    order = {name: position for position, name in enumerate(plan.loop_names())}
    largest = [band for band in found if not any({*band} < {*other} for other in found)]
    return [tuple(sorted(band, key=order.__getitem__)) for band in largest]


def _is_tilable(graph: DependenceGraph, plan: Plan, names: Sequence[str]) -> bool:
    """No dependence may go back in a tile loop, or to a part that tiling would put first."""
    root, free = plan.loop(names[0]), reassociated(plan)
    # Tiles of size 1 have the indices that they are cut from. Older tile loops do not count.
    plain = plan.with_axes({name: x._replace(tiles=False) for name, x in plan.axes.items()})
    tiled, graph = tile(plain, [(name, 1) for name in names]), graph.of(plan)
    for (before, source), (after, sink) in product(enumerate(tiled.rows_of(root)), repeat=2):
        shared = shared_depth(source, sink)
        tiles = [x for x in range(root.depth, shared) if tiled.axes[source.loops[x]].tiles]
        levels = levels_of(tiled, source, sink, shared)
        outside, apart = levels[: root.depth], shared == root.depth + len(tiles)
        for dependence in graph.joining(source, sink):
            if is_reordered(dependence, free):
                continue
            if apart and before > after and graph.has_sought(dependence, outside, True):
                return False
            for level in tiles:
                if graph.has_sought(
                    dependence, [*outside, levels[level]._replace(negative=True)], False
                ):
                    return False
    return True


def fusable_loops(graph: DependenceGraph, plan: Plan) -> list[tuple[str, str]]:
    """Each loop with the next loop beside it, where fusing them is legal."""
    parents = [None, *(nest[-1] for nest in perfect_nests(plan))]
    pairs = [(a.name, b.name) for x in parents for a, b in pairwise(loops_in(plan, x))]
    return [pair for pair in pairs if is_legal(graph, fuse(plan, *pair))]


def components(
    graph: DependenceGraph,
    plan: Plan,
    loop: Span,
    ties: Callable[[StatementModel], Sequence[object]],
) -> list[list[str]]:
    """The smallest groups that a loop can be distributed over, in an order that is legal.

    Statements that have any of their `ties` in common stay together.
    """
    import networkx

    rows = plan.rows_of(loop)
    places = {row: position for position, row in enumerate(rows)}
    order = networkx.DiGraph()
    order.add_nodes_from(places.values())
    first_users: dict[object, int] = {}
    for row, place in places.items():
        for tie in ties(plan.model.statements[row.statement]):
            first = first_users.setdefault(tie, place)
            order.add_edges_from([(first, place), (place, first)])
    for d, source, sink in inside(graph, plan, loop):
        edge = places[source], places[sink]
        if not order.has_edge(*edge) and graph.has_sought(
            d, levels_of(plan, source, sink, loop.depth), True
        ):
            order.add_edge(*edge)
    condensed = networkx.condensation(order)
    groups = {node: sorted(members) for node, members in condensed.nodes(data="members")}
    order = networkx.lexicographical_topological_sort(condensed, key=lambda node: groups[node][0])
    return [[plan.name(rows[place]) for place in groups[node]] for node in order]
